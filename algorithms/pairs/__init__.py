"""The parts of `distances` and `similarity`, which give rows of a source, a target and a value.

Each host has all the edges, and the peers share out the sources, so the work for one source needs no barrier.
"""
