"""Ligra's applications as plain vertex programs.

Each is in two forms: with votes alone, and with what the manual advises for speed, which is `active=`, `v.finish()`,
`bsp.First` and `ordered`.
"""

from dataclasses import dataclass

import bsp
from examples.components import LeastLabel

NONE = 2**62


@dataclass(frozen=True)
class Parents(bsp.VertexProgram):
    source: int
    state = bsp.State(parent=-1)
    message = bsp.Min(int)

    def compute(self, v, incoming):
        if v.state.parent < 0 and (v.has_messages or v.number == self.source):
            v.state.parent = incoming if v.has_messages else v.number
            v.send_to_neighbors(v.number)
        self.stop(v)

    def stop(self, v):
        v.vote_to_halt()


class FirstParents(Parents):
    message = bsp.First(int)

    def stop(self, v):
        v.finish()


@dataclass(frozen=True)
class Brandes(bsp.VertexProgram):
    """Counts paths outwards, and then shares them out, a level at a time."""

    source: int
    state = bsp.State(depth=-1, paths=0.0, dependency=0.0)
    message = bsp.Sum(float)
    shared = bsp.Shared(level=-1)

    def compute(self, v, incoming):
        if v.shared.level < 0:
            if v.state.depth < 0 and (v.has_messages or v.number == self.source):
                v.state.depth, v.state.paths = v.superstep, incoming if v.has_messages else 1.0
                v.send_to_neighbors(v.state.paths)
        elif v.state.depth == v.shared.level:
            v.state.dependency = v.state.paths * incoming
            v.send_to_neighbors((1 + v.state.dependency) / v.state.paths)
        self.stop(v)

    def stop(self, v):
        v.vote_to_halt()

    def master(self, m):
        if m.shared.level == 0:
            m.halt()
        elif m.shared.level > 0 or m.idle:
            m.shared.level = m.shared.level - 1 if m.shared.level > 0 else self.deepest(m)
            m.wake_all()

    def deepest(self, m):
        return m.superstep - 1


class FinishingBrandes(Brandes):
    def stop(self, v):
        if v.state.depth == v.shared.level - 1:
            v.vote_to_halt()
        else:
            v.finish()

    def deepest(self, m):
        """The last level's messages are dropped, so the run is idle a superstep sooner."""
        return m.superstep


class HashMin(LeastLabel):
    ordered = False


class Peel(bsp.VertexProgram):
    """Removes the vertices of degree k or less until none is left, and then surveys the rest for the next k."""

    state = bsp.State(core=-1, degree=0)
    message = bsp.Sum(int)
    aggregators = bsp.Aggregators(least=bsp.Min(int))
    shared = bsp.Shared(k=-1, survey=True)

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.state.degree = v.out_degree
        if v.state.core < 0:
            v.state.degree -= incoming
            if v.shared.survey:
                v.aggregate("least", v.state.degree)
            elif v.state.degree <= v.shared.k:
                v.state.core = v.shared.k
                v.send_to_neighbors(1)
        self.stop(v)

    def stop(self, v):
        v.vote_to_halt()

    def master(self, m):
        if m.shared.survey:
            if m.aggregated.least < NONE:
                m.shared.k, m.shared.survey = m.aggregated.least, False
                m.wake_all()
        elif m.idle:
            m.shared.survey = True
            m.wake_all()


class FinishingPeel(Peel):
    def stop(self, v):
        if v.state.core < 0:
            v.vote_to_halt()
        else:
            v.finish()


class Luby(bsp.VertexProgram):
    """A vertex joins if it is less than all its undecided neighbours."""

    state = bsp.State(status=0)
    message = bsp.Min(int)

    def compute(self, v, incoming):
        if v.state.status == 0 and v.superstep % 2 == 0:
            if v.has_messages:
                v.state.status = -1
            else:
                v.send_to_neighbors(v.number)
        elif v.state.status == 0 and v.number < incoming:
            v.state.status = 1
            v.send_to_neighbors(0)
        if v.state.status:
            self.stop(v)

    def stop(self, v):
        v.vote_to_halt()


class FinishingLuby(Luby):
    message = bsp.First(int)

    def compute(self, v, incoming):
        Luby.compute(self, v, incoming if v.has_messages else NONE)

    def stop(self, v):
        v.finish()
