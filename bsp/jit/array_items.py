"""The Numba type behind `primitives.as_item`: a float that stands for a whole array, and so has NumPy's arithmetic.

Code that is written for an array can then run on one item at a time, without a temporary array. Dividing such an item
by zero gives infinity, as it does for the array, while the plain numbers in the same code keep Python's errors.
"""

import operator
from typing import Any

from numba.core import imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import register_model

from bsp.jit.arithmetic import is_number
from bsp.jit.codegen import call

_INSTRUCTIONS = {
    (operator.add, operator.iadd): "fadd",
    (operator.sub, operator.isub): "fsub",
    (operator.mul, operator.imul): "fmul",
    (operator.truediv, operator.itruediv): "fdiv",
    (operator.pow, operator.ipow): "pow",
}


class ArrayItem(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"array({dtype})")


@register_model(ArrayItem)
class _ItemModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: ArrayItem) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_value_type())


def _number_type(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, ArrayItem) else kind


def _typed(self: Any, arguments: Any, keywords: Any) -> Any:
    numbers = [_number_type(kind) for kind in arguments]
    if any(isinstance(kind, ArrayItem) for kind in arguments) and all(map(is_number, numbers)):
        is_single = all(kind == types.float32 for kind in numbers)
        return ArrayItem(types.float32 if is_single else types.float64)(*arguments)


def _define(function: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype, given = signature.return_type.dtype, zip(values, signature.args, strict=True)
        operands = [context.cast(builder, value, _number_type(kind), dtype) for value, kind in given]
        if instruction == "pow":
            return call(builder, f"llvm.pow.f{dtype.bitwidth}", operands[0].type, *operands)
        return getattr(builder, instruction)(*operands)

    templates.infer_global(function)(type("ItemArithmetic", (templates.AbstractTemplate,), {"generic": _typed}))
    if instruction == "fneg":
        imputils.lower_builtin(function, ArrayItem)(emit)
        return
    for other in ArrayItem, types.Number, types.Boolean:
        imputils.lower_builtin(function, ArrayItem, other)(emit)
        if other is not ArrayItem:
            imputils.lower_builtin(function, other, ArrayItem)(emit)


_define(operator.neg, "fneg")
for _functions, _instruction in _INSTRUCTIONS.items():
    for _function in _functions:
        _define(_function, _instruction)
