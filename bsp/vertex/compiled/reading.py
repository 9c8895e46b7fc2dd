"""`v.read` in compiled code: an index into the arrays of the host's `Replica`.

After a superstep's vertices have run, `publish` copies their rows there, of the fields that the step may have written.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsp.graph.arrays import owner_of
from bsp.jit import Routine, RowView, Struct
from bsp.jit.primitives import advance, first_bit, pointer_like, span
from bsp.vertex.compiled.frame import Frame, PublishedField
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.values import checking_numbers
from bsp.vertex.faults import TO_READ
from bsp.vertex.fields import READ_ONLY_STATE
from bsp.vertex.vertex import UNAVAILABLE_OF_OTHERS


def read_function(compiled: CompiledProgram) -> Callable[[Any, int], Any]:
    assert compiled.reads
    fields = {name: compiled.state_fields[name] for name in compiled.reads.fields}
    shapes = tuple(field.shape for field in fields.values())
    state = RowView("state field", tuple(fields), shapes, READ_ONLY_STATE)
    of_edges = {"out_degree": degree_in, "out_neighbors": neighbors_in, "out_weights": weights_in}
    attributes = {name: _of_other(of_edges[name]) for name in sorted(compiled.reads.edges)}
    attributes["state"] = property(lambda other: state(other._state, other.number))
    make_other = Struct("v.read(...)", ("number", "_state", "_readable"), attributes, UNAVAILABLE_OF_OTHERS)
    checked = checking_numbers(TO_READ)
    return lambda v, number: make_other((checked(v, number), v._readable[0], v._readable[1]))


def _of_other(of_row: Callable[[Any, int], Any]) -> property:
    def get(other: Any) -> Any:
        readable = other._readable
        part = readable.parts[owner_of(advance(readable.bounds, 1), readable.part_count, other.number)]
        return of_row(part, other.number)

    return property(get)


def extent_in(part: Any, vertex: int) -> tuple[int, int]:
    """Where a vertex's row lies in its partition's `PartEdges`."""
    return part.starts[vertex - part.first], part.stops[vertex - part.first]


def degree_in(part: Any, vertex: int) -> int:
    start, stop = extent_in(part, vertex)
    return stop - start


def neighbors_in(part: Any, vertex: int) -> np.ndarray:
    start, stop = extent_in(part, vertex)
    return span(part.targets, start, stop)


def weights_in(part: Any, vertex: int) -> np.ndarray:
    start, stop = extent_in(part, vertex)
    return span(part.weights, start, stop) if part.has_weights else span(part.weights, 0, stop - start)


@Routine
def publish(frame: Frame, task: int, thread: int) -> None:
    for number in range(frame.readable.published_count):
        field = frame.readable.published[number]
        if field.item_bytes == 8:
            _copy_rows(frame, task, field, 0, 1)
        elif field.item_bytes == 4:
            _copy_rows(frame, task, field, np.int32(0), 1)
        else:
            _copy_rows(frame, task, field, np.uint8(0), field.item_bytes)


def _copy_rows(frame: Frame, task: int, field: PublishedField, unit: Any, width: int) -> None:
    """A row is `width` values like `unit`. Those that differ are marked."""
    frontier, source, target = frame.frontier, pointer_like(field.source, unit), pointer_like(field.target, unit)
    for position in range(frontier.cuts[task], frontier.cuts[task + 1]):
        word, unread, changed = frontier.words[position], frontier.due[position], 0
        while unread:
            bit = first_bit(unread)
            unread &= unread - 1
            for item in range((64 * word + bit) * width, (64 * word + bit + 1) * width):
                changed |= (target[item] != source[item]) << bit
                target[item] = source[item]
        field.changed[word] |= changed
