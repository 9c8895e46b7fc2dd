"""Links a kernel to compiled versions of all that it reaches, and compiles it once per machine."""

import dis
import functools
import re
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from numba.core import compiler, errors, registry, sigutils
from numba.core.typing.templates import builtin_registry

from bsp.jit import cache, extensions
from bsp.jit.declarations import Kernel, Row, Struct, Switch
from bsp.jit.primitives import Primitive
from bsp.jit.reach import Reach, attributes_of, globals_of, is_builtin, is_namespace, is_numba_function, names_in

_linked: dict[tuple[Any, ...], Any] = {}
_checked_code: dict[str, CodeType] = {}


class Place(NamedTuple):
    file: str
    line: int


class CompileError(Exception):
    """Numba rejected a function."""

    def __init__(self, reason: str, place: Place | None) -> None:
        super().__init__(reason)
        self.place = place


def entry_point(kernel: Kernel) -> Callable[..., Any]:
    """The callable for `kernel`. Kernels that reach the same code and values share one."""
    reach = Reach(kernel)
    key = ("entry", reach.digest)
    if key not in _linked or not reach.complete:
        function = _relink(kernel.function, kernel.checked, reach.digest)
        _linked[key] = dispatcher = _Entry(function, {}, _options(kernel.checked), _Pipeline)
        if reach.complete and not any(map(_is_overloaded, reach.functions)) and (folder := cache.directory()):
            dispatcher._cache = cache.DiskCache(folder, reach.digest)
    return _linked[key]


def take_fault_place() -> Place | None:
    """Where checked code last raised an exception. Compiled code leaves no traceback."""
    if (mark := extensions.take_fault_mark()) is None:
        return None
    digest, offset = mark
    code = _checked_code[digest]
    return Place(code.co_filename, code.co_firstlineno + offset)


def _options(checked: bool) -> dict[str, Any]:
    model = "python" if checked else "numpy"
    return {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, "boundscheck": checked, "error_model": model}


def _is_overloaded(function: FunctionType) -> bool:
    """Whether someone has given Numba another implementation of `function`, which no digest covers."""
    return id(function) in _overloaded_ids(len(builtin_registry.globals))


@functools.lru_cache(maxsize=1)
def _overloaded_ids(count: int) -> set[int]:
    return {id(registered) for registered, _ in builtin_registry.globals[:count]}


def _link(value: Any, checked: bool, names: tuple[str, ...] = ()) -> Any:
    """What compiled code sees in place of `value`."""
    match value:
        case Primitive():
            return getattr(extensions, value.name)
        case Kernel():
            return _callee(value.function, value.checked)
        case FunctionType() if not is_builtin(value) and not _is_overloaded(value):
            return _callee(value, checked)
        case Struct():
            reach = Reach(value)
            attributes = {name: _link(item, checked) for name, item in value.attributes.items()}
            return extensions.struct_constructor(value, reach.digest, attributes)
        case Row():
            return extensions.row_constructor(value)
        case property():
            return property(_link(value.fget, checked))
        case Switch():
            return Switch(value.noun, {key: _link(case, checked) for key, case in value.cases.items()})
        case _ if is_numba_function(value):  # linked afresh: its own overloads may have frozen older globals
            return _callee(value.py_func, checked)
        case _ if is_namespace(value):
            stand_in = ModuleType(value.__name__)
            for name, item in attributes_of(value, names).items():
                setattr(stand_in, name, _link(item, checked, tuple(n for n in names if n != name)))
            return stand_in
    return value


def _callee(function: Any, checked: bool) -> Any:
    reach = Reach((function, checked))
    key = ("callee", reach.digest if reach.complete else function, checked)
    if key not in _linked:
        options = {**_options(checked), "no_cpython_wrapper": True, "forceinline": True}
        # Registered before its globals are linked, which may lead back to it.
        copy = _copy(function, checked, reach.digest)
        _linked[key] = registry.CPUDispatcher(copy, {}, options, _Pipeline)
        _fill(copy, function, checked)
    elif checked:
        _checked_code[reach.digest] = function.__code__  # the same code may have moved
    return _linked[key]


def _relink(function: Any, checked: bool, digest: str) -> FunctionType:
    copy = _copy(function, checked, digest)
    _fill(copy, function, checked)
    return copy


def _copy(function: Any, checked: bool, digest: str) -> FunctionType:
    scope = {"__name__": __name__, "__builtins__": function.__builtins__, "__digest__": digest if checked else None}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    # Cached code is linked by symbol name, so different code must never share one.
    copy.__qualname__ = f"{function.__name__}_{digest}"
    if checked:
        _checked_code[digest] = function.__code__
    return copy


def _fill(copy: FunctionType, function: FunctionType, checked: bool) -> None:
    names = names_in(function.__code__)
    for name, value in globals_of(function).items():
        copy.__globals__[name] = _link(value, checked, names)
    for empty, cell in zip(copy.__closure__ or (), function.__closure__ or (), strict=True):
        empty.cell_contents = _link(cell.cell_contents, checked, names)


class _Pipeline(extensions.FaultMarkingCompiler):
    """Keeps the rejections of checked code. Numba buries the first under those of every caller."""

    rejections: list[CompileError] = []  # noqa: RUF012

    def compile_extra(self, function: FunctionType) -> compiler.CompileResult:
        try:
            return super().compile_extra(function)
        except Exception as error:
            if function.__globals__.get("__digest__"):
                self.rejections.append(_rejection(error, function.__code__))
            raise


def _rejection(error: Exception, code: CodeType) -> CompileError:
    text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython.*\n", "", str(error)).strip()
    found = re.search(rf'{re.escape(code.co_filename)}(?:", line | \()(\d+)', text) or re.search(r"at line (\d+)", text)
    line = int(found[1]) if found else code.co_firstlineno
    if undefined := re.search(r"name '(\w+)' is not defined", text):  # which Numba places at the `def`
        uses = (step.positions for step in dis.get_instructions(code) if step.argval == undefined[1])
        line = next((use.lineno for use in uses if use and use.lineno), line)
    plain = re.search(
        rf"(?:{extensions.COMPLAINT}|(?=missing a required|too many positional|got an unexpected))(.*)", text
    )
    reason = (
        plain[1] if plain else " ".join(re.split(r"\n\s*(?:During:|File \"|There are \d+ candidate)", text)[0].split())
    )
    return CompileError(reason, Place(code.co_filename, line))


class _Entry(registry.CPUDispatcher):
    """A kernel called from Python."""

    def compile(self, signature: Any) -> Any:
        if isinstance(self._cache, cache.DiskCache):
            path = self._cache.path(sigutils.normalize_signature(signature)[0])
            if not path.exists():
                import filelock

                with filelock.FileLock(path.with_suffix(".lock")):  # one peer compiles; the others then load
                    return self._compile_or_explain(signature)
        return self._compile_or_explain(signature)

    def _compile_or_explain(self, signature: Any) -> Any:
        _Pipeline.rejections.clear()
        try:
            return super().compile(signature)
        except (errors.NumbaError, errors.UnsupportedBytecodeError, NotImplementedError) as error:
            if not _Pipeline.rejections:
                raise
            raise _Pipeline.rejections[0] from error
