"""The memory budget: how much a node has, what a graph needs of it, and the refusal when that is too much.

Nothing is read from the process, which may hold much else. Large arrays are charged while they live. What is left is
estimated from counts, by constants that are fitted to the peaks of `bsp pagerank` on the benchmarks' graphs.
"""

import math
import os
import re
import socket
import threading
import weakref
from typing import NamedTuple

from bsp.errors import BspError, InputError
from bsp.graph.budget.cache import Cache
from bsp.graph.budget.ledger import Ledger
from bsp.runtime import machine
from bsp.runtime.peer import Peer

PROCESS_BYTES, RAY_BYTES, PEER_BYTES = 150 << 20, 400 << 20, 48 << 20
"""Python and its libraries; Ray's own processes and the driver; and a peer's buffers."""
VERTEX_BYTES, SLOT_BYTES = 46, 16
"""What a run holds in memory in any case."""
ROW_BYTES, ROUTE_BYTES = 16, 12
"""For a vertex and for a slot, what goes to disk along with the edges."""
_USABLE_SHARE = 0.9
_UNITS = "", "K", "M", "G", "T"
_SIZE = re.compile(r"(?i)\s*([0-9]++\.?[0-9]*|\.[0-9]+)\s*+(?:([KMGT])i?)?B?\s*")


class MemoryOptions(NamedTuple):
    limit: int | None = None
    """For each node. None is what it has free."""
    spill_dir: str | None = None
    on_ray: bool = False

    def default_peers(self, node_memory: float | None) -> int:
        """The most for a node that has this much, or for this machine. Their buffers take at most half of its room."""
        budget = self.limit or node_memory or default_budget()
        return max(int((budget - overhead(1, 0, self.on_ray)) / 2 // PEER_BYTES), 1)


def parse_size(given: str | int) -> int:
    found = _SIZE.fullmatch(str(given))
    if not found or (size := int(float(found[1]) * 1024 ** _UNITS.index((found[2] or "").upper()))) < 1:
        raise InputError(f"--memory takes a size such as 512M or 4G, not {given!r:.60}")
    return size


def spelled(size: float) -> str:
    """As `--memory` takes it."""
    power = min(int(math.log2(max(size, 1))) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.{3 if size < 1000 * 1024**power else 4}g}{_UNITS[power]}"


def default_budget() -> int:
    """This process is counted in the budget, so what it takes by itself is added to what is free."""
    return int(_USABLE_SHARE * max(min(machine.memory_limit(), machine.free_memory() + PROCESS_BYTES), 0))


def overhead(processes: int, peers: int, on_ray: bool) -> int:
    """What a node needs without a graph."""
    return PROCESS_BYTES * processes + (RAY_BYTES if on_ray else 0) + PEER_BYTES * min(peers, machine.usable_cpus())


def needs(vertices: int, slots: int, edge_bytes: int) -> tuple[int, int]:
    """What a run must hold in memory, and what more may be on disk: the rows, and a second layout of their edges."""
    return VERTEX_BYTES * vertices + SLOT_BYTES * slots, ROW_BYTES * vertices + ROUTE_BYTES * slots + 2 * edge_bytes


def too_little(purpose: str, needed: float, budget: int) -> BspError:
    """A need that is checked as it grows is only just past the budget, so its figure would say nothing."""
    size = f"at least {spelled(needed)} of" if needed > 1.02 * budget else "more"
    return BspError(
        f"{purpose} would need {size} memory on a node, and the budget is {spelled(budget)}."
        " Raise --memory if the node has more, or run on more or larger nodes"
    )


class Charge:
    """Memory that is about to be used, and counts against the budget for as long as this object lives."""


class Budget:
    """One host's share of its node's memory. All its graphs, their results and its peers draw on the same one."""

    def __init__(self, options: MemoryOptions, total: int, neighbors: list[int], processes: int, peers: int) -> None:
        self.total, self.neighbors, self._peers = total, neighbors, peers
        """The node's bytes, and the peers that run on it."""
        self.spill_dir = options.spill_dir or os.environ.get("TMPDIR") or "/var/tmp"  # /tmp is often in memory
        self._overhead = overhead(processes, len(neighbors), options.on_ray)
        self.ledger = Ledger()
        self.working: dict[int, float] = {}
        """By peer, what is set aside for the arrays with a value for each vertex or slot, which are not charged."""
        self._caches: weakref.WeakSet[Cache] = weakref.WeakSet()
        self._lock = threading.RLock()

    @classmethod
    async def agree(cls, peer: Peer, options: MemoryOptions) -> "Budget":
        places = await peer.all_gather((peer._node, os.getpid(), options.limit or default_budget()))
        neighbors = [index for index, place in enumerate(places) if place[0] == peer._node]
        processes = len({places[index][1] for index in neighbors})
        budget = cls(options, places[neighbors[0]][2], neighbors, processes, len(peer._host_peers))
        budget = peer._host_state.setdefault(Budget, budget)
        budget.require(0, "bsp itself")
        if options.spill_dir and not (os.path.isdir(options.spill_dir) and os.access(options.spill_dir, os.W_OK)):
            node = socket.gethostname()
            raise InputError(f"--spill-dir names {options.spill_dir}, which is not a writable folder on {node}")
        return budget

    @property
    def room(self) -> float:
        """What is left for each of the host's peers."""
        used = self.ledger.total + sum(self.working.copy().values())
        return (self.total - self._overhead) / len(self.neighbors) - used / self._peers

    def new_cache(self) -> Cache:
        with self._lock:
            self._caches.add(cache := Cache(self.ledger.add))
        return cache

    def has_room(self, size: float) -> bool:
        """Whether each peer can take `size` more bytes, once the caches have given up what was used longest ago."""
        with self._lock:
            if size <= self.room:
                return True
            entries = [(last, cache, key) for cache in self._caches for key, last in cache.last_uses().items()]
            for _, cache, key in sorted(entries, key=lambda entry: entry[0]):
                cache.evict(key)
                if size <= self.room:
                    return True
        return False

    def require(self, size: float, purpose: str) -> None:
        """Refuse unless each peer can take `size` more bytes."""
        if not self.has_room(size):
            raise too_little(purpose, self.total + (size - self.room) * len(self.neighbors), self.total)

    def charge(self, size: float, purpose: str) -> Charge:
        """Take `size` bytes of the host's, or refuse."""
        with self._lock:
            self.require(size / self._peers, purpose)
            self.ledger.add_bytes(size, charge := Charge())
        return charge

    async def mean(self, peer: Peer, *sizes: float) -> list[float]:
        """Of each size, over the peers on this node, which need not be even."""
        gathered = await peer.all_gather(sizes)
        return [sum(column) / len(column) for column in zip(*(gathered[at] for at in self.neighbors), strict=True)]
