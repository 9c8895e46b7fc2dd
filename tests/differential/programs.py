"""A vertex program for any choice of features.

The engine prepares only what a program's code mentions, so each feature is a few methods, and a program has no others.
Every number is a small multiple of a quarter, which makes sums of floats exact in any order.
"""

from typing import NamedTuple

import numpy as np

import bsp

PRIME = 1_000_003
CHANCES = 1.0, 0.85, 0.3, 1.0, 0.05, 0.9, 1.0, 0.03, 0.03, 0.03, 0.03
"""That a vertex sends in each superstep, from all of them to a thin frontier."""
FAR = 10**6


class Pair(NamedTuple):
    cost: float
    origin: int


class Gossip:
    """Sends by chance, and folds all that it sees into its state, so that any difference lasts."""

    state = bsp.State(digest=0)

    def compute(self, v, incoming):
        heard = self.read_others(v) + (1 + self.digest_of(incoming) if v.has_messages else 0)
        v.state.digest = (31 * v.state.digest + heard + self.read_edges(v) + self.read_totals(v)) % PRIME
        if v.superstep < len(CHANCES) and v.random(1) < CHANCES[v.superstep]:
            self.send(v, self.message_of(v, 1 + v.state.digest % 7))
        self.write_edges(v, v.state.digest % 5)
        self.contribute(v, v.state.digest)
        self.put_out(v)
        if 3 <= v.superstep < 6:  # changed edges take one way of delivery, so the others come first
            self.change(v)
        if v.superstep >= len(CHANCES) or (v.superstep > 3 and v.random(2) < 0.8):
            self.stop(v)

    def stop(self, v):
        v.vote_to_halt()


class Finishing(Gossip):
    def stop(self, v):
        if v.random(6) < 0.25:
            v.finish()
        else:
            v.vote_to_halt()


class Search:
    """Keeps the least message, so that its answer does not depend on the order of work."""

    state = bsp.State(cost=float(FAR), origin=FAR, seen=0)
    ordered = True

    def compute(self, v, incoming):
        offer, own = incoming, Pair(100.0 - 5 * self.wave(v), v.number)
        if v.number % 23 == self.wave(v) and own < offer:
            offer = own
        if offer < Pair(v.state.cost, v.state.origin):
            v.state.cost, v.state.origin = offer
            self.write_edges(v, 2)
            v.state.seen = self.read_edges(v)
            self.send(v, Pair(offer.cost + 1, offer.origin))
            self.contribute(v, offer.origin)
        if v.superstep == 0:
            self.change(v)
        v.vote_to_halt()


# Kinds of message


class FloatSum:
    message = bsp.Sum(float)

    def message_of(self, v, value):
        return value / 4

    def digest_of(self, incoming):
        return int(4 * incoming)

    def raised(self, message, amount):
        return message + amount


class OwnCombiner:
    """A zero that stood in for an absent value would wipe out the product."""

    message = bsp.Combine(int, lambda a, b: a * b % 10_007)

    def message_of(self, v, value):
        return value + 1

    def digest_of(self, incoming):
        return incoming

    def raised(self, message, amount):
        return message + int(4 * amount)


class LeastRecord:
    message = bsp.Min(Pair)

    def message_of(self, v, value):
        return Pair(value / 4, v.number)

    def digest_of(self, incoming):
        return int(400 * incoming.cost) + incoming.origin

    def raised(self, message, amount):
        return Pair(message.cost + amount, message.origin)


class LeastNumber(OwnCombiner):
    """Many senders have the least, at which a pull stops."""

    message = bsp.Min(int)


class FirstRecord(LeastRecord):
    message = bsp.First(Pair)


class Records(LeastRecord):
    message = bsp.Messages(Pair)

    def digest_of(self, incoming):
        digest = 0
        for message in incoming:
            digest = (7 * digest + int(400 * message.cost) + message.origin) % PRIME
        return digest


class ArraySum(FloatSum):
    message = bsp.Sum(np.zeros(3))

    def message_of(self, v, value):
        return value / 4, 1.0, float(v.number)

    def digest_of(self, incoming):
        return int(4 * (incoming[0] + 10 * incoming[1] + 100 * incoming[2]))


class FirstArray(ArraySum):
    message = bsp.First(np.zeros(3))


class Arrays(ArraySum):
    message = bsp.Messages(np.zeros(3))

    def digest_of(self, incoming):
        digest = 0
        for message in incoming:
            for item in message:
                digest = (7 * digest + int(4 * item) + len(message)) % PRIME
        return digest

    def raised(self, message, amount):
        for at in range(len(message)):  # in place, which the sender's other edges must not see
            message[at] += amount
        return message


class Vectors(Arrays):
    message = bsp.Messages(list[float])

    def message_of(self, v, value):
        return [float(v.number + at) for at in range(value % 4)]


# Ways of sending


class Once:
    def send(self, v, message):
        v.send_to_neighbors(message)


class BothWays:
    def send(self, v, message):
        if v.number % 11 == 3:
            v.send_to_in_neighbors(message)
        else:
            v.send_to_all_neighbors(message)


class Twice:
    def send(self, v, message):
        v.send_to_neighbors(message)
        if v.number % 3 == 0 and v.superstep != 3:  # which leaves a dense superstep of kept messages alone
            v.send_to_neighbors(message)


class ToAnyone:
    def send(self, v, message):
        v.send((7 * v.number + 3) % v.num_vertices, message)
        v.send_to_neighbors(message)
        for neighbor in v.out_neighbors[:2]:
            v.send(neighbor, message)


# What a message meets on an edge


class AlongWeight:
    def along_edge(self, message, weight):
        return self.raised(message, weight)


class AlongWeightByItem:
    """Only arithmetic, which is done without a temporary array."""

    def along_edge(self, message, weight):
        message += weight
        return message


class AlongColumns:
    def along_edge(self, message, weight, edge):
        return self.raised(message, weight + edge.toll + 2 * (edge.kind == "väg"))


class AlongState:
    edge_state = bsp.State(wear=1)

    def along_edge(self, message, weight, edge):
        return self.raised(message, float(edge.wear))

    def write_edges(self, v, wear):
        for edge in range(v.out_degree):
            v.out_edges.wear[edge] = wear + edge % 3


# What `compute` does with the edges


class Unread:
    def read_edges(self, v):
        return v.out_degree

    def write_edges(self, v, wear):
        pass


class ReadsColumns(Unread):
    def read_edges(self, v):
        digest = int(4 * v.weighted_degree) + v.in_edges.toll.sum()
        for edge in range(v.out_degree):
            digest += (edge + 1) * (v.out_edges.toll[edge] + len(v.out_edges.kind[edge]))
        return digest


class KeepsState:
    edge_state = AlongState.edge_state
    write_edges = AlongState.write_edges

    def read_edges(self, v):
        return v.out_edges.wear.sum()


# Changes


class Unchanging:
    def change(self, v):
        pass


class ChangesEdges:
    def change(self, v):
        if v.out_degree and v.random(3) < 0.1:
            v.remove_edge(v.out_neighbors[v.out_degree // 2])
        if v.random(4) < 0.1:
            v.add_edge(int(v.random(5) * v.num_vertices), 0.75)


class RemovesVertices:
    def change(self, v):
        if v.random(3) < 0.04:
            v.remove()
        elif v.random(4) < 0.05:
            v.add_edge(int(v.random(5) * v.num_vertices))


# Steering


class Unsteered:
    def read_totals(self, v):
        return 0

    def contribute(self, v, value):
        pass

    def wave(self, v):
        return 0


class Aggregating(Unsteered):
    aggregators = bsp.Aggregators(total=bsp.Sum(float), counts=bsp.Sum(np.zeros(2, int), persistent=True))

    def read_totals(self, v):
        return int(v.aggregated.total) + v.aggregated.counts[1]

    def contribute(self, v, value):
        v.aggregate("total", value / 4)
        v.aggregate("counts", (1, value % 3))


class AggregatingInAnyOrder(Unsteered):
    aggregators = bsp.Aggregators(least=bsp.Min(int, persistent=True))

    def contribute(self, v, value):
        v.aggregate("least", value)


class Mastered(Unsteered):
    shared = bsp.Shared(wave=0)

    def read_totals(self, v):
        return v.shared.wave

    def wave(self, v):
        return v.shared.wave

    def master(self, m):
        if m.shared.wave < 2 and (m.idle or (m.superstep == 4 and not getattr(self, "ordered", False))):
            m.shared.wave += 1
            m.wake_all()


class Planned(Unsteered):
    """Twice it puts two other steps, with another kind of message, between those of the program's own `compute`."""

    shared = Mastered.shared
    read_totals = Mastered.read_totals

    @bsp.sends(bsp.Sum(np.int32))
    def call_out(self, v, incoming):
        if v.has_messages:
            v.state.digest = (v.state.digest + self.digest_of(incoming)) % PRIME
        for neighbor in v.out_neighbors:
            v.send(neighbor, v.state.digest % 9)
        v.send((5 * v.number + 1) % v.num_vertices, 1)

    def tally(self, v, incoming):
        v.state.digest = (3 * v.state.digest + incoming + self.read_others(v)) % PRIME
        self.send(v, self.message_of(v, 2))

    def plan(self, m):
        while not m.idle or m.shared.wave < 2:
            if m.idle or m.superstep == 4:
                m.shared.wave += 1
                m.wake_all()
            yield self.own_step
            if m.superstep in (0, 7):
                yield from (self.call_out, self.tally)


class PlannedWithBroadcasts(Planned):
    """For a program without `along_edge`, which would not fit this kind of message."""

    @bsp.sends(bsp.Sum(np.int32))
    def call_out(self, v):
        v.send_to_neighbors(v.state.digest % 9)


# Reading other vertices


class ReadsNothing:
    def read_others(self, v):
        return 0


class ReadsState:
    def read_others(self, v):
        further = v.read(v.read((7 * v.number + 3) % v.num_vertices).state.digest % v.num_vertices).state.digest
        return further + v.read(v.number).state.digest + sum(v.read(u).state.digest for u in v.out_neighbors)


class ReadsEdges:
    def read_others(self, v):
        other = v.read((7 * v.number + 3) % v.num_vertices)
        digest = other.number + other.out_degree
        for edge in range(other.out_degree):
            digest += (edge + 1) * (other.out_neighbors[edge] + int(4 * other.out_weights[edge]))
        return digest


# Rows as output


class PutsOutNothing:
    def put_out(self, v):
        pass


class PutsOutRows:
    emits = bsp.Rows(is_odd=bool, other=bsp.VertexId, share=np.float32, superstep=int)

    def put_out(self, v):
        for row in range(v.state.digest % 3):
            v.emit(row == 1, (v.state.digest + row) % (v.num_vertices + 1) - 1, row / 4, v.superstep)


PARTS = {
    "message": {
        "float sum": FloatSum,
        "own combiner": OwnCombiner,
        "least record": LeastRecord,
        "least number": LeastNumber,
        "first": FirstRecord,
        "records": Records,
        "array sum": ArraySum,
        "first array": FirstArray,
        "arrays": Arrays,
        "vectors": Vectors,
    },
    "sending": {"once": Once, "both ways": BothWays, "twice": Twice, "to anyone": ToAnyone},
    "halting": {"classic": Gossip, "finishing": Finishing, "unanimous": Gossip, "ordered": Search},
    "edges": {"unread": Unread, "columns": ReadsColumns, "state": KeepsState},
    "along_edge": {"nothing": object, "weight": AlongWeight, "columns": AlongColumns, "state": AlongState},
    "changes": {"none": Unchanging, "edges": ChangesEdges, "vertices": RemovesVertices},
    "steering": {"none": Unsteered, "aggregators": Aggregating, "master": Mastered, "plan": Planned},
    "reading": {"none": ReadsNothing, "state": ReadsState, "edges": ReadsEdges},
    "output": {"none": PutsOutNothing, "rows": PutsOutRows},
}


def program_with(features):
    parts = {name: choices[features[name]] for name, choices in PARTS.items()}
    if (parts["message"], parts["along_edge"]) == (ArraySum, AlongWeight):
        parts["along_edge"] = AlongWeightByItem
    if (parts["halting"], parts["steering"]) == (Search, Aggregating):
        parts["steering"] = AggregatingInAnyOrder
    if (parts["steering"], parts["along_edge"]) == (Planned, object):
        parts["steering"] = PlannedWithBroadcasts
    members = {"halting": bsp.Halting.UNANIMOUS} if features["halting"] == "unanimous" else {}
    for part in parts.values():
        members |= {name: getattr(part, name) for name in dir(part) if not name.startswith("_")}
    if "plan" in members:
        members["own_step"] = members.pop("compute")
    return type("Program", (bsp.VertexProgram,), members)()
