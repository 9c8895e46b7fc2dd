"""Moves the rows of a table to the peers that they are for, and answers back the way that they came.

A peer sorts its rows by destination. Within a host, each receiver then copies its range straight from the senders'
arrays. To other hosts they cross in rounds of bounded size.
"""

import itertools
import operator
from collections.abc import Sequence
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

    def __init__(self, destinations: np.ndarray, count: int) -> None:
        if len(destinations) and not 0 <= destinations.min() <= destinations.max() < count:
            raise ProgramError(f"a destination is not a peer: peers are numbered from 0 to {count - 1}")
        destinations = np.array(destinations, np.int32)
        self.cuts, is_sorted = _cuts(destinations, count)
        """Destination d gets the sorted rows `cuts[d]:cuts[d + 1]`."""
        self._destinations = None if is_sorted else destinations

    def sorted(self, column: Rows) -> Rows:
        """In an array that the caller cannot change."""
        if len(column) != self.cuts[-1]:
            raise ProgramError("every column needs one row for each destination")
        return unchanging(column) if self._destinations is None else self._moved(column, is_back=False)

    def unsorted(self, column: Rows) -> Rows:
        return column if self._destinations is None else self._moved(column, is_back=True)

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
def _cuts(destinations: np.ndarray, count: int) -> tuple[np.ndarray, bool]:
    cuts, descents, previous = np.zeros(count + 1, np.int64), 0, 0
    for destination in destinations:
        cuts[np.uint64(destination + 1)] += 1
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
    requests = await transfer(peer, grouping.cuts, list(map(grouping.sorted, columns)), note)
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


class _Round(NamedTuple):
    """The posts to one host, as tables with a row for each sender."""

    cuts: np.ndarray
    columns: list[np.ndarray]
    """Each is an array of arrays."""
    rounds: int
    total: int
    notes: np.ndarray

    @staticmethod
    def of(payloads: list[Payload]) -> "_Round":
        posts = [payload.unencoded or payload.message(1) for payload in payloads]
        cuts, columns, rounds, totals, notes = zip(*posts, strict=True)
        if len(set(map(len, columns))) > 1:
            raise ProgramError("every peer must send the same columns")
        by_column = [np.fromiter(column, object, len(posts)) for column in zip(*columns, strict=True)]
        all_notes = np.array(notes)
        all_notes.flags.writeable = False
        return _Round(np.array(cuts), by_column, max(rounds), sum(totals), all_notes)


async def transfer(peer: Participant, cuts: np.ndarray, columns: list[Rows], note: Any = 0) -> Requests:
    """Give peer p the rows `cuts[p]:cuts[p + 1]` of the columns, which nothing may change afterwards."""
    hosts = [cuts[first : end + 1] for first, end in itertools.pairwise(peer._host_bounds)]
    own_host, place = peer._host_bounds.index(peer._host_peers.start), peer.index - peer._host_peers.start
    total = int(cuts[-1] - cuts[0])
    row_bytes = sum(column.nbytes / max(len(column), 1) for column in columns)
    leaving = max((part[-1] - part[0] for host, part in enumerate(hosts) if host != own_host), default=0)
    own_rounds = int(leaving * row_bytes * (len(hosts) - 1) // thresholds.ROUND_BYTES) + 1

    def post(host: int, turn: int) -> Payload:
        payload, part = Payload([_NAME]), hosts[host]
        if host == own_host:
            payload.unencoded = _Post(part * (turn == 0), columns, own_rounds, total, note)
        else:
            start, stop = part[0] + (part[-1] - part[0]) * np.minimum([turn, turn + 1], own_rounds) // own_rounds
            rows = [column[start:stop] for column in columns]
            payload.add(_Post(part.clip(start, stop) - start, rows, own_rounds, total, note), copy=False)
        return payload

    counts, senders = np.zeros(peer.count + 1, np.int64), list[np.ndarray]()
    pieces: list[list[Rows]] = [[] for _ in columns]
    turn, rounds = 0, 1
    while turn < rounds:
        size = 0 if turn else int(row_bytes * (total - (cuts[peer.index + 1] - cuts[peer.index])))
        arrived = (await peer._post([post(host, turn) for host in range(len(hosts))], size)).once(_Round.of)
        starts, stops = arrived.cuts[:, place], arrived.cuts[:, place + 1]
        counts[1:] += stops - starts
        senders.append(heard := (stops > starts).nonzero()[0])
        ranges = list(map(slice, starts[heard].tolist(), stops[heard].tolist()))
        for own, column in zip(pieces, arrived.columns, strict=True):
            own += map(operator.getitem, column[heard], ranges)
        turn, rounds = turn + 1, arrived.rounds
    if rounds > 1:
        by_sender = np.argsort(np.concatenate(senders), kind="stable").tolist()
        pieces = [list(map(own.__getitem__, by_sender)) for own in pieces]
    if peer.count == 1:
        received = [column[cuts[0] : cuts[1]] for column in columns]
    else:
        received = [joined(own or [column[:0]]) for own, column in zip(pieces, columns, strict=True)]
    return Requests(peer, received, counts.cumsum(), arrived.total, arrived.notes)
