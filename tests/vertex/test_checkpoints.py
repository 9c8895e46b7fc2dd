import errno
import functools
import logging
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pytest

import bsp
from bsp.algorithms.pagerank import PageRank
from bsp.vertex import checkpoint_format, checkpoints, fingerprint
from tests.graphs import ROOT

EDGES = [*map(tuple, np.random.default_rng(0).integers(0, 60, (150, 2)).tolist())]
LAST = 9


class Offer(NamedTuple):
    value: int
    odd: bool


def greater(a, b):
    return a if (a.value, a.odd) > (b.value, b.odd) else b


class Combined(bsp.VertexProgram):
    """Depends on all that a checkpoint holds: state, votes, messages, aggregators and the master's values."""

    state = bsp.State(value=0, runs=np.zeros(2))
    message = bsp.Sum(int)
    aggregators = bsp.Aggregators(ran=bsp.Sum(int), best=bsp.Combine(Offer, greater, persistent=True))
    shared = bsp.Shared(salt=1)

    def compute(self, v, incoming):
        mixed = v.state.value * 31 + incoming + v.number + v.shared.salt + v.aggregated.ran + v.aggregated.best.value
        v.state.value = mixed % 1009
        v.state.runs[int(v.has_messages)] += 1
        v.aggregate("ran", 1)
        v.aggregate("best", Offer(v.state.value // (v.superstep + 1), v.number % 2 == 1))
        if v.superstep % 2 or v.state.value % 3 == 0:
            v.send_to_neighbors(v.state.value)
        if v.state.value % 4:
            v.vote_to_halt()

    def master(self, m):
        m.shared.salt = (m.shared.salt * 7 + m.aggregated.ran) % 101
        if m.superstep == 5:
            m.wake_all()
        if m.superstep == LAST:
            m.halt()


class Uncombined(bsp.VertexProgram):
    """Its result depends on the order of its messages, which are records."""

    state = bsp.State(value=1)
    message = bsp.Messages(Offer)

    def compute(self, v, incoming):
        for offer in incoming:
            v.state.value = (v.state.value * 31 + offer.value + offer.odd) % 1009
        if v.superstep < LAST:
            v.send_to_neighbors(Offer(v.state.value, v.number % 2 == 1))
            v.send((v.state.value + v.number) % v.num_vertices, Offer(v.number, False))
        v.vote_to_halt()


class WithObjects(bsp.VertexProgram):
    state = bsp.State(heard=[])
    message = bsp.Messages(object)

    def compute(self, v, incoming):
        v.state.heard += [message["from"][0] for message in incoming]
        if v.superstep < LAST:
            v.send_to_neighbors({"from": (f"{v.number}:{len(v.state.heard)}", None)})
        v.vote_to_halt()


@dataclass(frozen=True)
class Configured(bsp.VertexProgram):
    setting: Any = None
    state = bsp.State(count=0)

    def compute(self, v, incoming):
        v.state.count += 1
        if v.superstep == LAST:
            v.vote_to_halt()


@pytest.fixture
def run(tmp_path):
    """Runs a program with a checkpoint at every other superstep. Returns the first superstep run, and the result."""

    def run(program, edges=EDGES, start=None, **options):
        defaults = {"partitions": 3, "interpreted": True, "checkpoint_dir": tmp_path, "checkpoint_every": 2}
        with bsp.read(edges, inline=True, **defaults | options) as graph:
            result = graph.run(program, start=start)
            return result.history[0].superstep, (result.to_arrow().to_pydict(), result.aggregated, result.supersteps)

    return run


def saved(folder):
    return [path.parent for path in sorted(folder.glob("*/*/manifest"))]


@pytest.mark.parametrize(
    ("program", "interpreted"),
    [(Combined, False), (Combined, True), (Uncombined, False), (Uncombined, True), (WithObjects, True)],
)
def test_a_run_resumes_on_any_partition_count_to_the_undisturbed_answer(run, tmp_path, program, interpreted):
    _, undisturbed = run(program(), interpreted=interpreted, checkpoint_dir=None, checkpoint_every=None)
    for cap, partitions, first in (3, 3, 0), (5, 7, 2), (7, 1, 4), (9, 4, 6):
        assert run(program(), interpreted=interpreted, max_supersteps=cap, partitions=partitions)[0] == first
    assert [int(path.name[:10]) for path in saved(tmp_path)] == [6, 8]
    assert run(program(), interpreted=interpreted, partitions=2) == (8, undisturbed)
    assert os.listdir(tmp_path) == []


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


def flip_a_bit(file):
    *rest, last = file.read_bytes()
    file.write_bytes(bytes([*rest, last ^ 1]))


@pytest.mark.parametrize("file", ["part-00001", "manifest"])
@pytest.mark.parametrize("damage", [truncate, flip_a_bit, os.remove, functools.partial(os.truncate, length=0)])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, tmp_path, caplog, damage, file):
    _, undisturbed = run(Combined())
    run(Combined(), max_supersteps=7)
    damage(saved(tmp_path)[-1] / file)
    assert run(Combined()) == (4, undisturbed)
    assert ("superstep 6 is damaged" in caplog.text) == ((damage, file) != (os.remove, "manifest"))
    assert os.listdir(tmp_path) == []


def test_with_every_checkpoint_damaged_the_run_starts_again(run, tmp_path):
    undisturbed = run(Combined())
    run(Combined(), max_supersteps=7)
    for checkpoint in saved(tmp_path):
        truncate(checkpoint / "part-00002")
    assert run(Combined()) == undisturbed


def test_a_later_format_is_refused(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint_format, "VERSION", checkpoint_format.VERSION + 1)
        run(Configured(), max_supersteps=3)
    with pytest.raises(bsp.InputError, match="upgrade bsp"):
        run(Configured())


@pytest.mark.parametrize(
    "change",
    [
        {"edges": [*EDGES[:-1], (EDGES[-1][0], (EDGES[-1][1] + 1) % 60)]},
        {"edges": [(*edge, 2.0) for edge in EDGES]},
        {"undirected": True},
        {"vertices": [60]},
        {"start": {"count": {3: 1}}},
        {"program": Configured(1)},
    ],
    ids=["an edge", "weights", "undirected", "a vertex", "a start", "a parameter"],
)
def test_another_runs_checkpoints_are_neither_used_nor_deleted(run, tmp_path, change):
    run(Configured(), max_supersteps=7)
    others = saved(tmp_path)
    assert run(**{"program": Configured()} | change)[0] == 0
    assert saved(tmp_path) == others
    assert run(Configured())[0] == 6


def test_a_run_with_a_lower_cap_leaves_later_checkpoints_and_other_files(run, tmp_path):
    run(Configured(), max_supersteps=9)
    (notes := saved(tmp_path)[0].with_name("notes.txt")).touch()
    assert run(Configured(), max_supersteps=5)[0] == 0
    assert run(Configured())[0] == 8
    assert [*tmp_path.glob("*/*")] == [notes]


def test_checkpoints_outlast_a_failure_to_use_the_result(run, tmp_path):
    options = {"inline": True, "interpreted": True, "checkpoint_dir": tmp_path, "checkpoint_every": 2}
    with pytest.raises(KeyError), bsp.read(EDGES, **options) as graph:
        graph.run(Configured())
        raise KeyError
    assert run(Configured())[0] == 8


class Box:
    def __init__(self, content):
        self.content, self.itself = content, self

    def get(self):
        return self.content


def with_constant(constant):
    class Same:
        def __call__(self):
            return constant

    return Same


def inheriting(constant):
    class Parent(Configured):
        def compute(self, v, incoming):
            v.state.count = constant

    class Child(Parent):
        def compute(self, v, incoming):
            super().compute(v, incoming)

    return Child()


SETTINGS = {
    "path": lambda n: Path(f"file{n}"),
    "set": lambda n: {"a", "b", "c", f"{n}"},
    "object": Box,
    "method": lambda n: Box(n).get,
    "builtin method": lambda n: {0: n}.get,
    "namespace": lambda n: SimpleNamespace(value=[n]),
    "class": with_constant,
    "instance": lambda n: with_constant(n)(),
    "partial": lambda n: functools.partial(pow, n),
    "cached function": lambda n: functools.cache(lambda: n),
    "pattern": lambda n: re.compile("a" * 300 + str(n)),
    "long array": lambda n: np.insert(np.zeros(5000), 2500, n),
    "object array": lambda n: np.array([None, n]),
    "generator": np.random.default_rng,
    "module": lambda n: [os, re][n],
    "logger": lambda n: logging.getLogger(f"user{n}"),
    "constant set": [lambda x: x in {"a", "b", "c", "d"}, lambda x: x in {"a", "b", "c", "e"}].__getitem__,
}


def digests():
    programs = [Configured(setting(n)) for setting in SETTINGS.values() for n in (0, 1)]
    return [fingerprint.of_program(program) for program in (*programs, inheriting(0), inheriting(1), PageRank())]


def test_every_kind_of_parameter_changes_the_digest_and_no_process_does():
    assert len(set(own := digests())) == len(own)
    script = "from tests.vertex.test_checkpoints import digests; print(*digests())"
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        assert (
            subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment, text=True).split() == own
        )


def test_a_program_that_cannot_be_compared_is_never_resumed_by_another_run(run, caplog):
    program = Configured(threading.Lock())
    run(program, max_supersteps=7)
    assert run(program)[0] == 0
    assert "Configured uses a lock, which cannot be compared" in caplog.text


def test_state_that_cannot_be_saved_is_explained(run):
    class Unsavable(bsp.VertexProgram):
        state = bsp.State(held=object)

        def compute(self, v, incoming):
            v.state.held = Path()

    with pytest.raises(bsp.ProgramError, match=r"msgpack cannot carry PosixPath.*checkpoint"):
        run(Unsavable())


def test_by_default_checkpoints_take_under_a_twentieth_of_the_time(run, monkeypatch):
    clock, costs, write = [0.0], [], checkpoint_format.write

    def slow_write(file, value):
        write(file, value)
        costs.append(0.5)
        clock[0] += costs[-1]

    def slow_superstep(step):
        clock[0] += 1

    class Endless(bsp.VertexProgram):
        def compute(self, v, incoming):
            pass

    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(checkpoint_format, "write", slow_write)
    run(Endless(), checkpoint_every=None, progress=slow_superstep, max_supersteps=500)
    assert 0.03 < sum(costs) / clock[0] < 0.05


@pytest.mark.parametrize("filled_by", ["a checkpoint", "the output"])
def test_a_full_disk_fails_clearly_and_leaves_earlier_results(small_disk, tmp_path, filled_by):
    def pagerank(*options):
        words = sys.executable, "-m", "bsp", "pagerank", "../g.txt", "--partitions", 1, "-o", "ranks", "--overwrite"
        saving = ["--checkpoint-dir", "saved", "--checkpoint-every", 2] * (filled_by == "a checkpoint")
        done = small_disk.run(*words, *saving, *options, folder=tmp_path / "disk", check=False)
        return done.returncode, done.stderr

    def on_disk(script):
        return small_disk.shell(f"cd {tmp_path}/disk; {script}")

    np.savetxt(tmp_path / "g.txt", np.random.default_rng(0).integers(0, 3000, (9000, 2)), "%d")
    assert pagerank("--max-supersteps", 5)[0] == 3
    earlier = on_disk("cksum ranks/*; cat /dev/zero >filler || true; truncate -s -8192 filler")
    status, message = pagerank()
    assert status == 1
    assert re.fullmatch(f"bsp: cannot write (saved|ranks): {os.strerror(errno.ENOSPC)}", message.splitlines()[-1])
    assert on_disk("cksum ranks/*; rm filler") == earlier
    status, account = pagerank()
    assert status == 0
    assert ("resuming from the checkpoint of superstep 4" in account) == (filled_by == "a checkpoint")
    assert on_disk("find . -type f | sort").split() == ["./ranks/_SUCCESS", "./ranks/part-00000.tsv"]


def test_a_built_in_algorithms_code_is_in_its_digest(monkeypatch):
    before = fingerprint.of_program(PageRank())
    monkeypatch.setattr(PageRank, "teleport_share", lambda self, v: 2.0)
    assert fingerprint.of_program(PageRank()) != before


class Remembering(bsp.VertexProgram):
    state = bsp.State(total=0)
    shared = bsp.Shared(gift=0)

    def __init__(self):
        self.rounds, self.seen = 0, []

    def compute(self, v, incoming):
        v.state.total += v.shared.gift

    def master(self, m):
        self.rounds += 1
        self.seen.append(m.superstep)
        m.shared.gift = self.rounds + len(self.seen)
        if m.superstep == 9:
            m.halt()


def test_what_the_master_keeps_on_self_is_resumed(tmp_path, caplog):
    caplog.set_level("INFO", "bsp")
    with bsp.read([(1, 2)], inline=True, interpreted=True, checkpoint_dir=tmp_path, checkpoint_every=2) as graph:
        graph.run(Remembering(), max_supersteps=5)
        assert graph.run(Remembering()).to_dict()[1] == 2 * sum(range(10))
    assert "resuming from the checkpoint of superstep 4" in caplog.text


def test_what_the_master_keeps_on_self_is_reset_by_a_restart(ray, tmp_path):
    class Dying(Remembering):
        def compute(self, v, incoming):
            if v.superstep == 5 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)
            super().compute(v, incoming)

    with bsp.read([(1, 2)], partitions=1, interpreted=True) as graph:
        assert graph.run(Dying()).to_dict()[1] == 2 * sum(range(10))
