"""The Numba type of a raw pointer, and the LLVM code that makes, moves and follows one.

Normally a pointer is a bare address. In the checked mode it also has the bounds of the memory that it was made from,
and each access is tested against them. Only this file knows the difference.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates
from numba.extending import register_model

from bsp.jit.arithmetic import compile_error
from bsp.jit.codegen import INT64, cast, fits
from bsp.jit.declarations import CHECKS_BOUNDS


class Pointer(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = types.unliteral(dtype)
        super().__init__(f"Pointer({self.dtype})")

    @property
    def key(self) -> Any:
        return self.dtype


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Pointer) -> None:
        address = manager.lookup(kind.dtype).get_data_type().as_pointer()
        super().__init__(manager, kind, ir.LiteralStructType([address, INT64, INT64]) if CHECKS_BOUNDS else address)


def require_contiguous(memory: Any) -> None:
    if isinstance(memory, types.Array) and memory.layout != "C":
        raise compile_error(f"a pointer needs a contiguous array, and is given {memory}")


def size_of(context: Any, dtype: Any) -> Any:
    return INT64(context.get_abi_sizeof(context.get_data_type(dtype)))


def make(builder: Any, address: Any, size: Any) -> Any:
    """A pointer to the `size` bytes at an LLVM address."""
    if not CHECKS_BOUNDS:
        return address
    start = builder.ptrtoint(address, INT64)
    return cgutils.make_anonymous_struct(builder, [address, start, builder.add(start, size)])


def into(context: Any, builder: Any, kind: Any, memory: Any) -> Any:
    """A pointer to the start of an array. A pointer stays as it is."""
    if isinstance(kind, Pointer):
        return memory
    array = cgutils.create_struct_proxy(kind)(context, builder, memory)
    return make(builder, array.data, builder.mul(array.nitems, array.itemsize))


def address_of(builder: Any, pointer: Any) -> Any:
    return builder.extract_value(pointer, 0) if CHECKS_BOUNDS else pointer


def moved(builder: Any, pointer: Any, address: Any) -> Any:
    """A pointer to another address, of any type, within the same memory."""
    if not CHECKS_BOUNDS:
        return address
    return cgutils.make_anonymous_struct(builder, [address, *cgutils.unpack_tuple(builder, pointer, 3)[1:]])


def access(context: Any, builder: Any, pointer: Any, index: Any, size: Any) -> Any:
    """The address of `pointer[index]`, at which `size` bytes are about to be read or written."""
    address = builder.gep(address_of(builder, pointer), [index])
    if CHECKS_BOUNDS:
        _, low, high = cgutils.unpack_tuple(builder, pointer, 3)
        offset, room = builder.sub(builder.ptrtoint(address, INT64), low), builder.sub(high, low)
        # Without signs, an offset or a size below zero is very large.
        starts_outside = builder.icmp_unsigned(">", offset, room)
        ends_outside = builder.icmp_unsigned(">", size, builder.sub(room, offset))
        is_outside = builder.and_(builder.or_(starts_outside, ends_outside), cgutils.is_not_null(builder, size))
        with cgutils.if_unlikely(builder, is_outside):
            context.call_conv.return_user_exc(builder, IndexError, ("a pointer is out of bounds",))
    return address


def array_over(context: Any, builder: Any, kind: Any, pointer: Any, index: Any, shape: list[Any]) -> Any:
    """The values from `pointer[index]` on as an array, which does not own them."""
    from numba.np.arrayobj import populate_array

    sizes = [size_of(context, kind.dtype)]
    for extent in reversed(shape):
        sizes.insert(0, builder.mul(sizes[0], extent))
    whole, *strides = sizes
    data, array = access(context, builder, pointer, index, whole), context.make_array(kind)(context, builder)
    return populate_array(array, data=data, shape=shape, strides=strides, itemsize=sizes[-1], meminfo=None)._getvalue()


@templates.infer_global(operator.getitem)
class _PointerRead(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        pointer, index = arguments
        if isinstance(pointer, Pointer) and isinstance(index, types.Integer):
            return pointer.dtype(pointer, types.intp)


@templates.infer_global(operator.setitem)
class _PointerWrite(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        pointer, index, value = arguments
        if isinstance(pointer, Pointer) and isinstance(index, types.Integer) and fits(value, pointer.dtype):
            return types.none(pointer, types.intp, value)


@imputils.lower_builtin(operator.getitem, Pointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (pointer, index), dtype = values, signature.return_type
    return context.unpack_value(builder, dtype, access(context, builder, pointer, index, size_of(context, dtype)))


@imputils.lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> None:
    (kind, _, given), (pointer, index, value) = signature.args, values
    value = cast(context, builder, value, given, kind.dtype)
    address = access(context, builder, pointer, index, size_of(context, kind.dtype))
    context.pack_value(builder, kind.dtype, value, address)
