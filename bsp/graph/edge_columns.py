"""Edge columns while a graph is built: Arrow arrays with a value for each edge, which travel with their edges.

Text is dictionary-coded. `settle` gives all peers one sorted dictionary for each such column, and from then until
`restored` a batch holds only the codes.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.batches import Columns, EdgeBatch
from bsp.runtime.peer import Peer


def take(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: arrays.take(column, rows) for name, column in columns.items()}


def select(columns: Columns, kept: np.ndarray) -> Columns:
    return {name: column.filter(arrays.to_arrow(kept)) for name, column in columns.items()}


def normalised(name: str, column: pa.Array) -> pa.Array:
    """The column in one of the types that edges hold. Its text is coded, which saves memory until `settle`."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        is_coded_text = arrays.is_text(kind.value_type) and not column.dictionary.null_count
        return column if is_coded_text else normalised(name, column.dictionary_decode())
    if kind in (pa.null(), pa.bool_(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()) or types.is_timestamp(kind):
        return column
    if arrays.is_text(kind) or kind == pa.string_view():
        return column.cast(pa.large_string()).dictionary_encode()
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_date(kind):
        return column.cast("int64" if types.is_integer(kind) else "timestamp[s]" if types.is_date(kind) else "float64")
    raise InputError(f"the edge column {name!r} holds {kind}, and not numbers, booleans, timestamps or text")


def plain_type(column: pa.Array) -> pa.DataType:
    return pa.large_string() if pa.types.is_dictionary(column.type) else column.type


def decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


async def settle(peer: Peer, batches: list[EdgeBatch], names: Sequence[str]) -> Columns:
    """Give all batches these columns, in the widest type that any has. Returns each column without any rows."""
    examples = {}
    for name in names:
        pieces = [batch.columns[name] if name in batch.columns else pa.nulls(len(batch.targets)) for batch in batches]
        kinds = await peer.all_gather([pa.nulls(0, kind) for kind in dict.fromkeys(map(plain_type, pieces))])
        kind = _widest(name, [example.type for own in kinds for example in own])
        if kind == pa.large_string():
            dictionary = await _agree_on_dictionary(peer, pieces)
            pieces, examples[name] = _recoded(pieces, dictionary), _with_dictionary(pa.nulls(0, "int32"), dictionary)
        else:
            pieces, examples[name] = [piece.cast(kind, safe=False) for piece in pieces], pa.nulls(0, kind)
        batches[:] = [
            batch._replace(columns={**batch.columns, name: piece}) for batch, piece in zip(batches, pieces, strict=True)
        ]
    return examples


def codes(columns: Columns) -> Columns:
    """Settled columns as batches hold them."""
    return {name: getattr(column, "indices", column) for name, column in columns.items()}


def restored(examples: Columns, pieces: Sequence[Columns], order: np.ndarray) -> Columns:
    """The pieces end to end, in `order`, with their dictionaries."""
    columns = {}
    for name, empty in codes(examples).items():
        column = arrays.take(pa.concat_arrays([empty[:0], *(piece[name] for piece in pieces)]), order)
        dictionary = getattr(examples[name], "dictionary", None)
        columns[name] = column if dictionary is None else _with_dictionary(column, dictionary)
    return columns


def _with_dictionary(indices: pa.Array, dictionary: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def _widest(name: str, kinds: list[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema({name: kind}) for kind in (pa.null(), *kinds)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        both = " and ".join(sorted({str(kind).removeprefix("large_") for kind in kinds if kind != pa.null()}))
        raise InputError(f"the edge column {name!r} holds both {both}") from None


def _dictionaries(pieces: list[pa.Array]) -> dict[tuple[int, ...], pa.Array]:
    """Each once, since the batches that are cut from one column share its dictionary."""
    return {_identity(piece.dictionary): piece.dictionary for piece in pieces if piece.type != pa.null()}


def _identity(texts: pa.Array) -> tuple[int, ...]:
    return texts.offset, len(texts), *(buffer.address for buffer in texts.buffers() if buffer)


async def _agree_on_dictionary(peer: Peer, pieces: list[pa.Array]) -> pa.Array:
    own = [texts.cast(pa.large_string()) for texts in (arrays.from_texts([]), *_dictionaries(pieces).values())]
    return pa.concat_arrays(await peer.all_gather(pa.concat_arrays(own).unique())).unique().sort()


def _recoded(pieces: list[pa.Array], dictionary: pa.Array) -> list[pa.Array]:
    import pyarrow.compute as pc

    old = _dictionaries(pieces)
    texts = pa.concat_arrays([dictionary[:0], *(some.cast(pa.large_string()) for some in old.values())])
    found, ends = pc.index_in(texts, value_set=dictionary), np.cumsum([len(some) for some in old.values()])
    new = {key: found[end - len(some) : end] for (key, some), end in zip(old.items(), ends, strict=True)}
    return [
        piece.cast("int32") if piece.type == pa.null() else new[_identity(piece.dictionary)].take(piece.indices)
        for piece in pieces
    ]
