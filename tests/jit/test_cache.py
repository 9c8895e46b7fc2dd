"""Nothing stale runs, and nothing is compiled twice."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

import bsp
from bsp.jit import cache

PROGRAM = """
import dataclasses, bsp, edited_rules
OFFSET = {offset}
@dataclasses.dataclass
class Program(bsp.VertexProgram):
    factor: float = 1.0
    state = bsp.State(value=0.0)
    def compute(self, v, incoming):
        v.state.value = self.factor * edited_rules.rule(v.number) + OFFSET
        v.vote_to_halt()
"""
RULES = "import numpy\nTABLE = numpy.array([{entry}, 0])\ndef rule(number):\n    return TABLE[number] {operator} 2\n"
EDITS = [(0, 5, "+", 7), (100, 5, "+", 107), (100, 6, "+", 108), (100, 6, "*", 112)]


def write_sources(folder, offset, entry, operator):
    (folder / "edited.py").write_text(PROGRAM.format(offset=offset))
    (folder / "edited_rules.py").write_text(RULES.format(entry=entry, operator=operator))


def test_each_edit_takes_effect_in_a_new_process(tmp_path, command):
    (tmp_path / "g.txt").write_text("1 2\n")
    for *edit, expected in EDITS:
        write_sources(tmp_path, *edit)
        done = command("edited:Program", "g.txt", "--inline", env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
        assert done.stdout.splitlines()[1] == f"1\t{expected}", done.stderr


def test_each_edit_takes_effect_on_a_graph_that_stays_open(tmp_path, monkeypatch, inline):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with bsp.read([(1, 2)], inline=inline, partitions=1) as graph:
        for *edit, expected in EDITS:
            write_sources(tmp_path, *edit)
            for name in ("edited", "edited_rules"):
                sys.modules.pop(name, None)
            importlib.invalidate_caches()
            module = importlib.import_module("edited")
            assert graph.run(module.Program()).to_dict()[1] == expected
        sys.modules["edited_rules"].TABLE[0] = 1
        assert graph.run(module.Program()).to_dict()[1] == 102


def test_a_new_field_value_compiles_nothing(tmp_path, command):
    (tmp_path / "g.txt").write_text("1 2\n")
    write_sources(tmp_path, 0, 5, "+")
    command("edited:Program", "g.txt", "--inline")
    before = set(cache.directory().iterdir())
    assert command("edited:Program", "g.txt", "--inline", "--factor", "3").stdout.splitlines()[1] == "1\t21"
    assert set(cache.directory().iterdir()) == before


def test_code_from_the_cache_runs_without_all_of_numba_and_survives_damage(tmp_path):
    script = """
import sys, bsp
@bsp.kernel
def distinct(count):
    return len({str(i % 3): i for i in range(count)})
@bsp.kernel
def double(x):
    return 2 * x
print(double(4), "numba.np.linalg" in sys.modules, distinct(9))
"""

    def run():
        environment = os.environ | {"BSP_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True).stdout

    assert [run(), run()] == ["8 True 3\n", "8 False 3\n"]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert run() == "8 True 3\n"


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def test_a_kernel_compiles_the_plain_functions_that_it_calls():
    assert bsp.kernel(lambda values: factorial(values[0]))(np.array([5])) == 120
    with pytest.raises(IndexError):
        bsp.kernel(lambda values: values[3], checked=True)(np.array([5]))
