"""Where the actors go, and the wait for the CPUs that they reserve."""

import itertools
import json
import logging
import os
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bsp.errors import BspError, InputError

WAIT_VARIABLE, DEFAULT_WAIT_SECONDS = "BSP_PLACEMENT_SECONDS", 300.0
"""How long reserved CPUs are waited for. The default is enough for an autoscaler to bring up a node."""
RESTART_WAIT_SECONDS = 20.0
"""The same after a loss, when the run goes on without the reservation rather than fail."""
_POLL_SECONDS, _FIRST_NOTICE_SECONDS = 1.0, 3.0

log = logging.getLogger(__name__)


class ShortageError(BspError):
    """The cluster does not have the CPUs that were asked for."""


def default_count(cpus_each: float) -> int:
    return max(_capacity(max(cpus_each, 1)), 1)


def strategies(cpus_each: float) -> Iterator[Any]:
    """Without reservations Ray would put every actor on one node, so deal them out by the nodes' CPUs."""
    seats = sorted(
        ((seat + 0.5) / cpus, node) for node, cpus in _cpus_by_node().items() for seat in range(max(int(cpus), 1))
    )
    if cpus_each or not seats:
        return itertools.repeat("SPREAD")
    # Ray does not always honour a soft affinity. If the node is gone, the restart deals the actors out again.
    return itertools.cycle([NodeAffinitySchedulingStrategy(node, soft=False) for _, node in seats])


def await_reservations(first_calls: list[Any], cpus_each: float, restarting: bool) -> None:
    """Return once every actor has answered its first call, saying meanwhile what is missing."""
    count, waiting, limit = len(first_calls), first_calls, _wait_seconds()
    limit = min(limit, RESTART_WAIT_SECONDS) if restarting else limit
    started, next_notice = time.monotonic(), _FIRST_NOTICE_SECONDS
    while waiting := ray.wait(waiting, num_returns=len(waiting), timeout=_POLL_SECONDS)[1]:
        waited, room = time.monotonic() - started, _capacity(cpus_each)
        if room < count and _cannot_grow():
            raise ShortageError(
                f"the cluster has room for {room} of {count} partitions with {cpus_each:g} CPUs each, and does not"
                " autoscale. Lower --partitions or --cpus-per-partition, or add nodes"
            )
        total, free = (counts.get("CPU", 0) for counts in (ray.cluster_resources(), ray.available_resources()))
        shortage = (
            f"{len(waiting)} of {count} partitions are waiting for {cpus_each:g} CPUs each;"
            f" the cluster has {total:g}, of which {free:g} are free"
        )
        if waited >= limit:
            raise ShortageError(
                f"after {limit:g} s, {shortage}. Lower --partitions or --cpus-per-partition, add nodes,"
                f" or raise {WAIT_VARIABLE}"
            )
        if waited >= next_notice:
            log.warning("%s", shortage)
            next_notice *= 2


def _wait_seconds() -> float:
    try:
        return float(os.environ.get(WAIT_VARIABLE, DEFAULT_WAIT_SECONDS))
    except ValueError:
        raise InputError(f"{WAIT_VARIABLE} must be a number, not {os.environ[WAIT_VARIABLE]!r}") from None


def _cpus_by_node() -> dict[str, float]:
    return {node["NodeID"]: cpus for node in ray.nodes() if node["Alive"] and (cpus := node["Resources"].get("CPU"))}


def _capacity(cpus_each: float) -> int:
    """How many actors the nodes would hold if idle. Ray counts resources in ten-thousandths."""
    return sum(int(round(cpus / cpus_each, 4)) for cpus in _cpus_by_node().values())


def _cannot_grow() -> bool:
    """True only where that is certain: this process started the Ray, or its monitor has no nodes to launch."""
    from ray._private import ray_constants, worker
    from ray.autoscaler._private.util import format_readonly_node_type
    from ray.experimental.internal_kv import _internal_kv_get

    if worker._global_node and worker._global_node.is_head():
        return True
    status = json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}")
    node_types = (status.get("autoscaler_report") or {}).get("active_nodes", ())
    return any(format_readonly_node_type(node["NodeID"]) in node_types for node in ray.nodes())
