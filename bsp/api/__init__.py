"""The driver's handles: a graph that stays on its peers, and the results computed on it."""
