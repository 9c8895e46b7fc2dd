"""Arrow cannot move a file on an Azure account without a hierarchical namespace."""

import pyarrow as pa
import pytest
from pyarrow.fs import LocalFileSystem

import bsp
from bsp.io.writing import locations
from bsp.io.writing.outputs import open_output


class WithoutMoves(LocalFileSystem):
    def move(self, source, target):
        raise pa.ArrowNotImplementedError("Move")


@pytest.mark.parametrize("output", ["out", "out.tsv"])
def test_an_output_is_refused_before_the_run(tmp_path, monkeypatch, output):
    monkeypatch.setattr(locations, "locate", lambda name: (WithoutMoves(), name))
    with pytest.raises(bsp.InputError, match=r"cannot write .*cannot rename.*hierarchical namespace"):
        open_output(tmp_path / output)
    assert list(tmp_path.iterdir()) == []
