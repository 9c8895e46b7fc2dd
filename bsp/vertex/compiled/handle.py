"""The `v` of compiled code, whose attributes `bsp.vertex.vertex.Vertex` documents.

It is a struct of raw pointers, so it disappears once `compute` is inlined into the vertex loop.

A vertex's first broadcast in each direction is *kept*: one value is stored, whatever its degree. Any other message is
*listed* in its thread's outbox. Where their order counts, a task's kept messages all come before its listed ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import RowView, Struct, Switch
from bsp.jit.primitives import advance, convert
from bsp.vertex import rng
from bsp.vertex.changes import ADD_EDGE, NOT_FINITE, REMOVE_EDGE, REMOVE_VERTEX
from bsp.vertex.compiled.aggregators import contributing
from bsp.vertex.compiled.lists import extend
from bsp.vertex.compiled.output import emit_function
from bsp.vertex.compiled.program import IN, OUT, CompiledProgram
from bsp.vertex.compiled.reading import degree_in, extent_in, neighbors_in, read_function, weights_in
from bsp.vertex.compiled.values import checking, checking_numbers, storing
from bsp.vertex.faults import TO_END_AT, TO_SEND_TO
from bsp.vertex.values import ArrayType
from bsp.vertex.vertex import UNAVAILABLE

MEMBERS = (
    *("number", "superstep", "num_vertices", "has_messages", "aggregated", "shared"),
    *("_index", "_state", "_out", "_in", "_lane", "_status", "_kept", "_totals", "_readable"),
)
VOTED, FINISHED, REMOVED, KEPT_FIRST, KEPT_SECOND = 1, 2, 4, 8, 16
"""The flags of `v._status`, for what the vertex has done."""
_checked_end, _checked_target = checking_numbers(TO_END_AT), checking_numbers(TO_SEND_TO)


class Row(NamedTuple):
    """A vertex's edges in one direction."""

    offsets: Any
    part: Any


class Keeping(NamedTuple):
    """Where a task keeps broadcasts. The counts are on the stack."""

    outgoing: Any
    senders: Any
    stride: Any
    count: Any
    edges: Any
    """A count for each direction."""


class TaskTotals(NamedTuple):
    """Where a task's contributions go: its row, and what it holds on the stack until it ends."""

    row: Any
    flags: Any
    values: Any
    errors: Any


def _degree_function(compiled: CompiledProgram) -> Callable[[Row, int], int]:
    return _changing_degree if compiled.may_change else _fixed_degree


def _fixed_degree(row: Row, index: int) -> int:
    return row.offsets[index + 1] - row.offsets[index]


def _changing_degree(row: Row, index: int) -> int:
    return degree_in(row.part, index)


def _columns(row: Row, index: int) -> tuple[Any, int, int]:
    start, stop = extent_in(row.part, index)
    return row.part.columns, start, stop


def _vote_to_halt(v: Any) -> None:
    v._status[0] |= VOTED


def _finish(v: Any) -> None:
    v._status[0] |= VOTED | FINISHED


def _ask(v: Any, kind: int, target: int, weight: float) -> None:
    change = (np.int64(kind), v.number, _checked_end(v, target), weight)
    extend(v._lane.changes, 1, change)[0] = change


def _add_edge(v: Any, target: int, weight: float = 1.0) -> None:
    if not np.isfinite(weight):
        raise ValueError(NOT_FINITE)
    _ask(v, ADD_EDGE, target, convert(weight, 0.0, "the weight"))


def _remove_edge(v: Any, target: int) -> None:
    _ask(v, REMOVE_EDGE, target, 0.0)


def _remove(v: Any) -> None:
    v._status[0] |= VOTED | REMOVED
    _ask(v, REMOVE_VERTEX, v.number, 0.0)


def _random(v: Any, seed: int, draw: int = 0) -> float:
    return rng.uniform(seed, v.superstep, v.number, draw)


def vertex_struct(compiled: CompiledProgram) -> Struct:
    fields, combiners, degree = compiled.state_fields, compiled.aggregators, _degree_function(compiled)
    state = RowView("state field", tuple(fields), tuple(field.shape for field in fields.values()))
    contribute = {name: contributing(compiled.aggregated, combiners, name) for name in combiners}
    out_edges, in_edges = compiled.columns.of_out_edges, compiled.columns.of_in_edges
    sums_weights, may_change = compiled.sums_weights, compiled.may_change

    def weighted_degree(v: Any) -> float:
        row = v._out
        if sums_weights or (may_change and row.part.has_weights):
            return row.part.total_weights[v._index - row.part.first]
        return float(degree(row, v._index))

    attributes = {
        "state": property(lambda v: state(v._state, v._index)),
        "out_degree": property(lambda v: degree(v._out, v._index)),
        "in_degree": property(lambda v: degree(v._in, v._index)),
        "weighted_degree": property(weighted_degree),
        "out_neighbors": property(lambda v: neighbors_in(v._out.part, v._index)),
        "in_neighbors": property(lambda v: neighbors_in(v._in.part, v._index)),
        "out_weights": property(lambda v: weights_in(v._out.part, v._index)),
        "in_weights": property(lambda v: weights_in(v._in.part, v._index)),
        "out_edges": property(lambda v: out_edges(_columns(v._out, v._index))),
        "in_edges": property(lambda v: in_edges(_columns(v._in, v._index))),
        "add_edge": _add_edge,
        "remove_edge": _remove_edge,
        **({"remove": _remove} if compiled.may_remove else {}),
        "vote_to_halt": _vote_to_halt,
        **({"finish": _finish} if compiled.may_finish else {}),
        **({"read": read_function(compiled)} if compiled.reads else {}),
        **({"emit": emit_function(compiled.emitted_fields)} if "emit" not in compiled.refusals else {}),
        "random": _random,
        "aggregate": Switch("aggregator", contribute),
        **_sending(compiled),
    }
    # The worker prepares arrays only for what the program mentions, so nothing else may be reachable.
    mentioned = {name: attribute for name, attribute in attributes.items() if name in compiled.names}
    return Struct("Vertex", MEMBERS, mentioned, UNAVAILABLE | compiled.refusals)


def _sending(compiled: CompiledProgram) -> dict[str, Any]:
    as_message, append, keep = _array_handling(compiled.array) if compiled.array else _scalar_handling(compiled.listed)
    degree_of, may_change, is_in_order = _degree_function(compiled), compiled.may_change, compiled.is_in_order
    may_keep = not compiled.is_ragged

    def send(v: Any, target: int, message: Any) -> None:
        append(v._lane, _checked_target(v, target), as_message(message), 1)

    def broadcasting(direction: int) -> Callable[[Any, Any], None]:
        is_out, position = direction == OUT, int(len(compiled.directions) == 2 and direction == IN)
        flag = KEPT_SECOND if position else KEPT_FIRST
        earlier = flag | KEPT_SECOND if is_in_order else flag

        def broadcast(v: Any, message: Any) -> None:
            row, kept, value = v._out if is_out else v._in, v._kept, as_message(message)
            degree, key = degree_of(row, v._index), position * kept.stride + v._index
            must_list = (is_in_order and v._lane.listed > 0) or (may_change and row.part.is_changed)
            if may_keep and not (must_list or v._status[0] & earlier):
                v._status[0] |= flag
                keep(kept.outgoing, key, value)
                kept.senders[kept.count[0]] = key
                kept.count[0] += degree > 0
                kept.edges[position][0] += degree
            elif degree:
                append(v._lane, ~key, value, degree)
                v._lane.lists_broadcasts = True

        return broadcast

    forward, backward = broadcasting(OUT), broadcasting(IN)

    def both_ways(v: Any, message: Any) -> None:
        forward(v, message)
        backward(v, message)

    return {
        "send": send,
        "send_to_neighbors": forward,
        "send_to_in_neighbors": backward,
        "send_to_all_neighbors": both_ways,
    }


def _append(lane: Any, address: int, message: Any, copies: int) -> None:
    entry = address, message
    extend(lane.outbox, 1, entry)[0] = entry
    lane.listed += copies


def _scalar_handling(empty: Any) -> tuple[Callable[..., Any], ...]:
    """How a message is checked, listed, and kept."""

    def keep(outgoing: Any, key: int, message: Any) -> None:
        outgoing[key] = message

    return lambda message: convert(message, empty, "the message"), _append, keep


def _array_handling(kind: ArrayType) -> tuple[Callable[..., Any], ...]:
    store, size, zero = storing(kind, "the message"), kind.size, kind.dtype.type(0)

    def append(lane: Any, address: int, array: Any, copies: int) -> None:
        items = lane.items
        store(extend(items, array.size, zero), array)
        _append(lane, address, (items.used - array.size, array.size, items.number), copies)

    def keep(outgoing: Any, key: int, array: Any) -> None:
        store(advance(outgoing, key * size), array)

    return checking(kind, "the message"), append, keep
