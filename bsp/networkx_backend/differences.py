"""NetworkX's tests that expect more than its manual promises. docs/from-networkx.md lists each, with the reason."""

_SEEDED = "expects the very partition that NetworkX's random order gives for one seed"
KNOWN_DIFFERENCES = {
    "test_louvain.py::test_karate_club_partition": _SEEDED,
    "test_louvain.py::test_none_weight_param": _SEEDED,
    "test_louvain.py::test_petersen": _SEEDED,
    "test_louvain.py::test_undirected_selfloops": _SEEDED,
}
"""By file and name."""
