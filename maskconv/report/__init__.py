"""Text and HTML, from one Report."""
