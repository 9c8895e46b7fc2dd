"""Synthetic graphs as `source target` lines: directed, without loops or repeats, numbered from 0 without gaps.

web    sites of heavy-tailed size whose links mostly stay at home; needs about as many supersteps as a crawl
kron   R-MAT with Graph500's probabilities: heavy skew and, its vertices being shuffled, no locality
road   a grid with a fifth of its streets missing: thousands of sparse supersteps for a search
"""

from pathlib import Path

import numpy as np
import polars as pl

EDGES_PER_BLOCK = 1 << 22


def web(scale, random):
    count = 1 << scale
    sizes = np.minimum(8 + 8 * random.pareto(0.9, count // 8), 20_000).astype(np.int64)
    site = np.repeat(np.arange(len(sizes)), sizes)[:count]
    starts = np.cumsum(sizes) - sizes
    sizes = np.minimum(sizes, count - starts)
    is_closed = random.random(len(sizes)) < 0.2
    degrees = (1 + random.lognormal(2.6, 0.9, count)).astype(np.int64) * (random.random(count) >= 0.1)
    by_fame = random.permutation(count)
    for pages in np.array_split(np.arange(count), 1 + degrees.sum() // EDGES_PER_BLOCK):
        sources = np.repeat(pages, degrees[pages])
        home, draw = site[sources], random.random(len(sources))
        leaves = ~is_closed[home] & (random.random(len(sources)) < 0.25)
        yield (
            sources,
            np.where(
                leaves, by_fame[(count * draw**4).astype(int)], starts[home] + (sizes[home] * draw**2).astype(int)
            ),
        )


def kron(scale, random):
    names, size = random.permutation(1 << scale), min(16 << scale, EDGES_PER_BLOCK)
    for _ in range((16 << scale) // size):
        sources, targets = np.zeros((2, size), np.int32)
        for _ in range(scale):
            draw = random.random(size, np.float32)
            lower = draw >= 0.76
            sources, targets = 2 * sources + lower, 2 * targets + ((draw >= 0.57) ^ lower ^ (draw >= 0.95))
        yield names[sources], names[targets]


def road(scale, random):
    crossings, width = np.arange(1 << scale), 1 << (scale + 1) // 2
    for step, exists in ((1, crossings % width < width - 1), (width, crossings < len(crossings) - width)):
        ends = crossings[exists & (random.random(len(crossings)) < 0.8)]
        yield ends, ends + step
        yield ends + step, ends


def provide(name, folder, seed=1):
    """The file of a graph such as `web22`. One that is already in `folder` is used as it is, as is any named file."""
    if Path(folder, name).is_file():
        return Path(folder, name)
    path = Path(folder, f"{name}.txt" if seed == 1 else f"{name}-{seed}.txt")
    if not path.exists():
        kind = name.rstrip("0123456789")
        blocks = {"web": web, "kron": kron, "road": road}[kind](int(name[len(kind) :]), np.random.default_rng(seed))
        pairs = pl.Series(
            np.concatenate([(sources << 32 | targets)[sources != targets] for sources, targets in blocks])
        )
        ends = pairs.unique().sort().to_numpy().view(np.int32).reshape(-1, 2)
        numbers = (np.cumsum(np.bincount(ends.ravel()) > 0) - 1).astype(np.int32)
        path.parent.mkdir(parents=True, exist_ok=True)
        edges = pl.DataFrame({"source": numbers[ends[:, 1]], "target": numbers[ends[:, 0]]})
        edges.write_csv(partial := path.with_suffix(".partial"), separator=" ", include_header=False)
        partial.rename(path)
    return path
