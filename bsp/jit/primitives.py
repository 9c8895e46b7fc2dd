"""Operations that exist only in compiled code. `intrinsics` generates each one under the same name."""

from collections.abc import Callable
from typing import Any


class Primitive:
    def __init__(self, declaration: Callable[..., Any]) -> None:
        self.name = declaration.__name__
        self.__doc__ = declaration.__doc__

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.name}() can be called only from a kernel")


@Primitive
def load_word(data: Any, offset: int) -> Any:
    """The eight bytes at `offset` of a byte array as a uint64; they need not be aligned."""


@Primitive
def store_word(data: Any, offset: int, word: int) -> None:
    """The reverse of `load_word`."""


@Primitive
def trailing_zeros(word: int) -> Any:
    """In a kernel, find the lowest bit that is set.

    Args:
        word: A uint64.

    Returns:
        Its position as a uint64, or 64 if no bit is set.
    """


@Primitive
def count_ones(word: int) -> Any:
    """In a kernel, count the bits that are set.

    Args:
        word: A uint64.

    Returns:
        The count, as a uint64.
    """


@Primitive
def prefetch(array: Any, index: int) -> None:
    """In a kernel, start loading `array[index]` into the cache.

    Args:
        array: A contiguous array, which is indexed as if it were flat.
        index: Any position, even one outside the array.
    """


@Primitive
def borrow(value: Any) -> Any:
    """A contiguous array as a pointer, also inside tuples. Pointers are not reference counted."""


@Primitive
def unowned(value: Any) -> Any:
    """In a kernel, drop the reference counts of arrays, which makes passing them to other functions free.

    Args:
        value: An array, or a tuple that holds some. The caller must keep them alive.

    Returns:
        The same value.
    """


@Primitive
def pointer_like(memory: Any, example: Any) -> Any:
    """A contiguous array, or a pointer, as a pointer to values of the type of `example`."""


@Primitive
def pointer_at(address: int, count: int, example: Any) -> Any:
    """A pointer to the `count` values like `example` that lie at an address."""


@Primitive
def advance(pointer: Any, count: int) -> Any:
    """A pointer `count` values further on."""


@Primitive
def on_stack(value: Any) -> Any:
    """A pointer to a copy of `value` that lives as long as the calling function, in registers if possible."""


@Primitive
def member(pointer: Any, position: int) -> Any:
    """From a pointer to a tuple, a pointer to its item at a constant position."""


@Primitive
def span(pointer: Any, start: int, stop: int) -> Any:
    """`pointer[start:stop]` as a read-only array."""


@Primitive
def convert(value: Any, example: Any, label: str) -> Any:
    """`value` in the type of `example`. A conversion that changes its kind, such as float to int, does not compile."""


@Primitive
def by_field(name: str, left: Any, right: Any) -> Any:
    """The constant operator "add", "and_" or "or_" on two numbers, or on each field of two records of one type.

    A sum that overflows raises, unless it is a uint64.
    """


@Primitive
def reallocate(address: int, size: int) -> Any:
    """`PyMem_RawRealloc`: the new address, or 0 if memory ran out."""


@Primitive
def view(pointer: Any, shape: tuple[int, ...], writable: bool) -> Any:
    """The values at `pointer` as an array. `writable` is a constant."""


@Primitive
def as_array(value: Any, shape: tuple[int, ...], label: str) -> Any:
    """An array, or a list or tuple of numbers as one. Unless it has the dimensions of `shape`, it does not compile."""


@Primitive
def sequence(item: Callable[[Any, int], Any], source: Any, length: int) -> Any:
    """A read-only sequence of the values `item(source, position)`. `source` must not be reference counted."""


@Primitive
def as_item(number: float) -> Any:
    """A float as one item of an array, on which `+ - * / **` follow NumPy's rules and never raise."""


@Primitive
def from_item(item: Any, label: str) -> Any:
    """The reverse of `as_item`. Given anything else, it does not compile."""


@Primitive
def text_at(pointer: Any, length: int, width: int, is_ascii: bool) -> Any:
    """A `str` of the code points at `pointer`, without a copy. Each takes `width` bytes, the fewest that hold all."""


@Primitive
def address_of(pointer: Any) -> Any:
    """The reverse of `pointer_at`."""


@Primitive
def pointers_like(table: Any, examples: tuple[Any, ...]) -> Any:
    """From a record's list of `Bytes`, a tuple of pointers to values of the types of `examples`."""


@Primitive
def has_bit(words: Any, position: int) -> Any:
    """Whether a bit is set in a bitmap, which is a pointer to int64 words."""


@Primitive
def set_bit(words: Any, position: int) -> None:
    """Set a bit of a bitmap. No other thread may write its word meanwhile."""


@Primitive
def first_bit(word: int) -> Any:
    """`trailing_zeros` for an int64 that is not zero, as an int64."""


@Primitive
def bit_count(word: int) -> Any:
    """`count_ones` for an int64, as an int64."""


@Primitive
def either(condition: bool, if_true: Any, if_false: Any) -> Any:
    """One of two values of the same type, without a branch, for a condition that cannot be predicted."""


@Primitive
def call(address: int, *arguments: Any) -> Any:
    """Call the `Routine` at this address with records and integers. Returns its integer, and passes its errors on."""


@Primitive
def call_c(name: str, *arguments: int) -> Any:
    """Call a function of C's or Python's library, whose constant name is given. Returns the C `int` that it does."""


@Primitive
def atomic_read(words: Any, position: int) -> Any:
    """`words[position]`, as another thread may just have written it. All atomic operations are in one order."""


@Primitive
def atomic_add(array: Any, index: int, term: int) -> Any:
    """In a kernel, add to an item that other threads may be changing.

    Args:
        array: A contiguous vector of integers.
        index: From 0.
        term: What to add.

    Returns:
        What the item was.
    """


@Primitive
def atomic_swap(words: Any, position: int, value: int) -> Any:
    """Set `words[position]`, and return what it was."""


@Primitive
def compare_and_swap(array: Any, index: int, expected: int, value: int) -> Any:
    """In a kernel, set an item only if no other thread has changed it.

    Args:
        array: A contiguous vector of integers.
        index: From 0.
        expected: What the item must be.
        value: What it then becomes.

    Returns:
        What the item was, which is `expected` if it was set.
    """
