"""Ids, partitioning, adjacency, and the routes between partitions."""
