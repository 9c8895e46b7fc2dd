"""One partition's edges in one direction, and the routes that they imply between partitions."""

import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph.arrays import gathered, ranges, read_only
from bsp.graph.budget.cache import Cache
from bsp.graph.budget.storage import IN_MEMORY, Storage
from bsp.graph.columns import edge_columns
from bsp.graph.edges import rows
from bsp.graph.mirrors import Arrivals, Mirrors
from bsp.jit import kernel, prefetch
from bsp.jit.description import Description, UndescribableError
from bsp.jit.kernels import is_ours
from bsp.jit.primitives import borrow
from bsp.lazy import cached_property
from bsp.runtime.peer import Peer

T = TypeVar("T")


@dataclass(eq=False)
class Adjacency:
    """One partition's edges in one direction, as compressed sparse rows.

    An edge names its far end by *slot*. There is one for each vertex that this partition owns or has an edge to, in
    order of vertex number, and `mirrors` exchanges their values. Below, a *row* is a vertex of this partition, by local
    index.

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
    arrivals: Sequence[np.ndarray]
    """For each peer, the rows here that it has slots for, in the order of those slots."""
    columns: dict[str, pa.Array] = field(default_factory=dict)
    """The edge columns, each of shape `(edges,)`. Text is coded, by one sorted dictionary on all peers."""
    _storage: Storage = field(default=IN_MEMORY, repr=False)
    """Where any further array with a value for each edge belongs."""
    _is_checked: InitVar[bool] = False
    """Spares a pass over edges that the engine has just made. `dataclasses.replace` does not carry it over."""
    _cache: Cache = field(repr=False, init=False)
    _builders: "dict[Hashable, _Builder]" = field(default_factory=dict, repr=False, init=False)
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
        self.arrivals, self._cache = Arrivals.of(self.arrivals), self._storage.new_cache()
        for array in (self.offsets, self.slots, self.weights, self.slot_numbers, self.slot_bounds):
            if array is not None:
                array.flags.writeable = False
        self._charge()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name != "slots" or not self._rebuild_slots:
                raise AttributeError(f"'Adjacency' object has no attribute {name!r}")
            self.slots = read_only(self._rebuild_slots())
            self._charge()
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
        rows.count(self.slots, counts := np.zeros(len(self.slot_numbers), rows.counter_type(self.count)))
        return counts.astype(np.int64)

    @property
    def targets(self) -> np.ndarray:
        """Shape `(edges,)`: the vertex number at each edge's far end. It takes twice the memory of `slots`."""
        return self.derived(_targets)

    @cached_property
    def total_weights(self) -> np.ndarray:
        """Shape `(rows,)`: the sum of each row's weights, each of which is 1 in a graph without weights."""
        totals = self.degrees.astype(np.float64) if self.weights is None else rows.sums(self.weights, self.degrees)
        return read_only(totals)

    def mirrors(self, peer: Peer) -> Mirrors:
        """Get the way to the vertices of the slots.

        Args:
            peer: The one that has these edges.

        Returns:
            Mirrors with the same slots.
        """
        size, own = len(self.offsets) - 1, self.slot_bounds[peer.index]
        first = int(self.slot_numbers[own]) if size else 0
        return Mirrors(
            peer, self.slot_numbers, self.slot_bounds, Arrivals.of(self.arrivals), range(first, first + size)
        )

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
        numbers = np.ascontiguousarray(numbers, np.int32 if getattr(numbers, "dtype", None) == np.int32 else np.int64)
        slots = np.empty(len(numbers), np.int32)
        _look_up(self.slot_numbers, *self.derived(_own_directory), read_only(numbers), slots)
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
        rows.select(self.offsets, self.slots, self.weights, kept, offsets, slots, weights)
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

    def bare(self, weights: bool = False) -> "Adjacency":
        """Leave out the edges' values, so that `filtered` and `sorted` need not copy them.

        Args:
            weights: Whether any weights stay.

        Returns:
            The same rows and slots, without columns: this very adjacency if it has nothing to leave out.
        """
        if not self.columns and (weights or self.weights is None):
            return self
        return replace(self, weights=self.weights if weights else None, columns={}, _is_checked=True)

    def sorted(self) -> "Adjacency":
        """Put each row in order of target. Repeated edges keep their order.

        Returns:
            The same edges, with their weights and columns: this very adjacency if they are in order already.
        """
        if self.derived(_rows_ascend):
            return self
        widths = [4, 0 if self.weights is None else 8, *map(edge_columns.width, self.columns.values())]
        storage = self._storage.beside(self.count * sum(widths))
        slots, weights, columns = rows.in_order(self.offsets, self.slots, self.weights, self.columns, storage)
        return replace(self, slots=slots, weights=weights, columns=columns, _storage=storage, _is_checked=True)

    def by_slot(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Group the edges by their far end, which transposes them.

        Returns:
            Offsets of shape `(slots + 1,)`; then each edge's row, ascending within a slot; then its weight, or None.
        """
        return rows.transposed(self.offsets, self.slots, self.weights, len(self.slot_numbers), self._storage)

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """Compute something from these edges once, and keep it for later runs while the memory budget has room.

        Args:
            build: Called as `build(adjacency, *arguments)`; again if its code, or a value that it uses, changes.
            arguments: A value is kept for each set of these.

        Returns:
            What `build` returned.
        """
        key = self._key_of(build, arguments)
        value = self._cache.built(key, lambda: (build(self, *arguments),))[0]
        self._note_built(key, build)
        return value

    def _key_of(self, build: Callable[..., Any], arguments: tuple[Any, ...]) -> Hashable:
        """For the cache. A value that was built by other code under the same name is evicted."""
        if is_ours(build):  # which never changes
            return build, arguments
        # On Ray a user's function is a new object in each run, so it is known by its name and a digest.
        key, digest = (getattr(build, "__qualname__", None), tuple(map(_digest, arguments))), _digest(build)
        builder = self._builders.get(key)
        if not (builder and builder.serves(digest, build, arguments)):
            self._cache.evict(key)
            self._builders[key] = _Builder([digest], (build, *arguments), None not in key[1])
        return key

    def _note_built(self, key: Hashable, build: Callable[..., Any]) -> None:
        if (builder := self._builders.get(key)) and len(builder.digests) == 1:
            builder.digests.append(_digest(build))

    def _give_up_slots(self, rebuild: Callable[[], np.ndarray]) -> None:
        """Drop `slots`, since another layout holds the edges. They are made again when they are next asked for."""
        self._rebuild_slots = rebuild
        del self.slots
        self._charge()

    def _charge(self) -> None:
        routes = self.slot_numbers, Arrivals.of(self.arrivals).rows
        columns = {} if self._storage.spills else self.columns
        self._storage.charge([self.offsets, vars(self).get("slots"), self.weights, routes, columns], holder=self)


def _targets(edges: Adjacency) -> np.ndarray:
    out = edges._storage.beside(8 * edges.count).empty(edges.count, np.int64)
    return read_only(gathered(edges.slot_numbers, edges.slots, out))


def _rows_ascend(edges: Adjacency) -> bool:
    return rows.ascend(edges.offsets, edges.slots)


class _Builder(NamedTuple):
    """The user's function that built a value in the cache."""

    digests: list[str | None]
    """Before it ran and after, since it may change a global itself."""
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
