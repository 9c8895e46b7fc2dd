"""Runs many supersteps in one compiled call, while a small frontier stays inside the partition.

On a long path each superstep has only a few vertices, and the Python between kernels would take most of the time.
"""

from typing import Any

import numpy as np

from bsp.jit import Kernel, kernel
from bsp.vertex.compiled.outbox import ENTRIES
from bsp.vertex.compiled.push import PushArrays
from bsp.vertex.compiled.vertex_loop import Frame


def fused_kernel(run_vertices: Kernel, push: Kernel) -> Kernel:
    @kernel
    def run_fused(
        frame: Frame,
        inbox: np.ndarray,
        frontier: np.ndarray,
        count: int,
        superstep: int,
        constants: Any,
        pushing: PushArrays,
        own_slots: tuple[int, int],
        earlier_steps: np.ndarray,
    ) -> Any:
        """Complete up to a superstep for each row of `earlier_steps`, and run the vertices of one more.

        Returns how many were completed, how many vertices that last one ran, and what `run_vertices` made of it.
        """
        step = 0
        while True:
            outcome = run_vertices(frame, inbox, frontier, count, superstep + step, constants)
            unfinished, sender_count, edge_count, backward_senders, _ = outcome
            senders = frame.out_side.senders[:sender_count]
            is_small = 0 < unfinished + edge_count <= len(frontier) and not (backward_senders or frame.outbox[ENTRIES])
            if step == len(earlier_steps) or not is_small or _leaves(pushing, senders, own_slots):
                return step, count, outcome
            earlier_steps[step, 0], earlier_steps[step, 1], earlier_steps[step, 2] = (
                count,
                count - unfinished,
                edge_count,
            )
            step, count = step + 1, 0
            for position in range(push(pushing, senders, True, constants[0])):
                count = _insert(frontier, count, pushing.touched[position] - own_slots[0])
            for index in frame.still_awake[:unfinished]:
                if not frame.present[index]:
                    count = _insert(frontier, count, index)

    return run_fused


def _leaves(pushing: PushArrays, senders: np.ndarray, own_slots: tuple[int, int]) -> bool:
    for sender in senders:
        for edge in range(pushing.offsets[sender], pushing.offsets[sender + 1]):
            if not own_slots[0] <= pushing.slots[edge] < own_slots[1]:
                return True
    return False


def _insert(ascending: np.ndarray, count: int, index: int) -> int:
    at = count
    while at and ascending[at - 1] > index:
        ascending[at], at = ascending[at - 1], at - 1
    ascending[at] = index
    return count + 1
