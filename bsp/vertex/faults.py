"""Turns an exception in a user's code into a message at the user's own line."""

import bdb
import contextlib
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from bsp.errors import BspError, ProgramError

TO_SEND_TO, TO_READ, TO_EMIT, TO_END_AT = "to send to", "to read", "to emit", "for an edge to end at"
"""What a vertex number was for."""
_PACKAGE = Path(__file__).parents[1]


@contextlib.contextmanager
def explained(when: str | Callable[[], str], otherwise: tuple[str, int] | None = None) -> Iterator[None]:
    """`otherwise` is the line to blame if none of the user's code was running."""
    try:
        yield
    except (BspError, MemoryError, bdb.BdbQuit):
        raise
    except Exception as error:
        raise fault(error, when if isinstance(when, str) else when(), _users_line(error) or otherwise) from error


def fault(error: BaseException, when: str, place: tuple[str, int] | None) -> ProgramError:
    reason = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return ProgramError(f"{reason} ({when})", place)


def no_such_vertex(purpose: str, number: int, num_vertices: int) -> IndexError:
    return IndexError(f"there is no vertex number {number} {purpose}: the graph has {num_vertices} vertices")


def _users_line(error: BaseException) -> tuple[str, int] | None:
    """The innermost frame of the user's code. The outermost file counts as the user's, even if it is installed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_engine(Path(frame.filename))]
    own = [frame for frame in frames if frame.filename == frames[0].filename or "/lib/python" not in frame.filename]
    return (own[-1].filename, own[-1].lineno or 0) if own else None


def _is_engine(file: Path) -> bool:
    """The built-in algorithms count as users' code."""
    ours = file.is_relative_to(_PACKAGE) and not file.is_relative_to(_PACKAGE / "algorithms")
    return ours or file == Path(contextlib.__file__)
