"""The step of Numba's pipeline that emits LLVM, with three changes.

Assignments to state are type checked. Checked code gets Python's arithmetic. And each path by which an exception leaves
checked code records its source line, because compiled code has no traceback.
"""

import ctypes
import enum
import threading
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba.core import compiler, compiler_machinery, lowering, typed_passes, types, untyped_passes
from numba.core import ir as numba_ir

from bsp.jit import callbacks, codegen, structs
from bsp.jit.arithmetic import Arithmetic, Number, compile_error, exact_sum, is_number
from bsp.jit.declarations import CHECKS_BOUNDS
from bsp.jit.frontend import Translate
from bsp.jit.inlining import InlineClosures
from bsp.jit.reductions import ExpandReductions


class Checks(enum.Flag):
    NONE = 0
    INDICES = enum.auto()
    """Indices and divisors are checked, and an exception records its line."""
    ARITHMETIC = enum.auto()
    ALL = INDICES | ARITHMETIC


CHECKED_CODE, ANY_CODE = "checked", "any"
"""Kinds of mark. Code that is not checked leaves one only in the checked mode."""

_fault = threading.local()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)
def _mark_fault(mark: bytes) -> None:
    """Compiled code calls this at each frame that an exception leaves. Peers on threads each have their own marks."""
    kind, digest, offset = mark.decode().split()
    vars(_fault).setdefault(kind, (digest, int(offset)))
    vars(_fault).setdefault(ANY_CODE, (digest, int(offset)))


llvmlite.binding.add_symbol("bsp_mark_fault", ctypes.cast(_mark_fault, ctypes.c_void_p).value)
llvmlite.binding.add_symbol("bsp_call_back", ctypes.cast(callbacks.entry, ctypes.c_void_p).value)


def fault_marks() -> dict[str, tuple[str, int]]:
    """For each kind, the digest of the first function that an exception left, and the line's offset within it.

    They are this thread's, but another thread may clear them.
    """
    return vars(_fault)


def checks_of(function: Any) -> Checks:
    return function.__globals__.get("__checks__", Checks.NONE)


class _Lower(lowering.Lower):
    def lower_inst(self, instruction: Any) -> None:
        blocks_before, block, function = len(self.function.blocks), self.builder.block, self.func_ir.func_id.func
        if self._checks_arithmetic and isinstance(instruction, numba_ir.SetItem | numba_ir.StaticSetItem):
            self._check_item(self.typeof(instruction.target.name), instruction.value)
        if isinstance(instruction, numba_ir.SetAttr) and structs.is_struct_or_row(self._type(instruction.target)):
            self._assign(instruction)
        else:
            super().lower_inst(instruction)
        kind = CHECKED_CODE if Checks.INDICES in checks_of(function) else ANY_CODE
        if (kind == CHECKED_CODE or CHECKS_BOUNDS) and not isinstance(instruction, numba_ir.Return):
            offset = instruction.loc.line - function.__code__.co_firstlineno
            mark = f"{kind} {function.__globals__['__digest__']} {offset}"
            for candidate in [block, *self.function.blocks[blocks_before:]]:
                if isinstance(candidate.terminator, ir.Ret):
                    self._mark(candidate, mark)

    def lower_expr(self, target: Any, expression: Any) -> Any:
        numbas = super().lower_expr
        function, variables = self._operation(expression) if self._checks_arithmetic else (None, [])
        if not variables:
            return numbas(target, expression)
        result = self.fndesc.calltypes[expression].return_type
        if function is sum and result == types.int64:
            value = self._sum(*variables)
        elif all(is_number(self._type(variable)) for variable in variables):
            arithmetic, operands = Arithmetic(self.context, self.builder), list(map(self._number, variables))
            value = arithmetic.apply(function, operands, result, lambda: numbas(result, expression))
        else:
            return numbas(target, expression)
        return self.context.cast(self.builder, value, result, target)

    @property
    def _checks_arithmetic(self) -> bool:
        return Checks.ARITHMETIC in checks_of(self.func_ir.func_id.func)

    def _operation(self, expression: Any) -> tuple[Any, list[Any]]:
        """The Python function that an operator or a call stands for, or the type that it casts to; and its operands."""
        match expression.op:
            case "binop":
                return expression.fn, [expression.lhs, expression.rhs]
            case "inplace_binop":
                return expression.immutable_fn, [expression.lhs, expression.rhs]
            case "unary":
                return expression.fn, [expression.value]
            case "call" if not expression.vararg:
                called = self.typeof(expression.func.name)
                operands = [*expression.args, *(variable for _, variable in expression.kws)]
                if isinstance(called, types.NumberClass):
                    return called.instance_type, operands
                if isinstance(called, types.Function):
                    return called.typing_key, operands
        return None, []

    def _type(self, variable: Any) -> Any:
        kind = self.typeof(variable.name)
        return types.unliteral(kind.type if isinstance(kind, types.Optional) else kind)

    def _number(self, variable: Any) -> Number:
        kind = self._type(variable)
        return Number(
            self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind), kind
        )

    def _sum(self, values: Any, start: Any = None) -> Any:
        first = self.context.get_constant(types.int64, 0)
        if start is not None:
            first = Arithmetic(self.context, self.builder).converted(self._number(start), types.int64)
        signature = types.int64(self.typeof(values.name), types.int64)
        return self.context.compile_internal(self.builder, exact_sum, signature, [self.loadvar(values.name), first])

    def _check_item(self, container: Any, variable: Any) -> None:
        """Numba would cut a number down to the integer type of the array, list or dict that it is stored in."""
        item, given = getattr(container, "value_type", getattr(container, "dtype", None)), self._type(variable)
        if not isinstance(item, types.Integer):
            return
        arithmetic = Arithmetic(self.context, self.builder)
        if isinstance(given, types.Float) and not isinstance(container, types.Array):
            raise compile_error("a float cannot be stored among the integers of a list or dict: start it with floats")
        if isinstance(given, types.Float):
            arithmetic.require_within(self._number(variable), item)
        elif isinstance(given, types.Integer) and (given.signed or item.signed):
            arithmetic.converted(self._number(variable), item)

    def _assign(self, instruction: Any) -> None:
        """Numba's own lowering would silently cut a float to an int."""
        target, given = self.typeof(instruction.target.name), self.typeof(instruction.value.name)
        place, value = self.loadvar(instruction.target.name), self.loadvar(instruction.value.name)
        structs.assign(self.context, self.builder, target, place, instruction.attr, given, value)

    def _mark(self, block: Any, text: str) -> None:
        builder = ir.IRBuilder(block)
        builder.position_before(block.terminator)
        message = self.context.insert_const_string(self.module, text)
        call = codegen.call(builder, "bsp_mark_fault", ir.VoidType(), message)
        call.callee.attributes.add("cold")
        if self.builder.block is block:
            self.builder.position_at_end(block)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "bsp_lowering"
    lowering_class = _Lower


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {
            untyped_passes.TranslateByteCode: [Translate],
            untyped_passes.InlineClosureLikes: [ExpandReductions, InlineClosures],
            typed_passes.NativeLowering: [_Lowering],
        }
        pipeline.passes = [(step, title) for numbas, title in pipeline.passes for step in ours.get(numbas, [numbas])]
        pipeline.finalize()
        return [pipeline]
