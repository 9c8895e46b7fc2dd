"""NetworkX's own tests, with every call that bsp offers sent to bsp."""

import json
import os
import subprocess
import sys

from bsp.networkx_backend import backend_info
from bsp.networkx_backend.differences import KNOWN_DIFFERENCES
from tests.graphs import ROOT

MODULES = [
    "centrality.tests.test_betweenness_centrality",
    "centrality.tests.test_closeness_centrality",
    "centrality.tests.test_harmonic_centrality",
    "community.tests.test_leiden",
    "community.tests.test_louvain",
    "components.tests.test_connected",
    "components.tests.test_strongly_connected",
    "components.tests.test_weakly_connected",
    "link_analysis.tests.test_pagerank",
    "shortest_paths.tests.test_unweighted",
    "shortest_paths.tests.test_weighted",
    "tests.test_cluster",
    "tests.test_core",
]


def test_networkx_passes_its_tests_on_bsp(tmp_path):
    search_path = [str(ROOT / "tests" / "networkx_backend"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "NETWORKX_TEST_BACKEND": "bsp",
        "NETWORKX_FALLBACK_TO_NX": "True",  # for the functions that those tests call beside ours
        "PASSED_BY_FUNCTION": str(tmp_path / "passed.json"),
        "PYTHONPATH": os.pathsep.join(search_path),
    }
    words = sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "counting", "-p", "no:cacheprovider", "--pyargs"
    modules = [f"networkx.algorithms.{module}" for module in MODULES]
    done = subprocess.run([*words, *modules], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    passed = json.loads((tmp_path / "passed.json").read_text())
    print(done.stdout.splitlines()[-1], passed)
    assert passed.keys() == backend_info()["functions"].keys()


def test_the_manual_lists_each_function_and_known_difference():
    page = (ROOT / "docs" / "from-networkx.md").read_text()
    assert [name for name in backend_info()["functions"] if f"`{name}`" not in page] == []
    assert [test for test in KNOWN_DIFFERENCES if f"`{test}`" not in page] == []
