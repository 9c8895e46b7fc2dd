"""Edge columns while a graph is built: Arrow arrays with a value for each edge, which travel with their edges.

Text is dictionary-coded. `settle` gives all peers one sorted dictionary for each such column, and from then until
a `ColumnWriter` has them a batch holds only the codes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.budget.storage import IN_MEMORY, Storage
from bsp.graph.building.batches import Columns, EdgeBatch
from bsp.graph.columns import casting
from bsp.runtime.peer import Peer


def take(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: arrays.take(column, rows) for name, column in columns.items()}


def select(columns: Columns, kept: np.ndarray, storage: Storage = IN_MEMORY) -> Columns:
    writers = {name: ColumnWriter(column, int(np.count_nonzero(kept)), storage) for name, column in columns.items()}
    end = 0
    for start in range(0, len(kept) if columns else 0, thresholds.EDGES_AT_ONCE):
        rows = start + np.flatnonzero(kept[start : start + thresholds.EDGES_AT_ONCE])
        for name, column in take(codes(columns), rows).items():
            writers[name].put(slice(end, end + len(rows)), column)
        end += len(rows)
    return {name: writer.finish() for name, writer in writers.items()}


class ColumnWriter:
    """A column that is filled piece by piece, in any order, in a graph's storage."""

    def __init__(self, example: pa.Array, count: int, storage: Storage) -> None:
        self._dictionary, self._storage = getattr(example, "dictionary", None), storage
        self._type = getattr(example, "indices", example).type
        self._values = storage.empty(count, f"u{width(example)}")
        self._present: np.ndarray | None = None

    def put(self, places: slice | np.ndarray, piece: pa.Array) -> None:
        if self._type == pa.null():
            return
        plain = piece if self._type == pa.bool_() else piece.view(pa.from_numpy_dtype(self._values.dtype))
        self._values[places] = (
            arrays.to_numpy(plain) * arrays.presence(piece) if piece.null_count else arrays.to_numpy(plain)
        )
        if piece.null_count:
            if self._present is None:
                self._present = self._storage.empty(len(self._values), bool)
                self._present[:] = True
            self._present[places] = arrays.presence(piece)

    def finish(self) -> pa.Array:
        if self._type == pa.null():
            return pa.nulls(len(self._values))
        values = self._packed(self._values) if self._type == pa.bool_() else pa.py_buffer(self._values)
        validity = None if self._present is None else self._packed(self._present)
        column = pa.Array.from_buffers(self._type, len(self._values), [validity, values])
        return column if self._dictionary is None else _with_dictionary(column, self._dictionary)

    def _packed(self, flags: np.ndarray) -> pa.Buffer:
        return pa.py_buffer(self._storage.stored(np.packbits(flags, bitorder="little")))


def normalised(name: str, column: pa.Array) -> pa.Array:
    """The column in one of the types that edges hold. Its text is coded, which saves memory until `settle`."""
    if pa.types.is_dictionary(column.type) and arrays.is_text(column.type.value_type):
        return normalised(name, column.dictionary_decode()) if column.dictionary.null_count else column
    column = casting.unwrapped(column)
    kind, types = column.type, pa.types
    if kind in (pa.null(), pa.bool_(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()) or types.is_timestamp(kind):
        return column
    if arrays.is_text(kind):
        return column.cast(pa.large_string()).dictionary_encode()
    if types.is_integer(kind) or types.is_floating(kind):
        return column.cast(pa.int64() if types.is_integer(kind) else pa.float64())
    if types.is_date(kind):
        return casting.first_exact(column, [pa.timestamp("s"), pa.timestamp("ms")])
    if not types.is_decimal(kind):
        raise InputError(f"the edge column {name!r} holds {kind}, and not numbers, booleans, timestamps or text")
    if (numbers := casting.from_decimals(column)) is None:
        raise InputError(
            f"the edge column {name!r} holds {kind} with more digits than 64 bits keep; cast it to text, or to floats"
            " if it may be rounded"
        )
    return numbers


def plain_type(column: pa.Array) -> pa.DataType:
    return pa.large_string() if pa.types.is_dictionary(column.type) else column.type


def width(column: pa.Array) -> int:
    """The bytes of one value, while it is written."""
    kind = getattr(column, "indices", column).type
    return 1 if kind in (pa.null(), pa.bool_()) else kind.bit_width // 8


def decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


async def settle(peer: Peer, batches: list[EdgeBatch], names: Sequence[str], storage: Storage) -> Columns:
    """Give all batches these columns, in a type that holds all their values. Returns each column without any rows."""
    examples = {}
    for name in names:
        pieces = [batch.columns[name] if name in batch.columns else pa.nulls(len(batch.targets)) for batch in batches]
        kinds = await peer.all_gather([pa.nulls(0, kind) for kind in dict.fromkeys(map(plain_type, pieces))])
        kind = await casting.common_type(peer, "edge column", name, [one.type for own in kinds for one in own], pieces)
        if kind == pa.large_string():
            dictionary = await _agree_on_dictionary(peer, pieces, storage)
            settled, examples[name] = _recoded(pieces, dictionary), _with_dictionary(pa.nulls(0, "int32"), dictionary)
        else:
            settled = (piece if piece.type == kind else piece.cast(kind) for piece in pieces)
            examples[name] = pa.nulls(0, kind)
        for at, piece in enumerate(settled):
            if piece is not batches[at].columns.get(name):
                batches[at] = batches[at]._replace(columns={**batches[at].columns, name: storage.stored(piece)})
    return examples


def codes(columns: Columns) -> Columns:
    """Settled columns as batches hold them."""
    return {name: getattr(column, "indices", column) for name, column in columns.items()}


def _with_dictionary(indices: pa.Array, dictionary: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def _dictionaries(pieces: list[pa.Array]) -> dict[tuple[int, ...], pa.Array]:
    """Each once, since the batches that are cut from one column share its dictionary."""
    return {_identity(piece.dictionary): piece.dictionary for piece in pieces if piece.type != pa.null()}


def _identity(texts: pa.Array) -> tuple[int, ...]:
    return texts.offset, len(texts), *(buffer.address for buffer in texts.buffers() if buffer)


async def _agree_on_dictionary(peer: Peer, pieces: list[pa.Array], storage: Storage) -> pa.Array:
    own = [texts.cast(pa.large_string()) for texts in (arrays.from_texts([]), *_dictionaries(pieces).values())]
    purpose = "the distinct texts of an edge column"
    storage.require(_bytes_to_hash(own), purpose)
    gathered = await peer.all_gather(pa.concat_arrays(own).unique())
    storage.require(_bytes_to_hash(gathered), purpose)
    return pa.concat_arrays(gathered).unique().sort()


def _bytes_to_hash(texts: list[pa.Array]) -> int:
    """They are joined, copied into Arrow's table, which doubles as it grows, and copied out of it."""
    return sum(4 * some.nbytes + 64 * len(some) for some in texts)


def _recoded(pieces: list[pa.Array], dictionary: pa.Array) -> Iterator[pa.Array]:
    import pyarrow.compute as pc

    old = _dictionaries(pieces)
    texts = pa.concat_arrays([dictionary[:0], *(some.cast(pa.large_string()) for some in old.values())])
    found, ends = pc.index_in(texts, value_set=dictionary), np.cumsum([len(some) for some in old.values()])
    new = {key: found[end - len(some) : end] for (key, some), end in zip(old.items(), ends, strict=True)}
    for piece in pieces:
        yield piece.cast("int32") if piece.type == pa.null() else new[_identity(piece.dictionary)].take(piece.indices)
