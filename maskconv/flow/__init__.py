"""The one flow: list the items, fix the palette, map the work, and add up the outcomes."""
