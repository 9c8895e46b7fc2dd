import os
import subprocess
import sys

import psutil
import pytest

from bsp.runtime.machine import usable_cpus

pytestmark = pytest.mark.skipif(usable_cpus() < 2, reason="it needs a second core")


def children_of(cache, *arguments):
    """The processes that a command started, and what it printed."""
    words, seen = [sys.executable, "-m", "bsp", *map(str, arguments)], set()
    process = psutil.Popen(words, env=os.environ | {"BSP_CACHE_DIR": str(cache)}, stdout=subprocess.PIPE, text=True)
    while True:
        seen.update(process.children())
        try:
            return seen, process.communicate(timeout=0.05)[0]
        except subprocess.TimeoutExpired:
            continue


def test_only_a_first_command_starts_a_second_compiler_and_none_outlives_it(tmp_path):
    (edges := tmp_path / "g.txt").write_text("1 2\n3 4\n")
    failed, _ = children_of(tmp_path / "cache", "pagerank", tmp_path / "absent.txt")
    first, printed = children_of(tmp_path / "other", "wcc", edges)
    later, again = children_of(tmp_path / "other", "wcc", edges)
    assert (len(first), len(later)) == (1, 0)
    assert not any(child.is_running() for child in failed | first)
    assert printed == again and printed.split()[2:] == ["1", "1", "2", "1", "3", "3", "4", "3"]
