"""Dense supersteps: each slot gathers from its sources.

Most rows are short, so a plain loop is bound by mispredicted loop ends. Rows are therefore sorted by length within
windows and stored eight abreast, after SELL-C-sigma (Kreutzer and others, 2014). Nothing is padded: what a row has
beyond the shortest of its eight follows them, by itself.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, unowned
from bsp.vertex.compiled.specialisation import Specialisation, combining

LANES = 8
WINDOW = 8192


class Rows(NamedTuple):
    """Each slot that has edges is a row. Rows of length 0 fill the last window."""

    slots: np.ndarray
    lengths: np.ndarray
    sources: np.ndarray
    weights: np.ndarray | None


def lay_out(edges: Adjacency, weighted: bool) -> Rows:
    used = np.flatnonzero(edges.slot_counts)
    keys = np.zeros(-(-len(used) // WINDOW) * WINDOW, np.int64)
    keys[: len(used)] = used - (edges.slot_counts[used].astype(np.int64) << 32)
    keys.reshape(-1, WINDOW).sort()
    slots, lengths = keys.astype(np.uint32), (-(keys >> 32)).astype(np.uint32)
    starts = np.zeros(len(edges.slot_counts), edges.slot_counts.dtype)
    starts[slots[: len(used)]] = (np.cumsum(lengths, dtype=starts.dtype) - lengths)[: len(used)]
    sources, weights = edges.transposed(starts, weighted)
    longest_chunk = int(lengths.reshape(-1, LANES).sum(axis=1).max(initial=0))
    for values in (sources, weights):
        if values is not None:
            _interleave(lengths, values, np.empty(longest_chunk, values.dtype))
    return Rows(slots, lengths, sources, weights)


@kernel
def _interleave(lengths: np.ndarray, all_values: np.ndarray, room: np.ndarray) -> None:
    values, copy, start = borrow(all_values), borrow(room), 0
    for row in range(0, len(lengths), LANES):
        common, size = np.int64(lengths[row + LANES - 1]), 0
        for lane in range(LANES):
            size += lengths[row + lane]
        for at in range(size):
            copy[at] = values[start + at]
        read, rest = 0, start + common * LANES
        for lane in range(LANES):
            for step in range(common):
                values[start + step * LANES + lane] = copy[read + step]
            for step in range(common, lengths[row + lane]):
                values[rest] = copy[read + step]
                rest += 1
            read += lengths[row + lane]
        start += size


def _weight(weights: Any, edge: int) -> float:
    if weights is None:
        return 1.0
    return weights[edge]


def pull_kernel(special: Specialisation) -> Kernel:
    """Each row combines in order of source, as a push does, so the two give the same bits."""
    assert special.combiner
    combine, neutral = combining(special.combiner), special.combiner.empty_is_neutral
    arriving, empty, make_program = special.arriving, special.empty, special.struct

    def message(context: Any, edge: int) -> Any:
        program, outgoing, sources, weights = context
        return arriving(program, outgoing[sources[edge]], _weight(weights, edge))

    def begin(context: Any, edge: int) -> Any:
        return combine(empty, message(context, edge)) if neutral else message(context, edge)

    @kernel
    def pull(layout: Rows, sent_values: np.ndarray, slot_values: np.ndarray, parameters: Any) -> None:
        rows, values = borrow(layout), pointer_like(slot_values, empty)
        context = make_program(unowned(parameters)), pointer_like(sent_values, empty), rows.sources, rows.weights
        edge = 0
        for row in range(0, len(layout.lengths), LANES):
            common = np.int64(rows.lengths[row + LANES - 1])
            if common:
                a, b, c, d = (
                    begin(context, edge),
                    begin(context, edge + 1),
                    begin(context, edge + 2),
                    begin(context, edge + 3),
                )
                e, f, g, h = (
                    begin(context, edge + 4),
                    begin(context, edge + 5),
                    begin(context, edge + 6),
                    begin(context, edge + 7),
                )
                for at in range(edge + LANES, edge + common * LANES, LANES):
                    a, b = combine(a, message(context, at)), combine(b, message(context, at + 1))
                    c, d = combine(c, message(context, at + 2)), combine(d, message(context, at + 3))
                    e, f = combine(e, message(context, at + 4)), combine(f, message(context, at + 5))
                    g, h = combine(g, message(context, at + 6)), combine(h, message(context, at + 7))
                edge += common * LANES
                for lane, total in enumerate((a, b, c, d, e, f, g, h)):
                    values[rows.slots[row + lane]] = total
            lane = row
            while rows.lengths[lane] > common:
                end = edge + rows.lengths[lane] - common
                total = combine(values[rows.slots[lane]], message(context, edge)) if common else begin(context, edge)
                for at in range(edge + 1, end):
                    total = combine(total, message(context, at))
                values[rows.slots[lane]] = total
                edge, lane = end, lane + 1

    return pull


def presence_kernel(special: Specialisation) -> Kernel:
    """After a pull in which silent vertices stood in as neutral values, finds the slots that anyone sent to."""
    empty = special.empty

    @kernel
    def mark_present(layout: Rows, sent: np.ndarray, slot_values: np.ndarray, present: np.ndarray) -> None:
        rows, values, edge = borrow(layout), pointer_like(slot_values, empty), 0
        for row in range(0, len(layout.lengths), LANES):
            common = np.int64(rows.lengths[row + LANES - 1])
            rest = edge + common * LANES
            for lane in range(LANES):
                length, slot = np.int64(rows.lengths[row + lane]), rows.slots[row + lane]
                if length:
                    found, step = values[slot] != empty, 0
                    while not found and step < length:
                        found = sent[
                            rows.sources[edge + step * LANES + lane if step < common else rest + step - common]
                        ]
                        step += 1
                    present[slot] = found
                rest += length - common
            edge = rest

    return mark_present
