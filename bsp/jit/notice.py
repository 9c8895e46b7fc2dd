"""Tells whoever waits for the compiler, once it has taken a second in this process, that later runs will not."""

import builtins
import contextlib
import logging
import threading
import time
from collections.abc import Iterator

PATIENCE_SECONDS = 1.0

log = logging.getLogger(__name__)


class CompileNotice:
    def __init__(self) -> None:
        self.is_given = False
        """On an actor nobody sees it, so the driver asks, and gives its own."""
        self._seconds = 0.0

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """For a compilation whose code will be kept on disk."""
        started, timer = time.monotonic(), threading.Timer(PATIENCE_SECONDS - self._seconds, self.give)
        timer.daemon = True
        if not self.is_given:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self._seconds += time.monotonic() - started

    def give(self) -> None:
        """The command shows information. A notebook shows only warnings, and a script is to stay quiet."""
        if not self.is_given:
            self.is_given = True
            level = logging.WARNING if hasattr(builtins, "__IPYTHON__") else logging.INFO
            log.log(level, "compiling, which happens only once: later runs load the machine code from disk")


NOTICE = CompileNotice()
