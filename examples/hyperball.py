"""HyperBall (Boldi and Vigna, 2013): how many vertices reach each vertex, and its harmonic centrality, both estimated.

Each vertex keeps a HyperLogLog counter of the vertices within `superstep` hops of it. The union of two counters is the
greater of each register, so `Max` of an array is the combiner. The standard error is 1.04 / sqrt(REGISTERS).
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import bsp

REGISTERS = 256


def estimate(registers):
    inverse, empty = 0.0, 0
    for rank in registers:
        inverse, empty = inverse + 0.5**rank, empty + (rank == 0)
    raw = 0.7213 / (1 + 1.079 / REGISTERS) * REGISTERS**2 / inverse
    return REGISTERS * math.log(REGISTERS / empty) if empty and raw < 2.5 * REGISTERS else raw


@dataclass(frozen=True)
class HyperBall(bsp.VertexProgram):
    seed: int = 0

    state = bsp.State(reach=1.0, harmonic=0.0, registers=np.zeros(REGISTERS, np.uint8))
    message = bsp.Max(np.zeros(REGISTERS, np.uint8))

    def compute(self, v, incoming):
        if v.superstep == 0:  # a random register gets the length of a run of coin tosses
            incoming[int(v.random(self.seed) * REGISTERS)] = 1 + int(-math.log2(1 - v.random(self.seed, 1)))
        if (incoming > v.state.registers).any():
            v.state.registers = np.maximum(v.state.registers, incoming)
            if v.superstep:
                reach = estimate(v.state.registers)
                v.state.harmonic += (reach - v.state.reach) / v.superstep
                v.state.reach = reach
            v.send_to_neighbors(v.state.registers)
        v.vote_to_halt()

    def output(self, state):
        return {"reach": state.reach, "harmonic": state.harmonic}


if __name__ == "__main__":
    with bsp.read(Path(__file__).with_name("ten_pages.txt")) as graph:
        print(graph.run(HyperBall()).top(3, by="harmonic"))
