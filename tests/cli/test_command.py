import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.graphs import ROOT, TEN_PAGES, TEN_PAGES_RANKS, table


def numbers(text):
    return [float(cell) for cell in table(text).values()]


def test_the_published_table_on_ray_with_sixteen_partitions(command, tmp_path):
    done = command("pagerank", TEN_PAGES, "--tol", "0.1", "--partitions", "16", "--stats", "stats.json", "--threads", 8)
    assert done.returncode == 0
    assert done.stdout.startswith("id\trank\n")
    assert list(table(done.stdout)) == [str(page) for page in range(1, 11)]
    assert numbers(done.stdout) == pytest.approx(TEN_PAGES_RANKS, rel=1e-6)
    assert "10 vertices, 28 edges" in done.stderr
    assert len(done.stderr.splitlines()) == 2

    stats = json.loads((tmp_path / "stats.json").read_text(), parse_constant=pytest.fail)
    assert (stats["vertices"], stats["edges"], stats["converged"]) == (10, 28, True)
    assert [step["voted"] for step in stats["supersteps"]] == [0, 2, 4, 6, 9, 10]
    assert {(step["active"], step["messages"]) for step in stats["supersteps"]} == {(10, 28)}
    assert all(step["bytes"] > 0 and step["seconds"] > 0 for step in stats["supersteps"])


@pytest.mark.parametrize("output", ["next.tsv", "next.csv", "next.tsv.gz", "next"])
def test_links_read_back_in_and_carry_on(command, output):
    command("pagerank", TEN_PAGES, "--inline", "--partitions", "3", "--iterations", "2", "--links", "-o", output)
    done = command("pagerank", output, "--inline", "--iterations", "3")
    assert numbers(done.stdout) == pytest.approx(TEN_PAGES_RANKS, rel=1e-6)


def test_top_and_standard_input(command):
    done = command("pagerank", "-", "--inline", "--partitions", "2", "--top", "3", input="a z\nb z\nc z\nz y\n")
    assert list(table(done.stdout)) == ["y", "z", "a"]


def test_the_cap_gives_status_3_and_still_writes(command):
    done = command("pagerank", TEN_PAGES, "--inline", "--max-supersteps", "6")
    assert done.returncode == 3
    assert numbers(done.stdout) == pytest.approx(TEN_PAGES_RANKS, rel=1e-6)
    assert "NOT converged" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pagerank", "absent.txt"], "absent.txt"),
        (["pagerank", "bad.txt"], "bad.txt, line 3"),
        (["pagerank", "bad.txt", "--damping", "1.5"], "damping .* 1.5"),
        (["pagerank", "bad.txt", "--tol", "small"], "--tol"),
        (["pagerank", "bad.txt", "--partitions", "0"], "--partitions"),
        (["pagerank", "bad.txt", "--tolerance", "1"], "--tolerance"),
        (["pagerank", "bad.txt", "--personalize", "1=-2"], "'1' .* -2"),
        (["pagerank", "bad.txt", "--checkpoint-every", "2"], "--checkpoint-dir"),
        (["pagerank", "bad.txt", "-o", "nowhere/out.tsv"], "cannot write nowhere/out.tsv"),
        (["pagerank", "bad.txt", "-o", "bad.txt/out"], "cannot write bad.txt/out"),
        (["pagerank", "bad.txt", "-o", "/proc/out.tsv"], "cannot write /proc/out.tsv"),
        (["pagerank", "bad.txt", "-o", "out.xlsx"], r"\.tsv, \.csv, \.parquet"),
        (["pagerank", "bad.txt", "--stats", "nowhere/stats.json"], "cannot write nowhere/stats.json"),
        (["pagerank", "bad.txt", "--format", "dot"], "--format"),
        (["pagerank"], "INPUT"),
        (["pagernak", "bad.txt"], "did you mean pagerank"),
        (["absent:Program", "bad.txt"], "no module 'absent'"),
        (["pagerank", "\x1b[2J.txt"], r"\\x1b"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, tmp_path, arguments, message):
    (tmp_path / "bad.txt").write_text("1 2\n1 3\n2\n3 1\n")
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f"bsp: .*{message}.*\n", done.stderr)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.txt"]


PROGRAM = '''
from dataclasses import dataclass
import bsp

@dataclass(frozen=True)
class Scale(bsp.VertexProgram):
    """Multiply values."""
    chosen: bsp.VertexId
    by_factor: float = 2.0
    loud: bool = False
    state = bsp.State(size=1.0)

    def compute(self, v, incoming):
        if self.loud:
            print("hello")
        if v.number == self.chosen:
            v.state.size *= v.weighted_degree / self.by_factor
        v.vote_to_halt()
'''


def test_a_users_program_gets_its_fields_as_options(command, tmp_path):
    (tmp_path / "mine.py").write_text(PROGRAM)
    (tmp_path / "g.txt").write_text("a b 1.5\nb a 6.0\n")
    (tmp_path / "v.csv").write_text("id,size\nb,10\nc,7\n")
    done = command("mine:Scale", "g.txt", "--chosen", "b", "--by-factor", "4", "--loud", "--vertices", "v.csv")
    assert done.stdout == "id\tsize\na\t1\nb\t15\nc\t7\n"
    assert done.stderr.count("hello") == 3
    assert "Multiply values." in command("mine.py:Scale", "--help").stdout


def test_a_failed_run_leaves_its_output_untouched_even_if_that_is_the_input(command, tmp_path):
    (tmp_path / "mine.py").write_text(PROGRAM)
    (tmp_path / "g.txt").write_text("a b\na c\n")
    done = command("mine:Scale", "g.txt", "--chosen", "b", "--by-factor", "0", "--inline", "-o", "g.txt")
    assert done.returncode == 1
    assert "mine.py, line 17: ZeroDivisionError" in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "g.txt").read_text() == "a b\na c\n"


def test_help_imports_neither_ray_nor_numba(command):
    done = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pagerank" in done.stdout
    assert "click" in imported
    assert not imported & {"ray", "numba", "pandas"}


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "g.txt").write_text("".join(f"{i} {i + 1}\n" for i in range(100_000)))
    pipeline = f"set -o pipefail; {sys.executable} -m bsp pagerank g.txt --inline --iterations 1 | head -n 1"
    done = subprocess.run(["bash", "-c", pipeline], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (0, "id\trank\n", 2)


def test_a_terminal_shows_progress_and_then_a_short_table_of_plain_text(tmp_path):
    rows = [f"page{i}\tpage{(i * i) % 50}\n" for i in range(50)]
    (tmp_path / "g.tsv").write_text("".join(rows) + "[red]\x1b[2Jx\tpage1\n")
    screen, terminal = pty.openpty()
    words = [sys.executable, "-m", "bsp", "pagerank", "g.tsv", "--inline", "--iterations", "100000"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "150"}
    process = subprocess.Popen(words, cwd=tmp_path, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError), open(screen, "rb", buffering=0) as stream:  # how Linux ends a terminal's output
        while chunk := stream.read(4096):
            shown += chunk
    assert process.wait() == 0
    text = shown.decode()
    assert "loading" in text
    assert re.search(r"superstep [\d,]+, \d+ of 51 vertices converged, largest change", text)
    assert r"[red]\x1b[2Jx" in text
    assert len(re.findall(r"^page\d+ +[\d.]+\r$", text, re.MULTILINE)) == 19
    assert "first 20 rows" in text


def test_another_package_adds_a_command_by_an_entry_point(command, tmp_path):
    (tmp_path / "extra.py").write_text("def size(graph, *, factor: int = 1): return factor * graph.num_edges")
    (metadata := tmp_path / "extra-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[bsp.algorithms]\ngraph-size = extra:size\n")
    assert command("graph-size", TEN_PAGES, "--factor", 2).stdout == "56\n"
    assert "graph-size" in command("--help").stdout


@pytest.mark.parametrize(
    ("name", "options"),
    [("cdlp", ["--iterations", 1]), ("cdlp", ["--iterations", -1]), ("pagerank", ["--start", "start.tsv"])],
)
def test_a_copy_of_a_built_in_behaves_as_it_does(command, tmp_path, name, options):
    (tmp_path / "copied.py").write_text((ROOT / "algorithms" / f"{name}.py").read_text())
    (tmp_path / "g.txt").write_text("1 2 0.5\n2 3 1.5\n3 1 unknown\n")
    (tmp_path / "start.tsv").write_text("id\trank\n1\t2\n")
    original, copy = (command(target, "g.txt", *options) for target in (name, f"copied:{name}"))
    assert re.search("still changing|at least 0|earlier ranks matched", copy.stderr)
    assert (copy.returncode, copy.stdout) == (original.returncode, original.stdout)
    assert copy.stderr.splitlines()[:3] == original.stderr.splitlines()[:3]
