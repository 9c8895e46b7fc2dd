"""Places for a graph's vertices, at which its clusters show. They depend only on which vertices are linked.

Each component starts from its distances to a few pivots (Brandes and Pich, 2006), which leaves few tangles. It is then
relaxed under the forces of ForceAtlas2 (Jacomy and others, 2014): edges pull, vertices repel each other by their
degrees, and gravity keeps them together. Every pair is visited in each round, which vector instructions make quick for
some thousands of vertices.
"""

from typing import NamedTuple

import numpy as np

from bsp.graph import arrays
from bsp.jit import kernel

_PIVOTS = 40
_ROUNDS, _PARTING_ROUNDS = 200, 20
_STEP, _MOMENTUM = 0.4, 0.85
_GRAVITY, _FIRM_DIAMETER = 0.06, 10
"""The pull to the middle. It is less for a component of a greater diameter, such as a road map, which it would fold."""
_SPREAD = 1.0
"""The median distance from a component's middle, over the root of its size. It gives all components one density."""
_LEAST_EDGE = 1.5
"""Of the median edge. At the usual density a long, thin component would have no room for its vertices."""
_MARGIN = 3.0
"""Between components."""
_ASPECT = 1.4
_LANES = 200
"""How finely the height is divided among the components."""


class NeighborLists(NamedTuple):
    offsets: np.ndarray
    neighbors: np.ndarray


def lay_out(count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A row of x and y for each of `count` vertices. Few are closer than 1 to another."""
    places = np.zeros((count, 2))
    if not count:
        return places
    links = _undirected(count, sources, targets)
    components = _components(links)
    for members in components:
        if len(members) > 1:
            places[members] = _lay_out_component(_within(links, members))
    corners = _packed(np.array([places[members].max(axis=0) + _MARGIN for members in components]))
    for members, corner in zip(components, corners, strict=True):
        places[members] += corner
    return places


def _undirected(count: int, sources: np.ndarray, targets: np.ndarray) -> NeighborLists:
    """Sorted, and without loops or repeats."""
    ends = np.array([sources, targets], np.int64)[:, sources != targets]
    rows, neighbors = np.divmod(np.unique(ends * count + ends[::-1]), count)
    return NeighborLists(np.searchsorted(rows, np.arange(count + 1)), neighbors)


def _components(links: NeighborLists) -> list[np.ndarray]:
    """The vertices of each, largest first."""
    hops = np.full(len(links.offsets) - 1, -1)
    found = [np.sort(_search(*links, start, hops)) for start in range(len(hops)) if hops[start] < 0]
    return sorted(found, key=len, reverse=True)


def _within(links: NeighborLists, members: np.ndarray) -> NeighborLists:
    starts, degrees = links.offsets[members], links.offsets[members + 1] - links.offsets[members]
    neighbors = links.neighbors[arrays.ranges(starts, degrees)]
    return NeighborLists(np.append(0, degrees.cumsum()), np.searchsorted(members, neighbors))


def _lay_out_component(links: NeighborLists) -> np.ndarray:
    """Lying on its long side, with its corner at the origin."""
    masses = np.diff(links.offsets).astype(np.float32) + 1
    hops = _hops_from_pivots(links)
    squares = hops.T**2.0
    points = _on_main_axes(squares - squares.mean(axis=1, keepdims=True)).T
    # The jitter parts vertices that have the same neighbours.
    points += np.random.default_rng(0).normal(0, 0.01 * points.std(), points.shape)
    points = _at_rest(points, links, masses).astype(np.float32, order="C")
    _relax(*links, masses, _GRAVITY * min(1.0, _FIRM_DIAMETER / hops.max()) ** 2, *points)
    radius = np.median(np.hypot(*points - points.mean(axis=1, keepdims=True)))
    edge_length = np.median(np.hypot(*_spans(points, links)))
    points *= max(_SPREAD * np.sqrt(len(masses)) / radius, _LEAST_EDGE / edge_length)
    _part(*points)
    places = _on_main_axes(points.T.astype(float))
    return places - places.min(axis=0)


def _hops_from_pivots(links: NeighborLists) -> np.ndarray:
    """A row for each pivot, which is the vertex that is furthest from those before."""
    count = len(links.offsets) - 1
    hops = np.full((min(_PIVOTS, count), count), -1)
    to_nearest = np.full(count, count)
    for row in hops:
        _search(*links, int(to_nearest.argmax()), row)
        to_nearest = np.minimum(to_nearest, row)
    return hops


def _on_main_axes(points: np.ndarray) -> np.ndarray:
    """Projected on the two directions in which they spread most."""
    centered = points - points.mean(axis=0)
    _, directions = np.linalg.eigh(centered.T @ centered)
    return centered @ directions[:, [-1, -2]]


def _at_rest(points: np.ndarray, links: NeighborLists, masses: np.ndarray) -> np.ndarray:
    """Scaled so that the pulls and the pushes balance overall."""
    return points * np.sqrt((masses.sum() ** 2 - masses @ masses) / np.sum(_spans(points, links) ** 2))


def _spans(points: np.ndarray, links: NeighborLists) -> np.ndarray:
    """The x and y from one end of each edge to the other."""
    return points.repeat(np.diff(links.offsets), axis=1) - points[:, links.neighbors]


def _packed(boxes: np.ndarray) -> np.ndarray:
    """A corner for each box of a width and a height: as far to the left as it fits, and then as low."""
    height = max(boxes[:, 1].max(), np.sqrt(boxes.prod(axis=1).sum() / _ASPECT))
    lane = _MARGIN / np.ceil(_LANES * _MARGIN / height)
    filled = np.zeros(int(np.ceil(height / lane)))
    corners = np.empty_like(boxes)
    for corner, (width, tall) in zip(corners, boxes, strict=True):
        lanes = int(np.ceil(tall / lane))
        lefts = np.lib.stride_tricks.sliding_window_view(filled, lanes).max(axis=1)
        first = lefts.argmin()
        corner[:] = lefts[first], first * lane
        filled[first : first + lanes] = lefts[first] + width
    return corners


@kernel
def _search(offsets: np.ndarray, neighbors: np.ndarray, start: int, hops: np.ndarray) -> np.ndarray:
    """Fills in the `hops` that are negative, as far as they can be reached. Returns those vertices."""
    queue = np.empty(len(hops), np.int64)
    queue[0], hops[start] = start, 0
    done, reached = 0, 1
    while done < reached:
        vertex = queue[done]
        done += 1
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            if hops[neighbors[edge]] < 0:
                hops[neighbors[edge]] = hops[vertex] + 1
                queue[reached] = neighbors[edge]
                reached += 1
    return queue[:reached]


@kernel
def _relax(
    offsets: np.ndarray, neighbors: np.ndarray, masses: np.ndarray, gravity: float, x: np.ndarray, y: np.ndarray
) -> None:
    speed_x, speed_y = np.zeros(len(x), np.float32), np.zeros(len(x), np.float32)
    for rounds_left in range(_ROUNDS, 0, -1):
        # The inner loop sums nothing, so it is vectorized without a change to the order of any sum.
        for other in range(len(x)):
            other_x, other_y, mass = x[other], y[other], masses[other]
            for vertex in range(len(x)):
                dx, dy = x[vertex] - other_x, y[vertex] - other_y
                push = mass / (dx * dx + dy * dy + mass + masses[vertex])  # the masses soften a close encounter
                speed_x[vertex] += push * dx
                speed_y[vertex] += push * dy
        for vertex in range(len(x)):
            speed_x[vertex] -= gravity * x[vertex]
            speed_y[vertex] -= gravity * y[vertex]
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                speed_x[vertex] += (x[neighbors[edge]] - x[vertex]) / masses[vertex]
                speed_y[vertex] += (y[neighbors[edge]] - y[vertex]) / masses[vertex]
        step = _STEP * min(1, 4 * rounds_left / _ROUNDS)
        for vertex in range(len(x)):
            x[vertex] += step * speed_x[vertex]
            y[vertex] += step * speed_y[vertex]
            speed_x[vertex] *= _MOMENTUM
            speed_y[vertex] *= _MOMENTUM


@kernel
def _part(x: np.ndarray, y: np.ndarray) -> None:
    """Moves vertices that overlap away from each other."""
    for _ in range(_PARTING_ROUNDS):
        for other in range(len(x)):
            other_x, other_y = x[other], y[other]
            for vertex in range(len(x)):
                dx, dy = x[vertex] - other_x, y[vertex] - other_y
                distance = np.sqrt(dx * dx + dy * dy) + np.float32(1e-6)
                push = max(np.float32(1) - distance, np.float32(0)) / distance
                x[vertex] += push * dx
                y[vertex] += push * dy
