"""Moves arrays of any size between peers, in rounds of bounded size, so that they are never all copied at once."""

from collections import deque
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from bsp import thresholds
from bsp.errors import ProgramError
from bsp.jit import kernel
from bsp.runtime import codec


class Participant(Protocol):
    """What `transfer` needs of a `Peer`."""

    index: int
    count: int

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]: ...


def split(destinations: np.ndarray, count: int, *columns: np.ndarray) -> list[list[np.ndarray]]:
    """For each of `count` destinations, its rows of `columns`, in their order."""
    if any(len(column) != len(destinations) for column in columns):
        raise ProgramError("every column needs one row for each destination")
    if len(destinations) and not 0 <= destinations.min() <= destinations.max() < count:
        raise ProgramError(f"a destination is not a peer: peers are numbered from 0 to {count - 1}")
    destinations = np.ascontiguousarray(destinations, np.int32)
    bounds = _bounds(destinations, count)
    pieces = []
    for column in columns:
        if np.diff(bounds).max() < len(column):
            column = _grouped(destinations, bounds, np.ascontiguousarray(column))
        pieces.append(np.split(column, bounds[1:-1]))
    return [list(rows) for rows in zip(*pieces, strict=True)]


def _grouped(destinations: np.ndarray, bounds: np.ndarray, column: np.ndarray) -> np.ndarray:
    grouped = np.empty_like(column)
    row_bytes = column.nbytes // len(column)
    word = np.dtype(f"u{min(row_bytes & -row_bytes, 8)}")
    words, out = (codec.raw_bytes(array).view(word) for array in (column, grouped))
    _scatter(destinations, bounds.copy(), row_bytes // word.itemsize, words, out)
    return grouped


@kernel
def _bounds(destinations: np.ndarray, count: int) -> np.ndarray:
    bounds = np.zeros(count + 1, np.int64)
    for destination in destinations:
        bounds[np.uint64(destination + 1)] += 1
    for peer in range(count):
        bounds[peer + 1] += bounds[peer]
    return bounds


@kernel
def _scatter(destinations: np.ndarray, cursors: np.ndarray, width: int, words: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(destinations)):
        destination = np.uint64(destinations[row])
        at = cursors[destination]
        cursors[destination] = at + 1
        if width == 1:
            out[np.uint64(at)] = words[row]
        else:
            for word in range(width):
                out[np.uint64(at * width + word)] = words[np.uint64(row * width + word)]


async def transfer(peer: Participant, outgoing: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    """Give the arrays `outgoing[p]` to peer p. Return the arrays from each peer, writable.

    `outgoing` is emptied, so that each array can be freed once it has gone.
    """
    quota = max(thresholds.ROUND_BYTES // max(peer.count - 1, 1), 1)
    own, outgoing[peer.index] = outgoing[peer.index], []
    manifests = [[(codec.describe_dtype(array.dtype), array.shape) for array in arrays] for arrays in outgoing]
    rounds = max(-(-sum(array.nbytes for array in arrays) // quota) for arrays in outgoing)
    unsent = [deque(codec.raw_bytes(np.ascontiguousarray(array)) for array in arrays) for arrays in outgoing]
    outgoing.clear()

    openings = await peer.all_to_all([(rounds, m, _take(q, quota)) for m, q in zip(manifests, unsent, strict=True)])
    rounds = max(opening[0] for opening in openings)
    received = [[np.empty(shape, codec.restore_dtype(kind)) for kind, shape in opening[1]] for opening in openings]
    unfilled = [deque(map(codec.raw_bytes, arrays)) for arrays in received]
    _fill(unfilled, [opening[2] for opening in openings])
    del openings
    for _ in range(1, rounds):
        _fill(unfilled, await peer.all_to_all([_take(queue, quota) for queue in unsent]))
    received[peer.index] = own
    return received


def _take(queue: deque[np.ndarray], size: int) -> list[np.ndarray]:
    """Remove up to `size` bytes from the front of `queue`."""
    taken = []
    while queue and size:
        front = queue.popleft()
        if len(front) > size:
            queue.appendleft(front[size:])
        if len(front):
            taken.append(front[:size])
            size -= len(taken[-1])
    return taken


def _fill(unfilled: list[deque[np.ndarray]], arrivals: list[list[np.ndarray]]) -> None:
    for queue, chunks in zip(unfilled, arrivals, strict=True):
        for chunk in chunks:
            _take(queue, len(chunk))[0][:] = chunk
