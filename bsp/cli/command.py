"""An algorithm as a command: its own options, and those that all share."""

from typing import Any

import click

from bsp.cli import signatures
from bsp.cli.catalog import Algorithm
from bsp.errors import InputError
from bsp.io.reading.options import CHOICES, FORMATS

_COUNT = click.IntRange(min=1)


def _option(*flags: str, help: str, **settings: Any) -> click.Option:
    return click.Option(flags, help=help, **settings)


SHARED_OPTIONS: dict[str, list[click.Option]] = {
    "Reading": [
        _option("--format", type=click.Choice(FORMATS), metavar="NAME", help=f"The layout: {', '.join(FORMATS)}."),
        _option("--columns", metavar="SOURCE,TARGET[,WEIGHT]", help="The columns, by name or by position from 1."),
        _option("--header/--no-header", default=None, help="Whether the first row names the columns."),
        _option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8."),
        _option("--weight", metavar="NAME", help="The column or attribute that holds the weights."),
        _option("--quotes", type=click.Choice(CHOICES["quotes"]), help="Whether quotes enclose fields."),
        _option("--comments", type=click.Choice(CHOICES["comments"]), help="Whether '# ' and '% ' start comments."),
        _option("--ids", type=click.Choice(CHOICES["ids"]), help="Read ids as text, even if most are integers."),
        _option("--undirected", is_flag=True, help="Make each row an edge in both directions."),
        _option("--directed", is_flag=True, help="Make each row one edge, whatever the file says."),
        _option("--vertices", metavar="FILE", help="Further vertices, with any labels or starting values."),
    ],
    "Running": [
        _option("--partitions", type=_COUNT, metavar="N", help="How many peers. By default, one per CPU."),
        _option("--address", help="A Ray cluster, or 'local' for a private Ray. By default RAY_ADDRESS."),
        _option("--threads", type=_COUNT, metavar="N", help="The most peers in an actor: 8, or 1 if interpreted."),
        _option("--cpus-per-partition", type=click.FloatRange(min=0), default=0, metavar="N", help="CPUs to reserve."),
        _option("--inline", is_flag=True, help="Run in this process, as an input under 256 MiB does."),
        _option("--interpreted", is_flag=True, help="Run vertex programs as plain Python."),
        _option("--max-supersteps", type=_COUNT, metavar="N", help="Stop a vertex program here, with status 3."),
        _option("--checkpoint-dir", metavar="DIR", help="Save checkpoints here, and resume from them."),
        _option("--checkpoint-every", type=_COUNT, metavar="N", help="Save every N supersteps instead of by time."),
    ],
    "Writing": [
        _option("-o", "--output", metavar="PATH", help="A .tsv, .csv or .parquet file, or a folder of parts."),
        _option("--overwrite", is_flag=True, help="Replace the parts in the output folder."),
        _option("--top", type=_COUNT, metavar="N", help="Only the N rows with the greatest values."),
        _option("--stats", metavar="FILE", help="Write an account of the run as JSON."),
        _option("--plot", metavar="FILE", help="Draw the run and its result, as .png or .svg."),
    ],
}
_SHARED = [option for options in SHARED_OPTIONS.values() for option in options]
_YIELDING = {"weight", "quotes", "comments", "ids", "directed", "threads"}
"""A program's own field of one of these names takes the option's place."""


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [p for p in self.get_params(ctx) if isinstance(p, click.Option) and p not in _SHARED]
        for title, options in {"Options": own, **SHARED_OPTIONS}.items():
            with formatter.section(title):
                records = [
                    option.get_help_record(ctx) for option in options if option in self.get_params(ctx) or option in own
                ]
                formatter.write_dl(list(filter(None, records)))


def build_command(name: str, algorithm: Algorithm) -> click.Command:
    own = signatures.options_for(algorithm.parameters, algorithm.help)
    names = {option.name for option in own}
    if clashes := names & {"inputs", "help", *(option.name for option in _SHARED)} - _YIELDING:
        raise InputError(f"{name} has a field {clashes.pop()!r}, which is an option of bsp itself: rename the field")
    shared = [option for option in _SHARED if option.name not in names]
    if algorithm.reads_weights is None and "weighted" not in names:
        shared.append(_option("--weighted/--no-weighted", default=None, help="Demand weights, or leave them unread."))

    def callback(inputs: tuple[str, ...], **given: Any) -> int:
        from bsp.cli.job import Settings, run_job

        settings = Settings(inputs, **{option.name: given.pop(option.name) for option in shared})
        return run_job(name, algorithm, given, settings)

    inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT...")
    return _Command(name, params=[inputs, *own, *shared], callback=callback, help=signatures.summary_of(algorithm.help))
