"""The failures that `bsp` explains itself. Each message is complete without a traceback."""


class BspError(Exception):
    """A run could not finish."""


class InputError(BspError, ValueError):
    """A file, table, option or output path cannot be used. The command line exits with status 2."""


class ProgramError(BspError):
    """A vertex or peer program is malformed, does not compile, or raised an exception."""


class PeerLostError(BspError):
    """An actor, or the node that it ran on, is gone."""
