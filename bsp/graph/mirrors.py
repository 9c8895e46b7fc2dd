"""The way to reach other peers' vertices, after Gluon (Dathathri and others, 2018) and PETSc's star forests."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np

from bsp.errors import ProgramError
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.ids import id_index
from bsp.graph.numbers import number_type, require_numbers
from bsp.jit import kernel
from bsp.runtime import exchange
from bsp.runtime.exchange import Requests
from bsp.runtime.peer import Peer

_OPERATIONS = "sum", "min", "max"
_SUM, _MIN, _MAX = range(3)


class Arrivals(Sequence[np.ndarray]):
    """For each peer, the rows here that it has mirrors of. They are ranges of one array."""

    def __init__(self, rows: np.ndarray, cuts: np.ndarray) -> None:
        self.rows, self.cuts = arrays.read_only(rows.astype(np.uint32, copy=False)), cuts

    @classmethod
    def of(cls, by_peer: Sequence[np.ndarray]) -> Self:
        return by_peer if isinstance(by_peer, cls) else cls(arrays.joined(by_peer), np.cumsum([0, *map(len, by_peer)]))

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def __getitem__(self, peer: Any) -> Any:
        chosen = range(len(self))[peer]
        if isinstance(chosen, range):
            return [self[one] for one in chosen]
        return self.rows[self.cuts[chosen] : self.cuts[chosen + 1]]


class Mirrors:
    """A peer's stand-ins for some vertices, wherever those are, so that a value for each can travel without ids.

    Each has a *slot*, in order of vertex number. `Mirrors.of` makes them for any vertices, and `Adjacency.mirrors`
    gives those of some edges' ends. Each `async` method holds barriers, so all peers must await the same ones.

    Example:
        >>> async def share_of_least_target(peer):
        ...     edges = peer.partition.edges
        ...     mirrors, slots = await bsp.Mirrors.of(peer, edges.targets[edges.offsets[:-1]])
        ...     choosers = await mirrors.reduce(np.ones(len(slots)), "sum", slots)
        ...     return {"share": 1 / (await mirrors.broadcast(choosers))[slots]}
        >>> graph.compute(share_of_least_target).to_dict()
        {'a': 1.0, 'b': 0.5, 'c': 1.0, 'd': 0.5}
    """

    def __init__(self, peer: Peer, numbers: np.ndarray, cuts: np.ndarray, arrivals: Arrivals, owned: range) -> None:
        self._peer, self._arrivals, self._owned = peer, arrivals, owned
        self.numbers: np.ndarray = numbers
        """Shape `(slots,)`: the vertex number of each slot, ascending."""
        self.cuts: np.ndarray = cuts
        """Shape `(peers + 1,)`: peer p owns the vertices of the slots `cuts[p]:cuts[p + 1]`."""

    @classmethod
    async def of(
        cls, peer: Peer, numbers: np.ndarray, bounds: np.ndarray | None = None
    ) -> tuple["Mirrors", np.ndarray]:
        """Give each distinct vertex a slot, and tell its owner.

        Args:
            peer: The caller.
            numbers: Shape `(n,)`: vertex numbers, in any order and with any repeats.
            bounds: For other things than the graph's vertices: peer p owns the numbers `bounds[p]:bounds[p + 1]`.

        Returns:
            The mirrors; and shape `(n,)`, the slot of each number given.
        """
        bounds = peer.partition.bounds if bounds is None else np.asarray(bounds)
        numbers, count = np.asarray(numbers), int(bounds[-1])
        if len(numbers) and numbers.dtype.kind not in "iu":
            raise ProgramError(f"vertex numbers are integers, not {numbers.dtype}")
        require_numbers(numbers, count)
        index = id_index.index_for(0, count, len(numbers))
        slots = Storage.of(peer).in_memory(len(numbers), number_type(count), "the slots of other vertices")
        slots[:] = numbers
        index.add(slots)
        return await cls._of_distinct(peer, index.sort(), bounds), index.positions(slots)

    @classmethod
    async def _of_distinct(cls, peer: Peer, numbers: np.ndarray, bounds: np.ndarray) -> Self:
        """For ascending numbers, which nothing changes afterwards."""
        cuts, owned = numbers.searchsorted(bounds), range(bounds[peer.index], bounds[peer.index + 1])
        # The lower halves are enough, since an owner has fewer than 2**32 vertices.
        told = await exchange.transfer(peer, cuts, [numbers.astype(np.uint32)])
        (rows,) = told.columns
        rows -= np.uint32(owned.start % 2**32)
        return cls(peer, numbers, cuts, Arrivals(rows, told.cuts), owned)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def arrivals(self) -> Sequence[np.ndarray]:
        """For each peer, the local indices of the vertices here that it has slots for."""
        return self._arrivals

    async def broadcast(self, values: Any) -> Any:
        """Copy the owners' values to their mirrors.

        Args:
            values: In NumPy or Arrow, a row for each vertex that this peer owns.

        Returns:
            In the same library, a row for each slot.
        """
        _require_rows(values, len(self._owned), "vertex here")
        wanted = arrays.take(values, self._arrivals.rows)
        return (await exchange.transfer(self._peer, self._arrivals.cuts, [wanted])).columns[0]

    async def reduce(
        self, values: np.ndarray, operation: Literal["sum", "min", "max"], slots: np.ndarray | None = None
    ) -> np.ndarray:
        """Combine, at each vertex's owner, the values of all its mirrors, in order of peer.

        Args:
            values: Shape `(slots,)`: a number or a bool for each slot.
            operation: How.
            slots: If given, the slot of each value, in any order and with any repeats.

        Returns:
            A value for each vertex that this peer owns. One that gets none has the operation's identity.
        """
        if operation not in _OPERATIONS or values.ndim != 1:
            raise ProgramError(f"reduce takes a vector, and one of {', '.join(_OPERATIONS)}")
        _require_rows(values, len(self if slots is None else slots), "slot")
        own = values.copy() if slots is None else _folded(operation, self._checked(slots), values, len(self))
        (received,) = (await exchange.transfer(self._peer, self.cuts, [own])).columns
        rows = self._arrivals.rows
        if len(received) != len(rows) or (len(rows) and rows.max() >= len(self._owned)):
            raise ProgramError("the peers' mirrors do not fit together: all must use those of the same edges or call")
        return _folded(operation, rows, received, len(self._owned))

    async def send(self, slots: np.ndarray, *columns: Any, note: Any = 0) -> Requests:
        """Send rows to the owners of some slots, at a cost that follows the rows. The owners may `reply`.

        Args:
            slots: Shape `(n,)`, in any order and with any repeats.
            columns: NumPy or Arrow arrays of `n` rows.
            note: As for `Peer.request`.

        Returns:
            What this peer received. Its first column is the local index of each row's vertex.
        """
        owners = arrays.owners(self.cuts[1:-1], self._checked(slots))
        received = await self._peer.request(owners, self.numbers.take(slots), *columns, note=note)
        received.columns[0] -= self._owned.start
        return received

    def _checked(self, slots: np.ndarray) -> np.ndarray:
        if len(slots) and not 0 <= slots.min() <= slots.max() < len(self):
            raise ProgramError(f"slots must be from 0 to {len(self) - 1}")
        return slots.astype(np.uint32, copy=False)


async def find_roots(peer: Peer, parents: np.ndarray, indices: np.ndarray, bounds: np.ndarray | None = None) -> None:
    """Put some vertices of a forest straight under their roots, by pointer jumping.

    Args:
        peer: The caller. All peers must call it together.
        parents: For each vertex that this peer owns, its parent's number, or its own if it is a root. It is changed.
        indices: The local indices of the vertices to move. It takes a few barriers for each doubling of the trees'
            height, if their ancestors are among them too.
        bounds: As for `Mirrors.of`.

    Example:
        >>> async def roots(peer):
        ...     parents = np.array([0, 0, 1, 2])[peer.partition.numbers]
        ...     await bsp.find_roots(peer, parents, np.arange(len(parents)))
        ...     return {"root": parents}
        >>> graph.compute(roots).to_dict()
        {'a': 0, 'b': 0, 'c': 0, 'd': 0}
    """
    bounds = peer.partition.bounds if bounds is None else bounds
    _require_rows(parents, bounds[peer.index + 1] - bounds[peer.index], "vertex here")
    require_numbers(indices, len(parents))
    while True:
        indices = _climb(parents, int(bounds[peer.index]), indices)
        if not await peer.total(len(indices)):
            return
        mirrors, slots = await Mirrors.of(peer, elsewhere := parents.take(indices), bounds)
        grandparents = (await mirrors.broadcast(parents)).take(slots)
        parents.put(indices, grandparents)
        indices = indices.compress(grandparents != elsewhere)


@kernel
def _climb(parents: np.ndarray, first: int, indices: np.ndarray) -> np.ndarray:
    """Give each the highest ancestor that this peer knows of, halving the paths. Lists those whose is another's."""
    unsettled, count = np.empty_like(indices), 0
    for index in indices:
        at = np.int64(index)
        for _ in range(len(parents)):  # so that it ends even if there is a cycle
            above = np.int64(parents[at]) - first
            if not 0 <= above < len(parents) or parents[above] == parents[at]:
                break
            parents[at] = parents[above]
            if 0 <= parents[at] - first < len(parents):
                at = np.int64(parents[at]) - first
        parents[index], unsettled[count] = parents[at], index
        count += not 0 <= parents[at] - first < len(parents)
    return unsettled[:count]


def _require_rows(values: Any, count: int, owner: str) -> None:
    if len(values) != count:
        raise ProgramError(f"there must be a row for each {owner}, which makes {count}, and there are {len(values)}")


def _folded(operation: str, places: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    combined = np.full(count, _identity(operation, values.dtype), values.dtype)
    _fold(_OPERATIONS.index(operation), arrays.read_only(places), arrays.read_only(values), combined)
    return combined


def _identity(operation: str, kind: np.dtype) -> Any:
    if operation == "sum" or kind.kind == "b":
        return operation == "min"
    least, greatest = (-np.inf, np.inf) if kind.kind == "f" else (np.iinfo(kind).min, np.iinfo(kind).max)
    return greatest if operation == "min" else least


@kernel
def _fold(operation: int, rows: np.ndarray, values: np.ndarray, combined: np.ndarray) -> None:
    for at, row in enumerate(rows):
        if operation == _SUM:
            combined[row] += values[at]
        elif operation == _MIN:
            combined[row] = min(combined[row], values[at])
        else:
            combined[row] = max(combined[row], values[at])
