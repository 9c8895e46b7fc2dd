"""The script that someone would write for a small graph: small_networkx.py GRAPH"""

import sys

import networkx

graph = networkx.read_edgelist(sys.argv[1], create_using=networkx.DiGraph, nodetype=int)
for vertex, rank in sorted(networkx.pagerank(graph, tol=1e-6 / len(graph) ** 2, max_iter=1000).items()):
    print(vertex, rank * len(graph), sep="\t")
