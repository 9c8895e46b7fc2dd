"""SIGTERM and SIGHUP as an exception, so that the command removes its half-written files as it does after Ctrl-C."""

import signal
from typing import NoReturn


class Terminated(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = signal.Signals(number)


def raise_on_termination() -> None:
    def terminate(number: int, _: object) -> NoReturn:
        raise Terminated(number)

    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, terminate)
