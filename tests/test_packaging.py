"""bsp has one top-level name, however it is installed."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.graphs import ROOT, TEN_PAGES, TEN_PAGES_RANKS, table

SOURCES = "bsp", "algorithms", "pyproject.toml", "hatch_build.py", "README.md"


@pytest.fixture
def checkout(tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


def installed(checkout, kind):
    """A folder like site-packages, with the wheel of that kind unpacked in it."""
    script = f"from hatchling.build import build_{kind} as build; print(build('..'))"
    wheel = subprocess.check_output([sys.executable, "-c", script], cwd=checkout, text=True).strip()
    zipfile.ZipFile(checkout.parent / wheel).extractall(site := checkout.parent / "site")
    return site


def top_level_names(folder):
    return [name for name in os.listdir(folder) if not name.endswith(".dist-info")]


def ranks_beside_own_algorithms(folder, search_path):
    """Runs PageRank on Ray, in a project whose own package `algorithms` calls bsp's."""
    (folder / "algorithms").mkdir(parents=True)
    (folder / "algorithms" / "mine.py").write_text(
        "import bsp.algorithms\n"
        "async def home(peer): return bsp.__file__\n"
        "def ranks(graph):\n"
        f"    assert graph.run_peers(home) == [{str(search_path / 'bsp' / '__init__.py')!r}]\n"
        "    return bsp.algorithms.pagerank(graph, tol=0.1)\n"
    )
    words = sys.executable, "-m", "bsp", "algorithms.mine:ranks", TEN_PAGES, "--partitions", "1"
    printed = subprocess.check_output(words, cwd=folder, env=os.environ | {"PYTHONPATH": str(search_path)}, text=True)
    return list(map(float, table(printed).values()))


def test_a_wheel_holds_only_bsp(checkout, tmp_path):
    site = installed(checkout, "wheel")
    shutil.rmtree(checkout)
    assert top_level_names(site) == ["bsp"]
    assert ranks_beside_own_algorithms(tmp_path / "project", site) == pytest.approx(TEN_PAGES_RANKS)


def test_an_editable_install_exposes_only_bsp(checkout, tmp_path):
    site = installed(checkout, "editable")
    (paths,) = top_level_names(site)
    exposed = checkout / (site / paths).read_text().strip()
    assert top_level_names(exposed) == ["bsp"]
    assert ranks_beside_own_algorithms(tmp_path / "project", exposed) == pytest.approx(TEN_PAGES_RANKS)
