"""Gives an option that takes several ids, such as `--source`, a companion `--source-file` that reads them."""

from collections.abc import Mapping
from typing import Any

import click

import bsp
from bsp.errors import InputError


class IdFile(click.Option):
    def __init__(self, ids: click.Option) -> None:
        self._ids, self._is_needed, flag = ids, ids.required, ids.opts[0]
        super().__init__([f"{flag}-file"], metavar="PATH", help=f"A file of ids for {flag}, read as --vertices is.")
        ids.required = False  # since the file will do

    def add_ids(self, given: dict[str, Any], reading: Mapping[str, Any]) -> None:
        """Replace this option's path, among the `given` values, by the file's ids under the other option."""
        name, path = str(self._ids.name), given.pop(str(self.name))
        if path is not None:
            listed = [given[name]] if isinstance(given[name], str) else given[name] or []
            given[name] = listed + _ids_in(path, reading)
        elif self._is_needed and given[name] is None:
            raise click.UsageError(f"Missing option '{self._ids.opts[0]}', or '{self.opts[0]}'.")


def _ids_in(path: str, reading: Mapping[str, Any]) -> list[str]:
    text: dict[str, Any] = {name: reading.get(name) for name in ("encoding", "quotes", "comments")}
    with bsp.read([], vertices=path, ids="text", inline=True, partitions=1, **text) as listed:
        if not listed.num_vertices:
            raise InputError(f"{path} holds no ids")
        return listed.vertices.to_arrow()["id"].to_pylist()
