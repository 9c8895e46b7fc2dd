"""Nothing stale runs, and nothing is compiled twice."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core import event

import bsp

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


def test_a_new_field_value_compiles_nothing(tmp_path, command, monkeypatch):
    monkeypatch.setenv("BSP_CACHE_DIR", str(cache := tmp_path / "cache"))  # other processes write to the usual one
    (tmp_path / "g.txt").write_text("1 2\n")
    write_sources(tmp_path, 0, 5, "+")
    command("edited:Program", "g.txt", "--inline")
    assert (before := set(cache.iterdir()))
    assert command("edited:Program", "g.txt", "--inline", "--factor", "3").stdout.splitlines()[1] == "1\t21"
    assert set(cache.iterdir()) == before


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


@pytest.mark.parametrize("decorator", ["numba.vectorize", "numba.vectorize(['int64(int64)'])", "numba.njit"])
def test_edits_and_globals_count_in_code_that_reaches_numbas_own_functions(inline, decorator):
    source = f"""
import bsp, numba
@{decorator}
def scaled(x): return x * FACTOR
def helper(x): return scaled(x) + {{}} + OFFSET
class Program(bsp.VertexProgram):
    state = bsp.State(value=0)
    def compute(self, v, incoming):
        v.state.value = self.method(3)
        v.vote_to_halt()
    def method(self, x): return helper(x)
"""
    scope = {"__name__": "notebook", "FACTOR": 2, "OFFSET": 0}
    with bsp.read([(1, 2)], inline=inline, partitions=1) as graph:

        def value(**changes):
            scope.update(changes)
            return graph.run(scope["Program"]()).to_dict()[1]

        exec(source.format(10), scope)
        assert [value(), value(OFFSET=100, FACTOR=3)] == [16, 119]
        exec(source.format(20), scope)
        assert value() == 129


def test_a_users_kernel_sees_a_changed_global_in_the_next_run(inline):
    source = "import bsp\n@bsp.kernel\ndef read(): return VALUE\nasync def program(peer): return read()"
    exec(source, scope := {"__name__": "notebook"})
    for scope["VALUE"] in (1, 2):
        assert bsp.run_peers(scope["program"], peers=1, inline=inline) == [scope["VALUE"]]


def run_a_kernel(**environment):
    inherited = {name: value for name, value in os.environ.items() if name not in ("BSP_CACHE_DIR", "XDG_CACHE_HOME")}
    words = sys.executable, "-c", "import bsp; print(bsp.kernel(lambda: 7)())"
    return subprocess.run(words, env=inherited | environment, capture_output=True, text=True, umask=0)


@pytest.mark.parametrize("mode", [0o770, 0o1777])
def test_a_cache_that_others_can_write_to_is_refused(tmp_path, mode):
    tmp_path.chmod(mode)
    assert f"InputError: other users can write to {tmp_path}" in run_a_kernel(BSP_CACHE_DIR=str(tmp_path)).stderr
    assert not os.listdir(tmp_path)


def test_the_default_cache_is_private_and_runs_no_entry_that_others_could_have_written(tmp_path):
    assert run_a_kernel(HOME=str(tmp_path)).stdout == "7\n"
    (entry,) = tmp_path.glob("**/bsp/" + "?" * 32)
    assert (entry.parent.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    entry.write_bytes(b"cbuiltins\nprint\n(S'planted'\ntR.")
    entry.chmod(0o666)
    assert run_a_kernel(HOME=str(tmp_path)).stdout == "7\n"


def test_a_called_function_gets_constants_only_if_its_types_depend_on_them():
    def item(values, position):
        return values[position]

    assert bsp.kernel(lambda mixed, same: (item(mixed, 1), item(same, 0) + item(same, 1)))((1, "a"), (2, 3)) == ("a", 5)


def test_a_cached_kernel_that_uses_numpy_does_not_load_scipy(tmp_path):
    script = (
        "import sys, bsp, numpy as np\n"
        "find = bsp.kernel(lambda values: np.searchsorted(values, 2.5) + values.argmax())\n"
        "print(find(np.arange(5.0)), 'scipy.linalg' in sys.modules)"
    )
    (tmp_path / "cache").mkdir(0o700)
    environment = os.environ | {"BSP_CACHE_DIR": str(tmp_path / "cache")}
    _, second = (subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) for _ in "12")
    assert second == "7 False\n"


class Parent(bsp.VertexProgram):
    state = bsp.State(count=0)
    shared = bsp.Shared(step=1)
    BONUS = 10

    def compute(self, v, incoming):
        v.state.count += 1
        v.vote_to_halt()


class Child(Parent):
    def compute(self, v, incoming):
        Parent.compute(self, v, incoming)
        v.state.count += v.shared.step + Parent.BONUS


def test_a_program_that_calls_its_parent_is_compiled_once_and_still_sees_its_edits(monkeypatch):
    with bsp.read([(1, 2)], inline=True) as graph:
        assert graph.run(Child()).to_dict() == {1: 12, 2: 12}
        with event.install_recorder("numba:compile") as compilations:
            graph.run(Child())
        assert not compilations.buffer
        monkeypatch.setattr(Parent, "BONUS", 20)
        assert graph.run(Child()).to_dict() == {1: 22, 2: 22}


class Rates:
    TAX = 1


def test_a_namespace_that_is_used_under_another_name_still_counts(monkeypatch):
    def taxed(amount):
        rates = Rates
        return amount + rates.TAX

    assert bsp.kernel(taxed)(1) == 2
    monkeypatch.setattr(Rates, "TAX", 5)
    assert bsp.kernel(taxed)(1) == 6
