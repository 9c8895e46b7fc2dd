"""The values that edges and vertices carry, as Arrow arrays."""
