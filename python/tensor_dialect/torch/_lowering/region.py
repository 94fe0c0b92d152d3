"""Writes some nodes of a graph as one MLIR function."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from ..._ir import (
    FunctionSource,
    FunctionWriter,
    Index,
    Scalar,
    Shape,
    Tensor,
    Unsupported,
    invert_permutation,
)
from .._core.graph import find_functional_op, get_name, get_value, is_data_dependent, is_plain
from .._core.registry import CONVERTERS
from .._core.sizes import as_multiple_of_symbol, find_dense_order, read_shape, read_size
from .._failures import ASSUMES
from .builder import Builder
from .sizes import can_emit


@dataclass(frozen=True)
class Result:
    """A dense tensor, or with a dtype of None a number."""

    dtype: torch.dtype | None
    order: tuple[int, ...] = ()
    # Whether it is an argument, which the region has written.
    is_update: bool = False


def is_size(node: Node) -> bool:
    """Whether the node is an integer that a region can compute from the graph's symbols."""
    value = get_value(node)
    return (
        isinstance(value, (int, torch.SymInt))
        and not isinstance(value, bool)
        and can_emit(read_size(value))
    )


class RegionWriter:
    """Call `add_inputs`, `convert` for each node, `add_output` for each result, and then `finish`.
    `sources` has the node that holds each symbol."""

    def __init__(
        self,
        shape_env: Any,
        sources: dict[Any, Node],
        find_settled_races: Callable[[Node], set[str]],
    ) -> None:
        self.b = Builder(shape_env, self.request_symbol)
        self.function = FunctionWriter(self.b)
        self.sources = sources
        self.find_settled_races = find_settled_races
        self.values: dict[Node, Any] = {}
        # The node for each of the function's parameters.
        self.inputs: list[Node] = []
        self.results: list[Result] = []

    def request_symbol(self, symbol: Any) -> Index:
        """Adds a parameter for a symbol that cannot be read from a tensor."""
        if symbol not in self.sources:
            raise Unsupported(f"no node holds its size {symbol}")
        holder = self.sources[symbol]
        _, factor = as_multiple_of_symbol(read_size(get_value(holder))) or (symbol, 1)
        self.inputs.append(holder)
        return self.b.sizes.divide(self.function.add_index(), factor)

    def add_inputs(self, inputs: Sequence[Node]) -> None:
        for node in inputs:
            self.values[node] = self.add_parameter(node)
        for node in inputs:
            if isinstance(self.values[node], Tensor):
                self.values[node] = self.view_with_symbols(self.values[node], get_value(node))

    def add_parameter(self, node: Node) -> Any:
        self.inputs.append(node)
        value = get_value(node)
        if isinstance(value, (bool, torch.SymBool)):
            return self.function.add_scalar(torch.bool)
        if isinstance(value, (float, torch.SymFloat)):
            return self.function.add_scalar(torch.float64)
        if isinstance(value, (int, torch.SymInt)):
            index, size = self.function.add_index(), read_size(value)
            size = size if isinstance(size, sympy.Symbol) else sympy.Dummy(integer=True)
            return self.b.sizes.define(size, lambda: index)
        if not is_plain(value):
            raise Unsupported("it takes something other than a plain strided tensor")
        shape, order = read_shape(value.shape), find_dense_order(value)
        strides = read_shape(value.stride()) if order is None else None
        return self.function.add_tensor(value.dtype, shape, order=order, strides=strides)

    def view_with_symbols(self, x: Tensor, fake: torch.Tensor) -> Tensor:
        """A view with the sizes written in symbols, so that the compiler sees which are equal."""
        b, order = self.b, find_dense_order(fake)
        if order is None or all(isinstance(size, int) for size in x.shape):
            return x
        for dim, size in enumerate(x.shape):
            if not isinstance(size, int):
                is_same = b.relate("eq", b.dim(x, dim), b.sizes.emit(size))
                b.require(is_same, "an argument of the sizes that were traced")
        x = b.permute(x, order)
        return b.permute(b.view(x, x.shape), invert_permutation(order))

    def get(self, node: Node) -> Any:
        return self.values[node] if node in self.values else read_size(get_value(node))

    def convert(self, node: Node) -> None:
        b = self.b
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self.get)
        b.result, b.location = get_value(node), get_name(node)
        if node.target is operator.getitem:
            self.values[node] = args[0][args[1]]
            return
        b.settled_races = self.find_settled_races(node)
        convert = CONVERTERS[find_functional_op(node)].convert
        try:
            inspect.signature(convert).bind(b, *args, **kwargs)
        except TypeError:
            raise Unsupported("its converter does not take these arguments") from None
        value = convert(b, *args, **kwargs)
        if is_data_dependent(node):
            for part, fake in zip(tree_leaves(value), tree_leaves(b.result), strict=False):
                if isinstance(part, Tensor) and part.rank == fake.ndim:
                    self.check_counts(part, read_shape(fake.shape))
        self.values[node] = self.conform(value, b.result)

    def check_counts(self, x: Tensor, shape: Shape) -> None:
        """The tracer may have assumed that a count equals a size that it knows."""
        b = self.b
        for real, traced in zip(x.shape, shape, strict=True):
            if isinstance(real, sympy.Dummy) and not b.sizes.depends_on_data(traced):
                is_same = b.relate("eq", b.sizes.emit(real), b.sizes.emit(traced))
                b.require(is_same, "that a count equals another size", ASSUMES)

    def conform(self, value: Any, fake: Any) -> Any:
        """Checks a converter's result against the traced value, and gives it the traced sizes."""
        b = self.b
        if isinstance(fake, (list, tuple)):
            return [self.conform(*pair) for pair in zip(value, fake, strict=True)]
        if isinstance(fake, torch.SymInt) and isinstance(value, Scalar):
            index, size = value.to_index(), read_size(fake)
            if isinstance(size, sympy.Symbol) and b.sizes.depends_on_data(size):
                b.sizes.define(size, lambda: index)
            return b.sizes.define(sympy.Dummy(integer=True), lambda: index)
        if not isinstance(fake, torch.Tensor):
            return value
        if not is_plain(fake):
            raise Unsupported("its result is not a plain strided tensor")
        shape = read_shape(fake.shape)
        pairs = zip(value.shape, shape, strict=False)
        differs = any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
        if (value.dtype, value.rank) != (fake.dtype, fake.ndim) or differs:
            raise Unsupported(f"its converter gives a {value.type}, and PyTorch another type")
        return b.conform(value, shape)

    def add_output(self, value: Any, fake: Any, is_row_major: bool = False) -> None:
        """A tensor gets storage of its own, with the layout of `fake` if that is dense."""
        b = self.b
        if not isinstance(value, Tensor):
            self.function.add_result(value if isinstance(value, Scalar) else b.sizes.emit(value))
            self.results.append(Result(None))
            return
        order = (None if is_row_major else find_dense_order(fake)) or list(range(value.rank))
        self.function.add_result(b.clone(value, order))
        self.results.append(Result(value.dtype, tuple(order)))

    def add_update(self, write: Node) -> None:
        """Call it after all `add_output`, so that those read the old values first."""
        self.convert(write)
        self.function.add_update(self.values[write], self.inputs.index(write.args[0]))
        self.results.append(Result(self.values[write].dtype, is_update=True))

    def add_size_output(self, node: Node) -> None:
        """The size that the tensor has, and not the one that was traced: assertions read it."""
        x, dim = self.values[node.args[0]], node.args[1]
        self.function.add_result(self.b.dim(x, x.wrap(dim)))
        self.results.append(Result(None))

    def finish(self) -> FunctionSource:
        return self.function.finish("main")
