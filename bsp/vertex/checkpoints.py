"""A run's state between two supersteps, saved by vertex number so that any count of partitions can resume it.

    DIR/RUN/SUPERSTEP-TOKEN/part-00000 ...    state, votes and waiting messages of one partition
    DIR/RUN/SUPERSTEP-TOKEN/manifest          written last: aggregators, shared values, the parts' ranges

RUN is a digest of the graph, the starting state, the program's code and its parameters.
"""

import contextlib
import hashlib
import logging
import re
import secrets
import time
from collections.abc import Generator
from typing import Any

import numpy as np
from pyarrow.fs import FileSelector

from bsp.io.writing.places import Place
from bsp.runtime.peer import Peer
from bsp.vertex import fingerprint, records
from bsp.vertex.orders import Order
from bsp.vertex.program import VertexProgram
from bsp.vertex.worker import Job, Mail, Worker

WORK_PER_COST = 25
"""By default the run works this many times as long as a checkpoint takes before it writes the next."""

_NAME = re.compile(r"(\d{10})-[0-9a-f]{8}")
_FIRST_GUESS_SECONDS, _FIRST_GUESS_BYTES_PER_SECOND = 0.02, 300e6

log = logging.getLogger(__name__)


class Checkpoints:
    """The driver's side."""

    def __init__(self, directory: Place, every: int | None, program: VertexProgram, mode: Any) -> None:
        self.directory, self.every = directory, every
        self._program = fingerprint.of_program(program), tuple(mode)
        self._folder: Place | None = None

    def restore(self, reports: list[Any], before: int) -> Generator[Any, list[Any], dict[str, Any] | None]:
        """Offer the peers each checkpoint, newest first. Returns the manifest of the one that they all could read."""
        graph = sum(checksum for checksum, _, _ in reports) % 2**64
        self._folder = (
            self.directory / hashlib.blake2b(repr((self._program, graph)).encode(), digest_size=12).hexdigest()
        )
        self._bounds = np.cumsum([0, *(size for _, size, _ in reports)]).tolist()
        self._cost = _FIRST_GUESS_SECONDS + sum(size for _, _, size in reports) / _FIRST_GUESS_BYTES_PER_SECOND
        self._last_time, self._last_superstep, self._newest = time.perf_counter(), 0, None
        for name in self._names():
            checkpoint = self._folder / name
            if int(name[:10]) >= before:
                continue
            try:
                manifest = records.read(checkpoint / "manifest")
                if not all((yield {"path": checkpoint.path, "bounds": manifest["bounds"]})):
                    raise records.DamagedError
            except FileNotFoundError:
                continue
            except records.DamagedError:
                log.warning("the checkpoint of superstep %d is damaged, and is not used", int(name[:10]))
                continue
            log.info("resuming from the checkpoint of superstep %d", int(name[:10]))
            self._last_superstep, self._newest = int(name[:10]), name
            return manifest
        return None

    def due(self, superstep: int) -> bool:
        if self.every:
            return superstep % self.every == 0 and superstep > self._last_superstep
        return superstep > self._last_superstep and time.perf_counter() - self._last_time > WORK_PER_COST * self._cost

    def save(self, order: Order, carried: dict[str, Any]) -> Generator[Any, list[Any], None]:
        assert self._folder
        started, name = time.perf_counter(), f"{order.superstep:010}-{secrets.token_hex(4)}"
        checkpoint = self._folder / name
        with checkpoint.writing():
            checkpoint.filesystem.create_dir(checkpoint.path)
        yield order._replace(save_to=checkpoint.path)
        manifest = {**order._asdict(), "carried": carried, "bounds": self._bounds}
        records.write(
            checkpoint / "manifest", {key: manifest[key] for key in manifest.keys() - {"save_to", "run_ahead"}}
        )
        self._delete(set(self._names()) - {name, self._newest})
        self._last_time, self._last_superstep, self._newest = time.perf_counter(), order.superstep, name
        self._cost = self._last_time - started

    def delete(self) -> None:
        if self._folder:
            self._delete(set(self._names()))
            with contextlib.suppress(OSError):
                if not self._folder.filesystem.get_file_info(FileSelector(self._folder.path)):
                    self._folder.filesystem.delete_dir(self._folder.path)

    def _names(self) -> list[str]:
        assert self._folder
        entries = self._folder.filesystem.get_file_info(FileSelector(self._folder.path, allow_not_found=True))
        return sorted((entry.base_name for entry in entries if _NAME.fullmatch(entry.base_name)), reverse=True)

    def _delete(self, names: set[Any]) -> None:
        assert self._folder
        for name in names:
            with contextlib.suppress(OSError):
                self._folder.filesystem.delete_dir((self._folder / name).path)


def save(peer: Peer, job: Job, worker: Worker, checkpoint: Place) -> None:
    awake, (indices, messages) = worker.snapshot()
    part = {"state": job.state, "awake": awake, "addressees": indices + job.partition.first, "messages": messages}
    records.write(checkpoint / f"part-{peer.index:05}", part)


async def restore(peer: Peer, job: Job, worker: Worker, directory: Place) -> Any:
    """The peers' side of `Checkpoints.restore`. Returns the driver's first order."""
    size = sum(values.nbytes for values in job.state.values()) + 16 * job.partition.size
    _, reply = await peer.consult((fingerprint.of_partition(job), job.partition.size, size))
    loaded = None
    while isinstance(reply, dict):
        try:
            loaded = _load(job, directory._replace(path=reply["path"]), reply["bounds"])
        except (records.DamagedError, FileNotFoundError):
            loaded = None
        _, reply = await peer.consult(loaded is not None)
    if loaded and Order(*reply).superstep:
        state, awake, mail = loaded
        for name, values in state.items():
            job.state[name][...] = values
        worker.restore(awake, mail)
    return reply


def _load(job: Job, checkpoint: Place, bounds: list[int]) -> tuple[dict[str, np.ndarray], np.ndarray, Mail]:
    """This partition's share of the parts that overlap it."""
    first, end = job.partition.first, job.partition.first + job.partition.size
    state = {name: np.empty_like(values) for name, values in job.state.items()}
    awake, indices, messages = (
        np.empty(end - first, bool),
        [np.empty(0, int)],
        [np.empty(0, job.program.message.type.dtype)],
    )
    for index in range(len(bounds) - 1):
        low, high = max(first, bounds[index]), min(end, bounds[index + 1])
        if low < high:
            part = records.read(checkpoint / f"part-{index:05}")
            here, there = slice(low - first, high - first), slice(low - bounds[index], high - bounds[index])
            for name, values in state.items():
                values[here] = part["state"][name][there]
            awake[here] = part["awake"][there]
            own = (low <= part["addressees"]) & (part["addressees"] < high)
            indices.append(part["addressees"][own] - first)
            messages.append(part["messages"][own])
    return state, awake, (np.concatenate(indices), np.concatenate(messages, dtype=messages[0].dtype))
