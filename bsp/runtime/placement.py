"""Which peers share an actor, on which nodes the actors run, and the CPUs that are reserved for them.

A reservation is a placement group that nothing runs in, so an actor can outlast it and wait idle for the next graph.
"""

import contextlib
import itertools
import json
import logging
import os
import time
from collections import Counter
from collections.abc import Callable

import ray

from bsp.errors import BspError, InputError
from bsp.runtime.host import HostLayout

WAIT_VARIABLE, DEFAULT_WAIT_SECONDS = "BSP_PLACEMENT_SECONDS", 300.0
"""How long CPUs are waited for. The default is enough for an autoscaler to bring up a node."""
RESTART_WAIT_SECONDS = 20.0
"""The same after a loss, when the run goes on without the reservation rather than fail."""
_POLL_SECONDS, _FIRST_NOTICE_SECONDS = 1.0, 3.0

log = logging.getLogger(__name__)


class ShortageError(BspError):
    """The cluster does not have the CPUs that were asked for."""


class Placement:
    def __init__(
        self,
        partitions: int | None,
        threads: int,
        cpus_each: float,
        most_peers: Callable[[float | None], int],
        most_useful: int,
    ) -> None:
        self._cpus_each, self._reservation = cpus_each, None
        self.avoided: set[str] = set()
        count = partitions or min(self._default_count(most_peers), most_useful)
        by_node = Counter(self._choose([1] * count, _wait_seconds()))
        actors = [(node, -(-peers // threads), peers) for node, peers in by_node.items()]
        sizes = [(peers + at) // many for _, many, peers in actors for at in range(many)]
        self.layout = HostLayout([0, *itertools.accumulate(sizes)])
        self._first_nodes = [node for node, many, _ in actors for _ in range(many)]

    def place(self) -> list[str]:
        """The node of each host: as first planned, and at later calls among the nodes that are left."""
        if nodes := vars(self).pop("_first_nodes", None):
            return nodes
        sizes = [stop - start for start, stop in itertools.pairwise(self.layout.bounds)]
        try:
            return self._choose(sizes, min(_wait_seconds(), RESTART_WAIT_SECONDS))
        except ShortageError:
            if not self._cpus_each:
                raise
        # The lost node's CPUs are gone. Finishing on fewer is better than losing the run.
        log.warning("the CPUs cannot be reserved again; going on without a reservation")
        self._cpus_each = 0
        return self._choose(sizes, 0)

    def release(self) -> None:
        reservation, self._reservation = self._reservation, None
        if reservation and ray.is_initialized():
            ray.util.remove_placement_group(reservation)

    def _default_count(self, most_peers: Callable[[float | None], int]) -> int:
        """One for each CPU, as far as each node's memory goes."""
        nodes, cpus_each = self._nodes(), max(self._cpus_each, 1)
        memory = {node["NodeID"]: node["Resources"].get("memory") for node in ray.nodes()}
        usable = {node: min(cpus, cpus_each * most_peers(memory.get(node))) for node, cpus in nodes.items()}
        return max(_capacity(usable, cpus_each), 1)

    def _choose(self, sizes: list[int], timeout_seconds: float) -> list[str]:
        """A node for each group of peers: where its CPUs are reserved, or else the least loaded for its CPUs."""
        if self._cpus_each:
            self._reserve(sizes, self._cpus_each, timeout_seconds)
            nodes = ray.util.placement_group_table(self._reservation)["bundles_to_node_id"]
            return [nodes[bundle] for bundle in range(len(sizes))]
        cpus, loads, chosen = self._nodes(), Counter[str](), []
        for size in sizes:
            chosen.append(min(cpus, key=lambda node: ((loads[node] + size / 2) / cpus[node], node)))
            loads[chosen[-1]] += size
        return chosen

    def _nodes(self) -> dict[str, float]:
        """The CPUs of each usable node. A cluster's head is up before its workers, so the first may be waited for."""
        if not _cpus_by_node():
            self._reserve([1], 1, _wait_seconds())
            self.release()
        nodes = _cpus_by_node()
        return {node: cpus for node, cpus in nodes.items() if node not in self.avoided} or nodes

    def _reserve(self, sizes: list[int], cpus_each: float, timeout_seconds: float) -> None:
        self._reservation = reservation = ray.util.placement_group([{"CPU": n * cpus_each} for n in sizes], "SPREAD")
        started, next_notice, count = time.monotonic(), _FIRST_NOTICE_SECONDS, sum(sizes)
        advice = "Lower --partitions or --cpus-per-partition, or add nodes" if self._cpus_each else "Add a worker node"
        try:
            while not reservation.wait(_POLL_SECONDS):
                if (room := _capacity(_cpus_by_node(), cpus_each)) < count and self._cpus_each and _cannot_grow():
                    raise ShortageError(
                        f"the cluster has room for {room} of {count} partitions with {cpus_each:g} CPUs each, and does"
                        f" not autoscale. {advice}"
                    )
                total, free = (counts.get("CPU", 0) for counts in (ray.cluster_resources(), ray.available_resources()))
                shortage = f"waiting for {count * cpus_each:g} CPUs; the cluster has {total:g}, with {free:g} free"
                if (waited := time.monotonic() - started) >= timeout_seconds:
                    raise ShortageError(
                        f"after {timeout_seconds:g} s, still {shortage}. {advice}, or raise {WAIT_VARIABLE}"
                    )
                if waited >= next_notice:
                    log.warning("%s", shortage)
                    next_notice *= 2
        except BaseException:
            self.release()
            raise


def _wait_seconds() -> float:
    try:
        return float(os.environ.get(WAIT_VARIABLE, DEFAULT_WAIT_SECONDS))
    except ValueError:
        raise InputError(f"{WAIT_VARIABLE} must be a number, not {os.environ[WAIT_VARIABLE]!r}") from None


def _cpus_by_node() -> dict[str, float]:
    return {node["NodeID"]: cpus for node in ray.nodes() if node["Alive"] and (cpus := node["Resources"].get("CPU"))}


def _capacity(nodes: dict[str, float], cpus_each: float) -> int:
    """How many partitions the nodes would hold if idle. Ray counts resources in ten-thousandths."""
    return sum(int(round(cpus / cpus_each, 4)) for cpus in nodes.values())


def _cannot_grow() -> bool:
    """True only where that is certain. Ray has no public way to ask, so on any failure the timeout decides."""
    with contextlib.suppress(Exception):
        from ray._private import ray_constants, worker
        from ray.autoscaler._private.util import format_readonly_node_type
        from ray.experimental.internal_kv import _internal_kv_get

        status = json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}")
        node_types = (status.get("autoscaler_report") or {}).get("active_nodes", ())
        is_fixed = any(format_readonly_node_type(node["NodeID"]) in node_types for node in ray.nodes())
        return is_fixed or worker._global_node.is_head()
    return False
