"""The viewer: a catalog of the items, their pictures, and a server on this computer."""
