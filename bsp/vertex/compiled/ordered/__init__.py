"""Ordered work: a program with a `Min` or `Max` combiner runs best message first, so a search does Dijkstra's work.

A superstep is then many rounds, each of which runs a batch of vertices and delivers their messages in the usual ways.
`batches` chooses them, with the help of a `queue`. The driver's side is `bsp.vertex.pacing`.
"""
