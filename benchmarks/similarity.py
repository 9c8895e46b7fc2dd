"""Each item's ten most similar, by cosine, from purchases that are loaded, inline, beside SciPy's sparse product.

Items' popularity follows Zipf's law, and buyers' activity a log-normal one. There are 10 purchases to a buyer and 20 to
an item, on average. `--graphs` takes counts of purchases.
"""

import statistics

import numpy as np

from benchmarks import measure
from benchmarks.report import Row

PURCHASES = 1_000_000, 10_000_000
FIGURES = (
    ("ten most similar", "seconds", "s"),
    ("the memory that it adds", "added", "bytes"),
    ("the whole process's peak", "peak", "bytes"),
)


def purchases(count):
    random, buyers, items = np.random.default_rng(1), count // 10, count // 20
    activity, popularity = random.lognormal(0, 1, buyers), random.permutation(1 / np.arange(1, items + 1) ** 0.8)
    return np.array([random.choice(len(odds), count, p=odds / odds.sum()) for odds in (activity, popularity)], np.int32)


def compare(setup):
    path = setup.scratch / "purchases.npy"
    np.save(path, purchases(100_000))
    _run("bsp", path)  # compiles
    for count in map(int, setup.graphs or PURCHASES):
        np.save(path, purchases(count))
        turns = [{library: _run(library, path) for library in ("bsp", "scipy")} for _ in range(setup.rounds)]
        measure.require(np.allclose(*(run["answer"] for run in turns[0].values()), rtol=1e-9), f"{count:,} purchases")
        for work, figure, unit in FIGURES:
            medians = (statistics.median(turn[library][figure] for turn in turns) for library in ("bsp", "scipy"))
            yield Row(f"{work}, {count:,} purchases", "SciPy", *medians, unit)


def _run(library, path):
    return measure.reported(measure.peer("similarity_peers", library, path))
