"""The core of a graph: its largest connected component, as a graph."""

import bsp
from bsp.algorithms.scc import scc
from bsp.algorithms.wcc import wcc


@bsp.algorithm
def largest_component(graph: bsp.Graph, *, strong: bool = False) -> bsp.Graph:
    """Keep the component with the most vertices. Of several, the one with the least id is kept.

    Args:
        strong: Take strongly connected components, and not weakly connected ones.

    Returns:
        A new graph.

    Example:
        >>> largest_component(graph, strong=True).edges.to_dict()
        {'a': 'b', 'b': 'c', 'c': 'a'}
    """
    members = (scc if strong else wcc)(graph)
    for label in members["component"].value_counts().head(1).to_dict():
        members = members.filter(f"component == {label!r}")
    return graph.subgraph(members)
