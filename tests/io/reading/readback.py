"""Reads a source the way that peers do, into plain Python values."""

import pickle
from typing import NamedTuple
from unittest import mock

import msgpack
import numpy as np

from bsp.api.graphs.sources import graph_source, vertex_source
from bsp.graph.building.batches import EdgeBatch, Validation
from bsp.io.reading.options import Options
from bsp.io.reading.text import reader


def plan(inputs, vertices=None, columns=(), **options):
    return graph_source(inputs, vertices, Options(columns=tuple(columns), **options), copy=False)[0]


def plan_vertices(inputs, **options):
    return vertex_source(*inputs, Options(**options), copy=False)


class Graph(NamedTuple):
    edges: list[tuple]
    """(source, target), and the weight if there is one, in order. All ids are text."""
    declared: dict[str, dict]
    validation: Validation

    @property
    def vertices(self):
        return {id for edge in self.edges for id in edge[:2]} | set(self.declared)


def read_batches(source, shares=1):
    batches, tallies = [], []

    def read(share):
        tally = yield from pickle.loads(pickle.dumps(source)).read(share, shares)
        tallies.append(msgpack.unpackb(msgpack.packb(tally)))

    for share in range(shares):
        batches += read(share)
    return batches, source.conclude(tallies)


def read_graph(source, shares=1, block_bytes=1 << 16):
    with mock.patch.object(reader, "BLOCK_BYTES", block_bytes):
        batches, validation = read_batches(source, shares)
    edges, declared = [], {}
    for batch in batches:
        if isinstance(batch, EdgeBatch):
            edges += _edges(batch, source.traits.weighted)
        else:
            columns = {name: column.to_pylist() for name, column in batch.columns.items()}
            for row, id in enumerate(_texts(batch.ids)):
                declared.setdefault(id, {}).update({name: values[row] for name, values in columns.items()})
    return Graph(edges, declared, validation)


def _edges(batch, weighted):
    sources = _texts(batch.sources)
    if batch.runs is not None:
        assert batch.runs.dtype == np.int32 and batch.runs.min() > 0
        sources = [source for source, run in zip(sources, batch.runs, strict=True) for _ in range(run)]
    assert (batch.weights is not None) == weighted
    assert not weighted or np.isfinite(batch.weights).all()
    return zip(sources, _texts(batch.targets), *([batch.weights.tolist()] if weighted else []), strict=True)


def _texts(ids):
    if isinstance(ids, np.ndarray):
        assert ids.dtype in (np.int32, np.int64, np.uint64)
        return [str(id) for id in ids.tolist()]
    texts = ids.to_pylist()
    assert all(texts)
    return texts
