"""Installs one top-level name, `bsp`, with the checkout's folder `algorithms/` as `bsp.algorithms`."""

import compileall
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class OnePackageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"]["algorithms"] = "bsp/algorithms"
            return
        # With the checkout itself on sys.path, its `algorithms` and `tests` would hide users' folders of those names.
        link = Path(self.root, ".editable", "bsp")
        link.parent.mkdir(exist_ok=True)
        if not link.is_symlink():
            link.symlink_to("../bsp")
        # As pip does for a wheel. Where Python writes no bytecode, as in many containers, each start would compile it.
        for folder in "bsp", "algorithms":
            compileall.compile_dir(Path(self.root, folder), quiet=2)
