"""What a peer program sees: its place in the group, `send`, and the barrier."""

import types
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.runtime import exchange
from bsp.runtime.parcel import Merge, Parcel

if TYPE_CHECKING:
    from bsp.graph.partition import Partition

EVERY_PEER = -1
"""As a receiver. Such a parcel is encoded once, and crosses to each host once."""


class Consultation(NamedTuple):
    """A barrier at which the driver hears from the peer."""

    report: Any


@types.coroutine
def _barrier(consultation: Consultation | None) -> Generator[Consultation | None, Any, tuple[list[Any], Any]]:
    return (yield consultation)


class Peer:
    """One of `count` participants in a peer program, which is a coroutine `async def program(peer, *args)`."""

    partition: "Partition"
    """This peer's part of the graph, when the program runs on one."""

    def __init__(self, index: int, count: int, on_failure: Callable[[Callable[[], Any]], None]) -> None:
        self.index = index
        self.count = count
        self._on_failure = on_failure
        """Registers a function to be called if this run fails on any peer."""
        self._spans_nodes = False
        self._outbox: dict[int, Parcel] = defaultdict(Parcel)
        self._messages_posted = self.bytes_posted = 0
        """The size of what waits for the next barrier."""

    def send(self, to: int, message: Any, *, copy: bool = True) -> None:
        """Post `message` to peer `to`, for the next barrier. It may hold msgpack's types, tuples and arrays.

        With `copy=False` its arrays are read at the barrier, and must not change before then.
        """
        if not isinstance(to, int | np.integer) or not 0 <= to < self.count:
            raise ProgramError(f"there is no peer {to!r}: peers are numbered from 0 to {self.count - 1}")
        self._add(int(to), message, copy)

    async def sync(self) -> list[Any]:
        """Wait for all peers. Return the messages sent here, in order of sender; their arrays are read-only."""
        inbox, _ = await _barrier(None)
        return inbox

    async def consult(self, report: Any) -> tuple[list[Any], Any]:
        """`sync`, handing `report` to the driver. Return the messages and the driver's reply."""
        return await _barrier(Consultation(report))

    async def all_gather(self, value: Any) -> list[Any]:
        """Every peer's `value`, in peer order."""
        return await self._collective("all_gather", {EVERY_PEER: value})

    async def total(self, value: Any) -> Any:
        """The sum of every peer's `value`."""
        return sum(await self._collective("total", {EVERY_PEER: value}))

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        """Give `values[p]` to peer p. Return what each peer gave this one."""
        return await self._collective("all_to_all", dict(enumerate(values)))

    async def exchange(self, destinations: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        """Send row i of `columns` to peer `destinations[i]`. Return the columns received, in order of sender.

        Rows travel in bounded rounds.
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
        self._messages_posted, self.bytes_posted = (
            self._messages_posted + receivers,
            self.bytes_posted + size * receivers,
        )

    def _post(self, to: int, message: Any, size: int, combine: Merge | None) -> None:
        """`send` for the vertex engine, which gives the message away and does not mix the two in a superstep."""
        self._outbox[to].posted.append(message)
        self._outbox[to].combine = combine
        self.bytes_posted += size

    def _take_outbox(self) -> dict[int, Parcel]:
        outbox, self._outbox = self._outbox, defaultdict(Parcel)
        self._messages_posted = self.bytes_posted = 0
        return outbox
