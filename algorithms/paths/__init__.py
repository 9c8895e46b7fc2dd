"""What `bfs`, `sssp` and `route` share: their sources, and the tree of shortest paths that follows from the lengths."""

from bsp.algorithms.paths.sources import listed
from bsp.algorithms.paths.trees import TOO_FAR, UNREACHED, Path, ShortestPathTree, with_tree

__all__ = ["TOO_FAR", "UNREACHED", "Path", "ShortestPathTree", "listed", "with_tree"]
