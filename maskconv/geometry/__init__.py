"""Shapes to pixels and back."""
