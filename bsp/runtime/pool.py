"""Idle actors, kept for a while because the next graph would wait a second for new ones to import their libraries."""

import contextlib
import threading
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bsp.runtime.serving import Actor

IDLE_SECONDS = 60.0
_ANSWER_SECONDS = 2.0

_idle: dict[threading.Timer, tuple[tuple[str, str], Any, Any]] = {}
"""By the timer that will end it: an actor's job and node, the actor, and its call to drop the last graph."""


def take(node: str) -> Any:
    for timer, (place, actor, released) in list(_idle.items()):
        if place == _place(node) and _idle.pop(timer, None) is not None:
            timer.cancel()
            with contextlib.suppress(ray.exceptions.RayError):
                ray.get([released, actor.check.remote()], timeout=_ANSWER_SECONDS)
                return actor
            end(actor)
    # A hard affinity, because Ray may ignore a soft one. If the node is gone, the restart places the actors again.
    return Actor.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote()  # type: ignore[attr-defined]


def give_back(node: str, actor: Any) -> None:
    def expire() -> None:
        if _idle.pop(timer, None) is not None:
            end(actor)

    timer = threading.Timer(IDLE_SECONDS, expire)
    timer.daemon = True
    with contextlib.suppress(Exception):  # Ray may have been shut down, or the process be ending
        if ray.is_initialized():
            _idle[timer] = _place(node), actor, actor.release.remote()
            timer.start()


def end(actor: Any) -> None:
    with contextlib.suppress(Exception):  # a handle from a Ray that has since been shut down
        if ray.is_initialized():
            ray.kill(actor)


def _place(node: str) -> tuple[str, str]:
    return ray.get_runtime_context().get_job_id(), node
