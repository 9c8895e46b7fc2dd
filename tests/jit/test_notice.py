"""Who is told that compiling happens only once. A process says so once, so each test starts its own."""

import os
import subprocess
import sys

import pytest

NOTICE = "compiling, which happens only once"
PRELUDE = """
import bsp, bsp.jit.notice
bsp.jit.notice.PATIENCE_SECONDS = {patience}

@bsp.kernel
def twice(number):
    return 2 * number

@bsp.kernel
def thrice(number):
    return 3 * number
"""
SCRIPT = "twice(1), thrice(1)"
COMMAND = """
from collections.abc import Sequence

def chosen(graph: bsp.Graph, source: bsp.VertexId | Sequence[bsp.VertexId]) -> int:
    return len(source)

def doubled(graph: bsp.Graph) -> bsp.Result:
    twice(1), thrice(1)
    return graph.vertices
"""
ON_AN_ACTOR = """
import logging, time

async def compile_slowly(peer):
    from bsp.jit.notice import NOTICE, PATIENCE_SECONDS
    with NOTICE.compiling():
        time.sleep(PATIENCE_SECONDS + 0.5)

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    bsp.run_peers(compile_slowly, peers=1)
"""


@pytest.fixture
def notices(tmp_path):
    """Counts those that a process gives, whose file `mine.py` ends with `code`."""

    def run(*arguments, code=SCRIPT, patience=0.001, cache=tmp_path / "cache"):
        (tmp_path / "mine.py").write_text(PRELUDE.format(patience=patience) + code)
        variables = os.environ | {"BSP_CACHE_DIR": str(cache), "IPYTHONDIR": str(tmp_path)}
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert NOTICE not in done.stdout
        return done.stderr.count(NOTICE)

    return run


def test_the_command_says_so_once_and_not_in_the_next_run(notices, tmp_path):
    (tmp_path / "g.txt").write_text("1 2\n")
    assert [notices("-m", "bsp", "mine:doubled", "g.txt", code=COMMAND) for _ in range(2)] == [1, 0]


def test_the_command_says_so_while_it_reads_a_file_of_ids(notices, tmp_path):
    (tmp_path / "g.txt").write_text("1 2\n")
    (tmp_path / "ids.txt").write_text("1\n")
    assert notices("-m", "bsp", "mine:chosen", "g.txt", "--source-file", "ids.txt", code=COMMAND) == 1


def test_a_notebook_says_so_once_unless_compiling_is_quick(notices, tmp_path):
    pytest.importorskip("IPython")
    assert notices("-m", "IPython", "mine.py", patience=600, cache=tmp_path / "other") == 0
    assert [notices("-m", "IPython", "mine.py") for _ in range(2)] == [1, 0]


def test_a_script_stays_quiet(notices):
    assert notices("mine.py") == 0


@pytest.mark.usefixtures("ray")
def test_the_driver_says_so_for_its_actors(notices):
    assert notices("mine.py", code=ON_AN_ACTOR, patience=600) == 1
