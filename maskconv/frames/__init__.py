"""Where a mask lies in the world. Other code carries a frame along, and does not look inside."""
