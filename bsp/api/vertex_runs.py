"""The driver's side of `Graph.run`: from a vertex program and its options to a result."""

from collections.abc import Mapping
from typing import Any

from bsp.api.context import require_positive
from bsp.api.result import Column, Result
from bsp.errors import InputError, NotConvergedError
from bsp.messages import no_such
from bsp.vertex.checkpoints import Checkpoints
from bsp.vertex.compiled.program import needs_weights
from bsp.vertex.coordinator import SuperstepCoordinator
from bsp.vertex.parameters import as_vertices_see_it
from bsp.vertex.program import VertexProgram, validate
from bsp.vertex.supersteps import Mode, run_supersteps

LEAST_DEFAULT_CAP = 10_000
Graph = Any
"""`bsp.Graph` imports this module."""


def run(
    graph: Graph,
    program: VertexProgram,
    start: Mapping[str, Any],
    weighted: bool,
    interpreted: bool | None,
    max_supersteps: int | None,
    default_cap: int | None,
) -> Result[Any]:
    validate(program)
    context = graph._runner.context
    program, options = as_vertices_see_it(program, graph.numbers_of), context.options
    require_positive("max_supersteps", max_supersteps)
    require_positive("default_cap", default_cap)
    given_cap = options.max_supersteps or max_supersteps
    cap = given_cap or default_cap or max(LEAST_DEFAULT_CAP, 2 * graph.num_vertices)
    graph._account_for_weights(used=weighted and needs_weights(type(program)))
    mode = Mode(options.interpreted if interpreted is None else interpreted, weighted and graph.weighted)
    columns = {name: _starting_column(graph, program, name, values) for name, values in start.items()}
    checkpoints = context.checkpoint_dir and Checkpoints(
        context.checkpoint_dir, options.checkpoint_every, program, mode
    )
    coordinator = SuperstepCoordinator(
        program, graph.num_vertices, cap, checkpoints, options.progress, not graph.inline
    )
    call, tables = graph._call(run_supersteps, (program, mode, columns, context.checkpoint_dir))
    name = type(program).__name__
    table = graph._runner.keep_per_vertex(
        call, tables, coordinator.coordinate, coordinator.replay, f"the result of {name}"
    )
    if checkpoints and coordinator.converged:
        context.spent_checkpoints.append(checkpoints)
    aggregated = {key: _with_ids(graph, program, key, value) for key, value in coordinator.aggregated.items()}
    result = graph._result(table, converged=coordinator.converged, history=coordinator.history, aggregated=aggregated)
    if not result.converged and not given_cap:
        if not context.on_default_cap:
            advice = "Give max_supersteps to go further, or to accept a partial result; see this error's `result`"
            raise NotConvergedError(f"{name} did not converge in {cap:,} supersteps. {advice}", result)
        context.on_default_cap(result)
    return result


def _starting_column(graph: Graph, program: VertexProgram, name: str, values: Any) -> Column:
    if name not in program.state.fields:
        raise InputError(no_such("state field", name, program.state.fields))
    if isinstance(values, Column):
        return values
    if not isinstance(values, Mapping):
        raise InputError(f"the start of {name!r} must be a column, such as result['rank'], or a dict by id")
    graph.numbers_of(list(values))
    return graph.join(values)["value"]


def _with_ids(graph: Graph, program: VertexProgram, aggregator: str, value: Any) -> Any:
    kind = program.aggregators.fields[aggregator].type
    if kind.fields:
        items = zip(kind.fields, value, strict=True)
        return kind.declared(*(graph.ids_of([item])[0] if field.is_id else item for field, item in items))
    return graph.ids_of([value])[0] if kind.is_id else value
