"""The table from names, colors and ids to indices, and the files that it comes from."""
