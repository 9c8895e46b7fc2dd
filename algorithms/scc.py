"""Strongly connected components, by shrinking the graph until one peer can finish it with Tarjan's algorithm.

1. Each peer contracts the components that lie within its partition.
2. While the rest is too large for one peer, vertices with a single successor are bypassed. That shortens chains and
   cycles by a constant factor in each round, whatever their length.
3. When that stalls, each vertex finds its least ancestor and least descendant in a shuffled order. Where they are the
   same it has found its component; an edge between vertices that differ in either lies in none (after Orzan, 2004).

Each step leaves rules (vertex, a, b): the vertex is in a's component if b is too. They are applied last to first.
Reversing all edges changes no component, so the steps reverse them freely.
"""

import itertools
from typing import Any

import numpy as np

import bsp

ALWAYS_FITS = 1 << 20
"""One peer finishes a graph of up to this many edges, even if that is more than its share."""
EDGES_AT_ONCE = 1 << 22
BYTES_PER_EDGE = 64
"""While edges between components are sorted and exchanged."""
SHUFFLE, UNSHUFFLE = np.uint64(0x9E3779B97F4A7C15), np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))

Edges = tuple[np.ndarray, np.ndarray]
Rules = list[tuple[np.ndarray, np.ndarray, np.ndarray]]


@bsp.algorithm(weights=False)
def scc(graph: bsp.Graph) -> bsp.Result:
    """Label each vertex with the least id in its strongly connected component.

    Returns:
        The column `component`.

    Example:
        >>> scc(graph).to_dict()
        {'a': 'a', 'b': 'a', 'c': 'a', 'd': 'd'}
    """
    return graph.compute(components, max((graph.num_vertices + graph.num_edges) // graph.partitions // 2, ALWAYS_FITS))


async def components(peer: bsp.Peer, edges_that_fit: int) -> dict[str, Any]:
    partition, graph = peer.partition, peer.partition.edges
    partition.require_memory(24 * partition.size, "a depth-first search")
    local = tarjan(graph.offsets, graph.slots, partition.own_slots(graph).start)
    edges = await between_components(partition, local + partition.first)
    rules: Rules = []
    sizes = [np.inf, np.inf, await peer.total(len(edges[0]))]
    while sizes[-1] > edges_that_fit:
        stalled = sizes[-1] > 0.9 * sizes[-3]
        edges = await (separate if stalled else bypass)(peer, await by_source(peer, *edges), rules, len(rules))
        sizes += [np.inf] * 2 * stalled + [await peer.total(len(edges[0]))]
    partition.require_memory(BYTES_PER_EDGE * sizes[-1] * (peer.index == 0), "the edges between components")
    labels = await finish(peer, await by_source(peer, *edges))
    if rules:
        labels = await least_members(peer, await apply(partition, rules, labels))
    return {"component": await partition.ids_of(labels[local])}


async def between_components(partition: bsp.Partition, labels: np.ndarray) -> Edges:
    """They are found a range of rows at a time, since it is not known beforehand whether they will fit."""
    graph, pieces, count = partition.edges, [], 0
    known: np.ndarray = np.where(graph.degrees > 0, labels, bsp.NO_VERTEX).astype(partition.number_type)
    slot_labels = await partition.per_slot(graph, known)
    cuts = np.searchsorted(graph.offsets, range(EDGES_AT_ONCE, len(graph.slots), EDGES_AT_ONCE))
    for low, high in itertools.pairwise([0, *cuts, partition.size]):
        pieces.append(condensed(graph.offsets[low : high + 1], graph.slots, labels[low:high], slot_labels))
        partition.require_memory(BYTES_PER_EDGE * (count := count + len(pieces[-1][0])), "the edges between components")
    sources, targets = map(np.concatenate, zip(*pieces, strict=True))
    return sources, targets


async def apply(partition: bsp.Partition, rules: Rules, labels: np.ndarray) -> np.ndarray:
    for vertices, a, b in reversed(rules):
        with_a, with_b = await partition.fetch(labels, a), await partition.fetch(labels, b)
        labels[vertices[with_a == with_b] - partition.first] = with_a[with_a == with_b]
    return labels


async def least_members(peer: bsp.Peer, labels: np.ndarray) -> np.ndarray:
    groups, slots = await bsp.Mirrors.of(peer, labels)
    return (await groups.broadcast(await groups.reduce(peer.partition.numbers, "min", slots)))[slots]


async def by_source(peer: bsp.Peer, sources: np.ndarray, targets: np.ndarray) -> Edges:
    """The distinct edges, without loops, sorted on the owners of their sources."""
    partition, kept = peer.partition, sources != targets
    sources, targets = await peer.exchange(partition.owner(sources[kept]), sources[kept], targets[kept])
    indices, targets = distinct_pairs(sources - partition.first, targets, partition.num_vertices)
    return indices + partition.first, targets


def distinct_pairs(firsts: np.ndarray, seconds: np.ndarray, second_limit: int) -> Edges:
    if (int(firsts.max(initial=0)) + 1) * second_limit < 2**63:  # a pair fits in one integer, which sorts far quicker
        return np.divmod(bsp.distinct(firsts * second_limit + seconds), second_limit)
    pairs = np.unique(np.column_stack([firsts, seconds]), axis=0)
    return pairs[:, 0], pairs[:, 1]


async def bypass(peer: bsp.Peer, edges: Edges, rules: Rules, seed: int) -> Edges:
    """Drop the edges into sinks, and lead those into some vertices with one successor straight to that successor."""
    partition, (sources, targets) = peer.partition, edges
    degrees = np.bincount(sources - partition.first, minlength=partition.size)
    leaving = (degrees[sources - partition.first] == 1) & random_bit(sources, seed) & ~random_bit(targets, seed)
    stand_ins = np.where(degrees > 0, partition.numbers, bsp.NO_VERTEX)
    stand_ins[sources[leaving] - partition.first] = targets[leaving]
    sources, targets = await peer.exchange(partition.owner(targets[~leaving]), sources[~leaving], targets[~leaving])
    successors = stand_ins[targets - partition.first]
    kept = successors != bsp.NO_VERTEX
    bypassed = kept & (successors != targets)
    rules.append((targets[bypassed], sources[bypassed], successors[bypassed]))
    return successors[kept], sources[kept]


async def separate(peer: bsp.Peer, edges: Edges, rules: Rules, seed: int) -> Edges:
    partition, (sources, targets) = peer.partition, edges
    ancestors = await least_ancestors(peer, edges, seed)
    descendants = await least_ancestors(peer, await by_source(peer, targets, sources), seed)
    found = ancestors == descendants
    rules.append((partition.numbers[found], ancestors[found], ancestors[found]))
    classes, here = np.column_stack([ancestors, descendants]), sources - partition.first
    kept = (await partition.fetch(classes, targets) == classes[here]).all(axis=1) & ~found[here]
    return sources[kept], targets[kept]


async def least_ancestors(peer: bsp.Peer, edges: Edges, seed: int) -> np.ndarray:
    partition, (sources, targets) = peer.partition, edges
    least = shuffled(partition.numbers, seed)
    offsets = np.searchsorted(sources, np.arange(partition.first, partition.first + partition.size + 1))
    frontier = np.arange(partition.size)
    while await peer.total(len(frontier)):
        degrees = offsets[frontier + 1] - offsets[frontier]
        told = targets[bsp.ranges(offsets[frontier], degrees)]
        told, offers = await peer.exchange(partition.owner(told), told, np.repeat(least[frontier], degrees))
        frontier = bsp.distinct(told[offers < least[told - partition.first]]) - partition.first
        np.minimum.at(least, told - partition.first, offers)
    return unshuffled(least, seed)


async def finish(peer: bsp.Peer, edges: Edges) -> np.ndarray:
    """For each vertex here, the least one in its component of these edges."""
    sources, targets = await peer.exchange(np.zeros(len(edges[0]), int), *edges)
    ends, bounds = np.concatenate([sources, targets]), peer.partition.bounds[[0, -1]]
    mirrors, places = await bsp.Mirrors.of(peer.alone(), ends, bounds)
    vertices = mirrors.numbers
    offsets = np.append(0, np.cumsum(np.bincount(places[: len(sources)], minlength=len(vertices))))
    heads = vertices[tarjan(offsets, places[len(sources) :], 0)]
    vertices, heads = vertices[joined := heads != vertices], heads[joined]
    vertices, heads = await peer.exchange(peer.partition.owner(vertices), vertices, heads)
    labels = peer.partition.numbers
    labels[vertices - peer.partition.first] = heads
    return labels


def shuffled(numbers: np.ndarray, seed: int) -> np.ndarray:
    mixed = (numbers.astype(np.uint64) + np.uint64(seed << 40)) * SHUFFLE
    return (mixed ^ mixed >> np.uint64(32)) * SHUFFLE


def unshuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    mixed = keys * UNSHUFFLE
    return ((mixed ^ mixed >> np.uint64(32)) * UNSHUFFLE - np.uint64(seed << 40)).astype(np.int64)


def random_bit(numbers: np.ndarray, seed: int) -> np.ndarray:
    return shuffled(numbers, seed) >= 2**63


@bsp.kernel
def tarjan(offsets: np.ndarray, slots: np.ndarray, first_slot: int) -> np.ndarray:
    """For each row, the least row of its component. Slots that are not rows are passed over."""
    count = len(offsets) - 1
    done = np.int32(2**31 - 1)
    order, heads = np.zeros(count + 1, np.int32), np.empty(count, np.int64)
    order[count] = done  # stands for every slot that is not a row
    open_rows, path, visits, opened = np.empty(count, np.int32), np.empty((count, 3), np.int64), 0, 0
    for start in range(count):
        depth, row = 0, start
        while order[start] != done:
            if not order[row]:
                visits += 1
                order[row], open_rows[opened] = visits, row
                edge, low, opened = offsets[row], visits, opened + 1
            child: Any = -1
            while edge < offsets[row + 1]:
                target, edge = min(np.uint64(slots[np.uint64(edge)] - first_slot), np.uint64(count)), edge + 1
                if not order[target]:
                    child = np.int64(target)
                    break
                low = min(low, order[target])
            if child >= 0:
                path[depth, 0], path[depth, 1], path[depth, 2] = row, edge, low
                depth, row = depth + 1, child
                continue
            if low == order[row]:
                bottom, least = opened - 1, row
                while open_rows[bottom] != row:
                    bottom, least = bottom - 1, min(least, open_rows[bottom])
                for member in open_rows[bottom:opened]:
                    heads[member], order[member] = least, done
                opened = bottom
            if depth:
                depth -= 1
                bsp.prefetch(slots, path[max(depth - 4, 0), 1])
                row, edge, low = path[depth, 0], path[depth, 1], min(low, path[depth, 2])
    return heads


@bsp.kernel
def condensed(offsets: np.ndarray, slots: np.ndarray, row_labels: np.ndarray, slot_labels: np.ndarray) -> Edges:
    """The edges between different labels. A small cache drops most repeats."""
    room = offsets[-1] - offsets[0]
    sources, targets, count = np.empty(room, np.int64), np.empty(room, np.int64), 0
    recent = np.full((1 << 15, 2), -1)
    last = np.uint64(len(slots) - 1)
    for row, source in enumerate(row_labels):
        for edge in bsp.edges_at(offsets, row):
            bsp.prefetch(slot_labels, slots[min(edge + np.uint64(32), last)])
            target = slot_labels[slots[edge]]
            line = np.uint64((source * 40_503 + target) & (len(recent) - 1))
            if recent[line, 0] != source or recent[line, 1] != target:
                sources[count] = recent[line, 0] = source
                targets[count] = recent[line, 1] = target
                count += target != bsp.NO_VERTEX and target != source
    return sources[:count], targets[:count]
