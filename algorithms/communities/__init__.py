"""The parts of `leiden`: the `levels` that contraction makes, and the `moves` of vertices on one of them."""
