"""A partition's edges as rows, a host's as one graph, and the operations on rows."""
