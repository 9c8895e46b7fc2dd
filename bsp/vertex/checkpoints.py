"""A run's state between two supersteps, saved by vertex number so that any count of partitions can resume it.

    DIR/RUN/SUPERSTEP-TOKEN/part-00000 ...           state, votes, waiting messages and changed edges of one partition
    DIR/RUN/SUPERSTEP-TOKEN/part-00000-rows-0 ...    any rows that its vertices have emitted
    DIR/RUN/SUPERSTEP-TOKEN/manifest                 written last: the driver's share, and the parts' ranges

RUN is a digest of the graph, the starting state, the program's code and its parameters.
"""

import contextlib
import hashlib
import itertools
import logging
import math
import re
import secrets
import sys
import time
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.io.writing.locations import Location
from bsp.jit.description import UndescribableError
from bsp.runtime.peer import Peer
from bsp.vertex import checkpoint_format, emitted, fingerprint
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import PackedEdges, ProgramEdges
from bsp.vertex.faults import explained
from bsp.vertex.program import VertexProgram
from bsp.vertex.steps import COMPUTE
from bsp.vertex.worker import Job, PendingMessages, Snapshot

WORK_PER_COST = 25
"""By default the run works this many times as long as a checkpoint takes before it writes the next."""

_RUN = re.compile(r"[0-9a-f]{24}")
_NAME = re.compile(r"\d{10}-[0-9a-f]{8}")
_SAVED_OF_A_COMMAND = "superstep", "aggregated", "shared", "wake_all"
_FIRST_GUESS_SECONDS, _FIRST_GUESS_BYTES_PER_SECOND = 0.02, 300e6

_runs_of_this_process: set[str] = set()

log = logging.getLogger(__name__)


class Saved(NamedTuple):
    """The driver's share of a checkpoint."""

    command: SuperstepCommand
    carried: dict[str, list[Any]]
    """The values of the persistent aggregators."""
    master_attributes: dict[str, Any]
    plan_turns: Sequence[Any]


class RestoreReport(NamedTuple):
    """What a peer tells the driver before a checkpoint is chosen."""

    checksum: int
    vertices: int
    state_bytes: int


class Offer(NamedTuple):
    """A checkpoint for the peers to try. The last offer has no path, and says whether the one before it is used."""

    path: str | None = None
    bounds: Sequence[int] = ()
    is_previous_used: bool = False


class Checkpoints:
    """The driver's side of a run's checkpoints: it chooses one to resume from, and completes new ones."""

    def __init__(self, directory: Location, every: int | None, program: VertexProgram, mode: tuple[Any, ...]) -> None:
        self.every = every
        self._directory = self._folder = directory
        self._former_program = fingerprint.with_annotations(program) if sys.version_info >= (3, 14) else None
        self._program, self._mode = _identity(program), tuple(mode)
        self._own: set[str] = set()
        """The checkpoints that this run wrote, or took over from an earlier attempt. It deletes no others."""
        self._intact: list[str] = []
        """The newest two that are thought to be whole."""

    def restore(self, reports: list[Any], before: int) -> Generator[Any, list[Any], Saved | None]:
        """Offer the peers each checkpoint, newest first, until there is one that they all can read."""
        checksums, vertex_counts, sizes = zip(*reports, strict=True)
        self._folder = self._folder_of(self._program, checksums)
        if self._former_program and not _names_in(self._folder):
            former = self._folder_of(self._former_program, checksums)
            self._folder = former if _names_in(former) else self._folder
        _runs_of_this_process.add(self._folder.path)
        self._bounds = [0, *itertools.accumulate(vertex_counts)]
        self._cost = _FIRST_GUESS_SECONDS + sum(sizes) / _FIRST_GUESS_BYTES_PER_SECOND
        names = [name for name in _names_in(self._folder) if _superstep_of(name) < before]
        self._own.update(names)
        self._intact, saved = [], None
        for position, name in enumerate(names):
            if saved := (yield from self._offer(name)):
                log.info("resuming from the checkpoint of superstep %d", saved.command.superstep)
                self._intact = names[position : position + 2]
                break
        if not names and self._holds_other_runs():
            log.warning(
                "starting from superstep 0: the checkpoints in %s are of another graph, program, parameters or release",
                self._directory.name,
            )
        self._last_time, self._last_superstep = time.perf_counter(), saved.command.superstep if saved else 0
        yield Offer(is_previous_used=bool(saved))
        return saved

    def due(self, superstep: int) -> bool:
        if self.every:
            return superstep % self.every == 0 and superstep > self._last_superstep
        return superstep > self._last_superstep and time.perf_counter() - self._last_time > WORK_PER_COST * self._cost

    def steps_until_due(self, superstep: int) -> float:
        return self.every - superstep % self.every if self.every else math.inf

    def save(self, saved: Saved) -> Generator[Any, list[Any], None]:
        command, started = saved.command, time.perf_counter()
        self._delete(self._own - {*self._intact})  # half-written ones may be what fills the disk
        self._own.add(name := f"{command.superstep:010}-{secrets.token_hex(4)}")
        checkpoint = self._folder / name
        with checkpoint.writing():
            checkpoint.make_folder()
        yield command._replace(save_to=checkpoint.path)
        manifest = {field: getattr(command, field) for field in _SAVED_OF_A_COMMAND}
        manifest["master"], manifest["plan"] = saved.master_attributes, saved.plan_turns
        with explained("in a value that a checkpoint must hold"):
            checkpoint_format.write(
                checkpoint / "manifest", {**manifest, "carried": saved.carried, "bounds": self._bounds}
            )
        self._intact = [name, *self._intact[:1]]
        self._delete(self._own - {*self._intact})
        self._last_time, self._last_superstep = time.perf_counter(), command.superstep
        self._cost = self._last_time - started

    def delete(self) -> None:
        if self._own:
            self._delete(set(self._own))
            with contextlib.suppress(OSError):
                if not self._folder.entries():
                    self._folder.filesystem.delete_dir(self._folder.path)

    def _offer(self, name: str) -> Generator[Any, list[Any], Saved | None]:
        checkpoint = self._folder / name
        try:
            manifest = checkpoint_format.read(checkpoint / "manifest")
            if all((yield Offer(checkpoint.path, manifest["bounds"]))):
                command = SuperstepCommand(**{field: manifest[field] for field in _SAVED_OF_A_COMMAND})
                return Saved(command, manifest["carried"], manifest.get("master", {}), manifest.get("plan", []))
        except FileNotFoundError:  # it was never completed
            return None
        except checkpoint_format.DamagedError:
            pass
        log.warning("the checkpoint of superstep %d is damaged, and is not used", _superstep_of(name))
        return None

    def _folder_of(self, program: str, checksums: Sequence[int]) -> Location:
        run = repr(((program, self._mode), sum(checksums) % 2**64)).encode()
        return self._directory / hashlib.blake2b(run, digest_size=12).hexdigest()

    def _holds_other_runs(self) -> bool:
        with self._directory.writing():
            runs = {entry.path for entry in self._directory.entries() if _RUN.fullmatch(entry.base_name)}
        return bool(runs - _runs_of_this_process)

    def _delete(self, names: set[str]) -> None:
        self._own -= names
        for checkpoint in (self._folder / name for name in names):
            # The manifest goes first, so that what a kill leaves behind does not count as a checkpoint.
            with contextlib.suppress(OSError):
                checkpoint.filesystem.delete_file((checkpoint / "manifest").path)
            checkpoint.delete_folder()


def _identity(program: VertexProgram) -> str:
    try:
        return fingerprint.of_program(program)
    except UndescribableError as value:
        name = type(program).__name__
        log.warning("%s uses %s, which cannot be compared between runs: only this run can resume it", name, value)
        return secrets.token_hex()


def _names_in(folder: Location) -> list[str]:
    """Those of a run's checkpoints, newest first."""
    with folder.writing():
        return sorted(filter(_NAME.fullmatch, (entry.base_name for entry in folder.entries())), reverse=True)


def _superstep_of(name: str) -> int:
    return int(name.partition("-")[0])


def save(peer_index: int, job: Job, snapshot: Snapshot, checkpoint: Location) -> None:
    awake, (indices, messages, items), best, finished, visited, last_step = snapshot
    part = {"state": job.state, "awake": awake, "addressees": indices + job.partition.first, "messages": messages}
    part |= {"items": items, "best": best, "removed": job.removed_here, "last step": last_step, "rows": 0}
    part |= {"finished": finished if finished.any() else None, "visited": None if visited.all() else visited}
    part["edges"] = [edges.saved(job.usage.changes_graph) for edges in _edges_to_save(job)]
    with explained("in state that a checkpoint must hold"):
        for piece in job.emitted.pieces() if job.emitted else ():
            checkpoint_format.write(checkpoint / f"part-{peer_index:05}-rows-{part['rows']}", piece)
            part["rows"] += 1
        checkpoint_format.write(checkpoint / f"part-{peer_index:05}", part)


async def restore(peer: Peer, job: Job, directory: Location) -> Snapshot | None:
    """The peers' side of `Checkpoints.restore`. It restores the job, and returns what is for the worker."""
    size = sum(values.nbytes for values in job.state.values()) + 16 * job.partition.size
    size += sum(len(edges.adjacency.slots) * (24 + 8 * len(edges.columns)) for edges in _edges_to_save(job))
    _, reply = await peer.consult(RestoreReport(fingerprint.of_partition(job), job.partition.size, size))
    loaded = None
    while (offer := Offer(*reply)).path:
        try:
            loaded = _load(job, directory._replace(path=offer.path), offer.bounds)
        except (checkpoint_format.DamagedError, FileNotFoundError):
            loaded = None
        _, reply = await peer.consult(loaded is not None)
        if job.emitted and not Offer(*reply).is_previous_used:
            job.emitted.clear()
    if loaded is None or not offer.is_previous_used:
        return None
    snapshot = _install(job, loaded)
    if job.usage.changes_graph:
        removed = await peer.all_gather(job.partition.first + np.flatnonzero(job.removed_here))
        job.removed[np.concatenate(removed)] = True
    return snapshot


def _edges_to_save(job: Job) -> list[ProgramEdges]:
    if job.usage.changes_graph:
        return [edges for edges in (job.out_edges, job.in_edges) if edges]
    return [job.out_edges] if job.out_edges.state else []


class _Share(NamedTuple):
    """What one saved part holds of this partition's vertices."""

    state: dict[str, np.ndarray]
    snapshot: Snapshot
    removed: np.ndarray | None
    edges: list[PackedEdges]


def _load(job: Job, checkpoint: Location, bounds: Sequence[int]) -> list[_Share]:
    """The emitted rows may not fit in memory, so they go straight to the job's."""
    first, end = job.partition.first, job.partition.first + job.partition.size
    overlaps = {
        index: range(max(first, low), min(end, high))
        for index, (low, high) in enumerate(itertools.pairwise(bounds))
        if max(first, low) < min(end, high)
    }
    # A partition without vertices takes none from the first part, to learn the types of its arrays.
    shares = []
    for index, numbers in (overlaps or {0: range(0)}).items():
        part = checkpoint_format.read(checkpoint / f"part-{index:05}")
        shares.append(_share(part, bounds[index], numbers, first))
        for piece in range(part.get("rows", 0) if numbers else 0):
            for indices, columns in checkpoint_format.read(checkpoint / f"part-{index:05}-rows-{piece}"):
                emitted.distribute([job.emitted], indices + np.int64(bounds[index]), columns)  # type: ignore[list-item]
    return shares


def _share(part: dict[str, Any], first_saved: int, numbers: range, first: int) -> _Share:
    rows = slice(numbers.start - first_saved, numbers.stop - first_saved)
    own = (numbers.start <= part["addressees"]) & (part["addressees"] < numbers.stop)
    pending = PendingMessages(part["addressees"][own] - first, part["messages"][own], part.get("items"))
    keys = "best", "removed", "finished", "visited"
    best, removed, finished, visited = (None if part.get(key) is None else part[key][rows] for key in keys)
    finished = np.zeros(len(numbers), bool) if finished is None else finished
    visited = np.ones(len(numbers), bool) if visited is None else visited
    state = {name: values[rows] for name, values in part["state"].items()}
    edges = [PackedEdges(*packed).rows(rows) for packed in part.get("edges", ())]
    snapshot = Snapshot(part["awake"][rows], pending, best, finished, visited, part.get("last step", COMPUTE))
    return _Share(state, snapshot, removed, edges)


def _install(job: Job, shares: list[_Share]) -> Snapshot:
    states, snapshots, removed, edges = zip(*shares, strict=True)
    for name, values in job.state.items():
        np.concatenate([state[name] for state in states], out=values)
    if job.usage.changes_graph:
        np.concatenate(removed, out=job.removed_here)
    for own, parts in zip(_edges_to_save(job), zip(*edges, strict=True), strict=True):
        own.restore(PackedEdges.joined(list(parts)))
    awake, pending, best, finished, visited, last_steps = zip(*snapshots, strict=True)
    all_best = None if best[0] is None else np.concatenate(best, dtype=best[0].dtype)
    flags = np.concatenate(finished), np.concatenate(visited)
    return Snapshot(np.concatenate(awake), PendingMessages.joined(pending), all_best, *flags, last_steps[0])
