"""The state of a trace, and how NumPy's calls reach our versions of its functions."""

from __future__ import annotations

import inspect
import operator
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._errors import CompileError
from .._ir import Unsupported
from .._programs import ProgramWriter
from .._trees import list_leaves, map_leaves

Function = TypeVar("Function", bound=Callable[..., Any])
# Each takes the builder, and then NumPy's arguments.
IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
# The functions that write to their first operand.
WRITERS = {operator.setitem, np.copyto, np.put, np.putmask, np.place, np.put_along_axis}
WRITERS |= {np.fill_diagonal}
OWN_FOLDERS = tuple(os.path.dirname(x) + os.sep for x in (os.path.dirname(__file__), np.__file__))
# Python's loops are unrolled, and a longer program would take minutes to compile.
MOST_OPS = 2000
CURRENT: ContextVar[Trace | None] = ContextVar("tensor_dialect.trace", default=None)
get_signature = cache(inspect.signature)


class Trace(ProgramWriter):
    def __init__(self) -> None:
        super().__init__()
        # The functions that the user's code has called, and how deep ours are nested now.
        self.ops: list[str] = []
        self.depth = 0
        # Gives an array of NumPy's a stand-in.
        self.adopt: Callable[[Any], Any]
        # The outer arrays that have none.
        self.plain_arrays: list[Any] = []
        # Results of earlier calls of pure functions.
        self.memo: dict[Any, Any] = {}
        # The last one that has reached the user's code, which may have caught it.
        self.refusal: Unsupported | None = None

    def refuse(self, reason: str) -> Unsupported:
        error = Unsupported(reason)
        self.refusal = self.refusal if self.depth else error
        return error


def get_trace() -> Trace:
    trace = CURRENT.get()
    if trace is None:
        raise CompileError("a traced value is used after td.jit has traced its function")
    return trace


def implements(*functions: Any) -> Callable[[Function], Function]:
    def register(implementation: Function) -> Function:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def find_user_line(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, int] | None:
    """The first of the frames that is neither ours nor NumPy's."""
    places = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((x for x in places if not x[0].startswith(OWN_FOLDERS)), None)


def walk_stack() -> Iterable[tuple[FrameType, int]]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame, frame.f_lineno
        frame = frame.f_back


def get_name(function: Any) -> str:
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"numpy.{owner.__name__}.{function.__name__}"
    module = getattr(function, "__module__", None) or "numpy"
    return f"{module}.{function.__name__}" if module.startswith("numpy") else function.__name__


class Traced(ABC):
    """What stands for an array or a number while a function is traced."""

    @property
    def is_constant(self) -> bool:
        """Whether it is small, and the same in every call."""
        return False

    @abstractmethod
    def defer(self) -> Callable[[], Any] | None:
        """If the value does not depend on the arguments' elements: what computes it as it is now,
        and ties the program to the sizes, numbers and outer arrays that it comes from."""

    @abstractmethod
    def get_original_class(self) -> type: ...

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """To `isinstance` in the user's code, it is what it stands for."""
        trace = CURRENT.get()
        return self.get_original_class() if trace and not trace.depth else type(self)

    def note(self, compute: Callable[[], Any], is_constant: bool = False) -> None:  # noqa: B027
        """Hears of such a function for a new result."""

    def concretize(self, use: str) -> Any:
        compute = self.defer()
        if compute is None:
            raise get_trace().refuse(use)
        return compute()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch(function, *args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return dispatch(ufunc if method == "__call__" else getattr(ufunc, method), *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        use = (
            "a traced array is turned into a plain one, by a function that NumPy does not dispatch"
            " or by indexing or assigning to a plain array; use astype, np.take or np.where"
        )
        return np.array(self.concretize(use), dtype)

    def __bool__(self) -> bool:
        use = "it branches on data, which is not known until the program runs; use np.where"
        return bool(self.concretize(use))

    def _as_number(self) -> Any:
        return self.concretize("Python needs a number that depends on data; keep it as an array")

    def __int__(self) -> int:
        return int(self._as_number())

    def __float__(self) -> float:
        return float(self._as_number())

    def __complex__(self) -> complex:
        return complex(self._as_number())

    def __index__(self) -> int:
        return operator.index(self._as_number())

    def __format__(self, spec: str) -> str:
        compute = self.defer()
        return format(self._as_number(), spec) if compute or spec else repr(self)

    def __str__(self) -> str:
        return format(self)

    def __reduce__(self) -> NoReturn:
        raise Unsupported("a traced value is pickled")


class Deferred:
    def __init__(self, compute: Callable[[], Any]) -> None:
        self.compute = compute


def defer_call(function: Any, args: Any, kwargs: Any) -> Callable[[], Any] | None:
    """The call of NumPy's own function on the operands' present values, if all are known."""
    is_known = True

    def defer(x: Any) -> Any:
        nonlocal is_known
        if isinstance(x, slice):
            return Deferred(defer_call(slice, (x.start, x.stop, x.step), {}) or give_up())
        return Deferred(x.defer() or give_up()) if isinstance(x, Traced) else x

    def give_up() -> Callable[[], None]:
        nonlocal is_known
        is_known = False
        return lambda: None

    deferred = map_leaves(defer, (args, kwargs))

    @cache
    def call() -> Any:
        given, named = map_leaves(lambda x: x.compute() if isinstance(x, Deferred) else x, deferred)
        return function(*given, **named)

    return call if is_known else None


def are_constant(operands: Any) -> bool:
    return all(
        are_constant((x.start, x.stop, x.step)) if isinstance(x, slice) else x.is_constant
        for x in list_leaves(operands)
        if isinstance(x, slice | Traced)
    )


def find_implementation(function: Any) -> tuple[Callable[..., Any] | None, tuple[Any, ...]]:
    """And its leading arguments: those for ufuncs are told which one is meant."""
    owner = getattr(function, "__self__", function)
    if isinstance(owner, np.ufunc) and function not in IMPLEMENTATIONS:
        method = "__call__" if owner is function else function.__name__
        return IMPLEMENTATIONS.get((np.ufunc, method)), (owner,)
    return IMPLEMENTATIONS.get(function), ()


def dispatch(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What we lack is left to NumPy, if it does not depend on the arguments' elements."""
    trace = CURRENT.get()
    if trace is not None and trace.depth:
        return call_implementation(trace, function, args, kwargs)
    compute = defer_call(function, args, kwargs)
    if trace is None:
        return compute() if compute else get_trace()
    is_constant = are_constant((args, kwargs))
    if (
        compute
        and is_constant
        and function is operator.getitem
        and isinstance(compute(), np.generic)
    ):
        return compute()
    if len(trace.ops) == MOST_OPS:
        raise trace.refuse(
            f"it makes more than {MOST_OPS} calls of NumPy; write its loop with arrays"
        )
    trace.b.location = find_user_line(walk_stack())
    trace.depth += 1
    try:
        result = call_implementation(trace, function, args, kwargs)
    except Unsupported as error:
        if compute is None or writes(function, kwargs):
            trace.refusal = Unsupported(f"{get_name(function)}: {error}")
            raise trace.refusal from None
        return map_leaves(trace.adopt, compute())
    finally:
        trace.depth -= 1
    trace.ops.append(get_name(function))
    for number, leaf in enumerate(
        list_leaves(result) if compute and not writes(function, kwargs) else ()
    ):
        if isinstance(leaf, Traced):
            leaf.note(lambda number=number: list_leaves(compute())[number], is_constant)  # type: ignore[misc]
    return result


def writes(function: Any, kwargs: Any) -> bool:
    return function in WRITERS or function.__name__ == "at" or kwargs.get("out") is not None


def call_implementation(trace: Trace, function: Any, args: Any, kwargs: Any) -> Any:
    implementation, leading = find_implementation(function)
    if implementation is None:
        raise Unsupported("td.jit does not have this function")
    signature = get_signature(implementation)
    kwargs = {key: x for key, x in kwargs.items() if key not in ("like", "device")}
    out = None if "out" in signature.parameters else kwargs.pop("out", None)
    try:
        signature.bind(trace.b, *leading, *args, **kwargs)
    except TypeError as error:
        raise Unsupported(f"td.jit does not take these arguments: {error}") from None
    result = implementation(trace.b, *leading, *args, **kwargs)
    if out is None:
        return result
    (out,) = out if isinstance(out, tuple) else (out,)
    IMPLEMENTATIONS[np.copyto](trace.b, out, result)
    return out
