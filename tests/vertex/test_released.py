"""What released versions stored still opens. `tests/released` holds their own output."""

import shutil
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import bsp
from bsp.vertex import fingerprint
from tests.graphs import ROOT, table

RELEASED = ROOT / "tests" / "released"
HAS_THEIR_BYTECODE = sys.version_info[:2] == (3, 11)
"""A checkpoint is named by a digest of its program's bytecode, and these were written on Python 3.11."""

PROGRAMS = """
import dataclasses, enum, numba, numpy as np, bsp
from typing import NamedTuple
Pair = NamedTuple("Pair", [("count", int), ("bits", np.uint8)])
Wide = NamedTuple("Wide", [(f"f{n}", float) for n in range(40)])
@numba.njit("int64(int64)")
def helper(x): return x
@bsp.kernel
def other(x): return x
@dataclasses.dataclass(frozen=True)
class Plain(bsp.VertexProgram):
    source: bsp.VertexId = 3
    state = bsp.State(rank=1.0, parent=bsp.VertexId, position=np.zeros(3), path=object)
    shared = bsp.Shared(phase=0)
    halting = bsp.Halting.UNANIMOUS
    def compute(self, v, incoming): v.state.parent = other(helper(bsp.NO_VERTEX))
class WithHelpers(Plain):
    kinds = bsp.Adjacency, bsp.Column, bsp.Graph, bsp.Result
    def output(self, state): return {"rank": bsp.to_arrow(state.rank), "draw": bsp.uniform(1, 2, 3, 4)}
def with_message(combiner):
    return type("Program", (Plain,), {"message": combiner, "aggregators": bsp.Aggregators(
        total=bsp.Sum(float, persistent=True), best=bsp.Combine(Pair, lambda a, b: a, Pair(1, 2)))})()
"""
# As release 0.1.0 computed them.
DIGESTS = {
    "Plain()": "e42200efcb3bb1c6208dc95d",
    "with_message(bsp.Messages(int))": "9ea78c1755f980ae85887c95",
    "with_message(bsp.Sum(float))": "af82675391b262c6ded8c579",
    "with_message(bsp.Sum(object))": "795696815b57f23397ebcdfb",
    "with_message(bsp.Sum(Pair))": "9006dbfe3f917b31f93abd9a",
    "with_message(bsp.Sum(Wide))": "2b866eb0d8133c6e09566fc5",
    "with_message(bsp.Min(int))": "25b3ee352e6f96a72cab72d0",
    "with_message(bsp.Max(Pair))": "8b1caf2c740e6fb7d880118a",
    "with_message(bsp.And(int))": "0612a4642368e0f6379b195b",
    "with_message(bsp.And(Pair))": "46adb60250f41757ea833b73",
    "with_message(bsp.Or(np.uint64))": "1d3be383165b7fd4be949d32",
    "with_message(bsp.Or(Pair))": "d2f4a44d7031ce519597421e",
}


@pytest.mark.skipif(not HAS_THEIR_BYTECODE, reason="the digests are of Python 3.11")
@pytest.mark.parametrize("program", DIGESTS)
def test_a_users_program_keeps_the_digest_that_names_its_checkpoints(program):
    exec(PROGRAMS, scope := {"__name__": "__main__"})
    assert fingerprint.of_program(eval(program, scope)) == DIGESTS[program]


@pytest.mark.skipif(
    not HAS_THEIR_BYTECODE or (np.__version__, pa.__version__) != ("1.26.0", "17.0.0"),
    reason="this digest covers parts of NumPy and Arrow, and is of the oldest that CI installs",
)
def test_a_program_that_uses_our_helpers_keeps_the_digest_that_0_2_0_gave_it():
    exec(PROGRAMS, scope := {"__name__": "__main__"})
    assert fingerprint.of_program(scope["WithHelpers"]()) == "aea3d82429a65236ffaf9106"


@pytest.fixture
def resumed(tmp_path, command):
    """Runs a sample's program on a copy of its checkpoints. On another Python they first get the name that it gives."""

    def run(sample, program, partitions):
        shutil.copytree(RELEASED / sample, tmp_path, dirs_exist_ok=True)
        if not HAS_THEIR_BYTECODE:
            command(program, "ring.txt", "--checkpoint-dir", "new", "--checkpoint-every", 1, "--max-supersteps", 2)
            (old,), (new,) = tmp_path.glob("saved/*"), tmp_path.glob("new/*")
            old.rename(old.with_name(new.name))
        done = command(program, "ring.txt", "--checkpoint-dir", "saved", "--partitions", partitions)
        assert "resuming from the checkpoint of superstep 20" in done.stderr
        return done.stdout

    return run


def test_a_checkpoint_of_release_0_1_resumes(resumed):
    hops = table(resumed("checkpoint-1", "hops.py:Hops", 2))
    assert len(hops) > 20
    assert all(vertex == value for vertex, value in hops.items())


def test_one_of_release_0_2_with_arrays_edge_state_and_added_edges_resumes(resumed):
    assert resumed("checkpoint-1-more", "programs.py:Wear", 3) == (RELEASED / "checkpoint-1-more/wear.tsv").read_text()


@pytest.mark.skipif(sys.version_info[:2] != (3, 14), reason="it was written on Python 3.14")
def test_one_of_release_0_2_with_an_annotated_class_resumes_on_python_3_14(tmp_path, command):
    shutil.copytree(RELEASED / "checkpoint-1-annotated", tmp_path, dirs_exist_ok=True)
    done = command("counting.py:Count", "ring.txt", "--checkpoint-dir", "saved")
    assert "resuming from the checkpoint of superstep 20" in done.stderr
    assert set(table(done.stdout).values()) == {str(sum(range(31)))}
    assert not list(tmp_path.glob("saved/*"))


@pytest.mark.parametrize("partitions", [1, 3, 4])
def test_a_graph_of_release_0_2_has_the_rows_that_it_was_read_from(partitions):
    sample, cells = RELEASED / "graph-1-more", csv.ConvertOptions(strings_can_be_null=True)
    edges, listed = (csv.read_csv(sample / name, convert_options=cells) for name in ("edges.csv", "vertices.csv"))
    vertices = listed.to_pylist() + [dict.fromkeys(listed.column_names) | {"id": id} for id in ("cy", "di")]
    with bsp.read(sample / "saved.bsp", inline=True, partitions=partitions) as graph:
        assert graph.edges.to_arrow().to_pylist() == sorted(edges.to_pylist(), key=lambda row: row["source"])
        assert graph.vertices.to_arrow().to_pylist() == sorted(vertices, key=lambda row: row["id"])


def test_a_run_that_cannot_use_the_checkpoints_there_says_that_it_starts_afresh(command, tmp_path):
    shutil.copytree(RELEASED / "checkpoint-1", tmp_path, dirs_exist_ok=True)
    done = command("bfs", "ring.txt", "--source", 0, "--inline", "--checkpoint-dir", "saved")
    assert done.returncode == 0
    assert "starting from superstep 0: the checkpoints in saved are of another" in done.stderr
    assert len(list(tmp_path.glob("saved/*/*/manifest"))) == 2
