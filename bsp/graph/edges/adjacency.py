"""One partition's edges in one direction, and the routes that they imply between partitions."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph.arrays import gathered, ranges, read_only
from bsp.graph.budget.storage import IN_MEMORY, Storage
from bsp.graph.columns import edge_columns
from bsp.jit import kernel, prefetch
from bsp.jit.description import Description, UndescribableError
from bsp.jit.primitives import borrow
from bsp.lazy import cached_property

T = TypeVar("T")


@dataclass(eq=False)
class Adjacency:
    """One partition's edges in one direction, as compressed sparse rows.

    An edge names its far end by *slot*, which other systems call a ghost or a mirror. There is one slot for each vertex
    that this partition owns or has an edge to, in order of vertex number. So each peer's slots are a range, and a value
    for each slot can travel without ids. Below, a *row* is a vertex of this partition, by local index.

    Example:
        >>> async def links(peer):
        ...     edges = peer.partition.edges
        ...     return edges.offsets.tolist(), edges.slot_numbers[edges.slots].tolist()
        >>> with bsp.read([(0, 1), (0, 2), (2, 1)], inline=True, partitions=1) as small:
        ...     small.run_peers(links)
        [([0, 2, 2, 3], [1, 2, 1])]
    """

    offsets: np.ndarray
    """Shape `(rows + 1,)`: the edges of row i are `offsets[i]:offsets[i + 1]`."""
    slots: np.ndarray
    """Shape `(edges,)`: the slot at each edge's far end."""
    weights: np.ndarray | None
    """Shape `(edges,)`, if the graph has weights."""
    slot_numbers: np.ndarray
    """Shape `(slots,)`: the vertex number of each slot."""
    slot_bounds: np.ndarray
    """Shape `(peers + 1,)`: peer p owns the vertices of the slots `slot_bounds[p]:slot_bounds[p + 1]`."""
    arrivals: list[np.ndarray]
    """For each peer, the rows here that it has slots for, in the order of those slots."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """The edge columns, each of shape `(edges,)`. Text is coded, by one sorted dictionary on all peers."""
    _storage: Storage = field(default=IN_MEMORY, repr=False)
    """Where any further array with a value for each edge belongs."""
    _is_checked: InitVar[bool] = False
    """Spares a pass over edges that the engine has just made. `dataclasses.replace` does not carry it over."""
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False, init=False)
    _token: object = field(default_factory=object, repr=False, init=False)
    """Stands for it in the key of a cache."""
    _saved_as: tuple[str, int] | None = field(default=None, repr=False, init=False)
    """If it is mapped from a saved graph, that folder and the checksum of its file."""
    _rebuild_slots: Callable[[], np.ndarray] | None = field(default=None, repr=False, init=False)

    def __post_init__(self, _is_checked: bool) -> None:
        if not _is_checked:
            per_edge = [*self.columns.values(), *([] if self.weights is None else [self.weights])]
            if flaw := flaw_in_rows(self.offsets, self.slots, self.slot_numbers, per_edge):
                raise ProgramError(f"the adjacency's {flaw}")
        for array in (self.offsets, self.slots, self.weights, self.slot_numbers, self.slot_bounds, *self.arrivals):
            if array is not None:
                array.flags.writeable = False

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name != "slots" or not self._rebuild_slots:
                raise AttributeError(f"'Adjacency' object has no attribute {name!r}")
            self.slots = read_only(self._rebuild_slots())
            return self.slots

    @property
    def count(self) -> int:
        """How many edges there are."""
        return int(self.offsets[-1])

    @cached_property
    def degrees(self) -> np.ndarray:
        """Shape `(rows,)`: how many edges each row has."""
        return read_only(np.diff(self.offsets))

    @property
    def slot_degrees(self) -> np.ndarray:
        """Shape `(slots,)`: how many of the edges lead to each slot, in a new array."""
        _count(self.slots, counts := np.zeros(len(self.slot_numbers), counter_type(self.count)))
        return counts.astype(np.int64)

    @cached_property
    def targets(self) -> np.ndarray:
        """Shape `(edges,)`: the vertex number at each edge's far end. It takes twice the memory of `slots`."""
        return read_only(gathered(self.slot_numbers, self.slots, self._storage.empty(len(self.slots), np.int64)))

    @cached_property
    def total_weights(self) -> np.ndarray:
        """Shape `(rows,)`: the sum of each row's weights, each of which is 1 in a graph without weights."""
        totals = self.degrees.astype(np.float64)
        if self.weights is not None and len(self.weights):
            with np.errstate(over="ignore"):
                totals[self.degrees > 0] = np.add.reduceat(self.weights, self.offsets[:-1][self.degrees > 0])
        return read_only(totals)

    def slots_owned_by(self, peer: int) -> slice:
        """Find the slots of the vertices that one peer owns.

        Args:
            peer: Its index.

        Returns:
            Their range.
        """
        return slice(*self.slot_bounds[peer : peer + 2].tolist())

    def slots_of(self, numbers: np.ndarray) -> np.ndarray:
        """Find the slots of some vertices.

        Args:
            numbers: Shape `(n,)`: vertex numbers.

        Returns:
            Shape `(n,)`, with -1 for a vertex that has no slot here.
        """
        slots = np.empty(len(numbers), np.int32)
        _look_up(self.slot_numbers, *self._cached(_own_directory), np.ascontiguousarray(numbers, np.int64), slots)
        return slots

    def edges_of(self, indices: np.ndarray) -> np.ndarray:
        """List the edges of some rows.

        Args:
            indices: Shape `(n,)`: the rows.

        Returns:
            The positions of all their edges in `slots` and `weights`, row after row.
        """
        return ranges(self.offsets[indices], self.degrees[indices])

    def filtered(self, kept: np.ndarray) -> "Adjacency":
        """Keep some of the edges.

        Args:
            kept: Shape `(edges,)`: a bool for each edge.

        Returns:
            Those edges, with the same rows and slots.
        """
        if np.shape(kept) != self.slots.shape:
            raise ProgramError(f"there are {len(self.slots)} edges, and the shape of their flags is {np.shape(kept)}")
        storage = self._storage.beside(2 * self.slots.nbytes * (1 if self.weights is None else 3))
        kept, empty = np.asarray(kept, bool), storage.empty
        offsets, slots = empty(len(self.offsets), np.int64), empty(int(np.count_nonzero(kept)) + 1, np.uint32)
        weights = None if self.weights is None else empty(len(slots), self.weights.dtype)
        _filter(self.offsets, self.slots, self.weights, kept, offsets, slots, weights)
        slots.flags.writeable = False
        if weights is not None:
            weights.flags.writeable = False
            weights = weights[:-1]
        columns = dict(edge_columns.select(self.columns, kept, storage))
        return replace(
            self,
            offsets=offsets,
            slots=slots[:-1],
            weights=weights,
            columns=columns,
            _storage=storage,
            _is_checked=True,
        )

    def by_slot(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Group the edges by their far end, which transposes them.

        Returns:
            Offsets of shape `(slots + 1,)`; then each edge's row, ascending within a slot; then its weight, or None.
        """
        self._require_memory(4 if self.weights is None else 12, "turning the edges around")
        return transposed(self.offsets, self.slots, self.weights, len(self.slot_numbers))

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """Compute something from these edges once, and keep it for later runs.

        Args:
            build: Called as `build(adjacency, *arguments)`; again only if its code, or a value that it uses, changes.
            arguments: A value is kept for each set of these.

        Returns:
            What `build` returned.
        """
        # On Ray a user's function is a new object in each run, so it is known by its name and a digest.
        key = getattr(build, "__qualname__", None), tuple(map(_digest, arguments))
        digest = _digest(build)
        if key not in self._derived or not self._derived[key].serves(digest, build, arguments):
            self._derived.pop(key, None)
            value = build(self, *arguments)
            self._derived[key] = _Derived(value, (digest, _digest(build)), (build, *arguments), None not in key[1])
        return self._derived[key].value

    def _give_up_slots(self, rebuild: Callable[[], np.ndarray]) -> None:
        """Drop `slots`, since another layout holds the edges. They are made again when they are next asked for."""
        self._rebuild_slots = rebuild
        del self.slots

    def _require_memory(self, bytes_per_edge: float, purpose: str) -> None:
        """For arrays that cannot be on disk, as they are used in no order."""
        self._storage.require(bytes_per_edge * self.count, purpose)

    def _cached(self, build: Callable[..., T], *arguments: Any) -> T:
        """`derived` for the engine's own functions, which never change, without the time that a digest takes."""
        if (key := (build, arguments)) not in self._derived:
            self._derived[key] = build(self, *arguments)
        return self._derived[key]


class _Derived(NamedTuple):
    value: Any
    digests: tuple[str | None, str | None]
    """Of the function before it ran and after, since it may change a global itself."""
    call: tuple[Any, ...]
    arguments_have_digests: bool

    def serves(self, digest: str | None, build: Callable[..., Any], arguments: tuple[Any, ...]) -> bool:
        """What has no digest must be the very same object."""
        same_function = digest in self.digests and (digest is not None or build is self.call[0])
        return same_function and (self.arguments_have_digests or all(map(operator.is_, arguments, self.call[1:])))


def _digest(value: Any) -> str | None:
    try:
        return None if isinstance(value, Adjacency) else Description(value).digest
    except UndescribableError:
        return None


def flaw_in_rows(offsets: Any, slots: Any, slot_numbers: Any, per_edge: Sequence[Any]) -> str | None:
    """What would lead a kernel outside its arrays, if anything. `per_edge` are the weights and the columns."""
    for name, array in {"offsets": offsets, "slots": slots, "slot_numbers": slot_numbers}.items():
        if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype.kind not in "iu":
            return f"{name} must be a NumPy vector of integers"
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != len(slots) or (offsets[:-1] > offsets[1:]).any():
        return "offsets must rise from 0 to the number of edges"
    if any(len(values) != len(slots) for values in per_edge):
        return "weights and columns must have a value for each edge"
    if (slot_numbers[:-1] >= slot_numbers[1:]).any() or (slot_numbers[:1] < 0).any():
        return "slot_numbers must be vertex numbers in ascending order"
    if len(slots) and (slots.max() >= len(slot_numbers) or (slots.dtype.kind == "i" and slots.min() < 0)):
        return f"slots must be from 0 to {len(slot_numbers) - 1}"
    return None


def counter_type(edges: int) -> type[np.unsignedinteger]:
    """The narrowest type that can count so many, since counters are written at random."""
    return np.uint32 if edges < 2**32 else np.uint64


def transposed(
    offsets: np.ndarray, slots: np.ndarray, weights: np.ndarray | None, slot_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    cursors = np.zeros(slot_count + 2, counter_type(len(slots)))
    _count(slots, cursors[2:])
    np.cumsum(cursors, out=cursors)
    sources, moved_weights = np.empty(len(slots), np.uint32), None if weights is None else np.empty_like(weights)
    _transpose(offsets, slots, weights, cursors[1:], sources, moved_weights)
    return cursors[:-1].astype(np.int64), sources, moved_weights


def directory_of(numbers: np.ndarray) -> tuple[int, np.ndarray]:
    """For each run of 2**shift integers, where it begins among ascending numbers. There are about as many runs."""
    shift = max((int(numbers.max(initial=0)) // max(len(numbers), 1)).bit_length() - 1, 0)
    return shift, np.cumsum(np.bincount((numbers >> shift) + 1, minlength=1), dtype=np.uint32)


def _own_directory(edges: Adjacency) -> tuple[int, np.ndarray]:
    return directory_of(edges.slot_numbers)


def position_of(numbers: Any, shift: int, directory: Any, runs: int, number: int) -> int:
    """For kernels: where a number is, by `directory_of`, which has one more item than `runs`; or -1."""
    run = number >> shift
    if not 0 <= run < runs or directory[run] == directory[run + 1]:
        return -1
    low, high = np.int64(directory[run]), np.int64(directory[run + 1])
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if numbers[middle] <= number else (low, middle)
    return int(low) if shift == 0 or numbers[low] == number else -1


@kernel
def _look_up(
    slot_numbers: np.ndarray, shift: int, directory: np.ndarray, numbers: np.ndarray, slots: np.ndarray
) -> None:
    for position, number in enumerate(numbers):
        prefetch(directory, numbers[min(position + 24, len(numbers) - 1)] >> shift)
        slots[position] = position_of(borrow(slot_numbers), shift, borrow(directory), len(directory) - 1, number)


@kernel
def _filter(
    offsets: np.ndarray,
    slots: np.ndarray,
    weights: Any,
    kept: np.ndarray,
    new_offsets: np.ndarray,
    new_slots: np.ndarray,
    new_weights: Any,
) -> None:
    count = new_offsets[0] = np.uint64(0)
    for row in range(1, len(offsets)):
        for edge in range(np.uint64(offsets[row - 1]), np.uint64(offsets[row])):
            new_slots[count] = slots[edge]
            if weights is not None:
                new_weights[count] = weights[edge]
            count += np.uint64(kept[edge])
        new_offsets[row] = count


@kernel
def _count(slots: np.ndarray, counts: np.ndarray) -> None:
    for edge in range(len(slots)):
        prefetch(counts, slots[np.uint64(min(edge + 64, len(slots) - 1))])
        counts[slots[edge]] += 1


@kernel
def _transpose(
    offsets: np.ndarray, slots: np.ndarray, weights: Any, cursors: np.ndarray, sources: np.ndarray, moved_weights: Any
) -> None:
    last = len(slots) - 1
    for source in range(len(offsets) - 1):
        for edge in range(offsets[source], offsets[source + 1]):
            prefetch(cursors, slots[np.uint64(min(edge + 64, last))])
            prefetch(sources, cursors[slots[np.uint64(min(edge + 24, last))]])
            slot = slots[np.uint64(edge)]
            at = cursors[slot]
            cursors[slot] = at + 1
            sources[at] = source
            if weights is not None:
                moved_weights[at] = weights[np.uint64(edge)]
