"""What the searches share: their sources and bounds, and the tree of shortest paths that follows from the lengths."""

from bsp.algorithms.paths.bounds import check_max_depth, check_max_distance
from bsp.algorithms.paths.sources import listed
from bsp.algorithms.paths.trees import TOO_FAR, UNREACHED, Path, ShortestPathTree, with_tree

__all__ = [
    "TOO_FAR", "UNREACHED", "Path", "ShortestPathTree", "check_max_depth", "check_max_distance", "listed", "with_tree",
]  # fmt: skip
