"""Compiles `sum(x for x in xs)`, `max(xs, key=f)` and their like, which Numba does not.

The call is replaced by one of the loops below. A generator expression is then fused with that loop: its `yield` jumps
to the loop's body, and the end of the body jumps back. So nothing is allocated, `any` and `all` stop early as they do
in Python, and the arithmetic is checked like the rest of the function's. This works on Numba's IR and not on source,
because a program from a notebook reaches the actors as bytecode.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from numba.core import compiler_machinery, ir, ir_utils, postproc

from bsp.jit import inlining
from bsp.jit.arithmetic import compile_error
from bsp.jit.frontend import translated
from bsp.jit.inlining import Blocks, Statement, assignments, is_expression, source_of

_COLLECTIONS = list, set, sorted
_MISPLACED = (
    "a generator expression compiles only directly inside sum, min, max, any, all, list, set or sorted: make it a list,"
    " with square brackets"
)


def _sum(items: Any, start: Any) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


def _any(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _list(items: Any) -> Any:
    collected = []
    for item in items:
        collected.append(item)
    return collected


def _extreme(items: Any, key: Any, default: Any, has_key: bool, has_default: bool, is_max: bool) -> Any:
    """The flags are constants, so the branches on them are gone before types are inferred."""
    found = False
    for item in items:
        score = key(item) if has_key else item
        if not found:
            best, best_score, found = item, score, True
        elif score > best_score if is_max else score < best_score:
            best, best_score = item, score
    if found:
        return best
    if has_default:
        return default
    if is_max:
        raise ValueError("max() arg is an empty sequence")
    raise ValueError("min() arg is an empty sequence")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class ExpandReductions(compiler_machinery.FunctionPass):
    _name = "bsp_expand_reductions"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        if changed := _expand(state.func_ir):
            postproc.PostProcessor(state.func_ir).run()
        return changed


def _expand(function: ir.FunctionIR) -> bool:
    """Returns whether there was anything to expand."""
    changed = _undo_shortcuts(function)
    while any(_expand_call(function, call) for call in assignments(function.blocks, "call")):
        function._definitions, changed = ir_utils.build_definitions(function.blocks), True
    if changed:
        inlining.tidy(function, lambda value: _is_generator(function, value))
    for _, call in assignments(function.blocks, "call"):
        if _is_generator(function, call.value):
            raise compile_error(_MISPLACED, call.loc)
    return changed


def _undo_shortcuts(function: ir.FunctionIR) -> bool:
    """Python 3.14 writes `any(...)` twice: as a loop, for if `any` is still the built-in, and as the call."""
    changed = False
    for block, test in assignments(function.blocks, "binop"):
        if test.value.fn is operator.is_ and isinstance(branch := block.terminator, ir.Branch):
            sides = source_of(function, test.value.lhs), source_of(function, test.value.rhs)
            if all(
                isinstance(side, ir.Global | ir.Const) and (side.value is any or side.value is all) for side in sides
            ):
                test.value, block.body[-1], changed = ir.Const(False, test.loc), ir.Jump(branch.falsebr, test.loc), True
    if changed:
        inlining.tidy(function)
    return changed


def _is_generator(function: ir.FunctionIR, value: Any) -> bool:
    called: Any = is_expression(value, "call") and source_of(function, value.func)
    return is_expression(called, "make_function") and called.code.co_name == "<genexpr>"


def _generator_in(function: ir.FunctionIR, variable: ir.Var) -> Statement | None:
    """The generator expression that a variable holds, unless that has a name, by which it could be used twice."""
    source = source_of(function, variable)
    made = (each for each in assignments(function.blocks, "call") if each.assignment.value is source)
    return next((each for each in made if each.assignment.target.is_temp and _is_generator(function, source)), None)


def _expand_call(function: ir.FunctionIR, call: Statement) -> bool:
    expression = call.assignment.value
    called = source_of(function, expression.func)
    if expression.vararg or expression.varkwarg or _is_generator(function, expression):
        return False
    if isinstance(called, ir.Global) and expression.args:
        return _expand_builtin(function, call, called.value)
    if not is_expression(called, "make_function") or inspect.CO_GENERATOR & called.code.co_flags:
        return False
    if (arguments := inlining.bound_arguments(called, expression)) is None:
        return False
    # A lambda, a local function or a comprehension is left to Numba, unless that would refuse it or lose its stores.
    callee = inlining.local_function(function, called)
    if not _expand(callee) and not any(any(block.find_insts(ir.SetItem)) for block in callee.blocks.values()):
        return False
    inlining.connect(function, call, inlining.adopt(function, callee, arguments))
    return True


def _expand_builtin(function: ir.FunctionIR, call: Statement, builtin: Any) -> bool:
    def constant(value: Any) -> ir.Const:
        return ir.Const(value, call.assignment.loc)

    (items, *rest), keywords = call.assignment.value.args, dict(call.assignment.value.kws)
    generator = _generator_in(function, items)
    if generator and any(builtin is collection for collection in _COLLECTIONS):
        _loop(function, generator, _list, [constant(None)], generator)
    elif builtin is sum and generator and len(rest) + len(keywords) <= 1 and keywords.keys() <= {"start"}:
        _loop(function, call, _sum, [items, *rest, *keywords.values(), constant(0)], generator)
    elif (builtin is any or builtin is all) and not rest and not keywords:
        _loop(function, call, _any if builtin is any else _all, [items], generator)
    elif (builtin is min or builtin is max) and (generator or keywords) and keywords.keys() <= {"key", "default"}:
        if rest and (generator or "default" in keywords):
            return False
        if (
            "key" in keywords
            and isinstance(key := source_of(function, keywords["key"]), ir.Const)
            and key.value is None
        ):
            del keywords["key"]
        items = ir.Expr.build_tuple([items, *rest], items.loc) if rest else items
        options = [keywords.get(name, constant(None)) for name in ("key", "default")]
        flags = map(constant, ("key" in keywords, "default" in keywords, builtin is max))
        _loop(function, call, _extreme, [items, *options, *flags], generator)
    else:
        return False
    return True


def _loop(
    function: ir.FunctionIR,
    call: Statement,
    loop: Callable[..., Any],
    arguments: list[Any],
    generator: Statement | None,
) -> None:
    """Put a loop in place of a call. Its variables are temporaries, and its mistakes are at the line of the call."""
    blocks = inlining.adopt(function, translated(loop), arguments, prefix="$")
    for block in blocks.values():
        for each in block.body:
            each.loc = call.assignment.loc
            if isinstance(each, ir.Assign):
                each.value.loc = each.target.loc = each.loc
    if generator:
        _fuse(function, blocks, generator.assignment.value)
    inlining.connect(function, call, blocks)


def _fuse(function: ir.FunctionIR, loop: Blocks, generator: ir.Expr) -> None:
    """Make the one `for` among the blocks of `loop` take its items from the code of a generator expression."""
    _expand(callee := inlining.local_function(function, source_of(function, generator.func)))
    producer, place = inlining.adopt(function, callee, generator.args), generator.loc
    [(entry, iterator)], [(header, item)] = assignments(loop, "getiter"), assignments(loop, "pair_first")
    [pause] = [each for each in assignments(producer) if isinstance(each.assignment.value, ir.Yield)]
    *steps, branch = header.body
    item.value, iterator.value = pause.assignment.value.value, ir.Const(None, place)
    steps = [each for each in steps if not is_expression(each.value, "iternext", "pair_second")]
    for block in inlining.returning(producer):
        block.body[-2:] = [ir.Jump(branch.falsebr, place)]
    resume = inlining.split(function.blocks, pause, [*steps, ir.Jump(branch.truebr, place)])
    entry.body[-1], header.body = ir.Jump(min(producer), place), [ir.Jump(resume, place)]
