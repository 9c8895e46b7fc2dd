"""`bsp info`: how an input was read, and what the graph is like."""

import bsp
from bsp.api.graphs.graph_stats import GraphStats, graph_stats
from bsp.graph.budget import memory
from bsp.messages import counted
from bsp.runtime import group

_COPIES_OF_TEXT = 4


@bsp.algorithm(weights=False)
def info(graph: bsp.Graph) -> str:
    """Show how the input is read, what the graph is like, and the memory that a run needs."""
    from bsp.api.tables.preview import label

    stats, has_weights = graph_stats(graph), graph.weighted or graph.ignores_weights
    facts = {
        "read as": graph.description,
        "direction": "undirected; an edge counts twice, unless it is a loop" if graph.undirected else "directed",
        "weights": "yes" if has_weights else "no",
        "ids": "text" if stats.text_bytes else "integers",
        "vertex values": ", ".join(map(label, graph.vertices.columns[1:])) or "none",
        "edge columns": ", ".join(map(label, graph.edge_columns)) or "none",
        "vertices": f"{graph.num_vertices:,}",
        "edges": f"{graph.num_edges:,}",
        "dangling": f"{stats.out_degrees.counts[0]:,} (vertices without out-edges)",
        "isolated": f"{stats.isolated:,} (vertices without any edges)",
        "self loops": f"{stats.loops:,}",
        "duplicates": f"{stats.duplicates:,} (edges with the ends of an earlier one)",
    }
    for name, histogram in ("out-degree", stats.out_degrees), ("in-degree", stats.in_degrees):
        if graph.num_edges:
            least, median, high, most = (f"{histogram.quantile(share):,}" for share in (0, 0.5, 0.99, 1))
            mean = graph.num_edges / graph.num_vertices
            facts[name] = f"least {least}, median {median}, mean {mean:,.1f}, 99% up to {high}, most {most}"
            facts[name] += f" (vertex {label(histogram.hub)})"
    facts["memory"] = _memory(graph, stats, has_weights)
    return "\n".join(f"{name:<15}{fact}" for name, fact in facts.items())


def _memory(graph: bsp.Graph, stats: GraphStats, has_weights: bool) -> str:
    processes = -(-graph.partitions // group.DEFAULT_THREADS) if not graph.inline else 1
    least, rest = memory.needs(graph.num_vertices, stats.slots, 4 * graph.num_edges)
    least += memory.overhead(processes, graph.partitions, not graph.inline) + _COPIES_OF_TEXT * stats.text_bytes
    where = f"{counted(graph.partitions, 'partition')} {'inline' if graph.inline else 'on Ray'}"
    weighted = f"; {(least + rest + 16 * graph.num_edges) / 1e9:,.1f} GB with weights" if has_weights else ""
    spilled = f"{least / 1e9:,.1f} GB with its edges on disk"
    return f"about {(least + rest) / 1e9:,.1f} GB in all, or {spilled}, for PageRank in {where}{weighted}"
