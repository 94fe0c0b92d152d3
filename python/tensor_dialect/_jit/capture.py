"""Traces one call: stand-ins for its arguments go in, and a program for its results comes out."""

import gc
import linecache
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._errors import CompileError
from .._ir import Tensor, Unsupported
from .._ir.arrays.sizes import Arguments
from .._programs import Program, get_element
from .._trees import Form, flatten, unflatten
from .array import Array, as_array
from .layouts import Layout, find_order
from .numbers import Symbolic, from_host
from .proxies import unwrap
from .scope import Scope, are_same, is_array
from .storage import Stored, freeze
from .tracing import CURRENT, Trace, Traced, find_user_line
from .watch import Watch

# It gives a leaf of what the function returns, from the program's results and the call's leaves.
Finish = Callable[[Sequence[Any], Arguments], Any]


@dataclass(frozen=True)
class Capture:
    program: Program
    watch: Watch
    ops: list[str]
    form: Form
    finishes: list[Finish]
    # Whether the function returns just the program's only result.
    is_direct: bool


def is_number(x: Any) -> bool:
    """Whether an argument is a parameter of the program, and not one of its constants."""
    return type(x) in (int, float) or (isinstance(x, np.integer | np.floating) and x.itemsize <= 8)


class Tracer:
    def __init__(self, function: Callable[..., Any], leaves: list[Any], target: str) -> None:
        self.function, self.leaves = function, leaves
        self.watch = Watch(function, *(x for x in leaves if not is_array(x)))
        self.trace, self.scope = Trace(), Scope(self.lift, self.watch.names)
        self.b = self.trace.b
        self.trace.adopt, self.trace.plain_arrays = self.scope.adopt, self.watch.plain_arrays
        if target != "cpu":
            # As in NumPy, the last of several stores to one element wins.
            self.b.settled_races.add("stores")
        # For each array from outside: its stand-in, its first value, its parameter, and itself.
        self.outer: list[tuple[Array, Tensor, int, Callable[[Arguments], Any]]] = []

    def enter(self, tensor: Tensor, example: Any, find: Callable[[Arguments], Any]) -> Array:
        order, sizes = find_order(example), self.b.sizes
        sizes.guards.conditions[find, "order"] = lambda given: find_order(find(given)) == order
        strides = [
            self.trace.add_integer(stride // example.itemsize, partial(read_stride, find, dim))
            for dim, stride in enumerate(example.strides)
        ]
        array = Array(tensor, Layout(order, lambda: strides))
        self.outer.append((array, tensor, self.trace.parameter_count - 1, find))
        return array

    def lift(self, x: Any) -> Array:
        """Its elements are read by each call, unless Python needs them."""
        array = self.enter(self.trace.add_shared(x), x, lambda given: x)

        def read() -> Any:
            self.watch.add_contents(x)
            return freeze(x.copy("K"))

        array.note(read)
        return array

    def add_arguments(self) -> list[Any]:
        given = list(self.leaves)
        for position, x in enumerate(given):
            if is_array(x):
                tensor = self.trace.add_array(position, x, [None] * x.ndim)
                given[position] = self.enter(tensor, x, lambda given, n=position: given[n])  # type: ignore[misc]
        for position, x in enumerate(self.leaves):
            if is_number(x):
                given[position] = self.add_number(position, x)
            elif not is_array(x):
                given[position] = self.scope.replace(x)
        return given

    def add_number(self, position: int, x: Any) -> Any:
        if type(x) in (int, float):
            return from_host(x, lambda given: given[position])
        number = from_host(x.item(), lambda given: given[position].item())
        if not isinstance(number, Symbolic):
            return x
        array = Array.computed(self.b.cast(number.tensor, get_element(x.dtype)))
        array.symbolic = number if number.kind is int else None
        array.note(lambda: type(x)(number.specialize()))
        return array

    def run(self, form: Form) -> Capture:
        given = self.add_arguments()
        args, kwargs = unflatten(form, iter(given))
        try:
            result = self.scope.replace(self.function)(*args, **kwargs)
        finally:
            self.watch.remove_stand_ins()
        if self.trace.refusal:
            raise self.trace.refusal
        self.b.location = None
        self.scope.store_variables()
        after: list[Any] = []
        if flatten((args, kwargs), after) != form or not are_same(given, after):
            raise Unsupported("it changes a list or a dict among its arguments; return the value")
        leaves: list[Any] = []
        result_form = flatten(result, leaves)
        for array, _, _, find in self.outer:
            shares = partial(np.may_share_memory, find(self.leaves))
            if array.version and any(map(shares, self.watch.plain_arrays)):
                raise Unsupported("it writes to an array that it also reads through an attribute")
        finishes = ResultWriter(self, list(map(unwrap, leaves))).finishes
        program = self.trace.finish()
        is_direct = result_form is None and finishes[0] is first_result
        return Capture(program, self.watch, self.trace.ops, result_form, finishes, is_direct)


def read_stride(find: Callable[[Arguments], Any], dim: int, arguments: Arguments) -> int:
    array = find(arguments)
    return int(array.strides[dim] // array.itemsize)


def first_result(results: Sequence[Any], leaves: Arguments) -> Any:
    return results[0]


class ResultWriter:
    """Results share storage with arguments and with each other as they do in NumPy."""

    def __init__(self, tracer: Tracer, leaves: list[Any]) -> None:
        self.trace, self.b = tracer.trace, tracer.b
        self._outer = {id(array): (tensor, find) for array, tensor, _, find in tracer.outer}
        self._storages = {key: tensor for key, (tensor, _) in self._outer.items()}
        leaves = [as_array(x) if is_array(x) and x.dtype.kind in "biufc" else x for x in leaves]
        arrays = [x for x in leaves if isinstance(x, Array)]
        roots = Counter(id(x.root) for x in arrays)
        for root in [x.root for x in arrays]:
            if root.version if id(root) in self._outer else roots[id(root)] > 1:
                root.settle_views()
        self._roots = Counter(id(x.root) for x in arrays)
        written: dict[int, Finish] = {}
        for x in leaves:
            if id(x) not in written:
                written[id(x)] = self.write(x)
        self.finishes = [written[id(x)] for x in leaves]
        for array, _, parameter, _ in tracer.outer:
            if array.version:
                self.trace.add_result(array.tensor, updates=parameter)

    def write(self, x: Any) -> Finish:
        if isinstance(x, Symbolic) and x.hint is not None:
            evaluate = x.evaluate
            return lambda results, leaves: evaluate(leaves)
        if isinstance(x, Symbolic) or (isinstance(x, Array) and x.is_weak):
            return then(self.add(self.b.clone(x.tensor)), lambda array: array.item())
        if not isinstance(x, Array):
            if holds_traced(x):
                name = type(x).__name__
                raise Unsupported(f"it returns traced values in a {name}; use a tuple or a dict")
            return lambda results, leaves: x.copy() if type(x) in (set, bytearray) else x
        if x.is_scalar:
            return then(self.add(self.b.clone(x.tensor)), to_scalar)
        finish = self.write_array(x)
        for _, view in x.walk():
            if view.write is None:
                return then(finish, freeze)
            if view.shares and x.find_refusal() and not view.shares():
                break
        return finish

    def add(self, tensor: Tensor) -> Finish:
        number = self.trace.add_result(tensor)
        return (lambda results, leaves: results[number]) if number else first_result

    def write_array(self, x: Stored) -> Finish:
        root, views = x.root, [view for _, view in x.walk()]
        if id(x) in self._outer:
            find = self._outer[id(x)][1]
            return lambda results, leaves: find(leaves)
        is_shared = id(root) in self._outer or self._roots[id(root)] > 1
        is_foreign = any(view.is_foreign for view in views)
        if is_foreign and is_shared and (finish := self.view_on_host(x)):
            return finish
        is_part = any(view.narrows for view in views) and all(view.write for view in views)
        if is_foreign or (is_part and not is_shared):
            return self.add(self.copy(x))
        if id(root) not in self._storages:
            self._storages[id(root)] = self.copy(root)
        return self.add(self.read_view(x))

    def view_on_host(self, x: Stored) -> Finish | None:
        assert x.link
        (parent, view), guards = x.link, self.b.sizes.guards
        on_host, sizes = view.on_host, view.sizes
        if on_host is None or None in map(self.b.sizes.find_hint, sizes):
            return None
        finish = self.write_array(parent)
        return lambda results, leaves: on_host(
            finish(results, leaves), *(guards.evaluate(size, leaves) for size in sizes)
        )

    def read_view(self, x: Stored) -> Tensor:
        """Each once, since a reshape on the way may be a copy that several results share."""
        if id(x) not in self._storages and x.link:
            parent, view = x.link
            self._storages[id(x)] = (view.alias or view.read)(self.read_view(parent))
        return self._storages[id(x)]

    def copy(self, x: Stored) -> Tensor:
        if x.layout.is_nominal:
            return self.b.clone(x.tensor)
        rest = [dim for dim in range(x.tensor.rank) if dim not in x.layout.order]
        return self.b.clone(x.tensor, [*rest, *x.layout.order])


def to_scalar(array: Any) -> Any:
    return array[()]


def then(finish: Finish, convert: Callable[[Any], Any]) -> Finish:
    return lambda results, leaves: convert(finish(results, leaves))


def holds_traced(x: Any) -> bool:
    """It looks through data, and not through code."""
    pending, seen = [x], set()
    while pending:
        x = pending.pop()
        if isinstance(x, Traced) or unwrap(x) is not x:
            return True
        if id(x) not in seen and not isinstance(x, type | ModuleType | FunctionType):
            seen.add(id(x))
            pending += gc.get_referents(x)
    return False


def capture(function: Callable[..., Any], form: Form, leaves: list[Any], target: str) -> Capture:
    tracer = Tracer(function, leaves, target)
    token = CURRENT.set(tracer.trace)
    try:
        return tracer.run(form)
    except Exception as error:
        # NumPy reports some failed conversions as errors of its own.
        cause = error if isinstance(error, Unsupported) else error.__cause__
        if not isinstance(cause, Unsupported):
            raise
        refusal = CompileError(locate(function, error, str(cause)))
        raise refusal.with_traceback(error.__traceback__) from None
    finally:
        CURRENT.reset(token)
        # The tracer is in cycles, and would keep the arguments until they are collected.
        tracer.leaves = []


def locate(function: Callable[..., Any], error: Exception, message: str) -> str:
    place = find_user_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    if place is None and (code := getattr(function, "__code__", None)):
        place = code.co_filename, code.co_firstlineno
    if place is None:
        return message
    return f"{place[0]}:{place[1]}: {message}\n    {linecache.getline(*place).strip()}".rstrip()
