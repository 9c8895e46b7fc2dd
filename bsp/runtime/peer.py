"""What a peer program calls: `send`, the barrier, and the collective operations built on the two.

A program is a coroutine. At a barrier it yields to its `Host`, which takes its outbox and later resumes it with its
inbox.
"""

import types
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bsp.errors import ProgramError
from bsp.runtime import exchange
from bsp.runtime.payload import Payload

PartitionType = TypeVar("PartitionType")
"""The runtime knows nothing of graphs. For type checkers, `bsp.Peer` is `Peer[Partition]`."""
EVERY_PEER = -1
"""As a receiver. Such a payload is encoded once, and crosses to each host once."""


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

    def __init__(self, index: int, count: int, on_failure: Callable[[Callable[[], Any]], None]) -> None:
        self.index: int = index
        """Which peer this is, from 0."""
        self.count: int = count
        """How many peers there are."""
        self.bytes_posted: int = 0
        """The size of what this peer has sent since the last barrier."""
        self._on_failure = on_failure
        """Registers a function to be called if this run fails on any peer."""
        self._node = ""
        """Ray's id for it. Host names need not differ."""
        self._host_peers = range(index, index + 1)
        self._host_state: dict[Any, Any] = {}
        """One dict for all the peers of this run that share a host."""
        self._outbox: dict[int, Payload] = defaultdict(Payload)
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
        return await self._collective("all_gather", {EVERY_PEER: value})

    async def total(self, value: Any) -> Any:
        """Add up a value from every peer.

        Args:
            value: A number, or an array with the same shape on every peer.

        Returns:
            The sum, which is the same on every peer.
        """
        value = value.item() if isinstance(value, np.generic) else value  # as it arrives at the other peers
        return sum(await self._collective("total", {EVERY_PEER: value}))

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        """Give each peer a value of its own.

        Args:
            values: One for each peer, in order.

        Returns:
            What each peer gave this one, in order of peer.
        """
        return await self._collective("all_to_all", dict(enumerate(values)))

    async def exchange(self, destinations: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        """Send each row of a table to a peer, at most 16 MiB at a barrier.

        Args:
            destinations: Shape `(rows,)`: the peer that each row goes to.
            columns: Arrays of shape `(rows, ...)`.

        Returns:
            For each column, the rows that this peer received, in order of sender.
        """
        received = await exchange.transfer(self, exchange.split(destinations, self.count, *columns))
        return [np.concatenate(pieces) for pieces in zip(*received, strict=True)]

    async def _collective(self, name: str, values: dict[int, Any]) -> list[Any]:
        if self._outbox:
            raise ProgramError("messages are waiting: `await peer.sync()` before a collective operation")
        if EVERY_PEER not in values and len(values) != self.count:
            raise ProgramError(f"{name} takes a value for each of the {self.count} peers, not {len(values)}")
        own = values.get(self.index, values.get(EVERY_PEER))
        for to, value in values.items():
            if to != self.index and self.count > 1:
                self._add(to, {name: value}, copy=False)
        messages = await self.sync()
        if EVERY_PEER not in values or self.count == 1:
            messages.insert(self.index, {name: own})
        if [type(message) is dict and name in message for message in messages] != [True] * self.count:
            raise ProgramError(f"every peer must take part in a collective operation, and not all called {name} here")
        return [own if sender == self.index else message[name] for sender, message in enumerate(messages)]

    def _add(self, to: int, message: Any, copy: bool) -> None:
        size, receivers = self._outbox[to].add(message, copy), self.count - 1 if to == EVERY_PEER else 1
        self._messages_sent, self.bytes_posted = (
            self._messages_sent + receivers,
            self.bytes_posted + size * receivers,
        )

    async def _jointly(self, program: Callable[..., Any], value: Any) -> Any:
        """Wait while each host runs `program(host_peer, values)` once, with the values of all its peers.

        That coroutine gets a `HostPeer`, and may hold barriers. It costs the waiting peers nothing. Each of them gets
        what it returns. All peers must call this together.
        """
        return await _yield_to_host(Joining(program, value))

    def _take_outbox(self) -> dict[int, Payload]:
        outbox, self._outbox = self._outbox, defaultdict(Payload)
        self._messages_sent = self.bytes_posted = 0
        return outbox
