"""Ranks the core of a crawl, and again after 1% of its links change: crawl_core.py [CRAWL [OUTPUT]]"""

import sys
from pathlib import Path

import bsp
from bsp.algorithms import largest_component, pagerank

SAMPLE = Path(__file__).with_name("ten_pages.txt")


def main(crawl=SAMPLE, output="core.parquet"):
    with bsp.read(crawl) as pages:
        core = largest_component(pages.simple(), strong=True)
        before = pagerank(core)
        gone = core.edges.head(max(core.num_edges // 100, 1)).to_arrow()
        new = gone.rename_columns(["target", "source"])  # these stand in for what the next crawl finds
        changed = core.with_edges(add=new, remove=gone)
        after = pagerank(changed, start=before)
        changed.table(before=before, after=after, links=changed.degrees["in_degree"]).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
