"""The function that `td.jit` returns: it finds, or traces, the program for each call."""

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any, overload

import numpy as np

from .. import _native
from .._compiler import Function
from .._errors import ArgumentError, RunError
from .._explanation import RegionReport
from .._programs import MOST_CALLS, MOST_PROGRAMS, Compiler, as_numpy_error
from .._trees import Form, flatten, unflatten
from .capture import Capture, capture, is_number
from .scope import Compiled, are_same, is_array, is_numeric_array
from .tracing import CURRENT

ndarray, get_modes = np.ndarray, _native.modes.get


class Identity:
    """The key of an argument that is compared as an object."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value


def describe(x: Any) -> Any:
    """Calls whose leaves have equal descriptions run the same code with the same numbers."""
    kind = type(x)
    if kind is int or kind is str or x is None:
        return x
    if kind is float:
        return float, x if x and x == x else x.hex()
    if is_array(x):
        return x.dtype, x.shape, x.strides, getattr(x.device, "id", None)
    if issubclass(kind, np.generic):
        return x.dtype, x.tobytes()
    is_value = issubclass(kind, bool | complex | bytes | np.dtype | range | slice | MethodType)
    return (kind, x if kind is MethodType else repr(x)) if is_value else Identity(x)


def classify(x: Any) -> Any:
    """Calls whose leaves have equal classes can share a program, if its guards hold."""
    if is_array(x):
        if not is_numeric_array(x):
            raise ArgumentError(
                f"the dtype {x.dtype} is not supported; convert the array to a number type in this"
                " machine's byte order"
            )
        return x.dtype, x.ndim, getattr(x.device, "id", None)
    if isinstance(x, np.ndarray) or hasattr(x, "__dlpack__"):
        raise ArgumentError(
            f"td.jit takes NumPy's and CuPy's plain arrays, but got a {type(x).__name__};"
            " convert it with np.asarray"
        )
    return type(x) if is_number(x) else describe(x)


class Call:
    """A program, with the values of its other parameters for one description of the arguments."""

    def __init__(self, captured: Capture, function: Function | None, leaves: list[Any]) -> None:
        self.captured, self.function = captured, function
        self.is_current = captured.watch.holds
        self.extras = [source(leaves) for source in captured.program.extras]
        positions = [position for position, x in enumerate(leaves) if is_array(x)]
        self.positions = None if len(positions) == len(leaves) and not self.extras else positions
        finishes = captured.finishes
        # Whether it returns a plain tuple of values that are all distinct.
        is_flat = captured.form == (tuple, None, *[None] * len(finishes))
        self.is_flat = is_flat and len(set(finishes)) == len(finishes)
        # The compiled function, if it takes and gives just what the traced one does.
        program = captured.program
        is_same = self.positions is None and not program.retyped and not program.codes
        self.plain = (
            function if is_same and captured.is_direct and program.result_count == 1 else None
        )

    def run(self, leaves: Sequence[Any]) -> Any:
        captured, positions = self.captured, self.positions
        arguments = (
            leaves if positions is None else [*map(leaves.__getitem__, positions), *self.extras]
        )
        results = captured.program.run(self.function, arguments) if self.function else ()
        if captured.is_direct:
            return results[0]
        if self.is_flat:
            return tuple([finish(results, leaves) for finish in captured.finishes])
        if captured.form is None:
            return captured.finishes[0](results, leaves)
        values = {finish: finish(results, leaves) for finish in captured.finishes}
        return unflatten(captured.form, map(values.__getitem__, captured.finishes))


class Jitted(Compiled):
    """It is called as the function is. Any thread may call it."""

    def __init__(self, function: Callable[..., Any], compiler: Compiler) -> None:
        functools.update_wrapper(self, function, updated=())
        self._compiler = compiler
        self._calls: dict[Hashable, Call] = {}
        self._captures: list[tuple[Hashable, Capture]] = []
        # How often the function has been traced.
        self.traces = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # A warm call takes few microseconds, so its path is written out here.
        given = (*args, *kwargs.values()) if kwargs else args
        key: Any = (Identity, *kwargs, len(args)) if kwargs else ()
        for x in given:
            key += (x.dtype, x.shape, x.strides) if type(x) is ndarray else (describe(x),)
        call = self._calls.get(key)
        if call is not None and call.is_current():
            if call.plain is None or get_modes(None) is not None:
                return call.run(given)
            try:
                return call.plain(*given)
            except RunError as error:
                raise as_numpy_error(error) from error.__cause__
        leaves: list[Any] = []
        form = flatten((args, kwargs), leaves)
        if trace := CURRENT.get():
            return trace.adopt(self)(*args, **kwargs)
        if not are_same(leaves, given):
            key = Identity, form, *map(describe, leaves)
            call = self._calls.get(key)
        if call is None or not call.is_current():
            call = self._prepare(form, leaves)
            if len(self._calls) >= MOST_CALLS:
                self._calls = {}
            self._calls[key] = call
        return call.run(leaves)

    def _prepare(self, form: Form, leaves: list[Any]) -> Call:
        target = self._compiler.choose_target([x for x in leaves if is_array(x)])
        captured = self._find_capture(form, leaves, target)
        program = captured.program
        function = self._compiler.compile(program.text, target) if program.result_count else None
        return Call(captured, function, leaves)

    def _find_capture(self, form: Form, leaves: list[Any], target: str) -> Capture:
        classes = form, *map(classify, leaves)
        for known, captured in self._captures:
            if known == classes and takes(captured, leaves):
                return captured
        current = [entry for entry in self._captures if entry[1].watch.holds()]
        if len(current) < len(self._captures):
            # They hold the arrays that globals once named.
            self._captures, self._calls = current, {}
        captured = capture(self.__wrapped__, form, leaves, target)
        self._captures = [(classes, captured), *current[: MOST_PROGRAMS - 1]]
        self.traces += 1
        return captured

    def explain(self, /, *args: Any, **kwargs: Any) -> RegionReport:
        """The program for these arguments: its `mlir`, and its `kernels` and waits on a GPU."""
        leaves: list[Any] = []
        form = flatten((args, kwargs), leaves)
        target = self._compiler.choose_target([x for x in leaves if is_array(x)])
        captured = self._find_capture(form, leaves, target)
        name = getattr(self, "__name__", "main")
        return self._compiler.report(name, captured.ops, captured.program.text)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A decorated function is pickled by its name, as it would be without the decorator."""
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        compiler = self._compiler
        return functools.partial(jit, **compiler.options), (self.__wrapped__, compiler.target)


def takes(captured: Capture, leaves: list[Any]) -> bool:
    try:
        return captured.program.guards.hold(leaves) and captured.watch.holds()
    except (ArithmeticError, TypeError, ValueError):
        # The function's own arithmetic on numbers has failed, and a trace shows where.
        return False


@overload
def jit(function: Callable[..., Any], target: str | None = None, **options: Any) -> Jitted: ...
@overload
def jit(
    function: None = None, target: str | None = None, **options: Any
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Any = None, target: str | None = None, **options: Any) -> Any:
    """Compiles a function of NumPy arrays, for any sizes. It is a decorator too.

    By default it runs where its arrays are: NumPy's on the CPU, and CuPy's on their GPU. The
    options are those of `td.compile`.
    """
    if function is None:
        return functools.partial(jit, target=target, **options)
    if not callable(function):
        raise ArgumentError(f"td.jit takes a function, but got a {type(function).__name__}")
    return Jitted(function, Compiler(target, options))
