"""The `v` that `compute` gets when it is interpreted. `compiled/handle.py` gives compiled code the same attributes."""

import operator
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bsp.graph.arrays import read_only
from bsp.graph.partition import Partition
from bsp.messages import no_such
from bsp.vertex import rng
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.fields import FieldView

UNAVAILABLE = {
    "id": "Vertex has no attribute 'id': use v.number, the position of its id in sorted order. A field declared"
    " bsp.VertexId turns a number into an id"
}
UNAVAILABLE_OF_OTHERS = {
    name: f"a vertex that is read has only state, number, out_degree, out_neighbors and out_weights, and no {name}"
    for name in (
        *("id", "in_degree", "in_neighbors", "in_weights", "weighted_degree", "out_edges", "in_edges", "has_messages"),
        *("send", "send_to_neighbors", "vote_to_halt", "finish", "add_edge", "remove_edge", "remove", "emit", "read"),
    )
}


class Engine(Protocol):
    """What a vertex needs of the worker that runs it."""

    partition: Partition
    out_edges: ProgramEdges
    in_edges: ProgramEdges
    superstep: int
    aggregated: FieldView
    shared: FieldView

    def send(self, target: int, message: Any) -> None: ...
    def send_along(self, edges: ProgramEdges, index: int, message: Any) -> None: ...
    def add_edge(self, source: int, target: int, weight: float) -> None: ...
    def remove_edge(self, source: int, target: int) -> None: ...
    def remove(self, number: int) -> None: ...
    def finish(self, number: int) -> None: ...
    def aggregate(self, name: str, value: Any) -> None: ...
    def read(self, number: int) -> "OtherVertex": ...
    def emit(self, number: int, values: tuple[Any, ...]) -> None: ...


class Vertex:
    """The vertex that `compute` runs on. What it sends arrives in the next superstep.

    Example:
        >>> class Heaviest(bsp.VertexProgram):
        ...     state = bsp.State(neighbor=bsp.VertexId)
        ...
        ...     def compute(self, v, incoming):
        ...         if v.out_degree:
        ...             v.state.neighbor = v.out_neighbors[v.out_weights.argmax()]
        ...         v.vote_to_halt()
        >>> graph.run(Heaviest(), interpreted=True).to_dict()
        {'a': 'b', 'b': 'c', 'c': 'a', 'd': 'c'}
    """

    __slots__ = (
        *("_index", "_engine", "_voted"),
        *("number", "superstep", "num_vertices", "has_messages", "state", "aggregated", "shared"),
    )

    def __init__(self, engine: Engine, index: int, has_messages: bool, state: FieldView) -> None:
        self._engine, self._index, self._voted = engine, index, False
        self.number: int = engine.partition.first + index
        """The position of this vertex's id among all ids, in sorted order."""
        self.superstep: int = engine.superstep
        """The current superstep, from 0."""
        self.num_vertices: int = engine.partition.num_vertices
        """How many vertices the graph has."""
        self.has_messages: bool = has_messages
        """Whether anything was sent here, which distinguishes no messages from a sum of 0."""
        self.state: Any = state
        """The fields declared by `State`, as attributes that can be assigned."""
        self.aggregated: Any = engine.aggregated
        """The aggregators as the last superstep left them, as attributes."""
        self.shared: Any = engine.shared
        """The values that the master step set, as attributes."""

    @property
    def out_degree(self) -> int:
        """How many edges leave this vertex."""
        return len(self.out_neighbors)

    @property
    def in_degree(self) -> int:
        """How many edges enter it."""
        return len(self.in_neighbors)

    @property
    def weighted_degree(self) -> float:
        """The sum of `out_weights`."""
        return float(self.out_weights.sum())

    @property
    def out_neighbors(self) -> np.ndarray:
        """Shape `(out_degree,)`: the number of each out-edge's target, in input order."""
        return _neighbors(self._engine.out_edges, self._index)

    @property
    def in_neighbors(self) -> np.ndarray:
        """Shape `(in_degree,)`: the number of each in-edge's source."""
        return _neighbors(self._engine.in_edges, self._index)

    @property
    def out_weights(self) -> np.ndarray:
        """Shape `(out_degree,)`: the weight of each out-edge, which is 1 in a graph without weights."""
        return _weights(self._engine.out_edges, self._index)

    @property
    def in_weights(self) -> np.ndarray:
        """Shape `(in_degree,)`: the weight of each in-edge."""
        return _weights(self._engine.in_edges, self._index)

    @property
    def out_edges(self) -> Any:
        """The out-edges' columns and `edge_state` as attributes, each of shape `(out_degree, ...)`."""
        return EdgeView(self._engine.out_edges, _rows(self._engine.out_edges, self._index))

    @property
    def in_edges(self) -> Any:
        """The in-edges' columns as attributes, each of shape `(in_degree,)`."""
        return EdgeView(self._engine.in_edges, _rows(self._engine.in_edges, self._index))

    def send(self, target: int, message: Any) -> None:
        """Send a message to any vertex, neighbour or not.

        Args:
            target: The vertex's number.
            message: A value of the program's message type.
        """
        self._engine.send(operator.index(target), message)

    def send_to_neighbors(self, message: Any) -> None:
        """Send a message along each out-edge.

        Args:
            message: A value of the program's message type. It passes through `along_edge`.
        """
        self._engine.send_along(self._engine.out_edges, self._index, message)

    def send_to_in_neighbors(self, message: Any) -> None:
        """Send a message backwards along each in-edge.

        Args:
            message: As for `send_to_neighbors`.
        """
        self._engine.send_along(self._engine.in_edges, self._index, message)

    def send_to_all_neighbors(self, message: Any) -> None:
        """Send a message along each out-edge and each in-edge.

        Args:
            message: As for `send_to_neighbors`.
        """
        self.send_to_neighbors(message)
        self.send_to_in_neighbors(message)

    def read(self, number: int) -> Any:
        """Look at any vertex as it was at the last barrier, or at the start. That wakes nobody. Not with `ordered`.

        Args:
            number: The vertex's number.

        Returns:
            A read-only object with its `state`, `number`, `out_degree`, `out_neighbors` and `out_weights`. A vertex
            that has been removed has its last state and no edges.
        """
        return self._engine.read(operator.index(number))

    def emit(self, *values: Any) -> None:
        """Add a row to the result's `emitted`, with this vertex's id. Not with `ordered`.

        Args:
            values: One for each column that the program's `emits` declares.
        """
        self._engine.emit(self.number, values)

    def add_edge(self, target: int, weight: float = 1.0) -> None:
        """Add an out-edge at the barrier, after the removals, unless either end has been removed.

        Args:
            target: The number of the vertex that it leads to.
            weight: A finite number.
        """
        self._engine.add_edge(self.number, operator.index(target), weight)

    def remove_edge(self, target: int) -> None:
        """Remove every out-edge to one vertex at the barrier. There need be none.

        Args:
            target: The vertex's number.
        """
        self._engine.remove_edge(self.number, operator.index(target))

    def remove(self) -> None:
        """Vote to halt, and at the barrier remove this vertex and its edges. Messages to it are dropped."""
        self._voted = True
        self._engine.remove(self.number)

    def vote_to_halt(self) -> None:
        """Vote to end the run. The program's `halting` says what follows from that."""
        self._voted = True

    def finish(self) -> None:
        """Vote to halt, and take no more messages. Only `Master.wake_all` runs this vertex again.

        A message to a vertex that is finished at the barrier is dropped. It needs classic halting, and no `ordered`.
        """
        self._voted = True
        self._engine.finish(self.number)

    def aggregate(self, name: str, value: Any) -> None:
        """Contribute to an aggregator.

        Args:
            name: As declared. In compiled code it must be a constant.
            value: A value of the aggregator's type.
        """
        self._engine.aggregate(name, value)

    def random(self, seed: int, draw: int = 0) -> float:
        """Draw a random number that does not depend on the partitions.

        Args:
            seed: Chooses the sequence.
            draw: Tells apart several numbers for one vertex and superstep.

        Returns:
            A number in [0, 1) that depends only on these two, the superstep and this vertex.
        """
        with np.errstate(over="ignore"):
            return rng.uniform(seed, self.superstep, self.number, draw)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(UNAVAILABLE.get(name, f"Vertex has no attribute {name!r}"))


class OtherVertex:
    """What `Vertex.read` returns."""

    __slots__ = ("_edges", "_index", "number", "state")

    def __init__(self, number: int, state: FieldView, edges: ProgramEdges, index: int) -> None:
        for name, value in zip(self.__slots__, (edges, index, number, state), strict=True):
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{name!r} of a vertex that is read cannot be assigned")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(UNAVAILABLE_OF_OTHERS.get(name, f"a vertex that is read has no attribute {name!r}"))

    @property
    def out_degree(self) -> int:
        return len(self.out_neighbors)

    @property
    def out_neighbors(self) -> np.ndarray:
        return _neighbors(self._edges, self._index)

    @property
    def out_weights(self) -> np.ndarray:
        return _weights(self._edges, self._index)


def _rows(edges: ProgramEdges, index: int) -> slice:
    return slice(edges.starts[index], edges.stops[index])


def _neighbors(edges: ProgramEdges, index: int) -> np.ndarray:
    return edges.targets[_rows(edges, index)]


def _weights(edges: ProgramEdges, index: int) -> np.ndarray:
    rows, weights = _rows(edges, index), edges.weights
    return np.ones(rows.stop - rows.start) if weights is None else weights[rows]


class EdgeView:
    """The columns and state of a row of edges, or of one edge, as attributes."""

    __slots__ = ("_at", "_edges")

    def __init__(self, edges: ProgramEdges, at: slice | int) -> None:
        object.__setattr__(self, "_edges", edges)
        object.__setattr__(self, "_at", at)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{name!r} cannot be assigned: edge state is written as v.out_edges.NAME[i]")

    def __getattr__(self, name: str) -> Any:
        if name not in self._edges.columns:
            raise AttributeError(no_such("edge column", name, self._edges.columns))
        values = self._edges.columns[name]
        if column := self._edges.graph_columns.get(name):
            if column.refusal:
                raise ValueError(column.refusal)
            values = read_only(values)
        value = column.texts.objects[values[self._at]] if column and column.texts else values[self._at]
        return value.item() if isinstance(value, np.generic) else value
