"""Finds the command, and turns whatever ends it into one line and an exit status."""

import os
import sys
import traceback
from typing import NoReturn

import click

from bsp import __version__
from bsp.cli import catalog, signals
from bsp.cli.command import build_command
from bsp.errors import BspError, InputError, out_of_memory
from bsp.messages import printable

FAILED, BAD_INPUT = 1, 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return catalog.names()

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        return build_command(name, catalog.find(name))


@click.group(
    cls=_Commands,
    subcommand_metavar="ALGORITHM INPUT... [OPTIONS]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def bsp() -> None:
    """Pregel for Python, on Ray.

    ALGORITHM is one of those below, or your own: my_module:MyProgram.
    """


def main() -> NoReturn:
    try:
        status = bsp.main(prog_name="bsp", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = BAD_INPUT
    except click.UsageError as error:
        status = _fail(error.format_message(), BAD_INPUT)
    except InputError as error:
        status = _fail(error._for_command(), BAD_INPUT)
    except BspError as error:
        status = _fail(error._for_command(), FAILED)
    except MemoryError as error:
        status = _fail(out_of_memory(str(error) or "an allocation failed")._for_command(), FAILED)
    except (click.Abort, KeyboardInterrupt):
        cause = "interrupted" if signals.received.name == "SIGINT" else f"ended by {signals.received.name}"
        status = _fail(cause, 128 + signals.received)
    except Exception:
        traceback.print_exc()
        status = FAILED
    sys.exit(status)


def _fail(message: str, status: int) -> int:
    print("bsp:", os.linesep.join(map(printable, message.split("\n"))), file=sys.stderr)
    return status
