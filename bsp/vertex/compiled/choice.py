"""The one place in which the way of delivery is chosen. `docs/design.md` has the same as a table.

A push costs only the edges that carry a message. A pull reads every edge into a vertex that is not finished, at a
fraction of the cost for each, and often need not read them all (Beamer and others, 2012). All ways but the tiles
combine a slot's messages in the order sent, so they give the same bits. The tiles are therefore chosen from the
superstep's counts alone, while the others may follow the threads, the memory, and what earlier runs have built.
"""

from bsp.jit.primitives import call, has_bit
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.stats import BINS, PULL, PUSH, TILES

KEPT, LISTED, LISTED_BROADCASTS, MARKS, ROOM = 32, 64, 128, 256, 512
"""With the ways, these are the flags of what a delivery needs: a push of each kind of message, a bitmap of the senders,
and larger arrays."""
LAYOUT_SHIFT = 10
"""A pull or the tiles need a layout for each set of directions. Its flag is the way's, shifted by this much a set."""
SLOT_COST = 4
"""A pull spends as long on a slot as on this many edges."""
_SAMPLES = 128


def way_of_broadcasts(frame: Frame) -> int:
    """`TILES` or `PULL` for the round's kept broadcasts, or 0 if they are to be pushed with its listed messages."""
    rules, step = frame.rules, frame.step
    if not step.kept or (rules.is_in_order and step.listed):
        return 0
    step.edges = 0
    for direction in range(frame.direction_count):
        step.edges += frame.broadcasts[direction].count * (step.directions >> direction & 1)
    step.all_sent = step.kept == step.edges
    if rules.may_tile and step.kept > rules.tile_share * step.edges:
        return TILES
    if not rules.may_pull or step.is_pull_refused or _is_thin(frame, step.kept):
        return 0
    step.read_share = step.open_share = _open_share(frame) if rules.may_finish else 1.0
    share = rules.bottom_up_share if rules.may_stop_early else rules.pull_share
    return PULL if step.kept > share * _pull_cost(frame) else 0


def confirms_pull(frame: Frame) -> bool:
    """Once the senders are marked. A pull that counts on stopping early is first tried on a sample."""
    if frame.rules.may_stop_early:
        call(frame.sample_pull, frame)
    return frame.step.kept > frame.rules.pull_share * _pull_cost(frame)


def way_of_pushing(frame: Frame, count: int) -> int:
    """`PUSH` or `BINS`; or 0 if there are no messages."""
    if not count:
        return 0
    if not frame.rules.is_combined:  # they are grouped in one go
        return PUSH if count <= min(frame.rules.least_shared, frame.pushing.most_piece) else BINS
    return PUSH if _is_thin(frame, count) or frame.team.size <= frame.rules.most_striped else BINS


def shares_of_push(frame: Frame, count: int) -> int:
    """How many threads take part in a `PUSH`."""
    shares = 1
    while 2 * shares <= frame.team.size and frame.rules.is_combined and not _is_thin(frame, count):
        shares *= 2
    return shares


def _pull_cost(frame: Frame) -> float:
    """What a pull would cost, as a count of edges."""
    return frame.step.read_share * frame.step.edges + frame.step.open_share * SLOT_COST * frame.slot_count


def _open_share(frame: Frame) -> float:
    """About how many of the edges lead to a slot that is not finished, by a sample."""
    side, count = frame.broadcasts[1 if frame.step.directions == 2 else 0], 1
    for sample in range(_SAMPLES if side.count else 0):
        count += not has_bit(frame.frontier.finished, side.ends[(2 * sample + 1) * side.count // (2 * _SAMPLES)])
    return count / (_SAMPLES + 1)


def _is_thin(frame: Frame, count: int) -> bool:
    return count < frame.rules.least_shared or frame.search.is_queued
