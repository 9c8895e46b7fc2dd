"""Users' columns in the types that a graph holds. A conversion that would alter a value is refused."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.graph import arrays
from bsp.messages import quote
from bsp.runtime.peer import Peer

EXACT_IN_A_FLOAT = 2**53
"""Integers up to this size keep their value in a float64."""

_UUID = pa.binary(16)
_UUID_LENGTH, _UUID_DASHES = 36, (8, 13, 18, 23)
_WITHOUT_VIEWS = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.list_(pa.string_view()): pa.list_(pa.large_string()),
    pa.large_list(pa.string_view()): pa.large_list(pa.large_string()),
}
_UNITS = "ns", "us", "ms", "s"


def unwrapped(column: pa.Array) -> pa.Array:
    """The same values without a dictionary, an extension or views. UUIDs become their usual text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return unwrapped(column.dictionary).take(column.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return unwrapped(column.storage)
    if kind == _UUID:
        return _spelled_uuids(column)
    if (plain := _WITHOUT_VIEWS.get(kind)) is not None:
        try:
            return column.cast(plain)
        except pa.ArrowNotImplementedError:  # before Arrow 18
            return pa.array(column.to_pylist(), plain)
    return column


def is_bytes(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)


def nearest_floats(numbers: pa.Array) -> pa.Array:
    """Rounds on purpose. Decimals go through text, because Arrow's own cast makes 0.30 into 0.30000000000000004."""
    if pa.types.is_decimal(numbers.type):
        return numbers.cast(pa.large_string()).cast(pa.float64())
    return numbers.cast(pa.float64(), safe=False)


def from_decimals(decimals: pa.Array) -> pa.Array | None:
    """Integers, or floats if the type has a fraction. None if the values are too large for either."""
    if decimals.type.scale > 0:
        floats = nearest_floats(decimals)
        if (np.abs(arrays.to_numpy(floats.drop_null())) < EXACT_IN_A_FLOAT).all():
            return floats
    return first_exact(decimals, [pa.int64(), pa.uint64()])


def first_exact(column: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    """The column in the first of these types that holds all its values, if any does."""
    for kind in kinds:
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(kind)
    return None


async def common_type(
    peer: Peer, noun: str, name: str, kinds: Sequence[pa.DataType], pieces: Sequence[pa.Array]
) -> pa.DataType:
    """The type that holds every peer's pieces of a column unchanged. `kinds` are the types that all peers have."""
    kinds = [kind for kind in dict.fromkeys(kinds) if kind != pa.null()]
    if len(kinds) < 2:
        return kinds[0] if kinds else pa.null()
    candidates = _candidates(kinds)
    for candidate in candidates:
        fits = all(first_exact(piece, [candidate]) is not None for piece in pieces)
        if all(await peer.all_gather(fits)):
            return candidate
    both = " and ".join(sorted(str(kind).removeprefix("large_") for kind in kinds))
    reason = ", and no one type holds all its values unchanged; give them all in one type" if candidates else ""
    raise InputError(f"the {noun} {quote(name)} holds both {both}{reason}")


def _candidates(kinds: Sequence[pa.DataType]) -> list[pa.DataType]:
    """The types that values of several kinds might share, the most fitting first."""
    if all(map(pa.types.is_integer, kinds)):
        return [pa.int64(), pa.uint64()]
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        return [pa.float64(), pa.int64(), pa.uint64()]
    if all(map(pa.types.is_timestamp, kinds)):
        if len({kind.tz is None for kind in kinds}) > 1:
            return []
        finest = min(_UNITS.index(kind.unit) for kind in kinds)
        return [pa.timestamp(unit, kinds[0].tz) for unit in _UNITS[finest:]]
    if all(map(pa.types.is_nested, kinds)):
        schemas = [pa.schema({"values": kind}) for kind in kinds]
        with contextlib.suppress(pa.ArrowException):
            return pa.unify_schemas(schemas, promote_options="permissive").types
    return []


def _spelled_uuids(column: pa.Array) -> pa.Array:
    size = _UUID.byte_width
    stored = memoryview(column.buffers()[1] or b"")[size * column.offset : size * (column.offset + len(column))]
    digits = np.frombuffer(stored.hex().encode(), np.uint8).reshape(len(column), 2 * size)
    spelled = np.full((len(column), _UUID_LENGTH), ord("-"), np.uint8)
    spelled[:, np.delete(np.arange(_UUID_LENGTH), _UUID_DASHES)] = digits
    offsets = _UUID_LENGTH * np.arange(len(column) + 1)
    return arrays.to_strings(offsets, spelled.ravel(), arrays.presence(column))
