"""bsp as a NetworkX backend: `nx.betweenness_centrality(G, backend="bsp")`.

Every `import networkx` runs this file, so it imports nothing. NetworkX loads the rest at the first dispatch.

interface    what NetworkX calls: the functions, and the hooks of its protocol
arguments    which arguments are served, and at which values
conversion   a NetworkX graph as arrays, and as a graph that is loaded inline
costs        whether a call would be quicker here than in NetworkX
differences  NetworkX's tests that expect more than its manual promises

The other files hold the functions, with NetworkX's parameters. One that cannot give NetworkX's answer raises
NotImplementedError, at which NetworkX runs its own code unless the backend was asked for by name.
"""

_LENGTHS = "A weight must be an attribute that holds finite numbers, none of them negative."
_UNDIRECTED = "Only for undirected graphs, without weights."
FUNCTIONS = {
    "centrality": {
        "betweenness_centrality": "A weight must be an attribute that holds positive, finite numbers.",
        "closeness_centrality": f"Without sp. {_LENGTHS}",
        "harmonic_centrality": _LENGTHS,
    },
    "clustering": {
        "average_clustering": _UNDIRECTED,
        "clustering": _UNDIRECTED,
        "core_number": "Not for a directed graph that has edges both ways between two nodes.",
        "transitivity": "Only for undirected graphs.",
        "triangles": "",
    },
    "communities": {
        "leiden_communities": "Only for undirected graphs and the modularity metric, without max_level or theta.",
        "louvain_communities": "Runs Leiden's method. Only for undirected graphs, without max_level or threshold.",
    },
    "components": {
        "connected_components": "",
        "is_connected": "",
        "is_strongly_connected": "",
        "is_weakly_connected": "",
        "node_connected_component": "",
        "number_connected_components": "",
        "number_strongly_connected_components": "",
        "number_weakly_connected_components": "",
        "strongly_connected_components": "",
        "weakly_connected_components": "",
    },
    "lengths": {
        "multi_source_dijkstra_path_length": _LENGTHS,
        "single_source_dijkstra_path_length": _LENGTHS,
        "single_source_shortest_path_length": "",
        "single_target_shortest_path_length": "",
    },
    "ranking": {"pagerank": _LENGTHS},
}
"""For each file, the functions that it offers, and what NetworkX adds to their docstrings."""


def backend_info() -> dict[str, object]:
    notes = {name: note for functions in FUNCTIONS.values() for name, note in functions.items()}
    return {
        "backend_name": "bsp",
        "project": "bsp",
        "package": "bsp",
        "short_summary": "Compiled graph algorithms, on this process's cores.",
        "functions": {name: {"additional_docs": note} if note else {} for name, note in notes.items()},
    }
