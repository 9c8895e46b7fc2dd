"""The `v` of compiled code, whose attributes `bsp.vertex.vertex.Vertex` documents.

It is a struct of raw pointers, so it disappears once `compute` is inlined into the vertex loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import RowView, Struct, Switch
from bsp.jit.primitives import advance, convert, member, pointer_like, span
from bsp.vertex import rng
from bsp.vertex.changes import ADD_EDGE, NOT_FINITE, REMOVE_EDGE, REMOVE_VERTEX
from bsp.vertex.combiners import Combiner, Sum
from bsp.vertex.compiled import outbox
from bsp.vertex.compiled.array_values import array_folding, checking, storing
from bsp.vertex.compiled.lists import USED, extend
from bsp.vertex.compiled.program import IN, OUT, CompiledProgram, folding
from bsp.vertex.values import ArrayType
from bsp.vertex.vertex import UNAVAILABLE

MEMBERS = (
    *("number", "superstep", "num_vertices", "has_messages", "aggregated", "shared"),
    *("_index", "_state", "_out", "_in", "_outbox", "_fault", "_voted", "_totals", "_errors", "_contributed"),
    *("_array_totals", "_changes"),
)
CURRENT_SUPERSTEP, CURRENT_VERTEX, WRONG_TARGET = range(3)
"""Positions in `v._fault`. Outside `compute` the vertex is -1."""


class Direction(NamedTuple):
    """One direction's edges, as pointers. Arrays that the program never mentions are empty."""

    starts: Any
    stops: Any
    is_changed: Any
    """If so, the edges have `targets` and no slots."""
    slot_numbers: Any
    weighted: Any
    weights: Any
    """Without weights, as many ones as the largest degree."""
    targets: Any
    total_weights: Any
    values: Any
    senders: Any
    outgoing: Any
    """The one value that each sender gives all its neighbours: by vertex, or in ordered work by place in `senders`."""


class Broadcasts(NamedTuple):
    """One direction's running counts, on the stack."""

    senders: Any
    edges: Any
    by_this_vertex: Any


class NoSuchVertexError(Exception):
    pass


class NoSuchEndError(Exception):
    pass


def _degree(side: Any, index: int) -> int:
    return side.stops[index] - side.starts[index]


def _neighbors(side: Any, index: int) -> np.ndarray:
    return span(side.targets, side.starts[index], side.stops[index])


def _weights(side: Any, index: int) -> np.ndarray:
    start = side.starts[index] if side.weighted else 0
    return span(side.weights, start, start + _degree(side, index))


def _weighted_degree(v: Any) -> float:
    side = v._out[0]
    return side.total_weights[v._index] if side.weighted else float(_degree(side, v._index))


def _vote_to_halt(v: Any) -> None:
    v._voted[0] = True


def _row(side: Any, index: int) -> tuple[Any, int, int]:
    return side.values, side.starts[index], side.stops[index]


def _ask(v: Any, kind: int, target: int, weight: float) -> None:
    number = convert(target, 0, "a vertex number")
    if not 0 <= number < v.num_vertices:
        v._fault[WRONG_TARGET] = number
        raise NoSuchEndError
    change = (np.int64(kind), v.number, number, weight)
    extend(v._changes, 1, change)[0] = change


def _add_edge(v: Any, target: int, weight: float = 1.0) -> None:
    if not np.isfinite(weight):
        raise ValueError(NOT_FINITE)
    _ask(v, ADD_EDGE, target, convert(weight, 0.0, "the weight"))


def _remove_edge(v: Any, target: int) -> None:
    _ask(v, REMOVE_EDGE, target, 0.0)


def _remove(v: Any) -> None:
    v._voted[0] = True
    _ask(v, REMOVE_VERTEX, v.number, 0.0)


def _random(v: Any, seed: int, draw: int = 0) -> float:
    return rng.uniform(seed, v.superstep, v.number, draw)


def vertex_struct(compiled: CompiledProgram) -> Struct:
    fields = compiled.program.state.fields
    state = RowView("state field", tuple(fields), tuple(field.shape for field in fields.values()))
    combiners = compiled.program.aggregators.combiners
    arrays = [name for name, combiner in combiners.items() if isinstance(combiner.type, ArrayType)]
    contribute = {
        name: _contributing_array(at, arrays.index(name), combiner) if name in arrays else _contributing(at, combiner)
        for at, (name, combiner) in enumerate(combiners.items())
    }
    out_edges, in_edges = compiled.columns.of_out_edges, compiled.columns.of_in_edges
    attributes = {
        "state": property(lambda v: state(v._state, v._index)),
        "out_degree": property(lambda v: _degree(v._out[0], v._index)),
        "in_degree": property(lambda v: _degree(v._in[0], v._index)),
        "weighted_degree": property(_weighted_degree),
        "out_neighbors": property(lambda v: _neighbors(v._out[0], v._index)),
        "in_neighbors": property(lambda v: _neighbors(v._in[0], v._index)),
        "out_weights": property(lambda v: _weights(v._out[0], v._index)),
        "in_weights": property(lambda v: _weights(v._in[0], v._index)),
        "out_edges": property(lambda v: out_edges(_row(v._out[0], v._index))),
        "in_edges": property(lambda v: in_edges(_row(v._in[0], v._index))),
        "add_edge": _add_edge,
        "remove_edge": _remove_edge,
        **({"remove": _remove} if compiled.usage.removes_vertices else {}),
        "vote_to_halt": _vote_to_halt,
        "random": _random,
        "aggregate": Switch("aggregator", contribute),
        **_sending(compiled),
    }
    # The worker prepares arrays only for what the program mentions, so nothing else may be reachable.
    return Struct(
        "Vertex", MEMBERS, {name: attributes[name] for name in attributes if name in compiled.names}, UNAVAILABLE
    )


def _contributing(position: int, combiner: Combiner) -> Callable[[Any, Any], None]:
    fold, empty = folding(combiner), combiner.type.exact(combiner.empty)

    def contribute(v: Any, value: Any) -> None:
        fold(member(v._totals, position), member(v._contributed, position), 0, convert(value, empty, "the aggregator"))

    def add(v: Any, value: Any) -> None:
        """Compensated summation (Knuth's two-sum). Rounding errors over millions of vertices would stop convergence."""
        total, error = member(v._totals, position), member(v._errors, position)
        before, term = total[0], convert(value, empty, "the aggregator")
        fold(total, member(v._contributed, position), 0, term)
        error[0] += _rounding_error(before, term, total[0])

    return add if is_compensated(combiner) else contribute


def _contributing_array(position: int, among_arrays: int, combiner: Combiner) -> Callable[[Any, Any], None]:
    kind = combiner.type
    assert isinstance(kind, ArrayType)
    fold, store, size = array_folding(combiner), storing(kind, "the aggregator"), kind.size

    def add(total: Any, is_present: bool, terms: Any) -> None:
        for at in range(size):
            before = total[at]
            total[at] = before + terms[at]
            total[size + at] += _rounding_error(before, terms[at], total[at])

    combine = add if is_compensated(combiner) else fold

    def contribute(v: Any, value: Any) -> None:
        total, contributed = v._array_totals[among_arrays], member(v._contributed, position)
        store(advance(total, 2 * size), value)
        combine(total, contributed[0], advance(total, 2 * size))
        contributed[0] = True

    return contribute


def _rounding_error(before: float, term: float, total: float) -> float:
    taken = total - before
    return (before - (total - taken)) + (term - taken)


def is_compensated(combiner: Combiner) -> bool:
    return isinstance(combiner, Sum) and combiner.type.dtype.kind == "f"


def _sending(compiled: CompiledProgram) -> dict[str, Any]:
    combined, may_change = compiled.combiner is not None, compiled.usage.changes_graph
    ordered = compiled.ordered
    as_message, as_entry, keep = _array_handling(compiled.array) if compiled.array else _value_handling(compiled.empty)

    def send(v: Any, target: int, message: Any) -> None:
        number = convert(target, 0, "a vertex number")
        if not 0 <= number < v.num_vertices:
            v._fault[WRONG_TARGET] = number
            raise NoSuchVertexError
        outbox.append(v._outbox, number, as_entry(v._outbox, as_message(message)), 1)

    def broadcast(direction: int, side: Any, counts: Any, entries: Any, index: int, message: Any) -> None:
        degree = _degree(side, index)
        if combined and not counts.by_this_vertex[0] and not (may_change and side.is_changed):
            counts.by_this_vertex[0] = True
            keep(side.outgoing, counts.senders[0] if ordered else index, message)
            side.senders[counts.senders[0]] = index
            counts.senders[0] += degree > 0
            counts.edges[0] += degree
        elif degree:
            outbox.append(entries, ~(2 * index + direction), as_entry(entries, message), degree)

    def send_to_neighbors(v: Any, message: Any) -> None:
        broadcast(OUT, v._out[0], v._out[1], v._outbox, v._index, as_message(message))

    def send_to_in_neighbors(v: Any, message: Any) -> None:
        broadcast(IN, v._in[0], v._in[1], v._outbox, v._index, as_message(message))

    def send_to_all_neighbors(v: Any, message: Any) -> None:
        send_to_neighbors(v, message)
        send_to_in_neighbors(v, message)

    return {
        method.__name__: method for method in (send, send_to_neighbors, send_to_in_neighbors, send_to_all_neighbors)
    }


def _value_handling(empty: Any) -> tuple[Callable[..., Any], ...]:
    """How a message is checked, made an entry of the outbox, and kept for all of a vertex's neighbours."""

    def keep(outgoing: Any, index: int, message: Any) -> None:
        outgoing[index] = message

    return lambda message: convert(message, empty, "the message"), lambda header, message: message, keep


def _array_handling(kind: ArrayType) -> tuple[Callable[..., Any], ...]:
    store, size, zero = storing(kind, "the message"), kind.size, kind.dtype.type(0)

    def as_entry(header: Any, array: Any) -> tuple[int, int, int]:
        items = advance(header, outbox.ITEMS)
        store(extend(items, array.size, zero), array)
        return items[USED] - array.size, array.size, -1

    def keep(outgoing: Any, index: int, array: Any) -> None:
        store(advance(pointer_like(outgoing, zero), index * size), array)

    return checking(kind, "the message"), as_entry, keep
