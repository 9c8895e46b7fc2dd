"""A cap on the time that one input may take. It counts this process's CPU, so a busy machine does not trip it."""

import contextlib
import gc
import signal


class TooSlowError(BaseException):
    """No `except Exception` in the code under test swallows it."""


@contextlib.contextmanager
def cpu_limit(seconds):
    def interrupt(*_):
        raise TooSlowError(f"took over {seconds} s")

    gc.disable()  # a collection takes as long as all earlier tests make it
    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
        gc.enable()
