"""The parts of `walks`: the `choices` that a vertex offers, and the kernels that take `steps`."""
