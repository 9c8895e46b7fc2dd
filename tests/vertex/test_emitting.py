"""`v.emit` and `result.emitted`. Each mistake is on the line marked `# here`."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import bsp
from bsp import thresholds
from tests.graph.test_spilling import spill_everything
from tests.graphs import ROOT
from tests.vertex.test_faults import fault_of, marked_line

NAMES = [f"v{number:03}" for number in range(200)]
RING = list(zip(NAMES, [*NAMES[1:], NAMES[0]], strict=True))


@dataclass(frozen=True)
class Lists(bsp.VertexProgram):
    supersteps: int = 4

    emits = bsp.Rows(late=bool, other=bsp.VertexId, call=np.int8, share=float)

    def compute(self, v, incoming):
        for call in range((v.number + v.superstep) % 3):
            v.emit(v.superstep > 1, v.out_neighbors[0] if call else bsp.NO_VERTEX, call, v.superstep / 2)
        if v.superstep == self.supersteps - 1:
            v.vote_to_halt()


EXPECTED = [
    {"id": name, "late": superstep > 1, "other": other if call else None, "call": call, "share": superstep / 2}
    for number, (name, other) in enumerate(RING)
    for superstep in range(4)
    for call in range((number + superstep) % 3)
]


def test_rows_come_in_order_of_id_and_then_of_the_calls(inline, interpreted):
    with bsp.read(RING, inline=inline, partitions=3, interpreted=interpreted) as graph:
        emitted = graph.run(Lists()).emitted
        assert emitted.to_arrow().to_pylist() == EXPECTED
        assert (len(emitted), emitted.to_arrow().schema.field("call").type) == (len(EXPECTED), "int8")
        assert emitted.filter("late").head(1).to_arrow().to_pylist() == EXPECTED[1:2]
        assert graph.subgraph(emitted.filter("id == 'v007'")).vertices.to_arrow()[0].to_pylist() == ["v007", "v008"]


def test_on_disk_and_in_turns(monkeypatch, interpreted):
    spill_everything(monkeypatch)
    monkeypatch.setattr(thresholds, "EMITTED_AT_ONCE", 5)
    with bsp.read(RING, inline=True, partitions=3, interpreted=interpreted) as graph:
        assert graph.spilled and graph.run(Lists()).emitted.to_arrow().to_pylist() == EXPECTED


def test_no_rows_still_have_their_columns(interpreted):
    with bsp.read(RING, inline=True, partitions=2, interpreted=interpreted) as graph:
        emitted = graph.run(Lists(1), active=["v000"]).emitted
        assert (emitted.columns, len(emitted)) == (["id", "late", "other", "call", "share"], 0)


@pytest.mark.parametrize("damaged", [None, "part-00000-rows-1", "part-00001"])
def test_a_checkpoint_keeps_the_rows_and_none_repeats(tmp_path, monkeypatch, damaged, interpreted):
    monkeypatch.setattr(thresholds, "ROWS_IN_A_TURN", 50)
    options = {"inline": True, "checkpoint_dir": tmp_path, "checkpoint_every": 1, "interpreted": interpreted}
    with bsp.read(RING, partitions=2, **options) as graph:
        graph.run(Lists(), max_supersteps=3)
    if damaged:
        max(tmp_path.glob(f"*/*/{damaged}")).write_bytes(b"")
    with bsp.read(RING, partitions=3, **options) as graph:
        result = graph.run(Lists())
        assert (result.history[0].superstep, result.emitted.to_arrow().to_pylist()) == (1 if damaged else 2, EXPECTED)


class OnlyIds(bsp.VertexProgram):
    emits = bsp.Rows()

    def compute(self, v, incoming):
        for _ in range(v.number):
            v.emit()
        v.vote_to_halt()


def test_rows_of_ids_alone(inline, interpreted):
    with bsp.read([(5, 6), (6, 7)], inline=inline, interpreted=interpreted) as graph:
        assert graph.run(OnlyIds()).emitted.to_arrow().to_pydict() == {"id": [6, 7, 7]}


class Notes(bsp.VertexProgram):
    emits = bsp.Rows(note=object, word=str)

    def compute(self, v, incoming):
        note = [v.number]
        v.emit(note, "one")
        note.append(0)
        v.emit(note, "two")
        v.vote_to_halt()


def test_objects_are_kept_as_they_were_at_the_call(inline):
    with bsp.read([(5, 6)], inline=inline) as graph:
        rows = graph.run(Notes(), interpreted=True).emitted.to_pandas().values.tolist()
        assert rows == [[5, [0], "one"], [5, [0, 0], "two"], [6, [1], "one"], [6, [1, 0], "two"]]
        with pytest.raises(bsp.ProgramError, match="the emitted column 'note' is an object"):
            graph.run(Notes())


def test_the_command_writes_the_emitted_rows(command, tmp_path):
    (tmp_path / "g.txt").write_text("a b 4\nb c 1\na c 2\n")
    done = command(f"{ROOT}/examples/boruvka.py:Boruvka", "g.txt", "--undirected")
    header, *rows = (line.split("\t") for line in done.stdout.splitlines())
    assert (header[1:], [row[1:] for row in rows]) == (["source", "target", "weight"], [list("ac2"), list("bc1")])


FLOOD = """
import json, re, sys, threading, time
import bsp

class Flood(bsp.VertexProgram):
    emits = bsp.Rows(row=int, half=float)

    def compute(self, v, incoming):
        for row in range(20_000_000):
            v.emit(row, row / 2)
        v.vote_to_halt()

def watch():
    while True:
        peaks.append(1024 * int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]))
        time.sleep(0.01)

peaks = []
threading.Thread(target=watch, daemon=True).start()
with bsp.read([(0, 1)], inline=True, partitions=1, memory="400M", spill_dir=sys.argv[1]) as graph:
    emitted = graph.run(Flood()).emitted
    print(json.dumps([len(emitted), emitted.filter("row == 19999999").to_arrow().to_pydict(), max(peaks)]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_more_rows_than_the_budget_holds_in_one_superstep(tmp_path):
    done = subprocess.run([sys.executable, "-c", FLOOD, tmp_path], capture_output=True, text=True, check=True)
    count, last, peak = json.loads(done.stdout)
    assert (count, last) == (40_000_000, {"id": [0, 1], "row": [19_999_999] * 2, "half": [9_999_999.5] * 2})
    assert peak < 400 << 20


class Base(bsp.VertexProgram):
    emits = bsp.Rows(other=bsp.VertexId, count=np.int8)


class TooFew(Base):
    def compute(self, v, incoming):
        v.emit(0)  # here


class WrongType(Base):
    def compute(self, v, incoming):
        v.emit(0, 0.5)  # here


class TooLarge(Base):
    def compute(self, v, incoming):
        v.emit(0, 126 + v.number)  # here


class NoVertex(Base):
    def compute(self, v, incoming):
        v.emit(v.number + 1, 0)  # here


class Undeclared(bsp.VertexProgram):
    def compute(self, v, incoming):
        v.emit(0)  # here


class IsOrdered(Base):
    message = bsp.Min(int)
    ordered = True

    def compute(self, v, incoming):
        v.emit(0, 0)  # here


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (TooFew(), "the emitted row is declared"),
        (WrongType(), "the emitted row"),
        (TooLarge(), "out of bounds for int8"),
        (NoVertex(), "no vertex number 3 to emit"),
        (Undeclared(), "such as emits = bsp.Rows("),
        (IsOrdered(), "v.emit cannot be used in ordered work"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_mistake_is_explained_at_the_users_line(program, text, interpreted):
    fault = fault_of(program, inline=True, interpreted=interpreted)
    assert fault.place == (__file__, marked_line(type(program)))
    assert text in str(fault) and "interpreted" not in str(fault)


@pytest.mark.parametrize("columns", [{"id": int}, {"row": np.zeros(2)}])
def test_columns_that_cannot_be_emitted(columns):
    with pytest.raises(bsp.ProgramError, match=f"emitted column.* '{next(iter(columns))}'"):
        bsp.Rows(**columns)
