"""What a notebook shows, through IPython itself. It runs in a process of its own, as it changes the interpreter."""

import json
import subprocess
import sys

import pytest

pytest.importorskip("IPython")
pytest.importorskip("matplotlib")

SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

shell, shown = InteractiveShell.instance(colors="nocolor"), []
for cell in json.load(sys.stdin):
    with capture_output() as captured:
        value = shell.run_cell(cell).result
    shown.append([captured.stdout, repr(shell.display_formatter.format(value)[0].get("image/png"))[:16]])
print(json.dumps(shown))
"""
CELLS = {
    "setup": "import bsp\nfrom bsp.algorithms import wcc\ngraph = bsp.read([(1, 2)], inline=True)",
    "program": """
class Mixed(bsp.VertexProgram):
    def compute(self, v, incoming):
        best = 0
        if v.number:
            best = (1, 2)
        print(best)

graph.run(Mixed())""",
    "input": "def load():\n    return bsp.read('no such file', inline=True)\nload()",
    "plot": "wcc(graph).plot()",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        cells = json.dumps(list(CELLS.values()))
        done = subprocess.run([sys.executable, "-c", SHELL], input=cells, capture_output=True, text=True, check=True)
    return dict(zip(CELLS, json.loads(done.stdout), strict=True))


@pytest.mark.parametrize(
    ("cell", "texts"),
    [
        ("program", ["graph.run(Mixed())", "ProgramError", "the variable 'best' holds", "best = (1, 2)"]),
        ("input", ["load()", "return bsp.read(", "InputError", "no such file"]),
    ],
)
def test_an_error_is_the_users_lines_and_the_message(shown, cell, texts):
    printed, _ = shown[cell]
    assert [text for text in texts if text not in printed] == []
    assert len(printed.splitlines()) <= 8


def test_a_plot_is_shown_as_a_picture(shown):
    _, picture = shown["plot"]
    assert "PNG" in picture
