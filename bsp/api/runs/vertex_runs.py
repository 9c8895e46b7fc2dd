"""The driver's side of `Graph.run`: from a vertex program and its options to a result."""

import dataclasses
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from bsp.api.runs import checksums, programs
from bsp.api.runs.context import RunOptions, require_positive
from bsp.api.runs.programs import Call
from bsp.api.runs.runner import Runner
from bsp.api.tables import emitted
from bsp.api.tables.result import Column, Result, ResultOwner
from bsp.api.tables.rows import ResultRows
from bsp.errors import InputError, NotConvergedError, ProgramError
from bsp.graph import arrays
from bsp.graph.building.batches import Traits
from bsp.graph.columns import edge_columns
from bsp.graph.partition import GraphPeer
from bsp.graph.partition_data import PartitionData
from bsp.messages import no_such
from bsp.runtime.copying import private_copy
from bsp.runtime.lineage import DistributedValue
from bsp.vertex.checkpoints import Checkpoints
from bsp.vertex.coordinator import SuperstepCoordinator
from bsp.vertex.parameters import as_vertices_see_it
from bsp.vertex.program import Halting, VertexProgram, edge_fields, emitted_fields, validate
from bsp.vertex.state import as_column
from bsp.vertex.supersteps import Mode, RunOutcome, RunSettings, run_supersteps, run_to_outcome, starts_briefly
from bsp.vertex.usage import Usage, needs_weights

LEAST_DEFAULT_CAP = 10_000


class LoadedGraph(ResultOwner, Protocol):
    """What a run needs of a `Graph`, which imports this module."""

    num_vertices: int
    num_edges: int
    weighted: bool
    inline: bool
    edge_columns: dict[str, pa.DataType]
    _runner: Runner
    _traits: Traits

    def numbers_of(self, ids: Iterable[Any]) -> np.ndarray: ...
    def ids_of(self, numbers: Sequence[int]) -> list[Any]: ...
    def join(self, values: Any) -> Result[Any]: ...
    def derive(self, program: Callable[..., Any], *arguments: Any, undirected: bool = False) -> "LoadedGraph": ...
    def _members(self, vertices: Any) -> Column: ...
    def _account_for_weights(self, used: bool) -> None: ...
    def _call(self, program: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Call, list[DistributedValue]]: ...


class RunArguments(NamedTuple):
    """Those of `Graph.run`."""

    start: Mapping[str, Any]
    active: Any
    only_visited: bool
    weighted: bool
    interpreted: bool | None
    max_supersteps: int | None
    default_cap: int | None
    apply_options: bool
    done: Callable[[dict[str, Any]], float] | None


def run(graph: LoadedGraph, program: VertexProgram, arguments: RunArguments) -> Result[Any]:
    start, active, only_visited, weighted, interpreted, max_supersteps, default_cap, apply_options, done = arguments
    validate(program)
    context, program = graph._runner.context, as_vertices_see_it(program, graph.numbers_of)
    options = context.options if apply_options else RunOptions(progress=context.options.progress)
    checkpoint_dir = context.checkpoint_dir if apply_options else None
    require_positive("max_supersteps", max_supersteps)
    require_positive("default_cap", default_cap)
    given_cap = options.max_supersteps or max_supersteps
    cap = given_cap or default_cap or max(LEAST_DEFAULT_CAP, 2 * graph.num_vertices)
    if graph.weighted or graph._traits.unused_numbers:
        graph._account_for_weights(used=weighted and needs_weights(type(program)))
    mode = Mode(options.interpreted if interpreted is None else interpreted, weighted and graph.weighted)
    if taken := edge_fields(program).keys() & {"source", "target", "weight", *graph.edge_columns}:
        raise ProgramError(f"a field of edge_state cannot be called {min(taken)!r}, which the edges already have")
    if graph.inline:  # so that the caller's later changes to it, and its own, go no further than they do on Ray
        program = private_copy(program)
    usage = Usage(program, mode.interpreted)
    has_edges = bool(edge_fields(program)) or usage.changes_graph
    emits = emitted_fields(program)
    has_outcome = has_edges or emits is not None
    columns = {name: _starting_column(graph, program, name, values) for name, values in start.items()}
    sparse: dict[str, Any] = {
        name: columns.pop(name) for name, column in list(columns.items()) if _is_sparse(graph, column)
    }
    checkpoints = checkpoint_dir and Checkpoints(checkpoint_dir, options.checkpoint_every, program, mode)
    coordinator = SuperstepCoordinator(
        program, usage.steps, graph.num_vertices, cap, checkpoints, options.progress, done, not graph.inline
    )
    sparse_names = [(field, column.name) for field, column in sparse.items()]
    settings = RunSettings(program, usage, mode, checkpoint_dir, only_visited, has_edges, sparse_names)
    call, tables = graph._call(
        run_to_outcome if has_outcome else run_supersteps,
        (settings, columns, _active(graph, program, active), *(column.result for column in sparse.values())),
    )
    call, name = call._replace(copies_arguments=False), type(program).__name__
    steering: dict[str, Any] = {
        "coordinator": coordinator.coordinate,
        "replay": coordinator.replay,
        "name": f"the result of {name}",
        "is_brief": starts_briefly(settings, columns, graph.num_vertices + graph.num_edges),
    }
    if has_outcome:
        outcome = context.group.keep(_keep_outcome, call, graph._runner.data, *tables, checksum=_checksum, **steering)
        table = graph._runner.keep(_vertex_table, outcome)
    else:
        table = graph._runner.keep(_keep_rows, call, graph._runner.data, *tables, **steering)
    if checkpoints and coordinator.converged:
        context.spent_checkpoints.append(checkpoints)
    aggregated = {key: _with_ids(graph, program, key, value) for key, value in coordinator.aggregated.items()}
    rows = ResultRows.kept(graph._runner, table)
    rows.are_visited = only_visited
    result = Result(graph, rows, not only_visited, coordinator.converged, coordinator.history, aggregated)
    if emits is not None:
        id_columns = "id", *(name for name, field in emits.items() if field.type.is_id)
        emitted_rows = dataclasses.replace(graph.stream(emitted.rows, outcome, emits), id_columns=id_columns)
        result = dataclasses.replace(result, emitted=emitted_rows)
    if has_edges:
        result = _with_edges(graph, result, outcome, bool(edge_fields(program)))
    if not result.converged and not given_cap:
        if not context.on_default_cap:
            advice = "Give max_supersteps to go further, or to accept a partial result; see this error's `result`"
            raise NotConvergedError(f"{name} did not converge in {cap:,} supersteps. {advice}", result)
        context.on_default_cap(result)
    return result


def _active(graph: LoadedGraph, program: VertexProgram, active: Any) -> Column | np.ndarray | None:
    if active is None:
        return None
    if program.halting is not Halting.CLASSIC:
        raise ProgramError(f"{type(program).__name__} halts unanimously, so all its vertices are active")
    if isinstance(active, list | tuple):
        return arrays.distinct(graph.numbers_of(active))
    return graph._members(active)


def _is_sparse(graph: LoadedGraph, start: Any) -> bool:
    return isinstance(start, Column) and start.result.graph is graph and start.result._rows.are_visited


def _starting_column(graph: LoadedGraph, program: VertexProgram, name: str, values: Any) -> Column | np.ndarray:
    if name not in program.state.fields:
        raise InputError(no_such("state field", name, program.state.fields))
    if isinstance(values, Column):
        return values
    if isinstance(values, np.ndarray):
        if values.shape[:1] != (graph.num_vertices,):
            rows = f"a row for each of the {graph.num_vertices:,} vertices"
            raise InputError(f"the start of {name!r} must have {rows}, and its shape is {values.shape}")
        return arrays.read_only(values)  # so that inline peers need no copy
    if not isinstance(values, Mapping):
        raise InputError(f"the start of {name!r} must be a column, such as result['rank'], an array, or a dict by id")
    graph.numbers_of(list(values))
    return graph.join(values)["value"]


def _with_ids(graph: LoadedGraph, program: VertexProgram, aggregator: str, value: Any) -> Any:
    kind = program.aggregators.fields[aggregator].type
    if kind.fields:
        items = zip(kind.fields, value, strict=True)
        return kind.declared(*(graph.ids_of([item])[0] if field.is_id else item for field, item in items))
    return graph.ids_of([value])[0] if kind.is_id else value


async def _keep_rows(peer: GraphPeer, call: Call, data: PartitionData, *tables: Any) -> programs.KeptTable:
    return programs.to_keep(programs.as_batch(await call.start(peer, data, tables)))


async def _keep_outcome(peer: GraphPeer, call: Call, data: PartitionData, *tables: Any) -> tuple[RunOutcome, Any]:
    outcome: RunOutcome = await call.start(peer, data, tables)
    return outcome, outcome.edges and (outcome.edges.is_changed, outcome.edges.is_undirected)


async def _vertex_table(peer: GraphPeer, outcome: RunOutcome) -> programs.KeptTable:
    return programs.to_keep(outcome.vertices)


def _checksum(outcome: RunOutcome) -> int:
    parts: list[Any] = [outcome.vertices]
    if edges := outcome.edges:
        ends = [values for values in edges.graph.values() if isinstance(values, np.ndarray)]
        parts += edges.remaining, *ends, programs.as_batch(edges.state)
    if rows := outcome.emitted:
        objects = {name: as_column(name, values) for name, values in rows.columns.items() if values.dtype.hasobject}
        parts += rows.offsets, programs.as_batch(objects), *(v for v in rows.columns.values() if not v.dtype.hasobject)
    return hash(tuple(map(checksums.of_rows, parts)))


async def _edge_rows(peer: GraphPeer, outcome: RunOutcome) -> AsyncIterator[dict[str, Any]]:
    assert outcome.edges
    partition, columns = peer.partition, dict(outcome.edges.graph)
    columns["source"] = arrays.take(partition.ids, columns["source"] - partition.first)
    columns["target"] = await partition.ids_of(columns["target"])
    plain = {name: edge_columns.decoded(v) if isinstance(v, pa.Array) else v for name, v in columns.items()}
    yield plain | outcome.edges.state


async def _changed_graph(peer: GraphPeer, outcome: RunOutcome) -> AsyncIterator[dict[str, Any]]:
    assert outcome.edges
    yield {"vertex": outcome.edges.remaining}
    yield outcome.edges.graph


def _with_edges(graph: LoadedGraph, result: Result[Any], outcome: DistributedValue, has_state: bool) -> Result[Any]:
    """Add the table of edge state; and if the graph has changed, move the rows to the new one."""
    result = dataclasses.replace(result, edges=graph.stream(_edge_rows, outcome) if has_state else None)
    is_changed, is_undirected = outcome.results[0]
    if not is_changed:
        return result
    changed = graph.derive(_changed_graph, outcome, undirected=is_undirected)
    rows = changed.join(result)._rows if result._per_vertex else ResultRows.kept(graph._runner, result._rows.table)
    return dataclasses.replace(result, graph=changed, _rows=rows)
