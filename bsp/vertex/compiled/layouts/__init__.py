"""A host's edges, laid out for each way of delivery. Each layout is built when it is first needed, and stays with the
graph for later runs.

    host_edges      the slots, and the rows of all the host's partitions as one, for a push
    sender_lists    the same edges by slot, for a pull
    tiles           the same in blocks; `single_layout` frees the rows for them, and `tile_cache` saves them
"""
