"""A function's signature, around the ops of a builder."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from .body import Index
from .builder import Builder
from .elements import DType
from .scalars import Scalar
from .sizes import Size, to_int_if_constant
from .tensors import Tensor, format_static


@dataclass(frozen=True)
class FunctionSource:
    text: str
    # Whether a size or a stride is known only at run time. If none is, there is nothing to gain
    # from a variant that is specialized for the sizes of a call.
    has_dynamic_sizes: bool


class FunctionWriter:
    """Parameters and results are in the order of the calls that add them, at any time."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._parameters: list[str] = []
        self._results: list[Tensor | Scalar | Index] = []
        # The parameter that each updating result goes to, by the result's number.
        self._updates: dict[int, int] = {}
        self._has_dynamic_strides = False

    def add_tensor(
        self,
        dtype: DType,
        shape: Sequence[Size | None],
        *,
        order: Sequence[int] | None = None,
        strides: Sequence[Size | None] | None = None,
    ) -> Tensor:
        """A size of None is dynamic; a symbolic size is trusted. The layout is given either by
        `order`, the dimensions of a dense tensor from the outermost, or by `strides`, in elements.
        With neither, it is row-major."""
        layout = ""
        if order is not None and list(order) != sorted(order):
            layout = f"order = {list(order)}"
        elif strides is not None:
            layout = f"strides = [{', '.join(map(format_static, strides))}]"
            is_static = all(isinstance(to_int_if_constant(stride), int) for stride in strides)
            self._has_dynamic_strides |= not is_static
        attributes = f" {{td.layout = #td.layout<{layout}>}}" if layout else ""
        name = self._add_parameter(self.builder.format_type(dtype, shape) + attributes)
        return self.builder.declare(name, dtype, shape)

    def add_scalar(self, dtype: DType) -> Scalar:
        scalars = self.builder.scalars
        return Scalar(scalars, self._add_parameter(scalars.get_element(dtype).mlir), dtype)

    def add_index(self) -> Index:
        return Index(self._add_parameter("index"))

    def _add_parameter(self, mlir_type: str) -> str:
        name = f"%arg{len(self._parameters)}"
        self._parameters.append(f"{name}: {mlir_type}")
        return name

    def add_result(self, value: Tensor | Scalar | Index) -> None:
        self._results.append(value)

    def add_update(self, value: Tensor, parameter: int) -> None:
        """A result that the call leaves in the storage of the parameter with that number."""
        self._updates[len(self._results)] = parameter
        self.add_result(value)

    def finish(self, name: str) -> FunctionSource:
        names = ", ".join(value.name for value in self._results)
        types = ", ".join(value.type for value in self._results)
        terminator = f"return {names} : {types}" if self._results else "return"
        body = textwrap.indent("\n".join([*self.builder.body.entry_block, terminator]), "  ")
        results = ", ".join(
            f"{x.type} {{td.updates = {self._updates[n]}}}" if n in self._updates else x.type
            for n, x in enumerate(self._results)
        )
        text = f"func.func @{name}({', '.join(self._parameters)}) -> ({results}) {{\n{body}\n}}\n"
        return FunctionSource(text, self.builder.has_dynamic_sizes or self._has_dynamic_strides)
