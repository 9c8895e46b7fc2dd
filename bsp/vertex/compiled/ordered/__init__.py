"""Ordered work: a program with a `Min` or `Max` combiner runs best message first, so a search does Dijkstra's work.

`worker` is the Python around one call of the kernel in `search`, which takes its vertices from a `queue`. The driver's
side is `bsp.vertex.pacing`.
"""
