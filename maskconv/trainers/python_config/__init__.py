"""Configs written in Python, read as data and never run. `reader.read_config` reads one."""
