"""All that a host's compiled supersteps work on, as records that Python fills and every routine reads.

A vertex of the host is an *index*, counted from the host's first vertex. A message goes to a *slot*: the host's own
vertices come first, so their slots are their indices, and then those of other hosts that it sends to. Sets of either
are bitmaps, and threads share one by taking whole *words* of 64. An `int` that is named after a routine is its address.
"""

from typing import NamedTuple

from bsp.jit.records import Bytes, Floats, Indices, Ints, Record, Shorts
from bsp.runtime.team import TeamState
from bsp.vertex.compiled.lists import RawList


class PartEdges(Record):
    """One partition's edges in one direction. Arrays that the program never mentions are not set."""

    first: int
    first_edge: int
    """Where its vertices and its edges begin among the host's."""
    starts: Ints
    stops: Ints
    is_changed: bool
    """If so, the rows are no longer the host's, and the edges have `targets` and no slots."""
    targets: Ints
    has_weights: bool
    """A graph without any gets them when it is changed, since a new edge has one."""
    weights: Floats
    """Without weights, as many ones as the largest degree."""
    total_weights: Floats
    columns: list[Bytes]


class Side(Record):
    """The host's edges in one direction, as compressed sparse rows."""

    offsets: Ints
    ends: Indices
    """The slot at each edge's far end. It is built when it is first needed."""
    count: int
    parts: list[PartEdges]


class HostFrontier(Record):
    awake: Ints
    finished: Ints
    removed: Ints
    visited: Ints
    words: Indices
    due: Ints
    length: int
    """The vertices to run are the bits `due[i]` of the words `words[i]`, for each i below this."""
    all_have_messages: bool
    """If so, their messages have been claimed already, and `Inbox.present` is left alone."""
    cuts: Ints
    task_starts: Ints
    tasks: int
    """Task t runs the words from `cuts[t]` on, and follows `task_starts[t]` vertices."""
    least_task: int
    most_task: int
    """The vertices of a task."""
    most_tasks: int


class TaskCounts(NamedTuple):
    """What one task's vertices did."""

    unvoted: int = 0
    senders: int = 0
    """Those that kept a broadcast. They are listed in `Frame.senders`, from the task's start on."""
    first_edges: int = 0
    second_edges: int = 0
    """The edges of those broadcasts, in the program's first direction and in its second."""
    thread: int = 0
    first_entry: int = 0
    """Its entries begin here in that thread's outbox."""
    listed: int = 0
    """The messages that those entries stand for."""


class Inbox(Record):
    values: Bytes
    """Each slot's combined message, if it is `present`. Without a combiner, the messages of all slots."""
    ranges: Ints
    """Without a combiner, where the messages of each slot that is `present` begin and end."""
    capacity: int
    """Without a combiner, the most messages that there is room for."""
    present: Ints
    seen: Ints
    """In ordered work, the slots that have ever had a message. Their values stay, as the best so far."""
    summary: Ints
    """A word for each block of 2**block_bits words, with a bit for each that may hold a present or awake slot."""
    is_dense: bool
    """If so, a push leaves the summary alone, and all its bits are set afterwards."""
    block_bits: int
    own_blocks: int
    blocks: int


class Binned(Record):
    """Messages in pieces, each sorted into bins of consecutive slots."""

    slots: Indices
    messages: Bytes
    cuts: Ints
    """Bin b of piece p begins at `cuts[p * (bins + 1) + b]`."""
    pieces: int
    bins: int
    shift: int
    """A slot is in bin `slot >> shift`."""


class Emitting(Record):
    """One thread's rows. See `output`."""

    rows: RawList
    most_rows: int
    hand_over: int
    """The token of the callback that takes them."""
    thread: int


class Lane(Record):
    """What belongs to one thread."""

    vertex: int
    """The index of the vertex that is running, or -1."""
    wrong_target: int
    outbox: RawList
    """Entries of an address and a message. An address is a vertex number, or `~key` for a broadcast."""
    listed: int
    """The messages that the task in hand has put there."""
    lists_broadcasts: bool
    """Whether it has ever put a broadcast there."""
    changes: RawList
    emitting: Emitting
    items: RawList
    """Of the arrays in the outbox."""
    earlier_items: RawList
    """Those of the last superstep, if its vectors are read where they lie."""
    crossed: RawList
    """Of the arrays that `along_edge` has made."""
    piece: Binned
    """The messages that this thread is pushing, in a single bin."""
    binned: Binned
    """What it is to accept."""
    share: int
    """It emits the messages to the stripes of slots whose numbers, under `Pushing.stripe_mask`, are this."""
    cursors: Ints
    """One for each bin."""
    segment: int
    position: int
    passed: int
    """How far it has come: to this sender of this segment, which follows so many of the segment's messages."""
    delivered: int
    repeats: int
    """In ordered work, how many vertices that had already run got a better message."""
    block_values: Bytes
    block_flags: Bytes
    spare: Bytes
    """Room for a hub's messages, or for one array."""


class Pushing(Record):
    """The messages to push are numbered in the order sent. Those that a task kept are a *segment*, as are those that
    it listed."""

    push_share: int
    stripe_shift: int
    stripe_mask: int
    emit_kept: int
    emit_listed: int
    drop_worse: int
    emit_piece: int
    sort_piece: int
    segment_starts: Ints
    piece_size: int
    least_piece: int
    most_piece: int
    wave: Binned
    wave_capacity: int
    wave_start: int
    total: int


class SenderLists(Record):
    """For each slot, the keys of the broadcasts that lead to it, in order of sender."""

    offsets: Ints
    senders: Indices
    first_key: int
    """What to add to each of them."""
    count: int
    weights: Floats
    edges: Ints
    """The position of each among the rows, if `along_edge` reads columns."""
    reached: Ints
    cuts: Ints
    tasks: int
    """Task t takes the words of slots from `cuts[t]` on."""


class EdgeRunsRecord(Record):
    starts: Ints
    ends: Ints
    edges: Indices
    weights: Floats
    columns: list[Bytes]


class TilePart(Record):
    tiles: EdgeRunsRecord
    hubs: EdgeRunsRecord
    first_key: int
    source_blocks: int


class Tiles(Record):
    """See `layouts.tiles`."""

    parts: list[TilePart]
    part_count: int
    first_hubs: Ints
    ranks: Shorts
    reached: Ints
    order: Ints
    """The blocks of slots, with the most edges first."""
    blocks: int
    slot_count: int
    slot_bits: int
    source_bits: int


class RemoteSlots(Record):
    """Finds the slot of another host's vertex. One that no edge leads to gets a *spare* slot until the barrier."""

    slot_of: int
    numbers: Ints
    """Of the vertices that edges lead to, ascending. Their slots begin at `Frame.stride`."""
    directory: Indices
    directory_shift: int
    directory_runs: int
    """From `adjacency.directory_of`."""
    first_spare: int
    spares: Ints
    """A hash table, with one more than the number of each spare slot's vertex."""
    spare_count: int
    spares_wanted: int
    """At most so many are taken."""
    slotless: int
    """How many vertices have no slot."""


class Aggregator(Record):
    merge: int
    offset: int
    """Of its value, among those of all aggregators."""
    is_persistent: bool
    empty: Bytes


class Totals(Record):
    """See `aggregators`."""

    aggregators: list[Aggregator]
    count: int
    merging: int
    """The position of the one that is being merged, or -1."""
    flag_bytes: int
    value_bytes: int
    row_bytes: int
    partials: Bytes
    merged: Bytes
    log: Bytes
    aggregated: Bytes


class BucketQueue(Record):
    keys: Floats
    items: Indices
    size: int
    capacity: int
    starts: Ints
    """Where each bucket begins."""
    pivots: Floats
    """The greatest key that each bucket admits."""
    top: int
    """The best bucket."""
    most_buckets: int


class OrderedWork(Record):
    """See `ordered.batches`."""

    next_batch: int
    select: int
    enqueue: int
    message_bytes: int
    sign: float
    queue: BucketQueue
    is_queued: bool
    """Whether the queue holds every waiting vertex whose key is within the `cut`."""
    cut: float
    bound: float
    budget: int
    limit: int
    """The most vertices in a batch, unless their keys are equal."""
    waiting: int
    """As of the last scan."""
    has_awake: bool
    is_awake_batch: bool
    sampled_active: int
    sampled_repeats: int
    sample_vertices: int
    thin_vertices: int
    thin_edges: int


class DeliveryRules(Record):
    """The traits of the program and the thresholds, from which `choice` decides the way of delivery."""

    is_combined: bool
    is_in_order: bool
    """Whether messages must arrive in the order sent."""
    may_tile: bool
    may_pull: bool
    may_finish: bool
    may_stop_early: bool
    """Whether a pull need not read all of a slot's senders."""
    tile_share: float
    pull_share: float
    bottom_up_share: float
    least_shared: int
    most_striped: int
    """The most threads that push without bins."""


class Step(Record):
    """The superstep in hand. In ordered work it has many rounds of computing and delivering, and otherwise one."""

    number: int
    started: int
    rounds: int
    active: int
    unvoted: int
    messages: int
    ways: int
    has_delivered: bool
    is_computed: bool
    """Whether the round's vertices have run, and its messages wait for delivery."""
    kept: int
    listed: int
    """The round's messages of each kind."""
    stored: int
    """Without a combiner, the room that they take in the inbox."""
    edges: int
    """Of the directions in which it kept any."""
    directions: int
    """A bit for each direction in which it kept a broadcast."""
    all_sent: bool
    """Whether each edge in those directions carries one."""
    has_empty_message: bool
    """Whether one of them equals the combiner's empty value. It is known once the senders are marked."""
    open_share: float
    """About how many of those edges lead to a slot that can still take a message."""
    read_share: float
    """About how many of them a pull would read."""
    is_pull_refused: bool


class LazyState(Record):
    """The fields whose rows get their declared values only when a vertex of their word first runs."""

    columns: list[Bytes]
    templates: list[Bytes]
    """The declared value, 64 times."""
    item_bytes: Ints
    count: int
    is_filled: Bytes
    fill_words: int
    wanted: Ints
    """Vertices whose words are to be filled now."""


class PublishedField(Record):
    source: Bytes
    target: Bytes
    """The host's state, and its rows of the replica."""
    item_bytes: int
    changed: Ints


class Readable(Record):
    """What `v.read` sees. See `reading`."""

    columns: list[Bytes]
    parts: list[PartEdges]
    bounds: Ints
    part_count: int
    """These are of the whole graph."""
    publish: int
    published: list[PublishedField]
    published_count: int
    """The fields that the step in hand may write."""


class Frame(Record):
    team: TeamState
    lanes: list[Lane]
    step: Step
    rules: DeliveryRules

    first: int
    """The number of the host's first vertex."""
    size: int
    slot_count: int
    """Without the spare ones."""
    num_vertices: int
    bounds: Ints
    part_count: int
    """Partition p has the indices `bounds[p]:bounds[p + 1]`."""
    out_side: Side
    in_side: Side

    run_task: int
    run_vertices: int
    is_unanimous: bool
    is_ordered: bool
    may_remove: bool
    parameters: Bytes
    edge_parameters: Bytes
    shared: Bytes
    state: list[Bytes]
    lazy: LazyState
    readable: Readable
    emits: bool
    totals: Totals
    find: int
    summarise_all: int
    cut_tasks: int
    frontier: HostFrontier
    search: OrderedWork
    task_counts: Bytes

    broadcasts: list[Side]
    direction_count: int
    stride: int
    """A broadcast's *key* is its sender's index, plus this if it goes in the program's second direction."""
    outgoing: Bytes
    """By key, the one value that a sender gives all its neighbours. After them comes an empty message."""
    senders: Indices
    sent: Ints
    saturated: Bytes
    """All the kept messages combined; and after that, those of each task."""
    item_lists: list[RawList]

    arrived: Inbox
    arrived_items: list[RawList]
    """Where `incoming` lies. In a plan these may be another frame's, whose marks the `inbox` has taken over."""
    inbox: Inbox
    remote: RemoteSlots
    accept: int
    pushing: Pushing
    push: int
    push_in_bins: int
    mark: int
    clear_unsent: int
    sample_pull: int
    pull: int
    lists: list[SenderLists]
    pull_tiles: int
    tiles: list[Tiles]
    """These two by `Step.directions`."""
    ready: int
    needed: int
    """Flags of `choice`, for what Python has provided and for what it must provide next."""

    routine: int
    routine_tasks: int
    """What `loop.run_tasks` forks."""

    last_superstep: int
    deadline: int
    log: Bytes
    logged: int
