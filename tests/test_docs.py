"""Python in the docs is run, and so is each `bsp` command in a `sh` block. A `text` block is only shown."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import bsp
from bsp import algorithms
from tests.graphs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "examples" / "README.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bsp ")]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") or commands(p)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch, command, ray):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": "__main__"})
    for arguments in commands(page):
        done = command(*arguments)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(ROOT / "docs" / "make_reference.py")


def test_the_reference_is_made_from_todays_docstrings(reference):
    assert (ROOT / "docs" / "api.md").read_text() == reference["page"](), "run: python docs/make_reference.py"


def test_the_reference_has_an_entry_for_everything_public():
    async def names_on_a_peer(peer):
        return [[type(item).__name__, dir(item)] for item in (peer, peer.partition, peer.partition.edges)]

    with bsp.read([(1, 2)], inline=True) as graph:
        items = {"bsp": bsp, "Graph": graph, "Result": graph.vertices, "Column": graph.vertices["id"]}
        items |= {kind.__name__: kind for kind in (bsp.VertexProgram, bsp.Vertex, bsp.Master)}
        owners = [*graph.run_peers(names_on_a_peer)[0], *([owner, dir(item)] for owner, item in items.items())]
    public = {f"{owner}.{name}" for owner, names in owners for name in names if not name.startswith("_")}
    assert public - set(re.findall(r"(?m)^(?:#+|-) `([\w.]+)", (ROOT / "docs" / "api.md").read_text())) == set()


def test_the_references_examples_run(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = "\n".join(blocks(ROOT / "docs" / "api.md", "pycon"))
    with bsp.read(reference["EXAMPLE_EDGES"], inline=True) as graph:
        scope = {"bsp": bsp, "np": np, "Path": Path, "graph": graph, "__name__": "__main__"}
        scope |= {name: getattr(algorithms, name) for name in algorithms.__all__}
        failed, tried = doctest.DocTestRunner().run(
            doctest.DocTestParser().get_doctest(examples, scope, "api", None, 0)
        )
    assert (failed, tried) == (0, examples.count(">>> "))
    assert tried > 40


def test_the_packages_own_example():
    assert doctest.testmod(bsp) == (0, 3)
