"""A region of ours: traced for the arrays of a call, and run for each call like it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._ir import Scalar, Size
from .._ir.arrays.sizes import Arguments
from .._programs import MOST_CALLS, MOST_PROGRAMS, Compiler, Program, get_dtype
from .._trees import Form, flatten, unflatten
from ._graph import Graph, find_shape
from ._lowering import Lowering
from ._partition import Part
from ._values import MOST_ELEMENTS, Elements, Value, to_elements


@dataclass(frozen=True)
class Traced:
    program: Program
    form: Form
    # For each leaf of the outputs: the number of a result, or what works it out from the sizes.
    sources: list[int | Callable[[Arguments], Any]]


def read_element(position: int, place: int, arguments: Arguments) -> Any:
    return arguments[position].reshape(-1)[place].item()


class Region:
    def __init__(self, graph: Graph, part: Part, compiler: Compiler) -> None:
        self.graph, self.part, self.compiler = graph, part, compiler
        self._traces: list[tuple[Hashable, Traced]] = []
        self._calls: dict[Hashable, tuple[Traced, Any, list[Any], list[Any]]] = {}
        # The leaves whose elements a trace has read, and the first value of each element.
        self._read: list[int] = []
        self._first_values: dict[Hashable, Any] = {}

    def _describe(self, form: Form, leaves: list[Any]) -> Hashable:
        small = (x for n, x in enumerate(leaves) if n in self._read and x.size <= MOST_ELEMENTS)
        devices = [getattr(x.device, "id", None) for x in leaves]
        return form, *[x.shape for x in leaves], *devices, *[x.tobytes() for x in small]

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        leaves: list[Any] = []
        form = flatten(inputs, leaves)
        call = self._calls.get(self._describe(form, leaves))
        if call is None:
            traced = self.find_trace(form, leaves)
            program, target = traced.program, self.compiler.choose_target(leaves)
            function = self.compiler.compile(program.text, target) if program.result_count else None
            sources = [x if isinstance(x, int) else x(leaves) for x in traced.sources]
            call = traced, function, [source(leaves) for source in program.extras], sources
            if len(self._calls) >= MOST_CALLS:
                self._calls = {}
            self._calls[self._describe(form, leaves)] = call
        traced, function, extras, sources = call
        results = traced.program.run(function, leaves + extras) if function else ()
        outputs = (results[x] if isinstance(x, int) else x.copy() for x in sources)
        return unflatten(traced.form, outputs)  # type: ignore[no-any-return]

    def find_trace(self, form: Form, leaves: list[Any]) -> Traced:
        kinds = form, *[(x.ndim, isinstance(x, np.ndarray)) for x in leaves]
        for known, traced in self._traces:
            if known == kinds and traced.program.guards.hold(leaves):
                return traced
        traced = self._trace(form, leaves)
        self._traces = [(kinds, traced), *self._traces[: MOST_PROGRAMS - 1]]
        return traced

    def _trace(self, form: Form, leaves: list[Any]) -> Traced:
        # A GPU keeps the constants of a function, and would copy an argument for each call.
        lowering = Lowering(self.graph, self.compiler.choose_target(leaves) != "cpu")
        b, writer = lowering.b, lowering.writer
        positions = unflatten(form, iter(range(len(leaves))))
        dims: dict[int, Size] = {}

        def declare(position: int, declared: Sequence[int | str | None] | None) -> Value:
            example = leaves[position]
            known = (
                declared if declared and len(declared) == example.ndim else [None] * example.ndim
            )
            shape = [n if n == own else None for n, own in zip(example.shape, known, strict=True)]
            x = writer.add_array(position, example, shape)
            dims.update(
                (n, size)
                for n, size in zip(example.shape, x.shape, strict=True)
                if n > 1 and not isinstance(dims.get(n), int)
            )
            read = partial(self._read_input, lowering, position, example, dims)
            value = Value.of_tensor(writer, x, read)
            if x.element.is_float:
                value.pass_scalar = partial(self._pass_float, lowering, position)
            return value

        for name, at in zip(self.part.inputs, positions, strict=True):
            lowering.values[name] = (
                [declare(x, None) for x in at]
                if isinstance(at, list)
                else declare(at, self._find_static_sizes(name, leaves[at]))
            )
        lowering.convert_all(self.part.nodes)
        sources: list[int | Callable[[Arguments], Any]] = []
        forms = []
        for name in self.part.outputs:
            values: list[Value] = []
            forms.append(flatten(lowering.values[name], values))
            # What the caller gets shares no memory with an input, a constant or another output.
            is_final = name in self.graph.outputs or forms[-1] is not None
            finish = b.clone if is_final else b.contiguous
            sources += [find_on_host(x) or writer.add_result(finish(x.tensor)) for x in values]
        return Traced(writer.finish(), (list, None, *forms), sources)

    def _find_static_sizes(self, name: str, example: Any) -> Sequence[int | str | None] | None:
        """A short list of integers may be a shape, so its length is constant until it changes."""
        is_list = example.dtype == np.int64 and example.ndim == 1 and example.size <= MOST_ELEMENTS
        if is_list and name not in self.graph.inputs:
            return [self._first_values.setdefault(name, example.size)]
        return find_shape(self.graph.types.get(name))

    def _note_read(self, position: int) -> None:
        if position not in self._read:
            self._read, self._calls = [*self._read, position], {}

    def _pass_float(self, lowering: Lowering, position: int) -> Scalar:
        self._note_read(position)
        return lowering.writer.add_float(lambda given: float(read_element(position, 0, given)))

    def _read_input(
        self, lowering: Lowering, position: int, example: Any, dims: dict[int, Size]
    ) -> Elements | None:
        """An integer stands for a size that equals it. Another is a constant until it changes."""
        self._note_read(position)
        sizes, items = lowering.b.sizes, example.reshape(-1).tolist()
        for place, item in enumerate(items):
            source = partial(read_element, position, place)
            has_changed = self._first_values.setdefault((position, place), item) != item
            if type(item) is not int or abs(item) >= 2**56:
                sizes.guards.conditions[source] = lambda given, f=source, x=item: (
                    repr(f(given)) == repr(x)
                )  # type: ignore[misc]
                continue
            size = lowering.writer.add_integer(item, source)
            sizes.guards.conditions[source] = lambda given, f=source: abs(f(given)) < 2**56  # type: ignore[misc]
            items[place] = size if has_changed else dims.get(item, item)
            sizes.is_equal(size, items[place])
        return to_elements(items, example.shape)


def find_on_host(value: Value) -> Callable[[Arguments], Any] | None:
    """For a value that follows from the call's sizes, and so needs no program."""
    if not value.is_free:
        return None
    sizes, items = value.b.sizes, value.elements.ravel().tolist()
    symbolic = [x for x in items if not isinstance(x, float)]
    if any(isinstance(x, Scalar) or sizes.find_hint(x) is None for x in symbolic):
        return None
    guards, dtype, shape = sizes.guards, get_dtype(value.dtype), value.shape
    return lambda given: np.array(
        [x if isinstance(x, float) else guards.evaluate(x, given) for x in items], dtype
    ).reshape(shape)
