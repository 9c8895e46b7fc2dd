"""The algorithms that come with `bsp`. Each is a function of a graph, and the command of the same name."""

from algorithms.pagerank import pagerank

__all__ = ["pagerank"]
