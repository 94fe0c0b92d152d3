"""What happens when a region fails: PyTorch runs its nodes, and its answer or its error stands."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sympy
import torch
from torch.fx import Node

from ..._errors import Error, ErrorCode
from ..._ir import to_int_if_constant
from .._core.graph import get_value, reach
from .._core.sizes import as_multiple_of_symbol, read_size
from .._failures import ASSUMES, NEEDS, Misprediction, RunIndexError, RunRuntimeError, adopting
from .._lowering.region import Result, is_size
from .._partition.plan import RegionCall


class Unknown(Exception):
    """The region's arguments do not tell a size that one of its nodes takes."""


def answer(
    call: RegionCall, error: Error, arguments: Sequence[Any], is_bounded: bool
) -> tuple[Any, ...]:
    """The region's results, if eager has any, and if the region has written no argument yet."""
    message = str(error)
    if error.code == ASSUMES.code and not is_bounded:
        raise Misprediction(message) from None
    is_from_host = error.code in (NEEDS.code, ErrorCode.MISUSE) and not is_bounded
    # The host checks each write just before it, so only the first is known not to have begun.
    is_untouched = error.code == ErrorCode.MISUSE or len(call.updated) <= is_from_host
    if not is_untouched:
        pairs = zip(call.inputs, arguments, strict=True)
        torch.autograd.graph.increment_version([x for node, x in pairs if node in call.written])
    # What a GPU's kernel has found may be from an earlier call, and PyTorch's own check of it would
    # end the process's use of the device.
    elif call.region.device.type == "cpu" or is_from_host:
        with suppress(Unknown), adopting(error), torch.no_grad(), torch._C._DisableAutocast():
            values = Replay(call, arguments).run()
            if not is_bounded and all(map(was_traced, values, call.flatten(get_value))):
                return tuple(map(lay_out, values, call.results))
    failure = (RunIndexError if error.code == ErrorCode.INDEX else RunRuntimeError)(message)
    failure.code = error.code
    raise failure from None


def was_traced(value: Any, fake: Any) -> bool:
    """Whether later nodes can take it."""
    if not isinstance(fake, torch.Tensor):
        return True
    sizes = zip(value.shape, fake.shape, strict=False)
    is_sized = all(real == traced for real, traced in sizes if isinstance(traced, int))
    return is_sized and (value.dtype, value.ndim) == (fake.dtype, fake.ndim)


def lay_out(value: Any, result: Result) -> Any:
    if result.dtype is None or result.is_update:
        return value
    options = {"dtype": value.dtype, "device": value.device}
    return torch.empty_permuted(value.shape, result.order, **options).copy_(value)


class Replay:
    def __init__(self, call: RegionCall, arguments: Sequence[Any]) -> None:
        self.call = call
        self.values: dict[Node, Any] = {}
        self.symbols: dict[Any, Any] = {}
        for node, value in zip(call.inputs, arguments, strict=True):
            self.bind(node, value)

    def bind(self, node: Node, value: Any) -> None:
        self.values[node], fake = value, get_value(node)
        is_tensor = isinstance(fake, torch.Tensor)
        pairs = zip(fake.shape, value.shape, strict=False) if is_tensor else [(fake, value)]
        for traced, real in pairs:
            if isinstance(traced, torch.SymInt) and (
                multiple := as_multiple_of_symbol(read_size(traced))
            ):
                self.symbols.setdefault(multiple[0], sympy.Integer(real // multiple[1]))

    def run(self) -> list[Any]:
        """Sizes are computed from their symbols, as in the region."""
        members = {*self.call.region.nodes, *self.call.outputs}

        def is_op(node: Node) -> bool:
            return node in members or not (node in self.values or is_size(node))

        for node in sorted(filter(is_op, reach(members, lambda x: x.all_input_nodes * is_op(x)))):
            if node.op != "call_function":
                raise Unknown
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self.get)
            self.bind(node, node.target(*args, **kwargs))
        return self.call.flatten(self.values.__getitem__)

    def get(self, node: Node) -> Any:
        if node in self.values:
            return self.values[node]
        size = to_int_if_constant(sympy.sympify(read_size(get_value(node))).xreplace(self.symbols))
        if not isinstance(size, int):
            raise Unknown
        return size
