"""Moves the rows of a table to the peers that they are for, and answers back the way that they came.

A peer sorts its rows by destination. Within a host, each receiver then copies its range straight from the senders'
arrays. To other hosts they cross in rounds of bounded size.
"""

import itertools
import operator
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from bsp import thresholds
from bsp.errors import ProgramError
from bsp.jit import kernel
from bsp.runtime import codec
from bsp.runtime.board import Board
from bsp.runtime.payload import Payload

Rows: TypeAlias = Any
"""A NumPy or an Arrow array, with a row for each of something. The runtime does not import Arrow."""
_NAME = Payload.of("exchange").messages[0]


class Participant(Protocol):
    """What an exchange needs of a `Peer`."""

    index: int
    count: int
    _host_bounds: list[int]
    _host_peers: range

    async def _post(self, posts: Sequence[Payload], size: int) -> Board: ...


class Grouping:
    """Sorts rows by destination, keeping their order within each, and undoes that."""

    def __init__(self, destinations: np.ndarray, count: int, runs: np.ndarray | None = None) -> None:
        """With `runs`, each destination stands for so many rows."""
        if len(destinations) and not 0 <= destinations.min() <= destinations.max() < count:
            raise ProgramError(f"a destination is not a peer: peers are numbered from 0 to {count - 1}")
        destinations = np.array(destinations, np.int32)
        self.cuts, self.is_sorted = _cuts(destinations, count, runs)
        """Destination d gets the sorted rows `cuts[d]:cuts[d + 1]`; and whether the rows are in that order as it is."""
        if not self.is_sorted:
            self._destinations = destinations if runs is None else destinations.repeat(runs)

    def sorted(self, column: Rows) -> Rows:
        if len(column) != self.cuts[-1]:
            raise ProgramError("every column needs one row for each destination")
        return column if self.is_sorted else self._moved(column, is_back=False)

    def unsorted(self, column: Rows) -> Rows:
        return column if self.is_sorted else self._moved(column, is_back=True)

    def split(self, column: Rows) -> list[Rows]:
        """Each destination's rows."""
        rows = self.sorted(column)
        return [rows[start:stop] for start, stop in itertools.pairwise(self.cuts.tolist())]

    def _moved(self, column: Rows, is_back: bool) -> Rows:
        if not isinstance(column, np.ndarray):
            import pyarrow as pa

            order = self._moved(np.arange(len(column)), is_back)
            return column.take(pa.Array.from_buffers(pa.int64(), len(order), [None, pa.py_buffer(order)]))
        if column.dtype.hasobject:
            return column[self._moved(np.arange(len(column)), is_back)]
        moved, row_bytes = np.empty(column.shape, column.dtype), column.nbytes // len(column)
        word = np.dtype(f"u{min(row_bytes & -row_bytes or 8, 8)}")
        given, out = (codec.raw_bytes(array).view(word) for array in (np.ascontiguousarray(column), moved))
        given.flags.writeable = False  # or Numba would compile for both kinds
        _move(self._destinations, self.cuts.copy(), row_bytes // word.itemsize, is_back, given, out)
        return moved


@kernel
def _cuts(destinations: np.ndarray, count: int, runs: Any) -> tuple[np.ndarray, bool]:
    cuts, descents, previous = np.zeros(count + 1, np.int64), 0, 0
    for row, destination in enumerate(destinations):
        cuts[np.uint64(destination + 1)] += 1 if runs is None else runs[row]
        descents += destination < previous
        previous = destination
    for peer in range(count):
        cuts[peer + 1] += cuts[peer]
    return cuts, descents == 0


@kernel
def _move(
    destinations: np.ndarray, cursors: np.ndarray, width: int, is_back: bool, words: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(destinations)):
        destination = np.uint64(destinations[row])
        place = cursors[destination]
        cursors[destination] = place + 1
        source, target = (place, row) if is_back else (row, place)
        if width == 1:
            out[np.uint64(target)] = words[np.uint64(source)]
        else:
            for word in range(width):
                out[np.uint64(target * width + word)] = words[np.uint64(source * width + word)]


class Requests:
    """The rows that a peer has received from `Peer.request` or `Mirrors.send`, which it may answer.

    Example:
        >>> async def doubled(peer):
        ...     asked = await peer.request(np.array([1, 0]), np.array([10, 20]) + peer.index)
        ...     (answers,) = await asked.reply(2 * asked.columns[0])
        ...     return answers.tolist()
        >>> bsp.run_peers(doubled, peers=2, inline=True)
        [[20, 40], [22, 42]]
    """

    def __init__(self, peer: Participant, columns: list[Rows], cuts: np.ndarray, total: int, notes: np.ndarray) -> None:
        self._peer = peer
        self._grouping: Grouping | None = None
        self.columns: list[Any] = columns
        """For each column, the rows that came here, in order of sender."""
        self.cuts: np.ndarray = cuts
        """Shape `(peers + 1,)`: peer p sent the rows `cuts[p]:cuts[p + 1]`."""
        self.total: int = total
        """How many rows all peers sent, to any peer."""
        self.notes: np.ndarray = notes
        """Shape `(peers, ...)`: each peer's `note`."""

    async def reply(self, *answers: Any) -> list[Any]:
        """Answer each row. All peers must reply together.

        Args:
            answers: NumPy or Arrow arrays, each with a row for each row that came here.

        Returns:
            For each of those, the answers to this peer's own rows, in the order in which it gave them.
        """
        for column in answers:
            if len(column) != self.cuts[-1]:
                raise ProgramError(f"{self.cuts[-1]} rows came here, and the reply has {len(column)}")
        replies = (await transfer(self._peer, self.cuts, list(map(unchanging, answers)))).columns
        return list(map(self._grouping.unsorted, replies)) if self._grouping else replies


def unchanging(column: Rows) -> Rows:
    return np.array(column, order="C") if isinstance(column, np.ndarray) else column


def joined(pieces: Sequence[Rows]) -> Rows:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    import pyarrow as pa

    return pa.concat_arrays(pieces)


async def request(peer: Participant, destinations: np.ndarray, columns: Sequence[Rows], note: Any) -> Requests:
    grouping = Grouping(destinations, peer.count)
    columns = [column if hasattr(column, "buffers") else np.asarray(column) for column in columns]
    rows = [grouping.sorted(unchanging(column) if grouping.is_sorted else column) for column in columns]
    requests = await transfer(peer, grouping.cuts, rows, note)
    requests._grouping = grouping
    return requests


class _Post(NamedTuple):
    """What one peer has for one host in one round."""

    cuts: np.ndarray
    """Where the rows for each of the host's peers begin, and their end."""
    columns: list[Rows]
    rounds: int
    """How many the sender needs."""
    total: int
    note: Any


class _Arrived(NamedTuple):
    """The posts to one host. The lists have an item for each of its peers, and within that for each sender."""

    starts: list[list[int]]
    stops: list[list[int]]
    counts: list[list[int]]
    cuts: np.ndarray
    """For each of its peers, the running total of the counts, from 0."""
    columns: list[tuple[Rows, ...]]
    rounds: int
    total: int
    notes: np.ndarray

    @staticmethod
    def of(payloads: list[Payload]) -> "_Arrived":
        posts = [payload.unencoded or payload.message(1) for payload in payloads]
        cuts, columns, rounds, totals, notes = zip(*posts, strict=True)
        if len(set(map(len, columns))) > 1:
            raise ProgramError("every peer must send the same columns")
        table, all_notes = np.array(cuts).T, np.array(notes)
        counts, running = table[1:] - table[:-1], np.zeros((len(table) - 1, len(posts) + 1), np.int64)
        counts.cumsum(axis=1, out=running[:, 1:])
        all_notes.flags.writeable = running.flags.writeable = False
        ends, by_column = table.tolist(), list(zip(*columns, strict=True))
        return _Arrived(ends[:-1], ends[1:], counts.tolist(), running, by_column, max(rounds), sum(totals), all_notes)

    def pieces(self, place: int) -> list[list[Rows]]:
        """For each column, the rows for the host's peer at this place, from each sender that has any."""
        counts = self.counts[place]
        ranges = list(map(slice, compress(self.starts[place], counts), compress(self.stops[place], counts)))
        return [list(map(operator.getitem, compress(column, counts), ranges)) for column in self.columns]


async def transfer(peer: Participant, cuts: np.ndarray, columns: list[Rows], note: Any = 0) -> Requests:
    """Give peer p the rows `cuts[p]:cuts[p + 1]` of the columns, which nothing may change afterwards."""
    own_peers, place = peer._host_peers, peer.index - peer._host_peers.start
    total, kept = int(cuts[-1] - cuts[0]), int(cuts[peer.index + 1] - cuts[peer.index])
    row_bytes = sum([column.nbytes / (len(column) or 1) for column in columns])
    hosts = list(itertools.pairwise(peer._host_bounds))
    leaving = max([0, *(cuts[end] - cuts[first] for first, end in hosts if first != own_peers.start)])
    own_rounds = int(leaving * row_bytes * (len(hosts) - 1) // thresholds.ROUND_BYTES) + 1

    def post(first: int, end: int, turn: int) -> Payload:
        payload, part = Payload([_NAME]), cuts[first : end + 1]
        if first == own_peers.start:  # all at once, as nothing is copied
            payload.unencoded = _Post(np.zeros_like(part) if turn else part, columns, own_rounds, total, note)
        else:
            start, stop = part[0] + (part[-1] - part[0]) * np.minimum([turn, turn + 1], own_rounds) // own_rounds
            rows = [column[start:stop] for column in columns]
            payload.add(_Post(part.clip(start, stop) - start, rows, own_rounds, total, note), copy=False)
        return payload

    rounds: list[_Arrived] = []
    while not rounds or len(rounds) < rounds[0].rounds:
        posts, size = [post(*host, len(rounds)) for host in hosts], 0 if rounds else int(row_bytes * (total - kept))
        rounds.append((await peer._post(posts, size)).once(_Arrived.of))
    pieces, own_cuts = _in_order_of_sender(rounds, place)
    for at, column in enumerate(columns):
        some = pieces[at] or [column[:0]]
        pieces[at] = some[0] if peer.count == 1 else joined(some)
    return Requests(peer, pieces, own_cuts, rounds[0].total, rounds[0].notes)


def _in_order_of_sender(rounds: list[_Arrived], place: int) -> tuple[list[Any], np.ndarray]:
    """The pieces of each column from all rounds, and where each sender's rows begin."""
    if len(rounds) == 1:
        return rounds[0].pieces(place), rounds[0].cuts[place]
    senders = np.concatenate([np.flatnonzero(arrived.counts[place]) for arrived in rounds])
    order = np.argsort(senders, kind="stable").tolist()
    by_column = (list(itertools.chain(*some)) for some in zip(*(each.pieces(place) for each in rounds), strict=True))
    pieces = [list(map(column.__getitem__, order)) for column in by_column]
    return pieces, np.sum([arrived.cuts[place] for arrived in rounds], axis=0)
