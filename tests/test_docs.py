"""Python in the docs is run, and so is each `bsp` command in a `sh` block. A `text` block is only shown."""

import doctest
import re
import shlex

import pytest

import bsp
from tests.graphs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    with bsp.read([(1, 2)], inline=True) as graph:
        kinds = [
            bsp,
            graph,
            graph.vertices,
            bsp.VertexProgram,
            bsp.Vertex,
            bsp.Master,
            bsp.Peer,
            bsp.Partition,
            bsp.Adjacency,
        ]
        names = {name for kind in kinds for name in dir(kind) if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text())) == set()


def test_the_packages_own_example():
    assert doctest.testmod(bsp) == (0, 3)
