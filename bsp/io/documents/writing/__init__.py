"""A document is written as a stream: a head, batches of vertices, batches of edges, and a tail."""
