"""Links a kernel to compiled versions of all that it reaches, and compiles it once per machine."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from numba.core import compiler, errors, registry, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import builtin_registry
from numba.np.ufunc.dufunc import DUFunc

from bsp.jit import cache, cache_folder, intrinsics, lowering, record_types, structs
from bsp.jit.arithmetic import OUR_MISTAKE
from bsp.jit.declarations import CHECKS_BOUNDS, KernelSource, RowView, Struct, Switch, Unboxer
from bsp.jit.dependencies import (
    Dependencies,
    attributes_of,
    fixed_signatures,
    globals_of,
    is_builtin,
    is_namespace,
    is_numba_function,
    namespace_attributes,
)
from bsp.jit.lowering import Checks
from bsp.jit.notice import NOTICE
from bsp.jit.primitives import Primitive
from bsp.jit.rejections import CompileError, SourceLine, rejection

_linked: dict[tuple[str, str], Any] = {}
"""Dispatchers by role and digest."""
_code_by_digest: dict[str, CodeType] = {}
_CONSTANT_NUMBERS = types.IntegerLiteral, types.BooleanLiteral
_OPTIONS_THAT_CHANGE_ANSWERS = "error_model", "fastmath"


def entry_point(kernel: KernelSource) -> Callable[..., Any]:
    """The callable for `kernel`, which is compiled for the types that it is called with."""
    return _placing_faults(_dispatcher(kernel))


def routine_entry(routine: KernelSource, waits: bool) -> tuple[Callable[..., Any], int] | None:
    """The callable and the address of `routine`, compiled for the types that its parameters are annotated with.

    Unless it `waits`, it returns None if another process is compiling that now.
    """
    annotations, code = inspect.get_annotations(routine.function), routine.function.__code__
    kinds = tuple(record_types.type_of(annotations[name]) for name in code.co_varnames[: code.co_argcount])
    dispatcher = _dispatcher(routine)
    if (function := dispatcher.compile(kinds, waits)) is None:
        return None
    compiled = dispatcher.overloads[kinds]
    return _placing_faults(function), compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@global_compiler_lock
def _dispatcher(kernel: KernelSource) -> Any:
    """Kernels that reach the same code and values share one."""
    dependencies = Dependencies(kernel)
    if (key := ("entry", dependencies.digest)) not in _linked:
        checks = _checks_of(kernel)
        function = _copy(kernel.function, checks, dependencies.digest)
        known = dict(_linked)
        try:
            _Linker().fill(function, kernel.function)
        except BaseException:  # such as Ctrl-C, which would leave functions that lack some of their globals
            _linked.clear()
            _linked.update(known)
            raise
        _linked[key] = dispatcher = _Entry(function, {}, _options(checks), _Pipeline)
        if (
            dependencies.complete
            and not any(map(_is_overloaded, dependencies.functions))
            and (folder := cache_folder.directory())
        ):
            dispatcher._cache = cache.DiskCache(folder, dependencies.digest)
    return _linked[key]


def _placing_faults(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_call_and_place_faults, function) if CHECKS_BOUNDS else function


def _call_and_place_faults(dispatcher: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    take_fault_line(lowering.ANY_CODE)  # one left by an exception that was handled
    try:
        return dispatcher(*arguments, **keywords)
    except IndexError as error:
        if place := take_fault_line(lowering.ANY_CODE):
            error.add_note(f"in compiled code at {place.file}, line {place.line}")
        raise


def take_fault_line(kind: str = lowering.CHECKED_CODE) -> SourceLine | None:
    """Where code of this kind last raised an exception. Compiled code leaves no traceback."""
    if (mark := lowering.fault_marks().pop(kind, None)) is None:
        return None
    digest, offset = mark
    code = _code_by_digest[digest]
    return SourceLine(code.co_filename, code.co_firstlineno + offset)


def _checks_of(kernel: KernelSource) -> Checks:
    return Checks.ALL if kernel.checked else Checks.NONE


def _options(checks: Checks) -> dict[str, Any]:
    checked = Checks.INDICES in checks
    model = "python" if checked else "numpy"
    options = {"boundscheck": checked or CHECKS_BOUNDS, "error_model": model}
    return {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, **options}


def _is_overloaded(function: FunctionType) -> bool:
    """Whether someone has given Numba another implementation of `function`, which no digest covers."""
    return id(function) in _overloaded_ids(len(builtin_registry.globals))


@functools.lru_cache(maxsize=1)
def _overloaded_ids(count: int) -> set[int]:
    return {id(registered) for registered, _ in builtin_registry.globals[:count]}


class _Linker:
    """Replaces what one kernel reaches with compiled versions."""

    def __init__(self) -> None:
        self._callees: dict[tuple[Any, Checks], Any] = {}

    def fill(self, copy: FunctionType, function: Any) -> None:
        """Give `copy` the linked globals and closure of `function`."""
        names, checks = namespace_attributes(function), lowering.checks_of(copy)
        for name, value in globals_of(function).items():
            copy.__globals__[name] = self._link(value, checks, names)
        for empty, cell in zip(copy.__closure__ or (), function.__closure__ or (), strict=True):
            empty.cell_contents = self._link(cell.cell_contents, checks, names)

    def _link(self, value: Any, checks: Checks, names: tuple[str, ...] = ()) -> Any:
        """What compiled code sees in place of `value`."""
        match value:
            case Primitive():
                return getattr(intrinsics, value.name)
            case KernelSource():
                return self._callee(value.function, _checks_of(value))
            case FunctionType() if not is_builtin(value) and not _is_overloaded(value):
                return self._callee(value, checks)
            case Struct():
                attributes = {name: self._link(item, checks) for name, item in value.attributes.items()}
                return structs.struct_constructor(value, Dependencies(value).digest, attributes)
            case RowView():
                return structs.row_constructor(value)
            case Unboxer():
                return intrinsics.unboxing(value.kind)
            case property():
                return property(self._link(value.fget, checks))
            case Switch():
                return Switch(value.label, {key: self._link(case, checks) for key, case in value.cases.items()})
            # These two are linked afresh, since Numba may have frozen older globals in them. Their arithmetic stays
            # Numba's, as it is when Python calls them.
            case DUFunc():
                return self._vectorized(value)
            case _ if is_numba_function(value):
                return self._callee(value, checks & ~Checks.ARITHMETIC)
            case _ if is_namespace(value):
                stand_in = ModuleType(value.__name__)
                for name, item in attributes_of(value, names).items():
                    setattr(stand_in, name, self._link(item, checks, tuple(n for n in names if n != name)))
                return stand_in
        return value

    def _callee(self, original: Any, checks: Checks) -> Any:
        """`original` is a plain function, or one decorated with `numba.njit`."""
        if (original, checks) in self._callees:
            return self._callees[original, checks]
        function, digest = getattr(original, "py_func", original), Dependencies((original, checks)).digest
        if (key := ("callee", digest)) in _linked:
            _code_by_digest[digest] = function.__code__  # the same code may have moved
            return _linked[key]
        declared = getattr(original, "targetoptions", {})
        options = {**_options(checks), "no_cpython_wrapper": True, "forceinline": True}
        options |= {name: declared[name] for name in _OPTIONS_THAT_CHANGE_ANSWERS if name in declared}
        copy = _copy(function, checks, digest)
        dispatcher = _Callee(copy, getattr(original, "locals", {}), options, _Pipeline)
        # Registered before its globals are linked, which may lead back to it.
        _linked[key] = self._callees[original, checks] = dispatcher
        self.fill(copy, function)
        if signatures := fixed_signatures(original):
            for signature in signatures:
                dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    def _vectorized(self, original: DUFunc) -> DUFunc:
        function = original._dispatcher.py_func
        copy = _copy(function, Checks.NONE, Dependencies(original).digest)
        self.fill(copy, function)
        vectorized = DUFunc(copy, identity=original.identity)
        if original._frozen:
            for signature in original._dispatcher.overloads:
                vectorized.add(signature)
            vectorized.disable_compile()
        return vectorized


def _copy(function: Any, checks: Checks, digest: str) -> FunctionType:
    scope = {"__name__": __name__, "__builtins__": function.__builtins__, "__digest__": digest, "__checks__": checks}
    cells = tuple(CellType() for _ in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    # Cached code is linked by symbol name, so different code must never share one.
    copy.__qualname__ = f"{function.__name__}_{digest}"
    _code_by_digest[digest] = function.__code__
    return copy


class _Pipeline(lowering.Compiler):
    """Keeps the rejections of checked code. Numba buries the first under those of every caller.

    They are shared by all threads, and used only under Numba's compiler lock.
    """

    rejections: list[CompileError] = []  # noqa: RUF012

    def compile_extra(self, function: FunctionType) -> compiler.CompileResult:
        try:
            return super().compile_extra(function)
        except Exception as error:
            if lowering.checks_of(function):
                self.rejections.append(_where_it_is_now(rejection(error, function.__code__), function))
            raise


def _where_it_is_now(error: CompileError, copy: FunctionType) -> CompileError:
    """The same code shares one copy, which has the lines of the first function that had it."""
    latest = _code_by_digest[copy.__globals__["__digest__"]]
    if error.place:
        error.place = SourceLine(
            latest.co_filename, error.place.line + latest.co_firstlineno - copy.__code__.co_firstlineno
        )
    return error


class _Dispatcher(registry.CPUDispatcher):
    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        """After a failure, Numba raises the same error again without compiling. So the error keeps its rejections."""
        rejections, earlier = _Pipeline.rejections, len(_Pipeline.rejections)
        try:
            return super().compile(signature)
        except Exception as error:
            rejections[earlier:] = vars(error).setdefault("rejections", rejections[earlier:])
            raise


class _Callee(_Dispatcher):
    """A function called from compiled code."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba compiles a function again for each constant argument, and for `at = 0` before it sees `at += 1`.

        The function is inlined, so LLVM finds the constants anyway. Only one whose types depend on them needs that.
        """
        general = tuple(types.unliteral(kind) if isinstance(kind, _CONSTANT_NUMBERS) else kind for kind in args)
        if general == tuple(args):
            return super().get_call_template(args, kws)
        rejections, earlier = _Pipeline.rejections, len(_Pipeline.rejections)
        try:
            return super().get_call_template(general, kws)
        except errors.NumbaError:
            of_general, rejections[earlier:] = rejections[earlier:], []
        try:
            return super().get_call_template(args, kws)
        except errors.NumbaError:
            # Numba does not try a function again that this one calls with the same types.
            rejections[earlier:] = rejections[earlier:] or of_general
            raise


class _Entry(_Dispatcher):
    """A kernel called from Python."""

    @global_compiler_lock
    def compile(self, signature: Any, waits: bool = True) -> Any:
        with contextlib.ExitStack() as stack:
            if isinstance(self._cache, cache.DiskCache):
                path = self._cache.path(sigutils.normalize_signature(signature)[0])
                if not path.exists():
                    import filelock

                    stack.enter_context(NOTICE.compiling())
                    try:  # one process compiles, and the others then load
                        stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), blocking=waits))
                    except filelock.Timeout:
                        return None
                    except OSError:  # on a full disk each compiles for itself
                        pass
            return self._compile_or_explain(signature)

    def _compile_or_explain(self, signature: Any) -> Any:
        _Pipeline.rejections.clear()
        try:
            with warnings.catch_warnings():
                # Numba says this of an empty dict whose types it does not know yet, and then infers them or fails.
                warnings.filterwarnings("ignore", ".*unsafe cast from .* to undefined")
                return super().compile(signature)
        except Exception as error:
            if not _Pipeline.rejections and OUR_MISTAKE in str(error):  # in what a user's function returned
                raise rejection(error, self.py_func.__code__) from error
            if not _Pipeline.rejections or isinstance(error, MemoryError):
                raise
            raise _Pipeline.rejections[0] from error
