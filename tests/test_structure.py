"""Rules for the source that import-linter cannot state."""

import ast
from collections import Counter

import networkx as nx

from tests.graphs import ROOT

FILES = [*ROOT.glob("bsp/**/*.py"), *ROOT.glob("algorithms/**/*.py")]
MODULES = {
    "bsp." + ".".join(file.relative_to(ROOT).with_suffix("").parts).removeprefix("bsp."): ast.parse(file.read_text())
    for file in FILES
}


def imported_by(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


def test_no_files_import_each_other_even_for_types_or_inside_functions():
    imports = nx.DiGraph(
        (module.removesuffix(".__init__"), other) for module, tree in MODULES.items() for other in imported_by(tree)
    )
    assert imports.has_edge("bsp.api.graphs.graph", "bsp.api.tables.result")
    assert [group for group in nx.strongly_connected_components(imports) if len(group) > 1] == []


def test_a_class_name_stands_for_one_thing():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
