"""Users' values on their way to programs and to files."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

import bsp


def read(given, **options):
    return bsp.read(given, inline=True, partitions=2, **options)


def test_bytes_are_written_in_hexadecimal(tmp_path):
    with read([(0, 1)], vertices=pa.table({"id": [0], "x": [b"\xff\0"]})) as graph:
        graph.vertices.write(tmp_path / "v.tsv")
    assert (tmp_path / "v.tsv").read_text() == "id\tx\n0\tff00\n1\t\n"


def test_a_big_endian_array():
    with read([(0, 1)]) as graph:
        assert graph.table(x=np.array([1, 2], ">i4")).to_dict() == {0: 1, 1: 2}


def test_an_array_of_times():
    with read([(0, 1)]) as graph:
        times = graph.table(x=np.array(["2024-01-31", "NaT"], "datetime64[ns]")).to_dict()
    assert times == {0: dt.datetime(2024, 1, 31), 1: None}


def test_the_columns_of_derived_edges():
    async def loops(peer, values):
        if not peer.index:
            yield {"source": np.zeros(2, int), "target": np.zeros(2, int), "x": values()}

    with read([(0, 1)]) as graph:
        derived = graph.derive(loops, lambda: np.ma.masked_equal([1, 2], 2))
        assert derived.edges.to_arrow()["x"].to_pylist() == [1, None]
        with pytest.raises(bsp.ProgramError, match="'x' must all be of one type"):
            graph.derive(loops, lambda: [2**53 + 1, 0.5])


def test_a_start_that_its_field_cannot_hold():
    class Still(bsp.VertexProgram):
        state = bsp.State(x=np.float32(0))

        def compute(self, v, incoming):
            v.vote_to_halt()

    with read([(0, 1)], interpreted=True) as graph, pytest.raises(bsp.InputError, match=r"cannot start at 1e\+300"):
        graph.run(Still(), start={"x": {0: 1e300, 1: 0.0}})
