"""From the paths that a user gives to sources. Every command enters through `datasets.py`."""
