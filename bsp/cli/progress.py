"""Standard error: log lines always, and on a terminal a live line below them."""

import logging
import math
import sys
import time
from datetime import timedelta
from typing import Any, Self

from bsp.messages import printable
from bsp.vertex.stats import Superstep

SECONDS_BETWEEN_LINES = 10
"""How often the time left is printed where there is no live line."""
_SECONDS_BETWEEN_UPDATES = 0.02
"""Making the live line takes longer than a thin superstep."""


class Progress(logging.Handler):
    def __init__(self, module: str) -> None:
        """Shows what bsp logs, and what the algorithm's `module` does."""
        super().__init__()
        self._loggers = {"bsp", "bsp" if module.startswith("bsp.") else module}
        self._status: Any = None
        self.history: list[Superstep] = []
        """Every superstep so far, of all runs."""
        self._done: float | None = None
        self._last_shown = -math.inf
        self._first_report, self._last_line = (0.0, 0.0), time.monotonic()

    def __enter__(self) -> Self:
        for logger in map(logging.getLogger, self._loggers):
            logger.addHandler(self)
            logger.setLevel(logging.INFO)
            logger.propagate = False
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner

            self._spinner = Spinner("dots")
            self._status = Live(self._spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)

    def show(self, activity: str) -> None:
        if self._status:
            from rich.text import Text

            self._spinner.update(text=Text(printable(activity), no_wrap=True, overflow="ellipsis"))
            self._status.start()

    def superstep(self, step: Superstep) -> None:
        self.history.append(step)
        if step.done != self._done:
            self._show_time_left(step.done)
        if not self._status or step.done is not None or time.monotonic() - self._last_shown < _SECONDS_BETWEEN_UPDATES:
            return
        self._last_shown = time.monotonic()
        facts = [f"{step.voted:,} of {step.active:,} vertices converged"] if step.active else []
        for name, value in step.aggregated.items():
            if isinstance(value, int | float) and math.isfinite(value):
                facts.append(f"{name.replace('_', ' ')} {value:{',' if isinstance(value, int) else '.3g'}}")
        self.show(", ".join([f"superstep {step.superstep:,}", *facts]))

    def _show_time_left(self, done: float | None) -> None:
        now, earlier, self._done = time.monotonic(), self._done, done
        if done is None:
            return
        text = f"{math.floor(1000 * done) / 1000:.1%} done"
        if earlier is None or done < earlier:  # a new run, or one that restarts after a loss
            self._first_report = now, done
        else:
            started, done_then = self._first_report
            left = min((now - started) * (1 - done) / (done - done_then), 1e12)  # within what a timedelta holds
            text += f", about {timedelta(seconds=math.ceil(left))} left"
        self.show(text)
        if not self._status and now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            print(text, file=sys.stderr)

    def stop(self) -> None:
        if self._status:
            self._status.stop()
