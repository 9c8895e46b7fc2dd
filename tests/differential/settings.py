"""One small graph, reached in every way that a user can come by one, and an engine that takes it for a large one."""

import contextlib
import functools

import numpy as np
import pyarrow as pa
import pytest

import bsp
from bsp import thresholds
from bsp.algorithms import bfs, kcore, pagerank
from bsp.graph.budget import memory
from bsp.runtime import machine

VERTICES, EDGES, EXTRA = 200, 800, 9
"""Threads take words of 64 vertices, so there are a few of those."""
COLUMNS = ["toll", "kind"]
LOW = {
    "BATCH_EDGES": 64,
    "RANGE_EDGES": 100,
    "BATCHES_SHARE": 1 / 3,  # lowered where the graph is to be on disk
    "LEAST_SPILL_FILE_BYTES": 4096,
    "EDGES_AT_ONCE": 50,
    "FILTERED_AT_ONCE": 40,
    "ROWS_IN_A_TURN": 30,
    "EMITTED_AT_ONCE": 7,
    "ROUND_BYTES": 4096,
    "LEAST_FRAME_BYTES": 32,
    "MOST_FRAME_BYTES": 128,
    "SPIN_NANOSECONDS": 0,
    "SOLO_NANOSECONDS": 0,
    "LEAST_TASK_VERTICES": 2,
    "MOST_TASK_VERTICES": 16,
    "MOST_STEPS_AT_ONCE": 3,
    "TILE_SHARE": 0.7,
    "PULL_SHARE": 0.25,
    "BOTTOM_UP_SHARE": 1 / 20,
    "DENSE_PUSHES": 1,
    "LEAST_SHARED_MESSAGES": 30,
    "MOST_STRIPED_THREADS": 1,
    "STRIPE_BITS": 0,
    "LEAST_PIECE_MESSAGES": 5,
    "MOST_PIECE_MESSAGES": 17,
    "WAVE_PIECES": 2,
    "TILE_BITS": 3,
    "HUB_EDGES": 5,
    "LEAST_SINGLE_LAYOUT_EDGES": 1,
    "LEAST_SAVED_TILE_EDGES": 1,
    "THIN_EDGES": 30,
    "LEAST_WORK": 8,
    "MOST_WORK": 60,
    "FIRST_STEERED_WORK": 10,
    "FIRST_BATCH_VERTICES": 2,
    "BATCH_SAMPLE_VERTICES": 4,
    "MOST_BUCKETS": 3,
}
THRESHOLDS = {
    "default": {name: getattr(thresholds, name) for name in LOW},
    "low": LOW,
    "low, pulling": LOW | {"TILE_SHARE": 0.5, "PULL_SHARE": 0, "DENSE_PUSHES": 0, "LEAST_SHARED_MESSAGES": 0},
    "low, pushing": LOW
    | {"TILE_SHARE": 1, "PULL_SHARE": 99, "BOTTOM_UP_SHARE": 99, "THIN_EDGES": 0, "MOST_STRIPED_THREADS": 4},
}
HOSTS = {
    "one thread": {"inline": True, "partitions": 2, "threads": 1},
    "one partition": {"inline": True, "partitions": 1},
    "one host": {"inline": True, "partitions": 3},
    "several hosts": {"partitions": 3, "threads": 2},
}
ROW_BYTES = memory.ROW_BYTES


def edge_table(seed, is_sorted):
    """With hubs, loops, repeats and isolated vertices. Each edge has its own toll. Ids are even, to leave gaps."""
    draw = np.random.default_rng(seed)
    ends = draw.integers(0, VERTICES - 4, (EDGES, 2))
    ends[::5, 1] = draw.choice([2, 3, 141], len(ends[::5]))
    ends[::13, 0] = 20
    ends[-6:] = ends[:6]
    ends[7] = 9, 9
    if is_sorted:
        ends = ends[np.lexsort(ends.T[::-1])]
    kinds = draw.choice(np.array(["väg", "rail", "道路", None]), EDGES)
    values = {"weight": draw.integers(1, 9, EDGES) / 4, "toll": draw.permutation(EDGES), "kind": kinds}
    return pa.table({"source": 2 * ends[:, 0], "target": 2 * ends[:, 1], **values})


def read(table, setting, more_vertices=(), **options):
    vertices = [*range(0, 2 * VERTICES, 2), *more_vertices]
    undirected = setting["direction"] == "undirected"
    return bsp.read(table, vertices=vertices, edge_columns=COLUMNS, undirected=undirected, **options)


def _set_engine(setting):
    vars(thresholds).update(THRESHOLDS[setting["thresholds"]])
    memory.ROW_BYTES = ROW_BYTES
    if setting["storage"] == "disk":
        memory.ROW_BYTES, thresholds.BATCHES_SHARE = 2**50, 0


@contextlib.contextmanager
def engine(setting):
    """Here, with threads that may well outnumber the cores, and in the actors."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "usable_cpus", lambda: 3)
        if setting["hosts"] == "several hosts":
            from bsp.runtime import pool

            patch.setattr(pool, "take", functools.partial(_actor_with, setting, pool.take))
        _set_engine(setting)
        try:
            yield
        finally:
            _set_engine({"thresholds": "default", "storage": "memory"})


def _actor_with(setting, take, node):
    import ray

    actor = take(node)
    ray.get(actor.__ray_call__.remote(lambda _: _set_engine(setting)))
    return actor


@contextlib.contextmanager
def graph_in(setting, table, folder, **options):
    """The graph of `table`, whatever its origin."""
    options = HOSTS[setting["hosts"]] | options
    with contextlib.ExitStack() as graphs:
        if setting["origin"] == "filtered":
            unwanted = table.slice(0, EXTRA).set_column(
                table.column_names.index("toll"), "toll", pa.array([-1] * EXTRA)
            )
            whole = graphs.enter_context(read(_mixed(table, unwanted), setting, **options))
            graph = whole.filter_edges("toll >= 0")
        elif setting["origin"] == "subgraph":
            unwanted = table.slice(0, EXTRA).set_column(1, "target", pa.array(range(1, 2 * EXTRA, 2)))
            whole = graphs.enter_context(read(_mixed(table, unwanted), setting, **options))
            graph = whole.subgraph(list(range(0, 2 * VERTICES, 2)))
        elif setting["origin"] == "read":
            graph = graphs.enter_context(read(table, setting, **options))
        else:
            partitions = options["partitions"] if setting["origin"] == "saved" else 4
            with read(table, setting, inline=True, partitions=partitions) as first:
                _use(first, setting)
                first.save(folder / "graph", overwrite=True)
            graph = graphs.enter_context(bsp.read(folder / "graph", **options))
        assert graph.spilled == (setting["storage"] == "disk")
        _use(graph, setting)
        yield graph


def _mixed(table, unwanted):
    return pa.concat_tables([table.slice(0, 100), unwanted, table.slice(100)])


def _use(graph, setting):
    """Each leaves other layouts of the edges behind."""
    if setting["used by"] == "kcore and bfs":
        kcore(graph)
        bfs(graph, source=40)
    elif setting["used by"] != "nothing":
        pagerank(graph, iterations=2, weighted=graph.weighted and setting["used by"] == "weighted pagerank")
