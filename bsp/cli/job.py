"""One run of the command: check the arguments and the outputs, load, compute, write."""

import logging
import sys
import time
from collections.abc import Sequence
from typing import Any

import bsp
from bsp.cli.catalog import FOR_EVERY_VERTEX, Algorithm
from bsp.cli.compiling_ahead import compiling_ahead
from bsp.cli.outputs import OutputOptions, Outputs
from bsp.cli.progress import Progress
from bsp.errors import InputError
from bsp.runtime import inline, machine, session

NOT_CONVERGED = 3
LARGEST_INLINE_BYTES = 256 << 20
"""Where Ray would use more cores than one process does, less text than this is done before that repays its start."""

log = logging.getLogger(__name__)


def run_job(
    name: str,
    algorithm: Algorithm,
    arguments: dict[str, Any],
    inputs: Sequence[str],
    options: dict[str, Any],
    output_options: OutputOptions,
    progress: Progress,
) -> int:
    """`arguments` are for the algorithm, and `options` for `bsp.read`. Returns the exit status."""
    started = time.perf_counter()
    if name == "save" and output_options.output is None:
        raise InputError("say where to save the graph, with -o graph.bsp")
    outputs = Outputs(output_options, algorithm.makes_a_graph)
    sys.stdout = sys.stderr  # what programs and Ray print is no part of the result
    defaults = {parameter.name: parameter.default for parameter in algorithm.parameters}
    if options.get("weight") and defaults.get("weighted") is False:
        arguments["weighted"] = True  # naming the weights asks for them
    if algorithm.declaration.prepare:
        arguments = algorithm.declaration.prepared(defaults | arguments)
    mentioned = algorithm.declaration.columns_for(defaults | arguments)
    options["edge_columns"] = [*(options.get("edge_columns") or ()), *(name for name in mentioned if name != "weight")]
    weighted = "weight" in mentioned or arguments.get(
        "weighted", options.get("weighted", algorithm.declaration.weights)
    )
    options["weighted"] = None if outputs.writes_the_graph and weighted is False else weighted

    with (
        compiling_ahead(name, algorithm, arguments, options),
        _load(inputs, options, outputs, progress, name == "info") as graph,
    ):
        if name in FOR_EVERY_VERTEX:
            outputs.require_room_for_all(graph)
        cut_short: list[bsp.Result] = []
        graph._runner.context.on_default_cap = cut_short.append
        result = algorithm.function(graph, **arguments)
        if isinstance(result, bsp.Graph) and outputs.saves_a_graph:
            progress.show("saving")
            outputs.save(result, progress, converged=not cut_short)
            size = f"{result.num_vertices:,} vertices and {result.num_edges:,} edges"
            log.info("%s: saved %s, %.2f s", name, size, time.perf_counter() - started)
            return NOT_CONVERGED if cut_short else 0
        if isinstance(result, bsp.Graph):
            result = result.vertices if outputs.writes_the_graph else result.edges
        if isinstance(result, bsp.Result):
            progress.show("writing")
            outputs.write(result, progress, result.converged and not cut_short)
            log.info("%s: %s, %.2f s", name, _outcome(next(iter(cut_short), result)), time.perf_counter() - started)
            return 0 if result.converged and not cut_short else NOT_CONVERGED
        progress.stop()
        outputs.write_answer(result)
        outputs.write_statistics(graph, progress.history, converged=not cut_short)
        if cut_short:
            log.info("%s: %s", name, _outcome(cut_short[0]))
        return NOT_CONVERGED if cut_short else 0


def _load(
    inputs: Sequence[str], options: dict[str, Any], outputs: Outputs, progress: Progress, quiet: bool
) -> bsp.Graph:
    progress.show("loading")
    has_chosen = session.is_provided() or any(map(options.get, ("inline", "address", "threads", "cpus_per_partition")))
    # Threads serve compiled code as well as actors do, so on one machine Ray would only add the time to start it.
    gains_cores = options.get("interpreted") or machine.usable_cpus() > inline.MOST_DEFAULT_PARTITIONS
    limit = LARGEST_INLINE_BYTES if gains_cores and not has_chosen else 0
    options["inline"] = options.get("inline") or not (has_chosen or gains_cores)
    graph = bsp.read(inputs, **options, progress=progress.superstep, _outputs=outputs.files, _inline_below=limit)
    if not quiet:
        if graph.inline and not has_chosen:
            log.info("no cluster is named, so it runs in this process (--address local starts Ray)")
        size = f"{graph.num_vertices:,} vertices, {graph.num_edges:,} edges"
        log.info("%s: %s%s", graph.description, size, "; its weights are ignored" * graph.ignores_weights)
    progress.show("computing")
    return graph


def _outcome(result: bsp.Result) -> str:
    if not result.converged:
        return f"NOT converged at the cap of {result.supersteps:,} supersteps (see --max-supersteps)"
    return f"finished after {result.supersteps:,} supersteps" if result.history else "finished"
