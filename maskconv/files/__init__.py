"""Finding, decoding and writing files. Nothing here knows about classes."""
