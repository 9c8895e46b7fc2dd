"""What a small graph waits for: Ray, imports and the compiler."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import measure
from benchmarks.report import Row

TEN_PAGES = Path(__file__).parents[1] / "examples" / "ten_pages.txt"
IDLE_RAY = "import bsp; bsp.connect()"
FIRST_COMPILE = """
import time, bsp
from bsp import algorithms
from bsp.algorithms.pagerank import PageRank
UNSEEN = time.time()
class New(PageRank):
    def teleport_share(self, v):
        return 1.0 if UNSEEN else 0.0
with bsp.read([(1, 2), (2, 3), (3, 1)], inline=True) as graph:
    algorithms.pagerank(graph)
    started = time.perf_counter()
    graph.run(New())
    print(time.perf_counter() - started)
"""


def compare(setup):
    edges = setup.scratch / "small.txt"
    rows = [line.split() for line in TEN_PAGES.read_text().splitlines() if line[:1].isdigit()]
    edges.write_text("".join(f"{page} {link}\n" for page, _, *links in rows for link in links))
    commands = {
        "ray": [*measure.BSP, "pagerank", TEN_PAGES, "--address", "local"],
        "idle": [sys.executable, "-c", IDLE_RAY],
        "inline": [*measure.BSP, "pagerank", edges, "--inline"],
        "networkx": measure.peer("small_networkx", edges),
    }
    printed = {name: measure.run(command)[1] for name, command in commands.items()}
    ours, theirs = (
        [float(line.split()[1]) for line in printed[name].splitlines()[-10:]] for name in ("inline", "networkx")
    )
    measure.require(all(abs(a - b) < 1e-5 for a, b in zip(ours, theirs, strict=True)), "NetworkX gives other ranks")
    seconds = measure.in_turns(commands, 3 * setup.rounds)
    yield Row("ten pages on Ray", "starting and stopping the same Ray", seconds["ray"], seconds["idle"])
    yield Row("ten pages inline", "networkx", seconds["inline"], seconds["networkx"])
    first = statistics.median(_with_an_empty_cache(commands["inline"], setup.scratch) for _ in range(setup.rounds))
    yield "first `bsp pagerank` after installing", "", f"{first:.2f} s", "", ""
    edges.write_text("source,target,weight\n1,2,0.5\n2,3,1.5\n3,1,2.5\n")
    route = [*measure.BSP, "route", edges, "--source", 1, "--target", 3]
    first = statistics.median(_with_an_empty_cache(route, setup.scratch) for _ in range(setup.rounds))
    yield "first `bsp route` after installing", "", f"{first:.2f} s", "", ""
    yield (
        "first compilation of a new program",
        "",
        f"{measure.reported([sys.executable, '-c', FIRST_COMPILE]):.2f} s",
        "",
        "",
    )


def _with_an_empty_cache(command, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return measure.run(["env", f"BSP_CACHE_DIR={folder}", *command])[0]
