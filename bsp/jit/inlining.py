"""Copies the body of a function, as Numba's IR, to the place where it is called.

Numba's own inliner refuses any function that has a generator expression in it, so `reductions` cannot use that.
"""

import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from types import CellType, FunctionType
from typing import Any, NamedTuple

from numba.core import compiler_machinery, ir, ir_utils, untyped_passes

from bsp.jit.frontend import translated

Blocks = dict[int, ir.Block]

_copies = itertools.count()


class Statement(NamedTuple):
    """An assignment, and the block that it is in."""

    block: ir.Block
    assignment: ir.Assign


def assignments(blocks: Blocks, *operations: str) -> Iterator[Statement]:
    """All of them, or those of expressions of the given kinds."""
    for block in list(blocks.values()):
        for each in list(block.find_insts(ir.Assign)):
            if not operations or is_expression(each.value, *operations):
                yield Statement(block, each)


def is_expression(value: Any, *operations: str) -> bool:
    return isinstance(value, ir.Expr) and value.op in operations


def source_of(function: ir.FunctionIR, variable: ir.Var) -> Any:
    """The one expression that a variable can hold, through any copies, or else None."""
    seen, waiting, sources = set(), [variable], []
    while waiting:
        if not isinstance(value := waiting.pop(), ir.Var):
            sources.append(value)
        elif value.name not in seen:
            seen.add(value.name)
            waiting += function._definitions.get(value.name, [None])
    return sources[0] if len(sources) == 1 else None


def local_function(caller: ir.FunctionIR, definition: ir.Expr) -> ir.FunctionIR:
    """The IR of a lambda, comprehension or `def` in the caller. `adopt` binds the caller's variables that it uses."""
    outer = caller.func_id.func
    cells = dict(zip(outer.__code__.co_freevars, outer.__closure__ or (), strict=True))
    closure = tuple(cells.get(name, CellType(None)) for name in definition.code.co_freevars)
    return translated(FunctionType(definition.code, outer.__globals__, closure=closure))


def bound_arguments(definition: ir.Expr, call: ir.Expr) -> list[Any] | None:
    """A value for each parameter of a local function, from the call or the defaults. None if the call does not fit."""
    code, keywords, defaults = definition.code, dict(call.kws), definition.defaults
    later = code.co_varnames[len(call.args) : code.co_argcount]
    is_plain = not code.co_kwonlyargcount and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    fits = len(call.args) <= code.co_argcount and keywords.keys() <= set(later)
    if not (is_plain and fits and (defaults or len(keywords) == len(later))):
        return None
    return [
        *call.args,
        *(
            keywords.get(name) or ir.Expr.static_getitem(defaults, at, None, call.loc)
            for at, name in enumerate(later, -len(later))
        ),
    ]


def adopt(caller: ir.FunctionIR, callee: ir.FunctionIR, arguments: list[Any], prefix: str = "") -> Blocks:
    """Add the callee's blocks to the caller's, with new labels and variables. They still end in its `return`s."""
    scope, copy = caller.blocks[min(caller.blocks)].scope, next(_copies)
    own = ir_utils.get_name_var_table(callee.blocks).keys() - callee.func_id.code.co_freevars
    blocks = ir_utils.add_offset_to_labels(callee.blocks, max(caller.blocks) + 1)
    # A message about a variable gives its name up to the first dot.
    ir_utils.replace_vars(
        blocks, {name: scope.define(f"{prefix}{name}.copy{copy}", callee.loc) for name in sorted(own)}
    )
    for _, assignment in assignments(blocks):
        if isinstance(value := assignment.value, ir.Arg):
            assignment.value = arguments[value.index]
        elif isinstance(value, ir.FreeVar) and value.name in caller.func_id.code.co_cellvars:
            assignment.value = ir.Var(scope, value.name, value.loc)
    for block in blocks.values():
        block.scope = scope
    caller.blocks.update(blocks)
    return blocks


def connect(caller: ir.FunctionIR, call: Statement, adopted: Blocks) -> None:
    """Run adopted blocks in place of a call."""
    place = call.assignment.loc
    after = split(caller.blocks, call, [ir.Jump(min(adopted), place)])
    for block in returning(adopted):
        # Numba casts what is returned to the function's return type, which would now be the caller's.
        returned = block.body[-2].value.value
        block.body[-2:] = ir.Assign(returned, call.assignment.target, place), ir.Jump(after, place)


def returning(blocks: Blocks) -> list[ir.Block]:
    return [block for block in blocks.values() if isinstance(block.terminator, ir.Return)]


def split(blocks: Blocks, at: Statement, ending: list[Any]) -> int:
    """End a block with `ending` in place of a statement. Returns the label of a new block for those after it."""
    body, label = at.block.body, max(blocks) + 1
    position = next(index for index, each in enumerate(body) if each is at.assignment)
    blocks[label] = ir.Block(at.block.scope, at.block.loc)
    at.block.body, blocks[label].body = [*body[:position], *ending], body[position + 1 :]
    return label


def tidy(function: ir.FunctionIR, is_pure: Callable[[Any], bool] = lambda value: False) -> None:
    """Remove what inlining left unused. Numba could give some of it, such as the function that was called, no type."""

    def is_removable(value: Any) -> bool:
        is_name = isinstance(value, ir.Var | ir.Global | ir.FreeVar | ir.Const)
        return is_name or is_expression(value, "make_function", "build_tuple") or is_pure(value)

    for label in ir_utils.compute_cfg_from_blocks(function.blocks).dead_nodes():
        del function.blocks[label]
    while unused := [each for each in _unused(function.blocks) if is_removable(each.assignment.value)]:
        for block, assignment in unused:
            block.body = [each for each in block.body if each is not assignment]
    function.blocks = ir_utils.rename_labels(function.blocks)
    function._definitions = ir_utils.build_definitions(function.blocks)


def _unused(blocks: Blocks) -> list[Statement]:
    mentions = Counter(name.name for block in blocks.values() for each in block.body for name in each.list_vars())
    used = mentions - Counter(each.target.name for _, each in assignments(blocks))
    return [each for each in assignments(blocks) if each.assignment.target.name not in used]


class _Use(ir.Print):
    """Uses a variable and does nothing."""


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class InlineClosures(untyped_passes.InlineClosureLikes):
    """Numba's pass drops `row[i] = x` if `row` has no later use, even if it is a view. So each is given one."""

    _name = "bsp_inline_closures"

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for at in reversed(range(len(block.body))):
                if isinstance(store := block.body[at], ir.SetItem):
                    block.body.insert(at + 1, _Use([store.target], None, store.loc))
        changed = super().run_pass(state)
        for block in state.func_ir.blocks.values():
            block.body = [each for each in block.body if not isinstance(each, _Use)]
        return changed
