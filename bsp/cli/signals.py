"""SIGTERM and SIGHUP act like Ctrl-C, so that the command removes its half-written files.

They raise `KeyboardInterrupt` itself, because Ray swallows any other exception of a handler while it waits.
"""

import signal
from typing import NoReturn

received = signal.SIGINT
"""The signal that interrupted the command."""


def interrupt_on_termination() -> None:
    def interrupt(number: int, _: object) -> NoReturn:
        global received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, interrupt)
