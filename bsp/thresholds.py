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
"""If the edges or the emitted rows do not fit in memory as a table, the peers give them in turns of this many."""
EMITTED_AT_ONCE = 1 << 16
"""How many rows a thread lists before they join their partitions', which may be on disk."""

# Between peers

ROUND_BYTES = 16 << 20
"""The most that a peer sends, or receives, at one barrier of an exchange."""
LEAST_FRAME_BYTES = 32 << 10
"""A smaller array crosses the network inside its message's header."""
MOST_FRAME_BYTES = 64 << 20
"""A larger one crosses in pieces. This is also the most that a stranger's handshake can make an actor allocate."""

# A host's threads

SPIN_NANOSECONDS = 100_000
"""How long a thread looks for work before it sleeps. Waking it takes a good part of that."""
SOLO_NANOSECONDS = 20_000
"""How long one thread works alone on tasks that may be few and short, before the others join it."""
LEAST_TASK_VERTICES = 64
MOST_TASK_VERTICES = 1 << 12
MOST_STEPS_AT_ONCE = 1 << 12
"""How many supersteps a host that has the whole graph may run between two barriers."""

# Delivering messages

TILE_SHARE = 0.7
"""The tiles hold every edge, and are the quickest for each: they pay once this share of the edges carry a message."""
PULL_SHARE = 0.3
"""The same for a pull, as a share of the edges that it would read."""
BOTTOM_UP_SHARE = 1 / 20
"""From this share on, a pull that may stop early is tried on a sample."""
DENSE_PUSHES = 4
"""How often the first run that could pull pushes instead, before it builds the lists."""
LEAST_SHARED_MESSAGES = 1 << 15
"""Fewer are pushed by one thread."""
MOST_STRIPED_THREADS = 4
"""More than so many push by way of bins."""
STRIPE_BITS = 3
"""A stripe has 2**STRIPE_BITS blocks of slots, so that its part of the summary fills a cache line."""
LEAST_PIECE_MESSAGES = 1 << 10
MOST_PIECE_MESSAGES = 1 << 12
"""A piece stays in a core's own cache."""
WAVE_PIECES = 64
"""For each thread, how many pieces are sorted into bins before those are emptied."""
TILE_BITS = 16
"""A tile has 2**TILE_BITS sources and at most as many slots. At most 16, as an edge holds both in 32 bits."""
HUB_EDGES = 1 << 13
"""A slot with more edges is a hub."""
LEAST_SINGLE_LAYOUT_EDGES = 1 << 23
"""With fewer edges a partition keeps its rows beside its tiles, as it may take time to make them again."""
LEAST_SAVED_TILE_EDGES = 1 << 16
"""With fewer, its tiles are not kept beside a saved graph."""

# Ordered work

THIN_EDGES = 1 << 16
"""While a batch has fewer edges than this, one thread takes it from a queue."""
LEAST_WORK = 1 << 17
"""The vertices and messages for each host that repay a barrier."""
MOST_WORK = 1 << 22
"""After this much a host stops in any case, so that progress is shown and checkpoints are written."""
FIRST_STEERED_WORK = 1 << 12
"""The same at first, if an aggregator or the master may end the search."""
FIRST_BATCH_VERTICES = 64
BATCH_SAMPLE_VERTICES = 256
"""How many vertices run between changes to the size of a batch."""
MOST_BUCKETS = 64
"""The most buckets that the queue of waiting vertices has."""
