"""The kernels of `similarity`: add up what one source shares with each other vertex, and keep the best.

Scores that are equal in exact arithmetic, as ratios or as sums of the same terms, are equal here. So ties go by id, and
not by rounding.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.pairs.sorting import Bitmaps, new_bitmaps, sort_distinct
from bsp.algorithms.pairs.streaming import PairRows, has_room

METRICS = "jaccard", "cosine", "common", "adamic-adar"
JACCARD, COSINE, COMMON, ADAMIC_ADAR = range(4)
PURPOSE = "each peer's shared neighbours"
AHEAD = 4
"""How many neighbours ahead their rows are prefetched."""


class Links(NamedTuple):
    """All the graph's distinct edges in one direction, by vertex number."""

    offsets: np.ndarray
    ends: np.ndarray


class NeighborSets(NamedTuple):
    forth: Links
    back: Links
    sizes: np.ndarray
    """How many neighbours each vertex has, besides those that are left out."""
    terms: np.ndarray
    """What each vertex adds to the sum of a pair that shares it; 0 if it is left out."""


class Selection(NamedTuple):
    metric: int
    at_least: float
    per_vertex: int
    """0 for all."""


class Scratch(NamedTuple):
    sums: np.ndarray
    """For each vertex, the terms that it shares with the source. All zeros between two sources."""
    touched: np.ndarray
    bitmaps: Bitmaps


def terms_of(back: Links, metric: int, max_degree: int) -> np.ndarray:
    """Adamic and Adar's terms are split into their leading bits and the rest, as the two parts of a complex number.

    Each part's sums are then exact, up to millions of terms, and so do not depend on the order of the terms.
    """
    degrees = np.diff(back.offsets)
    counts = (degrees > 1) & (degrees <= max_degree)
    if metric != ADAMIC_ADAR:
        return counts.astype(np.int32)
    terms = counts / np.log(np.maximum(degrees, 2))
    leading = np.round(terms * 2**24) / 2**24
    return leading + 1j * (terms - leading)


def new_scratch(partition: bsp.Partition, sets: NeighborSets) -> Scratch:
    size = partition.num_vertices
    sums = partition.empty(size, sets.terms.dtype, PURPOSE)
    sums.fill(0)
    return Scratch(sums, partition.empty(size + 1, np.uint32, PURPOSE), new_bitmaps(size))


@bsp.kernel
def sizes_and_costs(forth: Links, back: Links, max_degree: int, first: int, count: int) -> tuple[Any, Any]:
    """For some vertices: how many neighbours each has, and the sum of their degrees."""
    sizes, costs = np.zeros(count, np.int32), np.zeros(count, np.int64)
    for at in range(count):
        for edge in bsp.edges_at(forth.offsets, first + at):
            neighbor = np.uint64(forth.ends[edge])
            if (degree := back.offsets[neighbor + np.uint64(1)] - back.offsets[neighbor]) <= max_degree:
                sizes[at] += 1
                costs[at] += degree
    return sizes, costs


@bsp.kernel
def add_rows(
    sets: NeighborSets, selection: Selection, scratch: Scratch, sources: np.ndarray, batch: PairRows
) -> tuple[int, int, int]:
    sets, scratch, batch = bsp.unowned((sets, scratch, batch))
    taken = count = work = 0
    while taken < len(sources) and has_room(batch, count, work):
        source = sources[taken]
        touched, followed = add_up_shared(sets, scratch, source)
        others, targets, scores = scratch.touched[:touched], batch.targets[count:], batch.values[count:]
        if selection.per_vertex:
            kept = keep_best(sets, selection, scratch.sums, source, others, targets, scores)
        else:
            kept = keep_all(sets, selection, scratch, source, others, targets, scores)
        for other in others:
            scratch.sums[other] = 0
        for row in range(count, count + kept):
            batch.sources[row] = source
        taken, count, work = taken + 1, count + kept, work + followed
    return taken, count, work


def add_up_shared(sets: NeighborSets, scratch: Scratch, source: int) -> tuple[np.int64, int]:
    """Returns how many other vertices it has listed in `touched`, and how many edges it has followed."""
    forth, back, sums, touched = sets.forth, sets.back, scratch.sums, scratch.touched
    count, followed, last = np.uint64(0), 0, np.uint64(len(forth.ends) - 1)
    sums[source] = 1  # so that it is not listed
    for edge in bsp.edges_at(forth.offsets, source):
        bsp.prefetch(back.offsets, forth.ends[min(edge + np.uint64(2 * AHEAD), last)])
        bsp.prefetch(back.ends, back.offsets[forth.ends[min(edge + np.uint64(AHEAD), last)]])
        if (term := sets.terms[forth.ends[edge]]).real:
            edges_back = bsp.edges_at(back.offsets, forth.ends[edge])
            followed += len(edges_back)
            for edge_back in edges_back:
                other = touched[count] = back.ends[edge_back]
                count += np.uint64(sums[other].real == 0)
                sums[other] += term
    sums[source] = 0
    return np.int64(count), followed


def score_of(sets: NeighborSets, metric: int, sums: np.ndarray, source: int, other: Any) -> float:
    shared = float(sums[other].real + sums[other].imag)
    if metric == JACCARD:
        return shared / (float(sets.sizes[source]) + sets.sizes[other] - shared)
    if metric == COSINE:
        product = float(sets.sizes[source]) * sets.sizes[other]
        root = math.sqrt(product)
        return shared / root if root == math.floor(root) else math.sqrt(shared * shared / product)
    return shared


def keep_all(
    sets: NeighborSets, selection: Selection, scratch: Scratch, source: int, others: Any, targets: Any, scores: Any
) -> int:
    """Write the rows that score enough, in order of target, and return how many they are."""
    count = 0
    for other in others:
        if score_of(sets, selection.metric, scratch.sums, source, other) >= selection.at_least:
            targets[count] = other
            count += 1
    sort_distinct(targets[:count], scratch.bitmaps)
    for at in range(count):
        scores[at] = score_of(sets, selection.metric, scratch.sums, source, np.uint64(targets[at]))
    return count


def keep_best(
    sets: NeighborSets, selection: Selection, sums: np.ndarray, source: int, others: Any, targets: Any, scores: Any
) -> int:
    """The same for the best few, best first. Once there are enough they are a heap, with the worst at its root."""
    count, least = 0, selection.at_least
    for other in others:
        score = score_of(sets, selection.metric, sums, source, other)
        if score < least:
            continue
        if count < selection.per_vertex:
            targets[count], scores[count] = other, score
            count += 1
            if count == selection.per_vertex:
                make_heap(targets, scores, count)
                least = scores[0]
        elif is_worse(scores[0], targets[0], score, other):
            sift_down(targets, scores, count, 0, other, score)
            least = scores[0]
    if count < selection.per_vertex:
        make_heap(targets, scores, count)
    for left in range(count - 1, 0, -1):
        target, score, targets[left], scores[left] = targets[left], scores[left], targets[0], scores[0]
        sift_down(targets, scores, left, 0, target, score)
    return count


def is_worse(score: float, target: Any, other_score: float, other_target: Any) -> bool:
    return score < other_score or (score == other_score and target > other_target)


def make_heap(targets: Any, scores: Any, count: int) -> None:
    for at in range(count // 2 - 1, -1, -1):
        sift_down(targets, scores, count, at, targets[at], scores[at])


def sift_down(targets: Any, scores: Any, count: int, at: int, target: Any, score: float) -> None:
    """Put a row into the heap of `count` rows, at the vacant place `at` or below it."""
    while (child := 2 * at + 1) < count:
        if child + 1 < count and is_worse(scores[child + 1], targets[child + 1], scores[child], targets[child]):
            child += 1
        if not is_worse(scores[child], targets[child], score, target):
            break
        targets[at], scores[at], at = targets[child], scores[child], child
    targets[at], scores[at] = target, score
