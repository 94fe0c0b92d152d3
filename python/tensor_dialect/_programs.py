"""Programs that are written for an example call on arrays, and run for each call like it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from . import _native
from ._compiler import Function, compile, parse_target, spell_fusion
from ._errors import ArgumentError, ErrorCode, FailedCheckError, OutOfRangeError, RunError
from ._explanation import RegionReport, report_region
from ._ir import ElementType, FunctionWriter, Index, Scalar, Size, Tensor, Unsupported
from ._ir.arrays.builder import ArrayBuilder
from ._ir.arrays.sizes import Arguments, Guards
from ._ir.elements import ELEMENTS, F16, F32, F64, Kind

Source = Callable[[Arguments], Any]
# A larger constant is passed with each call, so that its values are no part of the text.
MOST_EMBEDDED_BYTES = 256
# The calls that a function remembers by their sizes, and the programs that it keeps.
MOST_CALLS, MOST_PROGRAMS = 1024, 64
OPTIONS = ("cache", "cache_bytes", "max_variants", "specialize_after", "optimize", "schedule")
FUSION_OPTIONS = {"skip": (), "singleton": False, "horizontal": True}
FAILURES: dict[int, type[RunError]] = {
    ErrorCode.INDEX: OutOfRangeError,
    ErrorCode.CHECK: FailedCheckError,
}


def get_element(dtype: Any) -> ElementType:
    dtype = np.dtype(dtype)
    if dtype.name not in ELEMENTS or not dtype.isnative:
        raise Unsupported(f"the dtype {dtype} is not supported")
    return ELEMENTS[dtype.name]


def get_dtype(element: ElementType) -> np.dtype[Any]:
    """ml_dtypes has registered its names, wherever an array of them exists."""
    return np.dtype(element.name)


def get_capacity() -> int | None:
    modes = _native.modes.get(None)
    return None if modes is None else modes.capacity


class Compiler:
    """The options of `td.compile`, and the functions that they have given for each text."""

    def __init__(self, target: str | None, options: dict[str, Any]) -> None:
        if unknown := sorted(set(options) - {*OPTIONS, *FUSION_OPTIONS}):
            known = ", ".join([*OPTIONS, *FUSION_OPTIONS])
            raise ArgumentError(f"unknown option {unknown[0]!r}; expected one of {known}")
        if target not in (None, "cuda"):
            parse_target(str(target))
        self.target, self.options = target, options
        self.compile = lru_cache(MOST_PROGRAMS)(lambda *given: compile(*given, **options))

    def choose_target(self, arrays: Sequence[Any]) -> str:
        """By default, a program runs where its arrays are."""
        devices = [x.device.id for x in arrays if not isinstance(x, np.ndarray)]
        return self.target or (f"cuda:{devices[0]}" if devices else "cpu")

    def report(self, name: str, ops: list[str], text: str) -> RegionReport:
        given = {key: self.options.get(key, default) for key, default in FUSION_OPTIONS.items()}
        fusion, schedule = spell_fusion(**given), self.options.get("schedule", "")
        return report_region(name, ops, text, fusion, schedule, get_capacity())


@dataclass(frozen=True)
class Program:
    text: str
    guards: Guards
    # Of the parameters that follow the call's arrays.
    extras: list[Source]
    result_count: int
    # The results whose dtype a signature cannot tell, since MLIR's integers are signless.
    retyped: list[tuple[int, np.dtype[Any]]]
    # The parameters that are passed as bytes.
    codes: list[int]

    def run(self, function: Function, arguments: Sequence[Any]) -> Sequence[Any]:
        if self.codes:
            arguments = [x.view("u1") if n in self.codes else x for n, x in enumerate(arguments)]
        try:
            results: Any = function(*arguments)
        except RunError as error:
            raise as_numpy_error(error) from error.__cause__
        if type(results) is not tuple:
            results = (results,)
        elif len(results) > self.result_count:
            results = trim(results, function.true_sizes)
        if self.retyped:
            results = list(results)
            for number, dtype in self.retyped:
                results[number] = results[number].view(dtype)
        return results  # type: ignore[no-any-return]


def as_numpy_error(error: RunError) -> RunError:
    """A failed check is also of the class that NumPy would raise."""
    if error.code not in FAILURES:
        return error
    failure = FAILURES[error.code](*error.args)
    failure.code = error.code
    return failure


def trim(results: Sequence[Any], places: Sequence[tuple[int, ...] | None]) -> list[Any]:
    """Cuts the padded results of bounded mode to their true sizes."""
    sizes = results[-1].tolist()
    return [
        x[tuple(slice(None if place < 0 else sizes[place]) for place in own)] if own else x
        for x, own in zip(results[:-1], places, strict=False)
    ]


class ProgramWriter:
    """The call's arrays must be added before any other parameter."""

    def __init__(self) -> None:
        self.b = ArrayBuilder()
        self.function = FunctionWriter(self.b)
        self.parameter_count = 0
        self._extras: list[Source] = []
        self._dtypes: list[ElementType] = []
        self._kinds: dict[int, Kind] = {}

    def add_array(self, position: int, example: Any, shape: Sequence[Size | None]) -> Tensor:
        """The argument at `position`. Each size of None is a symbol, with the example's as hint."""
        x = self.function.add_tensor(get_element(example.dtype), shape)
        self._kinds[self.parameter_count] = x.element.kind
        self.parameter_count += 1
        for dim, given in enumerate(shape):
            source = read_size(position, dim)
            if given is None:
                self.b.sizes.bind(x.shape[dim], example.shape[dim], source)
            else:
                self.b.sizes.is_equal(self.add_integer(given, source), given)
        return x

    def _add_extra(self, source: Source) -> None:
        self._extras.append(source)
        self.parameter_count += 1

    def add_integer(self, hint: int, source: Callable[[Arguments], int]) -> Size:
        """It becomes a parameter only if the program reads it."""

        def read() -> Index:
            self._add_extra(source)
            return self.function.add_index()

        size = self.b.sizes.new_symbol(read)
        self.b.sizes.bind(size, hint, source)
        return size

    def add_float(self, source: Source) -> Scalar:
        self._add_extra(source)
        return self.function.add_scalar(F64)

    def add_shared(self, array: Any) -> Tensor:
        """An array that each call reads anew."""
        self._kinds[self.parameter_count] = get_element(array.dtype).kind
        self._add_extra(lambda arguments: array)
        return self.function.add_tensor(get_element(array.dtype), array.shape)

    def add_constant(self, array: Any, embeds: bool = False) -> Tensor:
        """The array must not change."""
        dtype = get_element(array.dtype)
        if not embeds and array.nbytes > MOST_EMBEDDED_BYTES:
            return self.add_shared(array)
        # A NaN's bits are kept only by bytes.
        if array.size == 1 and dtype.has_arithmetic and array == array:
            return self.b.literal(array.item(), dtype, array.shape)
        return self.b.constant(array.tobytes(), dtype, array.shape)

    def add_result(self, x: Tensor, updates: int | None = None) -> int:
        if updates is None:
            self.function.add_result(x)
        else:
            self.function.add_update(x, updates)
        self._dtypes.append(x.dtype)
        return len(self._dtypes) - 1

    def finish(self) -> Program:
        # The runtime gives an integer the sign of an argument, and unsigned ones for other floats.
        signed = (
            {Kind.SIGNED} if not {Kind.UNSIGNED, Kind.CODE} & {*self._kinds.values()} else set()
        )
        retyped = [
            (number, get_dtype(x))
            for number, x in enumerate(self._dtypes)
            if x not in (F16, F32, F64) and x.kind not in {Kind.BOOL, Kind.COMPLEX, *signed}
        ]
        codes = [number for number, kind in self._kinds.items() if kind is Kind.CODE]
        text, guards = self.function.finish("main").text, self.b.sizes.guards
        return Program(text, guards, self._extras, len(self._dtypes), retyped, codes)


def read_size(position: int, dim: int) -> Callable[[Arguments], int]:
    return lambda arguments: arguments[position].shape[dim]
