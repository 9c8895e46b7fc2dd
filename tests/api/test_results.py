import math

import numpy as np
import pyarrow as pa
import pytest

import bsp
from bsp.algorithms import bfs, cdlp, match, pagerank, sssp, wcc


@pytest.fixture(scope="module")
def graph():
    with bsp.read([(1, 2, 0.5), (1, 3, 1.5), (1, 4, 1.0)], inline=True, partitions=2) as graph:
        yield graph


def test_rows_that_share_a_key_do_not_become_a_dict(graph):
    with pytest.raises(bsp.InputError, match="3 rows have 1 in the column 'a'"):
        match(graph, "(a)-->(b)").to_dict()


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**63 - 1] * 3 + [-5]),
        np.array([-(2**63)] * 4),
        np.array([2**64 - 1] * 4, np.uint64),
        np.array([2**24, 1, 1, 1], np.float32),
        np.array([True, True, False, True]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_a_summary_is_exact(graph, values):
    async def given(peer):
        return {"value": values[peer.partition.numbers]}

    plain = values.tolist()
    assert graph.compute(given)["value"].summary() == (4, sum(plain), min(plain), max(plain))


@pytest.mark.parametrize("at", range(4))
def test_a_summary_shows_a_nan_in_any_partition(graph, at):
    values = np.where(np.arange(4) == at, np.nan, 1.0)
    _, *figures = graph.join(pa.table({"id": [1, 2, 3, 4], "x": values}))["x"].summary()
    assert all(map(math.isnan, figures))


def test_weighted_links_are_refused_since_they_would_lose_the_weights(graph):
    with pytest.raises(bsp.InputError, match="links=True writes no weights"):
        pagerank(graph, weighted=True, links=True)


def test_cdlp_says_when_labels_are_still_changing(caplog):
    with bsp.read([(1, 2), (2, 3), (3, 1)], inline=True) as triangle:
        assert set(cdlp(triangle).to_dict().values()) == {1}
    assert not caplog.text
    with bsp.read([(1, 2)], inline=True) as pair:  # the two swap labels for ever
        assert cdlp(pair).converged
    assert "2 of 2 labels were still changing in round 10" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: sssp(graph, source=1.5), r"source must be a vertex id \(.*\) or a list, not 1.5"),
        (lambda graph: bfs(graph, source=[]), "give at least one source"),
        (lambda graph: bfs(graph, source=None), "source must be a vertex id"),
        (lambda graph: pagerank(graph, damping="0.5"), "damping must be a number"),
        (lambda graph: pagerank(graph, iterations=2.5), "iterations must be an integer or None"),
        (lambda graph: pagerank(graph, personalize=[1]), "personalize must be a dict of numbers"),
        (lambda graph: pagerank(graph, personalize={1: "2"}), "personalize must be a dict of numbers"),
        (lambda graph: pagerank(graph, weighted="no"), "weighted must be True or False"),
        (lambda graph: pagerank(graph, dangling="keep"), "dangling must be 'teleport' or 'drop'"),
        (lambda graph: wcc("links.txt"), "graph must be a Graph"),
        (lambda graph: wcc(graph).top("3"), "count must be an integer"),
        (lambda graph: wcc(graph).write(None), "path must be text or a path"),
        (lambda graph: graph.ids_of([0.5]), "numbers must be a list of integers"),
        (lambda graph: graph.numbers_of("12"), "ids must be a list"),
        (lambda graph: bsp.read([(1, 2)], partitions="2"), "partitions must be an integer"),
        (lambda graph: bsp.read([(1, 2)], columns="a,b"), "columns must be a list"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_by_name(graph, call, message):
    with pytest.raises(bsp.InputError, match=message):
        call(graph)


def test_numpys_numbers_are_arguments_like_any_other(graph):
    assert sssp(graph, source=np.int64(1), weighted=np.True_).top(np.int32(1)).to_dict() == {3: 1.5}


def test_nulls_are_dropped_by_the_columns_that_are_named():
    with bsp.read([(1, 2), (2, 3), (4, 1)], inline=True, partitions=2) as chain:
        found = bfs(chain, source=1, parents=True)
        assert found.drop_nulls().to_dict() == {2: 1, 3: 2}
        assert found.drop_nulls("depth", "parent").to_dict() == {2: 1, 3: 2}
        assert chain.subgraph(found.drop_nulls("depth")).edges.to_dict() == {1: 2, 2: 3}
        with pytest.raises(bsp.InputError, match="no column 'dept'"):
            found.drop_nulls("dept")
