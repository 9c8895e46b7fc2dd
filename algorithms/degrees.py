"""`Graph.degrees`, as a command."""

import bsp


@bsp.algorithm(weights=False)
def degrees(graph: bsp.Graph) -> bsp.Result:
    """Count the edges that enter and leave each vertex.

    Returns:
        The columns `in_degree` and `out_degree`.

    Example:
        >>> degrees(graph).to_dict("in_degree")
        {'a': 1, 'b': 1, 'c': 2, 'd': 0}
    """
    return graph.degrees
