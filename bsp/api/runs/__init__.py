"""Running programs on a loaded graph."""
