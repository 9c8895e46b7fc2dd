"""Each item's ten most similar, by cosine: similarity_peers.py LIBRARY PURCHASES.npy

Prints the seconds of the first run on the loaded purchases, the most memory that it adds, the whole process's peak, and
the count and the sum of the scores.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from algorithm_peers import timed

BEST = 10


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measured(work):
    peak, before = memory("VmHWM"), memory("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # the kernel's record of the peak starts again
    answer, seconds = timed(work)
    return answer, {"seconds": seconds, "added": memory("VmHWM") - before, "peak": max(memory("VmHWM"), peak)}


def with_bsp(buyers, items):
    import bsp
    from bsp.algorithms import similarity

    with bsp.read({"source": buyers, "target": items}, bipartite=True, inline=True) as graph:
        rows, figures = measured(lambda: similarity(graph, by="in", metric="cosine", per_vertex=BEST).to_arrow())
        return figures, rows["score"].to_numpy()


def with_scipy(buyers, items):
    from scipy import sparse

    bought = sparse.csr_array((np.ones(len(items), bool), (buyers, items))).astype(np.int32)

    def best_of_each():
        """A partition of each row is several times as fast as one sort of them all."""
        by_item = bought.T.tocsr()
        shared, scales = by_item @ bought, np.diff(by_item.indptr).clip(1) ** -0.5
        targets, scores = [], []
        for item in range(shared.shape[0]):
            row = slice(shared.indptr[item], shared.indptr[item + 1])
            others = shared.indices[row]
            scaled = shared.data[row] * scales[others]
            best = np.argpartition(scaled, -BEST - 1)[-BEST - 1 :] if len(others) > BEST else np.arange(len(others))
            best = best[others[best] != item]
            targets.append(others[best])
            scores.append(scaled[best] * scales[item])
        return np.concatenate(targets), np.concatenate(scores)

    (_, scores), figures = measured(best_of_each)
    return figures, scores


if __name__ == "__main__":
    library, path = sys.argv[1:]
    figures, scores = globals()[f"with_{library}"](*np.load(path))
    print(json.dumps({**figures, "answer": [len(scores), scores.sum()]}))
