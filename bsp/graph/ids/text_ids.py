"""Puts text ids in order across all peers, so that their positions can stand in for them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bsp.graph.arrays import text_bytes, text_scalar, to_arrow, to_numpy, to_strings
from bsp.graph.building.splitters import SAMPLES_PER_PEER
from bsp.graph.ids.text_sorting import sort_indices
from bsp.graph.numbers import number_type
from bsp.runtime import exchange
from bsp.runtime.peer import Peer

_CANONICAL_INTEGER = r"^(0|-?[1-9][0-9]{0,19})$"
_MIDDLE = 5 * 10**9
"""Added to a signed length, so that all are spelled with ten digits."""


class TextOrder(NamedTuple):
    """By code point, unless every id spells an integer: then by value, and `007` before `7`."""

    numeric: bool

    def keys(self, texts: pa.Array) -> pa.Array:
        """Texts whose order by code point is that of the ids. Each is at most about twice as long as its id.

        An integer's key is its signed count of digits, those digits (inverted if it is negative), a slash, and the id.
        """
        if not self.numeric:
            return texts
        negative, digits = to_numpy(pc.starts_with(texts, "-")), pc.utf8_ltrim(texts, "-0")
        lengths = to_numpy(pc.binary_length(digits))
        data = np.clip(text_bytes(digits), ord("0"), ord("9"))  # a text that is only looked up may hold anything
        inverted = np.repeat(negative, lengths)
        data[inverted] = ord("0") + ord("9") - data[inverted]
        counts = to_arrow(_MIDDLE + np.where(negative, ~lengths, lengths)).cast(pa.large_string())
        digits = to_strings(np.append(0, np.cumsum(lengths)), data)
        return pc.binary_join_element_wise(counts, digits, text_scalar("/"), texts, text_scalar(""))

    def texts(self, keys: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.utf8_ltrim(keys, "0123456789"), "/") if self.numeric else keys

    def positions(self, ascending: pa.Array, texts: pa.Array) -> np.ndarray:
        """Where each text would be, at a cost that follows their number. Only the texts probed get keys."""
        return _bisect(ascending, self.keys(texts), "left", self.keys)

    def owners(self, splitters: pa.Array, texts: pa.Array) -> np.ndarray:
        return _bisect(self.keys(splitters), self.keys(texts), "right")


class Numbering(NamedTuple):
    positions: np.ndarray
    """For each text given, its position among the distinct texts of all peers."""
    held: pa.Array
    """The distinct texts from position `first` on, which this peer sorted."""
    first: int
    total: int
    order: TextOrder


async def number_texts(peer: Peer, texts: pa.Array) -> Numbering:
    """Sample sort. `texts` are distinct on each peer."""
    order = await _agree_on_order(peer, texts)
    keys = order.keys(texts)
    by_key = sort_indices(keys)
    keys = keys.take(to_arrow(by_key))

    stride = max(len(keys) // SAMPLES_PER_PEER, 1)
    sample = pa.concat_arrays(await peer.all_gather(keys.take(to_arrow(np.arange(0, len(keys), stride))))).sort()
    splitters = sample.take(to_arrow(len(sample) * np.arange(1, peer.count) // peer.count))
    cuts = np.concatenate([[0], _bisect(keys, splitters, "left"), [len(keys)]])
    runs = await exchange.transfer(peer, cuts, [keys])
    del keys

    held, local_positions = _merge(runs.columns.pop(), runs.cuts)
    firsts = np.cumsum([0, *await peer.all_gather(len(held))])
    positions = np.empty(len(texts), number_type(firsts[-1]))
    (positions[by_key],) = await runs.reply(local_positions + firsts[peer.index])
    return Numbering(positions, order.texts(held), int(firsts[peer.index]), int(firsts[-1]), order)


async def collect_range(peer: Peer, numbering: Numbering, bounds: np.ndarray) -> pa.Array:
    """The texts at positions `bounds[peer.index]:bounds[peer.index + 1]`."""
    cuts = np.clip(bounds - numbering.first, 0, len(numbering.held))
    return (await exchange.transfer(peer, cuts, [numbering.held])).columns[0]


def as_integers(texts: pa.Array, kind: pa.DataType) -> tuple[pa.Array, np.ndarray]:
    """The integer that each text spells, and whether it spells one of `kind` in the way that ids are printed."""
    limits = np.iinfo(np.uint64 if kind == pa.uint64() else np.int64)
    wide, zero = pa.decimal128(20), text_scalar("0")
    spelled = pc.match_substring_regex(texts, _CANONICAL_INTEGER)
    values = pc.if_else(spelled, texts, zero).cast(wide)
    low, high = (text_scalar(str(limit)).cast(wide) for limit in (limits.min, limits.max))
    fits = pc.and_(spelled, pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high)))
    return pc.if_else(fits, values, zero.cast(wide)).cast(kind), to_numpy(fits)


async def _agree_on_order(peer: Peer, texts: pa.Array) -> TextOrder:
    def all_integers(some: pa.Array) -> bool:
        return bool(to_numpy(pc.match_substring_regex(some, r"^-?[0-9]+$")).all())

    return TextOrder(all(await peer.all_gather(all_integers(texts[:100]) and all_integers(texts))))


def _merge(keys: pa.Array, cuts: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The distinct keys of sorted runs, and the position among them of each key given."""
    if np.diff(cuts).max() == len(keys):
        return keys, np.arange(len(keys))
    by_key = sort_indices(keys)
    keys = keys.take(to_arrow(by_key))
    new = np.append(True, to_numpy(pc.not_equal(keys[1:], keys[:-1])))
    positions = np.empty(len(keys), np.int64)
    positions[by_key] = np.cumsum(new) - 1
    return keys.filter(to_arrow(new)), positions


def _bisect(
    ordered: pa.Array, needles: pa.Array, side: str, key: Callable[[pa.Array], pa.Array] = lambda probed: probed
) -> np.ndarray:
    """A binary search for all needles at once. Arrow has its own only in its newest releases."""
    found, is_past = np.zeros(len(needles), np.int64), pc.less if side == "left" else pc.less_equal
    for bit in reversed(range(len(ordered).bit_length() if len(needles) else 0)):
        further = np.minimum(found + (1 << bit), len(ordered))
        found = np.where(to_numpy(is_past(key(ordered.take(to_arrow(further - 1))), needles)), further, found)
    return found
