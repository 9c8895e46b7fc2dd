"""Groups duplicate records in a Ray dataset. Records that share an e-mail address or a phone are the same customer."""

import ray

import bsp
from bsp.algorithms import wcc

CUSTOMERS = [
    {"record": "r1", "email": "one@example.org", "phone": "555-0100"},
    {"record": "r2", "email": "two@example.org", "phone": "555-0100"},
    {"record": "r3", "email": "two@example.org", "phone": "555-0101"},
    {"record": "r4", "email": "three@example.org", "phone": "555-0102"},
]


def links(row):
    """Keys start with `~`, which sorts after the records, so each group is named after its first record."""
    return [{"source": row["record"], "target": f"~{key}:{row[key]}"} for key in ("email", "phone")]


def group(records):
    with bsp.read(records.flat_map(links)) as graph:
        return wcc(graph).to_ray().filter(lambda row: not row["id"].startswith("~"))


if __name__ == "__main__":
    bsp.connect()  # before Ray Data starts a Ray with its own defaults
    print(sorted((row["id"], row["component"]) for row in group(ray.data.from_items(CUSTOMERS)).take_all()))
