"""What `bfs`, `sssp` and `route` share: their sources, and the tree of shortest paths that follows from the lengths."""

from bsp.algorithms.paths.sources import is_among, source_numbers
from bsp.algorithms.paths.trees import ShortestPathTree, with_tree

__all__ = ["ShortestPathTree", "is_among", "source_numbers", "with_tree"]
