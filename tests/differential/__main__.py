"""Runs vertex programs compiled, in many settings, and compares each outcome with the interpreter's.

    python -m tests.differential [--seeds 1 2 3] [--settings 20] [--only PROGRAM]

The checked mode belongs to a whole process, and a bad pointer may end one, so programs run in child processes.
"""

import argparse
import collections
import gc
import json
import logging
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import bsp
from tests.differential import features, settings
from tests.differential.programs import program_with
from tests.graphs import ROOT

SEED, SETTINGS_EACH = 0, 4
"""As the tests run it."""


def outcome(result, is_ordered):
    steps = {step.superstep: (step.active, step.voted, step.messages) for step in result.history}
    return {
        "rows": result.to_arrow().to_pylist(),
        "edge state": None if result.edges is None else result.edges.to_arrow().to_pylist(),
        "emitted": None if result.emitted is None else result.emitted.to_arrow().to_pylist(),
        "graph": (result.graph.undirected, result.graph.edges.to_arrow().to_pylist()),
        "aggregated": repr(result.aggregated),
        "converged": result.converged,
        "supersteps": {} if is_ordered else steps,
    }


def run(graph, program, choice, setting, **options):
    options["weighted"] = choice["weights"] != "ignored"
    graph = graph.sort_edges() if setting["rows"] == "by sort_edges" else graph
    if setting["active"] == "all" or program.halting is bsp.Halting.UNANIMOUS:
        return graph.run(program, **options)
    active = [vertex for vertex in range(0, 2 * settings.VERTICES, 2) if vertex % 46 == 0 or 100 < vertex < 130]
    if setting["active"] == "a result":
        active = graph.join(dict.fromkeys(active, 1)).drop_nulls()
    return graph.run(program, active=active, only_visited="visited" in setting["active"], **options)


def compare(choice, setting, seed):
    """Returns the ways in which messages were delivered."""
    program, is_ordered = program_with(choice), choice["halting"] == "ordered"
    table = settings.edge_table(seed, setting["rows"] == "sorted")
    if choice["weights"] == "absent":
        table = table.drop_columns("weight")
    with settings.read(table, setting, inline=True, partitions=1, interpreted=True) as plain:
        expected = outcome(run(plain, program, choice, setting), is_ordered)
    with tempfile.TemporaryDirectory() as name, settings.engine(setting):
        folder, options, first_step = Path(name), {}, 0
        if setting["start"] == "resumed":
            options = {"checkpoint_dir": folder / "checkpoints", "checkpoint_every": 1 if is_ordered else 2 + seed % 4}
            with settings.read(table, setting, inline=True, partitions=2, **options) as earlier:
                stopped = run(earlier, program, choice, setting, max_supersteps=options["checkpoint_every"] + 1)
            first_step = 0 if stopped.converged else options["checkpoint_every"]
        with settings.graph_in(setting, table, folder, **options) as graph:
            result = run(graph, program, choice, setting)
            found = outcome(result, is_ordered)
    assert result.history[0].superstep == first_step, "it did not resume"
    expected["supersteps"] = {step: counts for step, counts in expected["supersteps"].items() if step >= first_step}
    assert not (different := [part for part in expected if found[part] != expected[part]]), f"{different} differ"
    return {way for step in result.history for way in step.delivery}


def run_here(planned):
    """Returns whether all agree."""
    logging.disable(logging.WARNING)
    ways, failures = collections.Counter(), 0
    for seed, (choice, its_settings) in planned:
        print(json.dumps(choice), flush=True)  # before it runs, in case it ends the process
        for position, setting in enumerate(its_settings):
            try:
                ways.update(compare(choice, setting, seed + position))
            except Exception:
                failures += 1
                print(f"FAILED in {json.dumps(setting)}\n{traceback.format_exc()}", flush=True)
    print(f"{sum(len(some) for _, (_, some) in planned)} runs, {failures} wrong; deliveries: {dict(ways)}")
    return not failures


def run_in_child(planned, **options):
    """These programs must all be checked, or all unchecked."""
    (bounds,) = {choice["bounds"] for _, (choice, _) in planned}
    variables = os.environ | {"BSP_CHECK_BOUNDS": str(int(bounds == "checked"))}
    words = [sys.executable, "-X", "faulthandler", "-m", "tests.differential", "--child"]
    return subprocess.run(words, input=json.dumps(planned), text=True, env=variables, cwd=ROOT, **options)


def by_bounds(seed, settings_each):
    """The cases of each mode, each with the seed of its graphs."""
    planned = list(enumerate(features.cases(seed, settings_each), 1000 * seed))
    return {mode: [case for case in planned if case[1][0]["bounds"] == mode] for mode in features.PROGRAM["bounds"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[SEED], help="each gives about 35 programs")
    parser.add_argument("--settings", type=int, default=SETTINGS_EACH, help="for each program, at least")
    parser.add_argument("--only", type=json.loads, default={}, help='features, such as {"halting": "ordered"}')
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        gc.set_threshold(1_000_000)  # as the command does
        return not run_here(json.load(sys.stdin))
    statuses = []
    for seed in given.seeds:
        for planned in by_bounds(seed, given.settings).values():
            if wanted := [case for case in planned if given.only.items() <= case[1][0].items()]:
                statuses.append(run_in_child(wanted).returncode)
    return "no program has these features" if not statuses else any(statuses)


if __name__ == "__main__":
    sys.exit(main())
