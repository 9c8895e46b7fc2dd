"""Random walks: uniform, by weight, or biased as in node2vec (Grover and Leskovec, 2016).

A walker travels to the host that has its vertex, which takes it as far as it can, and reports the vertices visited to
the peer that writes the walk. Walks are made in batches of bounded size. Each random number depends only on the seed,
the walk and the step, so the partitions make no difference. The kernels are in `algorithms/walking`.
"""

import itertools
import logging
import math
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
import pyarrow as pa

import bsp
from bsp.algorithms.walking.choices import Choices, choices_of
from bsp.algorithms.walking.steps import GROUP, PLACE, PREVIOUS, STEP, WALK, Rules, advance, new_walkers

VISITS_IN_BATCH = 1 << 21
"""About how many a peer makes at a time. A walk is never split."""
TEXT_BYTES_AT_ONCE = 4 << 20
"""A batch gets its ids in pieces of about this size, if they are text."""
VISITS_IN_LOG = 1 << 19
GREATEST_BIAS = 1000


def check_arguments(length: int, per_vertex: int, p: float, q: float) -> None:
    if not 0 <= length < 2**31 - 1:
        raise bsp.InputError(f"length must be at least 0 and less than {2**31 - 1:,}, not {length}")
    if per_vertex < 1:
        raise bsp.InputError(f"per_vertex must be at least 1, not {per_vertex}")
    if not 1e-100 <= p <= 1e100:
        raise bsp.InputError(f"p must be positive, from 1e-100 to 1e100, not {p}")
    if not 1 / GREATEST_BIAS <= q <= GREATEST_BIAS:
        reason = "a step can take q or 1/q trials"
        raise bsp.InputError(f"q must be from {1 / GREATEST_BIAS} to {GREATEST_BIAS}, since {reason}, not {q}")


@bsp.algorithm(weights=False, prepare=check_arguments)
def walks(
    graph: bsp.Graph,
    *,
    length: int = 80,
    per_vertex: int = 1,
    p: float = 1.0,
    q: float = 1.0,
    seed: int = 0,
    weighted: bool = False,
) -> bsp.Result:
    """Take random walks along out-edges from every vertex. A walk ends early at a vertex without any.

    Args:
        length: The steps in a walk, which so has one vertex more.
        per_vertex: How many walks start at each vertex.
        p: node2vec's return parameter: an edge back to the previous vertex is 1/p times as likely.
        q: node2vec's in-out parameter: an edge to a vertex that the previous one has no edge to is 1/q times as likely.
        seed: The same seed gives the same walks, in the same order, on any number of partitions.
        weighted: Whether edges are chosen by weight, or evenly.

    Returns:
        A row for each walk, made as it is read: the column `walk` is a list of ids, which begins with its start. Every
        vertex has its first walk before any has its second, in a scattered order.

    Example:
        >>> max(walks(graph, length=3).to_arrow()["walk"].to_pylist())
        ['d', 'c', 'a', 'b']
    """
    if weighted:
        graph.require_weights()
    elif graph.weighted:
        logging.getLogger(__name__).warning("the graph has weights, and this run ignores them")
    rules = Rules(int(length), float(p), float(q), (int(seed) + 2**63) % 2**64 - 2**63, 0)
    return graph.stream(walk_batches, rules, graph.num_vertices * int(per_vertex), VISITS_IN_BATCH, bool(weighted))


async def walk_batches(
    peer: bsp.Peer, rules: Rules, count: int, visits_in_batch: int, weighted: bool
) -> AsyncIterator[dict[str, Any]]:
    """A batch's walks are dealt to the peers in blocks, so that those which all yield together are in order."""
    partition, vertices = peer.partition, peer.partition.num_vertices
    yield {"walk": bsp.to_lists(partition.ids[:0], np.zeros(1, np.int64))}
    kind = partition.number_type if visits_in_batch * peer.count < 2**31 else "int64"
    choices, stride = await partition.derived(choices_of, weighted), scattering_stride(vertices)
    is_text = pa.types.is_large_string(partition.ids.type)
    id_bytes = await peer.total(partition.ids.nbytes) / max(vertices, 1) if is_text else 0
    pieces = int(id_bytes * min(visits_in_batch, count * (rules.length + 1) / peer.count) // TEXT_BYTES_AT_ONCE) + 1
    first, share = 0, max(visits_in_batch // (rules.length + 1), 1)
    while first < count:
        size = min(count - first, share * peer.count)
        blocks = np.arange(pieces * peer.count + 1) * size // (pieces * peer.count)
        starts, stops = blocks[peer.index : -1 : peer.count], blocks[peer.index + 1 :: peer.count]
        own = bsp.ranges(starts, stops - starts)
        walkers = new_walkers(rules, own, (first * stride % vertices + own * stride) % vertices, kind)
        offsets, numbers = await walk(peer, choices, rules._replace(first_walk=first), walkers, blocks)
        peer.report_progress((first + size) / count)
        for start, stop in zip(starts, stops, strict=True):
            ids = await partition.ids_of(numbers[offsets[start] : offsets[stop]])
            yield {"walk": bsp.to_lists(ids, offsets[start : stop + 1] - offsets[start])}
        # Where walks end early, more of them fit.
        first, share = first + size, max(min(visits_in_batch * size // await peer.total(len(numbers)), 8 * share), 1)


def scattering_stride(count: int) -> int:
    """Its multiples reach every vertex, and spread any batch evenly over the peers. Neighbouring starts would not."""
    return next(stride for stride in itertools.count(int(count * 0.618)) if math.gcd(stride, count) == 1)


async def walk(
    peer: bsp.Peer, choices: Choices, rules: Rules, walkers: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take walkers to their ends. Returns offsets for all the batch's walks, and the vertices of this peer's."""
    partition, logs, has_moved = peer.partition, [], False
    while True:
        room = min(len(walkers) * (rules.length + 1), VISITS_IN_LOG) + GROUP
        visits = partition.empty((room, PREVIOUS), walkers.dtype, "a batch of walks")
        left, logged = advance(choices, rules, walkers, visits)
        logs.append(visits[:logged] if 2 * logged > room else visits[:logged].copy())
        places = walkers[:left, PLACE]
        is_here = (places >= choices.first) & (places < choices.first + len(choices.offsets) - 1)
        destinations = np.where(is_here, peer.index, partition.owner(places))
        moved = await peer.request(destinations, walkers[:left], note=not is_here.all())
        (walkers,), has_moved = moved.columns, has_moved or bool(moved.notes.any())
        if not moved.total:
            break
    if has_moved:
        visits, logs = np.concatenate(logs), []
        logs = await peer.exchange((blocks.searchsorted(visits[:, WALK], "right") - 1) % peer.count, visits)
    offsets = np.zeros(blocks[-1] + 1, np.int64)
    for visits in logs:
        count_visits(visits, offsets[1:])
    numbers = partition.empty(np.cumsum(offsets, out=offsets)[-1], walkers.dtype, "a batch of walks")
    for visits in logs:
        place_visits(visits, offsets, numbers)
    return offsets, numbers


@bsp.kernel
def count_visits(visits: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(visits)):
        counts[np.uint64(visits[at, WALK])] += 1


@bsp.kernel
def place_visits(visits: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> None:
    for at in range(len(visits)):
        numbers[np.uint64(offsets[np.uint64(visits[at, WALK])] + visits[at, STEP])] = visits[at, PLACE]
