"""Writes some nodes of a graph as one MLIR function."""

import inspect
import operator
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Node

from ._builder import ASSUMES, Builder, Tensor, spell_type
from ._dtypes import spell
from ._graph import get_name, get_value, is_data_dependent, is_plain
from ._scalars import Scalar
from ._sizes import find_order, is_arithmetic, read_shape, read_size, solve
from ._table import CONVERTERS, Unsupported


@dataclass(frozen=True)
class Result:
    """A dense tensor, or with a dtype of None a number."""

    dtype: torch.dtype | None
    order: tuple[int, ...] = ()


def is_size(node: Node) -> bool:
    """Whether a region can compute it from the graph's symbols."""
    value = get_value(node)
    return (
        isinstance(value, (int, torch.SymInt))
        and not isinstance(value, bool)
        and is_arithmetic(read_size(value))
    )


def spell_layout(tensor: torch.Tensor) -> str:
    order = find_order(tensor)
    if order is not None:
        is_row_major = order == sorted(order)
        return "" if is_row_major else f" {{td.layout = #td.layout<order = {order}>}}"
    strides = ", ".join(str(s) if isinstance(s, int) else "?" for s in read_shape(tensor.stride()))
    return f" {{td.layout = #td.layout<strides = [{strides}]>}}"


def invert(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class FunctionWriter:
    """`sources` has the node that holds each symbol."""

    def __init__(self, shape_env: Any, sources: dict[Any, Node]) -> None:
        self.b = Builder(shape_env, self.request)
        self.sources = sources
        self.values: dict[Node, Any] = {}
        self.inputs: list[Node] = []
        self.parameters: list[str] = []
        self.returned: list[tuple[str, str]] = []
        self.results: list[Result] = []

    def add_parameter(self, node: Node, spelled: str) -> str:
        name = f"%arg{len(self.inputs)}"
        self.inputs.append(node)
        self.parameters.append(f"{name}: {spelled}")
        return name

    def request(self, symbol: Any) -> str:
        if symbol not in self.sources:
            raise Unsupported(f"no node holds its size {symbol}")
        holder = self.sources[symbol]
        _, factor = solve(read_size(get_value(holder))) or (symbol, 1)
        return self.b.sizes.divide(self.add_parameter(holder, "index"), factor)

    def start(self, inputs: Sequence[Node]) -> None:
        for node in inputs:
            self.values[node] = self.take(node)
        for node in inputs:
            if isinstance(self.values[node], Tensor):
                self.values[node] = self.name_sizes(self.values[node], get_value(node))

    def take(self, node: Node) -> Any:
        value = get_value(node)
        if isinstance(value, (bool, torch.SymBool)):
            return Scalar(self.b.code, self.add_parameter(node, "i1"), torch.bool)
        if isinstance(value, (float, torch.SymFloat)):
            return Scalar(self.b.code, self.add_parameter(node, "f64"), torch.float64)
        if isinstance(value, (int, torch.SymInt)):
            name, size = self.add_parameter(node, "index"), read_size(value)
            size = size if isinstance(size, sympy.Symbol) else sympy.Dummy(integer=True)
            return self.b.sizes.define(size, lambda: name)
        if not is_plain(value):
            raise Unsupported("it takes something other than a plain strided tensor")
        shape = read_shape(value.shape)
        name = self.add_parameter(node, spell_type(value.dtype, shape) + spell_layout(value))
        return self.b.declare(name, value.dtype, shape)

    def name_sizes(self, x: Tensor, fake: torch.Tensor) -> Tensor:
        """A view with the sizes written in symbols, so that the compiler sees which are equal."""
        b, order = self.b, find_order(fake)
        if order is None or all(isinstance(size, int) for size in x.shape):
            return x
        for dim, size in enumerate(x.shape):
            if not isinstance(size, int):
                is_same = b.relate("eq", b.dim(x, dim), b.sizes.emit(size))
                b.require(is_same, "an argument of the sizes that were traced")
        x = b.permute(x, order)
        text = f"td.reshape view {x.name} [{b.sizes.spell(x.shape)}] : {x.type} -> $type"
        return b.permute(b.op(text, x.dtype, x.shape), invert(order))

    def get(self, node: Node) -> Any:
        return self.values[node] if node in self.values else read_size(get_value(node))

    def convert(self, node: Node) -> None:
        b = self.b
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self.get)
        b.result, b.location = get_value(node), f' loc("{get_name(node)}")'
        if node.target is operator.getitem:
            self.values[node] = args[0][args[1]]
            return
        convert = CONVERTERS[node.target].convert
        try:
            inspect.signature(convert).bind(b, *args, **kwargs)
        except TypeError:
            raise Unsupported("its converter does not take these arguments") from None
        value = convert(b, *args, **kwargs)
        if is_data_dependent(node) and isinstance(value, Tensor) and value.rank == b.result.ndim:
            self.check_counts(value)
        self.values[node] = self.conform(value, b.result)

    def check_counts(self, x: Tensor) -> None:
        """The tracer may have taken one for a size that it knows."""
        b = self.b
        for real, traced in zip(x.shape, b.shape, strict=True):
            if isinstance(real, sympy.Dummy) and not b.sizes.is_counted(traced):
                is_same = b.relate("eq", b.sizes.emit(real), b.sizes.emit(traced))
                b.require(is_same, "that a count equals another size", ASSUMES)

    def conform(self, value: Any, fake: Any) -> Any:
        b = self.b
        if isinstance(fake, (list, tuple)):
            return [self.conform(*pair) for pair in zip(value, fake, strict=True)]
        if isinstance(fake, torch.SymInt) and isinstance(value, Scalar):
            name = b.code.emit(f"arith.index_cast {value.name} : i64 to index")
            size = read_size(fake)
            if isinstance(size, sympy.Symbol) and b.sizes.is_counted(size):
                b.sizes.define(size, lambda: name)
            return b.sizes.define(sympy.Dummy(integer=True), lambda: name)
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

    def give(self, value: Any, fake: Any, is_row_major: bool = False) -> None:
        """A tensor gets storage of its own, with the layout of `fake` if that is dense."""
        b = self.b
        if not isinstance(value, Tensor):
            is_scalar = isinstance(value, Scalar)
            self.returned.append(
                (value.name, spell(value.dtype)) if is_scalar else (b.sizes.emit(value), "index")
            )
            self.results.append(Result(None))
            return
        order = (None if is_row_major else find_order(fake)) or list(range(value.rank))
        x = b.permute(value, order)
        x = b.permute(b.op(f"td.clone {x.name} : $type", x.dtype, x.shape), invert(order))
        self.returned.append((x.name, x.type))
        self.results.append(Result(x.dtype, tuple(order)))

    def give_size(self, node: Node) -> None:
        """The size that the tensor has, and not the one that was traced: assertions read it."""
        x, dim = self.values[node.args[0]], node.args[1]
        self.returned.append((self.b.dim(x, x.wrap(dim)), "index"))
        self.results.append(Result(None))

    def finish(self, name: str) -> str:
        names, types = (
            (", ".join(part) for part in zip(*self.returned, strict=True))
            if self.returned
            else ("", "")
        )
        body = "\n".join([*self.b.code.lines, f"return {names} : {types}" if names else "return"])
        header = f"func.func @{name}({', '.join(self.parameters)}) -> ({types})"
        return f"{header} {{\n{textwrap.indent(body, '  ')}\n}}\n"
