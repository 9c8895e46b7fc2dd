"""What a graph was read from, so that an output is not put where the next run would read it as part of the graph."""

import glob
import os
from collections.abc import Sequence
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io.locations import finds, locate, without_credentials
from bsp.io.reading.files import InputFile
from bsp.io.writing.places import Place


class Inputs(NamedTuple):
    given: Sequence[str] = ()
    files: Sequence[InputFile] = ()

    def refuse_inside(self, output: Place) -> None:
        """An output may replace the whole input, or a file that was named outright."""
        resolve = os.path.realpath if output.is_local else str
        target = resolve(output.path)
        if all(f"{resolve(file.path)}/".startswith(f"{target}/") for file in self.files):
            return
        for given in self.given:
            filesystem, path = locate(given)
            is_elsewhere = filesystem.type_name != output.filesystem.type_name or (path := resolve(path)) == target
            written = () if is_elsewhere else (target, f"{target}/part-00000.tsv")
            if any(finds(pattern, file) for pattern in (path, glob.escape(path)) for file in written):
                raise InputError(
                    f"{output.name} is inside the input {without_credentials(given)}, so the next run would read"
                    " it as part of the graph; write it elsewhere"
                )
