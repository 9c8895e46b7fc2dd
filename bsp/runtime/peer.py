"""What a peer program sees: its place in the group, `send`, and the barrier."""

import types
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsp.errors import ProgramError
from bsp.runtime import exchange
from bsp.runtime.parcel import Parcel

if TYPE_CHECKING:
    from bsp.graph.partition import Partition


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
        self._outbox: dict[int, Parcel] = {}

    def send(self, to: int, message: Any, *, copy: bool = True) -> None:
        """Post `message` to peer `to`, for the next barrier. It may hold msgpack's types, tuples and arrays.

        With `copy=False` its arrays are read at the barrier, and must not change before then.
        """
        if not isinstance(to, int | np.integer) or not 0 <= to < self.count:
            raise ProgramError(f"there is no peer {to!r}: peers are numbered from 0 to {self.count - 1}")
        self._outbox.setdefault(int(to), Parcel()).add(message, copy)

    @property
    def bytes_posted(self) -> int:
        """The size of what waits for the next barrier."""
        return sum(parcel.size for parcel in self._outbox.values())

    async def sync(self) -> list[Any]:
        """Wait for all peers. Return the messages sent here, in order of sender; their arrays are read-only."""
        inbox, _ = await _barrier(None)
        return inbox

    async def consult(self, report: Any) -> tuple[list[Any], Any]:
        """`sync`, handing `report` to the driver. Return the messages and the driver's reply."""
        return await _barrier(Consultation(report))

    async def all_gather(self, value: Any) -> list[Any]:
        """Every peer's `value`, in peer order."""
        return await self._collective("all_gather", [value] * self.count)

    async def total(self, value: Any) -> Any:
        """The sum of every peer's `value`."""
        return sum(await self._collective("total", [value] * self.count))

    async def all_to_all(self, values: Sequence[Any]) -> list[Any]:
        """Give `values[p]` to peer p. Return what each peer gave this one."""
        return await self._collective("all_to_all", values)

    async def exchange(self, destinations: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
        """Send row i of `columns` to peer `destinations[i]`. Return the columns received, in order of sender.

        Rows travel in bounded rounds, so the object store need not hold them all.
        """
        received = await exchange.transfer(self, exchange.split(destinations, self.count, *columns))
        return [np.concatenate(pieces) for pieces in zip(*received, strict=True)]

    async def _collective(self, name: str, values: Sequence[Any]) -> list[Any]:
        if self._outbox:
            raise ProgramError("messages are waiting: `await peer.sync()` before a collective operation")
        for to, value in enumerate(values):
            if to != self.index:
                self.send(to, {name: value}, copy=False)
        messages = await self.sync()
        if [type(message) is dict and name in message for message in messages] != [True] * (self.count - 1):
            raise ProgramError(f"every peer must take part in a collective operation, and not all called {name} here")
        received = [message[name] for message in messages]
        received.insert(self.index, values[self.index])
        return received
