"""The one place in which the way of delivery is chosen. `docs/design.md` has the same as a table.

A push costs only the edges that carry a message. A pull reads every edge into a vertex that is not finished, at a
fraction of the cost for each, and often need not read them all (Beamer and others, 2012). All ways but the tiles
combine a slot's messages in the order sent, so they give the same bits. The tiles are therefore chosen from the
superstep's counts alone, while the others may follow the threads, the memory, and what earlier runs have built.
"""

from bsp.jit.primitives import call
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.stats import BINS, PULL, PUSH, TILES

KEPT, LISTED, MARKS, ROOM = 32, 64, 128, 256
"""With the ways, these are the flags of what a delivery needs: a push of each kind of message, a bitmap of the senders,
and larger arrays."""
LAYOUT_SHIFT = 9
"""A pull or the tiles need a layout for each set of directions, whose flag is the way's shifted by this much for each."""
_SLOT_COST = 4
"""A pull spends as long on a slot as on this many edges."""


def way_of_broadcasts(frame: Frame) -> int:
    """`TILES` or `PULL` for the round's kept broadcasts, or 0 if they are to be pushed with its listed messages."""
    rules, step, total = frame.rules, frame.step, 0
    if not step.kept or (rules.is_in_order and step.listed):
        return 0
    for direction in range(frame.direction_count):
        total += frame.broadcasts[direction].count * (step.directions >> direction & 1)
    step.all_sent = step.kept == total
    if rules.may_tile and step.kept > rules.tile_share * total:
        return TILES
    if not rules.may_pull or step.is_pull_refused or _is_thin(frame, step.kept):
        return 0
    finished = rules.own_share * frame.frontier.finished_edges / max(frame.out_side.count, 1)
    step.pull_cost = (total + _SLOT_COST * frame.slot_count) * max(1 - finished, 1 / 64)
    may_stop_early = rules.stops_at_first or rules.may_saturate
    return PULL if step.kept > (rules.bottom_up_share if may_stop_early else rules.pull_share) * step.pull_cost else 0


def confirms_pull(frame: Frame) -> bool:
    """Once the senders are marked. A pull that counted on stopping early is kept only if enough of them would stop it."""
    rules, step = frame.rules, frame.step
    if not rules.may_saturate:
        return True
    saturating = call(frame.saturate, frame)
    return saturating > rules.bottom_up_share * step.pull_cost or step.kept > rules.pull_share * step.pull_cost


def way_of_pushing(frame: Frame, count: int) -> int:
    """`PUSH` on one thread, or `BINS` on all; or 0 if there are no messages."""
    if not count:
        return 0
    if not frame.rules.is_combined:  # they are grouped in one go
        return PUSH if count <= min(frame.rules.least_shared, frame.pushing.most_piece) else BINS
    return PUSH if _is_thin(frame, count) or frame.team.size == 1 else BINS


def _is_thin(frame: Frame, count: int) -> bool:
    return count < frame.rules.least_shared or frame.search.is_queued
