"""Runs bsp beside its peers, checks that their answers agree, and prints a Markdown table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks import report

SUITES = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "def compare(" in path.read_text())


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("graphs"), help="where graphs are kept")
    parser.add_argument(
        "--graphs", nargs="+", metavar="NAME", help="in place of each suite's own, such as web18, or files"
    )
    parser.add_argument("--peers", nargs="+", metavar="NAME", help="only these libraries")
    parser.add_argument("--patterns", nargs="+", metavar="NAME", help="only these, such as diamond, query-8 or memory")
    parser.add_argument("--patience", type=float, default=300, help="the seconds that a peer gets for one pattern")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contender takes; the median counts")
    parser.add_argument("--gap", type=Path, help="a build of the GAP benchmark suite, with pr_spmv and converter")
    parser.add_argument("--ligra", type=Path, help="Ligra's folder of applications, built with OPENMP=1")
    parser.add_argument("--graphx", action="store_true", help="add Spark GraphX; needs pyspark and Java")
    setup = parser.parse_args()
    if unknown := set(setup.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")

    with tempfile.TemporaryDirectory() as scratch:
        setup.scratch = Path(scratch)
        for suite in (importlib.import_module(f"benchmarks.{name}") for name in setup.suites or SUITES):
            header = getattr(suite, "HEADER", report.HEADER)
            print(
                f"\n{suite.__doc__.splitlines()[0]}\n",
                report.line(header),
                report.line(["---"] * len(header)),
                sep="\n",
            )
            for row in suite.compare(setup):
                print(report.line(row.cells() if isinstance(row, report.Row) else row), flush=True)


main()
