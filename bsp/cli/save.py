"""`bsp save`. The command writes any graph that a function returns, so this one has nothing to do."""

import bsp


@bsp.algorithm
def save(graph: bsp.Graph) -> bsp.Graph:
    """Save the graph in the folder that -o names, which then opens without parsing.

    If -o ends in .tsv, .csv or .parquet it gets a table of the edges; with .graphml, .gexf, .gml or .html, the graph.
    """
    return graph
