"""What a peer program calls: `send`, the barrier, and the collective operations built on the two.

A program is a coroutine. At a barrier it yields to its `Host`, which takes its outbox and later resumes it with its
inbox.
"""

import itertools
import types
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bsp.errors import ProgramError
from bsp.runtime import exchange
from bsp.runtime.board import Board
from bsp.runtime.exchange import Requests
from bsp.runtime.payload import Payload

PartitionType = TypeVar("PartitionType")
"""The runtime knows nothing of graphs. For type checkers, `bsp.Peer` is `Peer[Partition]`."""


class Consultation(NamedTuple):
    """A barrier at which the driver hears from the peer."""

    report: Any


class Joining(NamedTuple):
    """A peer's request that its host run a program in the stead of all its peers."""

    program: Callable[..., Any]
    value: Any


@types.coroutine
def _yield_to_host(request: Consultation | Joining | None) -> Generator[Any, Any, Any]:
    return (yield request)


class Peer(Generic[PartitionType]):
    """One of the participants in a peer program, which is a coroutine `async def program(peer, *arguments)`.

    Each `async` method is a barrier, or several, so all peers must await the same ones in the same order. Arrays that
    arrive as messages are read-only.

    Example:
        >>> async def ring(peer):
        ...     peer.send((peer.index + 1) % peer.count, f"from {peer.index}")
        ...     return await peer.sync(), await peer.total(peer.index)
        >>> bsp.run_peers(ring, peers=2, inline=True)
        [(['from 1'], 1), (['from 0'], 1)]
    """

    partition: PartitionType
    """This peer's `Partition`, when the program runs on a graph."""

    def __init__(self, index: int, host_bounds: list[int], host_peers: range) -> None:
        self.index: int = index
        """Which peer this is, from 0."""
        self.count: int = host_bounds[-1]
        """How many peers there are."""
        self.bytes_posted: int = 0
        """The size of what this peer has sent since the last barrier."""
        self._host_bounds, self._host_peers = host_bounds, host_peers
        """Where each host's peers begin; and those of this one's."""
        self._node = ""
        """Ray's id for it. Host names need not differ."""
        self._run_state: dict[Any, Any] = {}
        """One dict for all the peers of this run that share a host."""
        self._host_state: dict[Any, Any] = {}
        """The same, for as long as the host lasts."""
        self._needs_barriers = True
        """False if nobody else takes part, or watches."""
        self._outbox: dict[int, Payload] = defaultdict(Payload)
        self._posts: Sequence[Payload] = ()
        """In a collective operation, one for each host."""
        self._messages_sent = 0
        self._done: float | None = None

    def send(self, to: int, message: Any, *, copy: bool = True) -> None:
        """Send a message, which arrives at the next barrier.

        Args:
            to: The receiver's index.
            message: Numbers, text, bytes, lists, dicts, tuples, sets, and NumPy or Arrow arrays, nested in any way.
            copy: If false, its arrays are not copied until the barrier, and must not change before then.
        """
        if not isinstance(to, int | np.integer) or not 0 <= to < self.count:
            raise ProgramError(f"there is no peer {to!r}: peers are numbered from 0 to {self.count - 1}")
        self._add(int(to), message, copy)
        self._outbox[int(to)].is_borrowed |= not copy

    async def sync(self) -> list[Any]:
        """Wait at the barrier for all peers.

        Returns:
            The messages that were sent to this peer, in order of sender.
        """
        inbox, _ = await _yield_to_host(None)
        return inbox

    def report_progress(self, done: float) -> None:
        """Say how far the program has come, from which the command works out the time left. It is no barrier.

        Args:
            done: The fraction of the work that is finished. The least of the peers' is each `Superstep`'s `done`.
        """
        if not 0 <= done <= 1:
            raise ProgramError(f"progress is a fraction from 0 to 1, not {done}")
        self._done = float(done)

    async def consult(self, report: Any) -> tuple[list[Any], Any]:
        """Like `sync`, but also exchange a value with the driver. The engine uses this; a user's program gets None.

        Args:
            report: The value for the driver.

        Returns:
            The messages, and the driver's reply.
        """
        return await _yield_to_host(Consultation(report))

    async def all_gather(self, value: Any) -> list[Any]:
        """Give a value to every peer.

        Args:
            value: Anything that `send` takes.

        Returns:
            Every peer's value, in order of peer.
        """
        values = (await self._post_to_all("all_gather", value)).values()
        values[self.index] = value
        return values

    async def total(self, value: Any) -> Any:
        """Add up a value from every peer.

        Args:
            value: A number, or an array with the same shape on every peer.

        Returns:
            The sum, which is the same on every peer.
        """
        return (await self._post_to_all("total", value)).total()

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        """Give each peer a value of its own.

        Args:
            values: One for each peer, in order.

        Returns:
            What each peer gave this one, in order of peer.
        """
        if len(values) != self.count:
            raise ProgramError(f"all_to_all takes a value for each of the {self.count} peers, not {len(values)}")
        sent = [None if to == self.index else value for to, value in enumerate(values)]
        posts = [Payload.of("all_to_all", *sent[a:b], copy=True) for a, b in itertools.pairwise(self._host_bounds)]
        board = await self._post(posts, sum(post.nbytes for post in posts))
        received = [post.message(1 + self.index - self._host_peers.start) for post in board.posts]
        received[self.index] = values[self.index]
        return received

    async def exchange(self, destinations: np.ndarray, *columns: Any) -> list[Any]:
        """Send each row of a table to a peer. At most 16 MiB leave the host at a barrier.

        Args:
            destinations: Shape `(rows,)`: the peer that each row goes to.
            columns: NumPy arrays of shape `(rows, ...)`, or Arrow arrays.

        Returns:
            For each column, the rows that this peer received, in order of sender.
        """
        return (await self.request(destinations, *columns)).columns

    async def request(self, destinations: np.ndarray, *columns: Any, note: Any = 0) -> Requests:
        """Like `exchange`, for rows that may be answered.

        Args:
            destinations: As for `exchange`.
            columns: As for `exchange`.
            note: A number or a tuple of numbers for every peer, which saves a barrier.

        Returns:
            What this peer received.
        """
        return await exchange.request(self, destinations, columns, note)

    @staticmethod
    def alone() -> "Peer[Any]":
        """Make a peer that has no others, so that one peer can finish a small remainder with the same code.

        Returns:
            A peer with a `count` of 1, whose collective operations are no barriers. It cannot `sync`.
        """
        peer: Peer[Any] = Peer(0, [0, 1], range(1))
        peer._needs_barriers = False
        return peer

    async def _post_to_all(self, name: str, value: Any) -> Board:
        post = Payload.of(name, value, copy=True)
        return await self._post([post] * (len(self._host_bounds) - 1), post.nbytes * (self.count - 1))

    async def _post(self, posts: Sequence[Payload], size: int) -> Board:
        """One barrier of a collective operation. `size` is the bytes that are meant for other peers."""
        if self._outbox:
            raise ProgramError("messages are waiting: `await peer.sync()` before a collective operation")
        if not self._needs_barriers:
            return Board(list(posts), 1)
        self._posts, self._messages_sent, self.bytes_posted = posts, self.count - 1, size
        del posts  # so that they can be freed once they have been read
        return (await self.sync()).pop()

    def _add(self, to: int, message: Any, copy: bool) -> None:
        self.bytes_posted += self._outbox[to].add(message, copy)
        self._messages_sent += 1

    def _give(self, to: int, message: Any) -> None:
        """`send` for arrays that nothing will change again, which are therefore never copied."""
        self._add(to, message, copy=False)

    async def _jointly(self, program: Callable[..., Any], value: Any) -> Any:
        """Wait while each host runs `program(host_peer, values)` once, with the values of all its peers.

        That coroutine gets a `HostPeer`, and may hold barriers. It costs the waiting peers nothing. Each of them gets
        what it returns. All peers must call this together.
        """
        return await _yield_to_host(Joining(program, value))

    def _take_outgoing(self) -> tuple[dict[int, Payload], Sequence[Payload]]:
        """What it has for single peers, and what for the hosts."""
        outgoing = self._outbox, self._posts
        self._outbox, self._posts, self._messages_sent, self.bytes_posted = defaultdict(Payload), (), 0, 0
        return outgoing
