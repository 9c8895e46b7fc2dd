"""Repeated runs of the standard algorithms on a graph of a few million edges, against the fastest peer."""

from benchmarks import standard

REPEATS = 9
GRAPHS = ("web18",)


def compare(setup):
    return standard.compare(setup, REPEATS, GRAPHS)
