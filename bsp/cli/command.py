"""An algorithm as a command. Its own options come from its signature, and the shared ones from that of `bsp.read`."""

import csv
import inspect
from typing import Any

import click

import bsp
from bsp.cli import signatures
from bsp.cli.catalog import Algorithm
from bsp.cli.id_files import IdFile
from bsp.cli.job import run_job
from bsp.cli.outputs import OutputOptions
from bsp.cli.progress import Progress
from bsp.cli.signals import interrupt_on_termination
from bsp.errors import InputError

_YIELDING = {
    "weight",
    "weighted",
    "quotes",
    "comments",
    "ids",
    "directed",
    "bipartite",
    "threads",
    "edge_columns",
    "where",
    "simple",
    "largest_component",
    "memory",
    "spill_dir",
}
"""A program's own field of one of these names takes the option's place."""


def _options_of(declaration: Any) -> list[click.Option]:
    parameters = inspect.signature(declaration, eval_str=True).parameters.values()
    named = [p for p in parameters if p.kind != p.POSITIONAL_ONLY and not p.name.startswith("_")]
    return signatures.options_for(named, inspect.getdoc(declaration) or "")


def _shared_options() -> dict[str, list[click.Option]]:
    options = _options_of(bsp.read)
    position = {option.name: at for at, option in enumerate(options)}
    for name, metavar in {"columns": "SOURCE,TARGET[,WEIGHT]", "edge_columns": "NAME,..."}.items():
        options[position[name]] = click.Option(
            options[position[name]].opts,
            metavar=metavar,
            help=options[position[name]].help,
            callback=lambda _, __, text: None if text is None else next(csv.reader([text])) or [""],
        )
    writing = _options_of(OutputOptions)
    writing[0].opts.insert(0, "-o")
    return {
        "Reading": options[: position["where"]],
        "Deriving": options[position["where"] : position["partitions"]],
        "Running": options[position["partitions"] :],
        "Writing": writing,
    }


SHARED_OPTIONS = _shared_options()
_SHARED = [option for options in SHARED_OPTIONS.values() for option in options]


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        parameters = self.get_params(ctx)
        own = [p for p in parameters if isinstance(p, click.Option) and p not in _SHARED]
        for title, options in {"Options": own, **SHARED_OPTIONS}.items():
            with formatter.section(title):
                records = [option.get_help_record(ctx) for option in options if option in parameters]
                formatter.write_dl(list(filter(None, records)))


def build_command(name: str, algorithm: Algorithm) -> click.Command:
    own = signatures.options_for(algorithm.parameters, algorithm.help)
    names = {option.name for option in own}
    if clashes := names & {"inputs", "help", *(option.name for option in _SHARED)} - _YIELDING:
        raise InputError(f"{name} has a field {clashes.pop()!r}, which is an option of bsp itself: rename the field")
    shared = [option for option in _SHARED if option.name not in names]
    id_files = [IdFile(each) for each in own if signatures.takes_ids(each) and f"{each.name}_file" not in names]
    own, names = own + id_files, names | {option.name for option in id_files}
    if algorithm.declaration.weights is not None:
        shared = [option for option in shared if option.name != "weighted"]

    def callback(inputs: tuple[str, ...], **given: Any) -> int:
        outputs = OutputOptions(
            **{str(option.name): given.pop(str(option.name)) for option in SHARED_OPTIONS["Writing"]}
        )
        reading = {name: given.pop(name) for name in given.keys() - names}
        interrupt_on_termination()
        with Progress(algorithm.module) as progress:
            for id_file in id_files:
                id_file.add_ids(given, reading)
            return run_job(name, algorithm, given, inputs, reading, outputs, progress)

    inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT...")
    return _Command(name, params=[inputs, *own, *shared], callback=callback, help=signatures.summary_of(algorithm.help))
