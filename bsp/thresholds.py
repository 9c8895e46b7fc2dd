"""Every size at which the engine changes its method. None of them changes a result, except for the rounding of floats.

Read them as `thresholds.NAME` when a run needs them, and never import one by name. A test can then lower them, so that
a small graph takes the paths of a large one. `tests/differential` does so, and must be given a value for each.
"""

# Building a graph

BATCH_EDGES = 1 << 21
"""How many edges are joined into one batch while they are placed."""
RANGE_EDGES = 1 << 24
"""Edges that are kept on disk are placed in ranges of sources of about this size."""
BATCHES_SHARE = 1 / 3
"""Of a peer's memory, for edges that are not yet placed. Later ones go to disk, and the rest is for the vertices."""
LEAST_SPILL_FILE_BYTES = 64 << 20
EDGES_AT_ONCE = 1 << 20
"""A pass over the edges that needs temporary arrays takes this many at a time."""
FILTERED_AT_ONCE = 1 << 17
"""The same for a condition, whose arrays should stay in the cache."""
ROWS_IN_A_TURN = 1 << 19
"""If the table of all edges does not fit in memory, the peers give it in turns, this many rows at a time."""

# Between peers

ROUND_BYTES = 16 << 20
"""The most that a peer sends, or receives, at one barrier of an exchange."""
LEAST_FRAME_BYTES = 32 << 10
"""A smaller array crosses the network inside its message's header."""
MOST_FRAME_BYTES = 64 << 20
"""A larger one crosses in pieces. This is also the most that a stranger's handshake can make an actor allocate."""
LEAST_COMBINED_MESSAGES = 1000
"""Fewer messages to another host cost more time to combine than to send."""

# Delivering messages

PULL_SHARE = 0.7
"""A pull reads every edge, more cheaply than a push: it pays once this share of them carry a message."""
DENSE_PUSHES = 12
"""How many dense supersteps push before the layout for pulling is built, which costs about what they would save."""
GATHER_SHARE = 0.2
"""A gather reads every list: it pays once this share of the edges carry a message."""
SCAN_SHARE = 1 / 16
"""Past this share, scanning all flags is quicker than sorting a list."""
PUSH_BATCH = 1024
"""Messages that wait while their slots are fetched, so that the cache misses overlap."""
TILE_BITS = 16
"""A tile has 2**TILE_BITS sources and as many slots. It can be no more than 16, as an edge holds both in 32 bits."""
HUB_EDGES = 1 << 13
"""A slot with more edges is a hub."""
LEAST_SINGLE_LAYOUT_EDGES = 1 << 23
"""With fewer edges a partition keeps its rows beside its tiles, as it may take time to make them again."""
LEAST_SAVED_TILE_EDGES = 1 << 16
"""With fewer, its tiles are not kept beside a saved graph."""

# Skipping barriers

MOST_LOCAL_STEPS = 5000
"""How many supersteps a peer that alone has work may run between two barriers."""
FIRST_FUSED_SUPERSTEP = 5000
"""A shorter run would not repay the compilation of the fused loop."""
WIDEST_FUSED_FRONTIER = 256

# Ordered work

THIN_EDGES = 1 << 16
"""While the waiting vertices have fewer edges than this, one thread serves all the partitions of a host."""
LEAST_WORK = 1 << 17
"""The vertices and messages for each peer that repay a barrier."""
MOST_WORK = 1 << 22
"""After this much a thread stops in any case, so that progress is shown and checkpoints are written."""
FIRST_STEERED_WORK = 1 << 12
"""The same at first, if an aggregator or the master may end the search."""
FIRST_BATCH_VERTICES = 64
BATCH_SAMPLE_VERTICES = 256
"""How many vertices run between changes to the size of a batch."""
BATCH_SCAN_SHARE = 1 / 64
"""A batch with more of the vertices than this is found by scanning them all."""
MOST_BUCKETS = 64
"""Of the queue."""
RELAXED_AT_ONCE = 64
"""Messages are compared with their slots a word of bits at a time, so it can be no more than 64."""
MARK_SHARE = 1 / 2
"""If more edges than this share of the slots carry one and the same message, they only mark their slots."""
