"""Ordered work: a program with a `Min` or `Max` combiner runs best message first, so a search does Dijkstra's work.

`worker` is the Python around one call of the kernel in `search`. That takes batches of vertices from the `queue`, and
`relaxing` turns what they send into `offers` to other vertices. `shards` has the arrays that they share. The driver's
side is `bsp.vertex.pacing`.
"""
