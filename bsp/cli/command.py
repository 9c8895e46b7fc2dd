"""An algorithm as a command: its own options, and those that all share."""

from typing import Any

import click

from bsp.cli import signatures
from bsp.cli.catalog import Algorithm
from bsp.errors import InputError
from bsp.io.reading import FORMATS

_COUNT = click.IntRange(min=1)


def _option(*flags: str, help: str, **settings: Any) -> click.Option:
    return click.Option(flags, help=help, **settings)


SHARED_OPTIONS: dict[str, list[click.Option]] = {
    "Reading": [
        _option("--format", type=click.Choice(FORMATS), metavar="NAME", help=f"The layout: {', '.join(FORMATS)}."),
        _option("--columns", metavar="SOURCE,TARGET[,WEIGHT]", help="The columns, by name or by position from 1."),
        _option("--header/--no-header", default=None, help="Whether the first row names the columns."),
        _option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8."),
        _option("--undirected", is_flag=True, help="Make each row an edge in both directions."),
        _option("--vertices", metavar="FILE", help="Further vertices, with any labels or starting values."),
    ],
    "Running": [
        _option("--partitions", type=_COUNT, metavar="N", help="How many peers. One per CPU by default; inline, one."),
        _option("--address", help="A Ray cluster. By default RAY_ADDRESS, or else a private local Ray."),
        _option("--cpus-per-partition", type=click.FloatRange(min=0), default=0, metavar="N", help="CPUs to reserve."),
        _option("--inline", is_flag=True, help="Run in this process, without Ray."),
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


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [p for p in self.get_params(ctx) if isinstance(p, click.Option) and p not in _SHARED]
        for title, options in {"Options": own, **SHARED_OPTIONS}.items():
            with formatter.section(title):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])


def build_command(name: str, algorithm: Algorithm) -> click.Command:
    own = signatures.options_for(algorithm.parameters, algorithm.help)
    for option in own:
        if option.name in ("inputs", "help", *(shared.name for shared in _SHARED)):
            raise InputError(f"{name} has a field {option.name!r}, which is an option of bsp itself: rename the field")

    def callback(inputs: tuple[str, ...], **given: Any) -> int:
        from bsp.cli.job import Settings, run_job

        settings = Settings(inputs, **{option.name: given.pop(option.name) for option in _SHARED})
        return run_job(name, algorithm, given, settings)

    inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT...")
    return _Command(
        name, params=[inputs, *own, *_SHARED], callback=callback, help=signatures.summary_of(algorithm.help)
    )
