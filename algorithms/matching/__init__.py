"""What `match` and `simulate` are made of. A pattern goes through the modules in this order.

syntax, reading   text, a file or a NetworkX graph -> a `Pattern`
labels, pruning   which pattern vertices each vertex of the graph might stand for
symmetry, plan    the order of the search, and the sets that it intersects
search, steps     the rounds between barriers, and the compiled work within one
"""

from bsp.algorithms.matching.pattern import Pattern
from bsp.algorithms.matching.reading import read_pattern

__all__ = ["Pattern", "read_pattern"]
