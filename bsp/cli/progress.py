"""Standard error: log lines always, and on a terminal a live line below them."""

import logging
import math
import sys
from typing import Any, Self

from bsp.messages import printable
from bsp.vertex.stats import Superstep


class Progress(logging.Handler):
    def __init__(self, module: str) -> None:
        """Shows what bsp logs, and what the algorithm's `module` does."""
        super().__init__()
        self._loggers = {"bsp", "bsp" if module.startswith("bsp.") else module}
        self._status: Any = None
        self.history: list[Superstep] = []
        """Every superstep so far, of all runs."""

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
        if not self._status:
            return
        facts = [f"{step.voted:,} of {step.active:,} vertices converged"] if step.active else []
        for name, value in step.aggregated.items():
            if isinstance(value, int | float) and math.isfinite(value):
                facts.append(f"{name.replace('_', ' ')} {value:{',' if isinstance(value, int) else '.3g'}}")
        self.show(", ".join([f"superstep {step.superstep:,}", *facts]))

    def stop(self) -> None:
        if self._status:
            self._status.stop()
