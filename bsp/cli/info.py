"""`bsp info`: how an input was read, and what the graph is like."""

import bsp


def info(graph: bsp.Graph) -> str:
    """Show how the input is read."""
    return graph.description
