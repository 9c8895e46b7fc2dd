import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bsp.errors import InputError
from tests.io.reading.readback import plan, plan_vertices, read_batches, read_graph


@pytest.fixture
def save(write):
    def save(name="g.parquet", **columns):
        pq.write_table(pa.table(columns), write(b"", name), row_group_size=2)
        return name

    return save


@pytest.mark.parametrize("shares", [1, 2, 7])
@pytest.mark.parametrize(
    "ids",
    [
        pa.array([1, 2, 3, 4, 5], pa.int8()),
        pa.array([1, 2**40, 3, 2**64 - 1, 5], pa.uint64()),
        pa.array(["a", " b\t", "007", '"', "a"]),
        pa.array(["a", "b", "a", "c", "b"]).dictionary_encode(),
    ],
    ids=lambda ids: str(ids.type),
)
def test_a_folder_reads_back_in_order(save, ids, shares):
    save("out/0", Weight=[0.5] * 5, dst=ids, src=range(5))
    save("out/1", src=[7], dst=[8], weight=[2])
    expected = [(str(source), str(target), 0.5) for source, target in enumerate(ids.to_pylist())]
    assert read_graph(plan(["out"]), shares).edges == [*expected, ("7", "8", 2)]


def test_row_groups_are_shared_out(save):
    source = plan([save(a=range(8), b=range(8))])
    assert [sum(len(batch.targets) for batch in source.read(share, 2)) for share in range(2)] == [4, 4]


def test_chosen_columns_and_negative_weights(save):
    source = plan([save(n=[0, 1, 2], u=[1, 2, 3], v=[4, 5, 6], w=[1, 1, -2])], columns=["v", "2", "w"])
    graph = read_graph(source, shares=2)
    assert graph.edges == [("4", "1", 1), ("5", "2", 1), ("6", "3", -2)]
    assert graph.validation.negative_weight == "g.parquet, row 3: the weight '-2' is negative"


def test_mixed_directions(save):
    source = plan([save(source=[1, 2], target=[2, 3], type=["Undirected", "Directed"])])
    assert read_graph(source).edges == [("1", "2"), ("2", "1"), ("2", "3")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"src": [1, 2, None], "dst": [1, 2, 3]}, "row 3: the source is missing"),
        ({"src": ["a"], "dst": [""]}, "row 1: the target is empty"),
        ({"src": [1.0], "dst": [2.0]}, "ids are integers or text"),
        ({"src": [1], "dst": [2], "weight": [float("nan")]}, "row 1: the weight 'nan' is not finite"),
        ({"a": [1], "b": [2], "c": [3]}, "columns="),
    ],
)
def test_refuses(save, columns, message):
    with pytest.raises(InputError, match=message):
        read_batches(plan([save(**columns)]))


def test_vertex_table(save):
    source = plan_vertices([save(id=["a", "b"], rank=[0.5, None], links=[["b"], []])])
    assert read_graph(source, shares=2).declared == {
        "a": {"rank": 0.5, "links": ["b"]},
        "b": {"rank": None, "links": []},
    }
