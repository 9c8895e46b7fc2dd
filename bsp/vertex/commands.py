"""The driver's command that starts each superstep, and a log of them for recovery."""

import io
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from bsp.runtime import codec


class SuperstepCommand(NamedTuple):
    superstep: int
    aggregated: dict[str, Any]
    shared: dict[str, Any]
    wake_all: bool = False
    save_to: str | None = None
    """If given, the peers write a checkpoint there instead of running a superstep."""
    max_steps: int = 1
    """How many supersteps a host may run before the next barrier. With none, it only says what it has pending."""
    has_heartbeat: bool = True
    """Whether it is to stop sooner if they take long."""
    window: Sequence[Any] = ()
    """For ordered work, the `Window` of this superstep."""
    step: str = "compute"
    """The method that the vertices run."""


_BYTES_IN_MEMORY = 8 << 20
"""A master may share large arrays in each of many supersteps. Beyond this size the log moves to an unnamed file."""


class CommandLog:
    """A run's commands, kept so that it can be replayed without calling the user's `master` or combiners again."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the log)
        self._ranges: dict[int, tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def add(self, command: SuperstepCommand) -> None:
        self._ranges[command.superstep] = self._file.seek(0, io.SEEK_END), self._file.write(codec.dumps(command))

    def get(self, superstep: int) -> SuperstepCommand | None:
        if superstep not in self._ranges:
            return None
        start, size = self._ranges[superstep]
        self._file.seek(start)
        return SuperstepCommand(*codec.loads(self._file.read(size)))
