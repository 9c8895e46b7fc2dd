"""The failures that `bsp` explains itself. Each message is complete without a traceback."""

import contextlib
import itertools
import linecache
import os
import sys
import traceback
from typing import Any

from bsp.keywords import with_keywords


class BspError(Exception):
    """A run could not finish. It is the base of the others. A peer program's own exception is not wrapped."""

    def __str__(self) -> str:
        return with_keywords(self._for_command())

    def _for_command(self) -> str:
        """The message as it was written, with options as flags."""
        return super().__str__()

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show: the caller's own frames and the message, without the frames of the engine."""
        frames = traceback.extract_tb(self.__traceback__)[1:]  # the first is IPython's
        package = os.path.dirname(__file__) + os.sep
        callers = itertools.takewhile(lambda frame: not frame.filename.startswith(package), frames)
        return "".join([*traceback.format_list(list(callers)), *traceback.format_exception_only(self)]).splitlines()


class InputError(BspError, ValueError):
    """A file, table, option or output path cannot be used. The command line exits with status 2."""


class ProgramError(BspError):
    """A vertex or peer program is malformed, does not compile, or raised an exception."""

    def __init__(self, reason: str, place: tuple[str, int] | None = None, advice: str = "") -> None:
        super().__init__(reason, place, advice)
        self.reason, self._advice = reason, advice
        self.place = place
        """The file and line of the user's code that is at fault, if known."""

    def __str__(self) -> str:
        # The reason may hold the text of the user's own exception, so it is never respelled.
        return self._at_place(self.reason + with_keywords(self._advice))

    def _for_command(self) -> str:
        return self._at_place(self.reason + self._advice)

    def _at_place(self, message: str) -> str:
        if self.place is None:
            return message
        # Read when shown: only the driver has the source of a script or a notebook.
        file, line = self.place
        return f"{file}, line {line}: {message}\n    {linecache.getline(file, line).strip()}".rstrip()


class NotConvergedError(BspError):
    """A run met the default cap on supersteps."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
        """The partial `Result`. Catch the error while the graph is still open to use it."""


class PeerLostError(BspError):
    """An actor, or the node that it ran on, is gone."""


def release_frames(error: BaseException | None) -> None:
    """Drop the variables of bsp's own frames in a traceback, which would keep a graph alive as long as the error."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith("bsp."):
                with contextlib.suppress(RuntimeError):  # it is still running
                    frame.clear()
        error = error.__cause__ or error.__context__


def require_supported_system() -> None:
    if sys.platform == "win32":
        raise BspError("bsp does not run on Windows itself: use WSL, the Windows Subsystem for Linux")


def out_of_memory(cause: str) -> BspError:
    return BspError(
        f"out of memory: {cause}. Lower --memory to keep the edges on disk, or run on more or larger nodes;"
        " `bsp info` estimates what a graph needs. If one node fills before the others, raise --partitions"
    )
