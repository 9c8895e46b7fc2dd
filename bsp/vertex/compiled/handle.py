"""The `v` of compiled code, whose attributes `bsp.vertex.vertex.Vertex` documents.

It is a struct of raw pointers, so it disappears once `compute` is inlined into the vertex loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import RowView, Struct, Switch
from bsp.jit.primitives import convert, member, span
from bsp.vertex import rng
from bsp.vertex.combiners import Combiner, Sum
from bsp.vertex.compiled import outbox
from bsp.vertex.compiled.program import IN, OUT, CompiledProgram, folding
from bsp.vertex.vertex import UNAVAILABLE

MEMBERS = (
    *("number", "superstep", "num_vertices", "has_messages", "aggregated", "shared"),
    *("_index", "_state", "_out", "_in", "_outbox", "_fault", "_voted", "_totals", "_errors", "_contributed"),
)
CURRENT_SUPERSTEP, CURRENT_VERTEX, WRONG_TARGET = range(3)
"""Positions in `v._fault`. Outside `compute` the vertex is -1."""


class Direction(NamedTuple):
    """One direction's edges, as pointers. Arrays that the program never mentions are empty."""

    offsets: Any
    slots: Any
    slot_numbers: Any
    weighted: Any
    weights: Any
    """Without weights, as many ones as the largest degree."""
    targets: Any
    total_weights: Any
    senders: Any
    outgoing: Any
    """The one value that each sender gives all its neighbours."""


class Broadcasts(NamedTuple):
    """One direction's running counts, on the stack."""

    senders: Any
    edges: Any
    by_this_vertex: Any


class NoSuchVertexError(Exception):
    pass


def _degree(side: Any, index: int) -> int:
    return side.offsets[index + 1] - side.offsets[index]


def _neighbors(side: Any, index: int) -> np.ndarray:
    return span(side.targets, side.offsets[index], side.offsets[index + 1])


def _weights(side: Any, index: int) -> np.ndarray:
    start = side.offsets[index] if side.weighted else 0
    return span(side.weights, start, start + _degree(side, index))


def _weighted_degree(v: Any) -> float:
    side = v._out[0]
    return side.total_weights[v._index] if side.weighted else float(_degree(side, v._index))


def _vote_to_halt(v: Any) -> None:
    v._voted[0] = True


def _random(v: Any, seed: int, draw: int = 0) -> float:
    return rng.uniform(seed, v.superstep, v.number, draw)


def vertex_struct(compiled: CompiledProgram) -> Struct:
    fields = compiled.program.state.fields
    state = RowView("state field", tuple(fields), tuple(field.shape for field in fields.values()))
    combiners = compiled.program.aggregators.combiners
    contribute = {name: _contributing(position, combiners[name]) for position, name in enumerate(combiners)}
    attributes = {
        "state": property(lambda v: state(v._state, v._index)),
        "out_degree": property(lambda v: _degree(v._out[0], v._index)),
        "in_degree": property(lambda v: _degree(v._in[0], v._index)),
        "weighted_degree": property(_weighted_degree),
        "out_neighbors": property(lambda v: _neighbors(v._out[0], v._index)),
        "in_neighbors": property(lambda v: _neighbors(v._in[0], v._index)),
        "out_weights": property(lambda v: _weights(v._out[0], v._index)),
        "in_weights": property(lambda v: _weights(v._in[0], v._index)),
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
        taken = total[0] - before
        error[0] += (before - (total[0] - taken)) + (term - taken)

    return add if is_compensated(combiner) else contribute


def is_compensated(combiner: Combiner) -> bool:
    return isinstance(combiner, Sum) and combiner.type.dtype.kind == "f"


def _sending(compiled: CompiledProgram) -> dict[str, Any]:
    empty, combined = compiled.empty, compiled.combiner is not None

    def send(v: Any, target: int, message: Any) -> None:
        number = convert(target, 0, "a vertex number")
        if not 0 <= number < v.num_vertices:
            v._fault[WRONG_TARGET] = number
            raise NoSuchVertexError
        outbox.append(v._outbox, number, convert(message, empty, "the message"), 1)

    def broadcast(direction: int, side: Any, counts: Any, entries: Any, index: int, message: Any) -> None:
        degree = _degree(side, index)
        if combined and not counts.by_this_vertex[0]:
            counts.by_this_vertex[0] = True
            side.outgoing[index] = message
            side.senders[counts.senders[0]] = index
            counts.senders[0] += degree > 0
            counts.edges[0] += degree
        elif degree:
            outbox.append(entries, ~(2 * index + direction), message, degree)

    def send_to_neighbors(v: Any, message: Any) -> None:
        broadcast(OUT, v._out[0], v._out[1], v._outbox, v._index, convert(message, empty, "the message"))

    def send_to_in_neighbors(v: Any, message: Any) -> None:
        broadcast(IN, v._in[0], v._in[1], v._outbox, v._index, convert(message, empty, "the message"))

    def send_to_all_neighbors(v: Any, message: Any) -> None:
        send_to_neighbors(v, message)
        send_to_in_neighbors(v, message)

    return {
        method.__name__: method for method in (send, send_to_neighbors, send_to_in_neighbors, send_to_all_neighbors)
    }
