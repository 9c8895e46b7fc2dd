"""An error names options as its reader writes them: as keywords in Python, and as flags from the command."""

import ast
import re
import typing

import pytest

import bsp
from bsp.io.reading.options import FormatName
from tests.test_structure import MODULES

OF_OTHER_PROGRAMS = {"--working-dir", "--long"}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("say which with --header or --no-header", "say which with header=True or header=False"),
        ("choose --format adjacency, ranked or edges.", "choose format='adjacency', 'ranked' or 'edges'."),
        ("--format edges for ids, or --partitions 1", "format='edges' for ids, or partitions=1"),
        ("--checkpoint-every needs --checkpoint-dir", "checkpoint_every= needs checkpoint_dir="),
        ("with --top N, or --max-depth N", "with result.top(N), or max_depth=N"),
        ("choose them with --columns 1,3", "choose them with columns=['1', '3']"),
        (
            "the graph's id 'x --header' in a--ids.txt; --ids text",
            "the graph's id 'x --header' in a--ids.txt; ids='text'",
        ),
        *((f"--format {name}", f"format='{name}'") for name in typing.get_args(FormatName)),
    ],
)
def test_flags_become_keywords(written, shown):
    assert str(bsp.InputError(written)) == shown


def test_no_message_of_the_library_keeps_a_flag():
    texts = []
    for name, tree in MODULES.items():
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings]
        if not name.startswith("bsp.cli"):
            texts += [node.value for node in constants if isinstance(node.value, str)]
    assert sum("--" in text for text in texts) > 50
    left = {flag for text in texts for flag in re.findall(r"(?<![^ (])--[a-z][a-z-]+", str(bsp.BspError(text)))}
    assert left <= OF_OTHER_PROGRAMS


def test_the_same_mistake_from_python_and_from_the_command(tmp_path, command):
    (tmp_path / "g.csv").write_text("follower,followee\na,b\n")
    assert "--header or --no-header" in command("wcc", "g.csv").stderr
    with pytest.raises(bsp.InputError, match="header=True or header=False"):
        bsp.read(tmp_path / "g.csv", inline=True)


def test_the_text_of_a_users_own_exception_is_not_respelled():
    assert str(bsp.ProgramError("ValueError: no --header")) == "ValueError: no --header"
