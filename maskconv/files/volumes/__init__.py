"""Volumes: NIfTI, NRRD and stacks of TIFF pages. `reading` serves all three."""
