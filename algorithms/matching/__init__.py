"""What `match` and `simulate` are made of. A pattern goes through the modules in this order.

syntax, reading   text, a file or a NetworkX graph -> a `Pattern`
conditions        `having`, as conjuncts on the pattern's vertices and edges
ranking           a peer's edges, in order of degree
labels, pruning   which pattern vertices each vertex of the graph might stand for
symmetry, plan    the order of the search, and the sets that it intersects
search            the rounds between barriers
steps, tasks      the compiled work within one, on `sets`; and the partial matches that travel
filtering         the tests of the condition, on values from `tables`
"""

from bsp.algorithms.matching.pattern import Pattern
from bsp.algorithms.matching.reading import read_pattern

__all__ = ["Pattern", "read_pattern"]
