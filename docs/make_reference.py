"""Writes api.md from the docstrings of the public names: python docs/make_reference.py"""

import ast
import inspect
import re
import sys
import textwrap
from pathlib import Path
from typing import get_args

import bsp
from bsp import algorithms
from bsp.graph.edges.repeats import Merge
from bsp.io.reading import options

SECTIONS = {
    "Opening a graph": "read run_peers connect Graph",
    "Results": "Result Column Condition",
    "Vertex programs": "VertexProgram State Shared Aggregators Rows sends Halting Vertex Master VertexId NO_VERTEX",
    "Combiners": "Sum Min Max And Or First Combine Messages",
    "Peer programs": "Peer Requests Partition Adjacency Mirrors find_roots HostPartition",
    "Arrays": "to_arrow to_lists to_numpy distinct ranges",
    "Kernels": "kernel edges_at uniform unowned prefetch trailing_zeros count_ones atomic_add compare_and_swap",
    "Algorithms": " ".join(["algorithm", *(f"algorithms.{name}" for name in algorithms.__all__)]),
    "Errors": "BspError InputError ProgramError NotConvergedError",
}
MADE_BY_USERS = {"State", "Shared", "Aggregators", "Rows", *SECTIONS["Combiners"].split()}
"""Classes whose constructor is shown, and whose attributes are not."""
EXAMPLE_EDGES = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "c")]
OPENING = f"""# API reference

<!-- Made from the docstrings by make_reference.py. -->

[Writing a program](programs.md) shows these names in use, and the [glossary](design.md#glossary) explains the terms.
The examples are run by the tests. They assume `bsp`, `np`, `Path`, the algorithms, and this graph:

```text
graph = bsp.read({EXAMPLE_EDGES}, inline=True)
```
"""


def definitions(body):
    """Each public name that these statements define, with its node and its docstring."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from definitions(node.body)
        elif isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name, node, ast.get_docstring(node)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            if re.fullmatch(r"(self\.)?\w+", name := ast.unparse(target)):
                yield name.removeprefix("self."), node, inspect.cleandoc(following.value.value) if is_text else None


def signature(name, node):
    if isinstance(node, ast.ClassDef | ast.Assign):
        return name
    if isinstance(node, ast.AnnAssign):
        return f"{name}: {ast.unparse(node.annotation)}".removesuffix(": TypeAlias")
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{name}: {ast.unparse(node.returns)}"
    parameters = re.sub(r"^self(, )?|, _\w+: .*", "", ast.unparse(node.args))
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    returns, parameters = returns.replace("'", ""), re.sub(r": '([A-Z][^']*)'", r": \1", parameters)
    parameters = re.sub(r"(: [^=]+?)=", r"\1 = ", parameters)
    for alias in "FormatName", "Whether", "IdKind":
        parameters = parameters.replace(alias, " | ".join(map(repr, get_args(getattr(options, alias)))))
    parameters = parameters.replace("Merge", " | ".join(map(repr, get_args(Merge))))
    opening = f"{'await ' * isinstance(node, ast.AsyncFunctionDef)}{name}("
    if len(opening + parameters + returns) > 100:
        parameters = "".join(f"\n    {one}," for one in re.split(r", (?=\w+: |[*/])", parameters)) + "\n"
    return f"{opening}{parameters}){returns}"


def entry(name, node, docstring, level, source=None):
    """Markdown for one name. An attribute gets a single line."""
    if not docstring:
        raise SystemExit(f"{name} has no docstring")
    shown = re.sub(r"(Result)\[Self]|(Partition)Type|(Graph)Type", r"\1\2\3", signature(name, source or node))
    summary, *sections = re.split(r"\n\n(Args|Returns|Example):\n", docstring)
    if level > 3 and "(" not in shown:
        return f"- `{shown}`: {' '.join(summary.split())}"
    parts = [f"{'#' * level} `{name}`", *[f"```text\n{shown}\n```"] * (shown != name), summary]
    for title, text in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if title == "Args":
            text = re.sub(r"(?m)^(\w+):", r"- `\1`:", re.sub(r"(?<=[:;])\n    ", "\n  - ", text))
        parts.append({"Args": text, "Returns": f"Returns: {text}", "Example": f"```pycon\n{text}\n```"}[title])
    return "\n\n".join(parts)


def entries(name):
    package, _, own = name.rpartition(".")
    home = f"algorithms.{own}" if package else next(home for home, names in bsp._HOMES.items() if own in names)
    value = getattr(algorithms if package else bsp, own)
    home = {"jit": "jit.kernels" if own == "kernel" else "jit.primitives"}.get(home, home)
    module = sys.modules[f"bsp.{home}"]
    node, docstring = {found: rest for found, *rest in definitions(ast.parse(inspect.getsource(module)).body)}[own]
    constructor = (
        ast.parse(textwrap.dedent(inspect.getsource(value.__init__))).body[0] if own in MADE_BY_USERS else None
    )
    yield entry(f"bsp.{name}", node, docstring, 3, constructor)
    if isinstance(node, ast.ClassDef) and not constructor:
        members = [
            entry(f"{own}.{member}", child, text, 4)
            for member, child, text in definitions(node.body)
            if not member.startswith("_") and (text or isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef))
        ]
        yield "\n".join(member for member in members if member.startswith("-"))
        yield from (member for member in members if not member.startswith("-"))


def page():
    parts = [OPENING.strip()]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(text for name in names.split() for text in entries(name) if text)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page())
