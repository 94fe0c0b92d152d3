"""Keeps a tensor's strides across the in-place ops whose functional forms are row-major.

PyTorch's tracer puts those forms in their place, and every later result would follow the wrong
layout. A `copy_` keeps it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule
from torch.overrides import TorchFunctionMode

from ._sizes import find_order

METHODS = ("masked_fill_", "masked_scatter_", "tril_", "triu_", "cumsum_", "cumprod_")


def update(x: torch.Tensor, method: str, *args: Any, **kwargs: Any) -> torch.Tensor:
    return x.copy_(getattr(x, method.removesuffix("_"))(*args, **kwargs))


def needs_copy(method: Any, x: Any) -> bool:
    return (
        method in METHODS and isinstance(x, torch.Tensor) and find_order(x) != list(range(x.ndim))
    )


def keep_strides(module: GraphModule) -> None:
    """In a graph of Dynamo's."""
    for node in module.graph.nodes:
        if node.op == "call_method" and needs_copy(
            node.target, node.args[0].meta.get("example_value")
        ):
            with module.graph.inserting_before(node):
                copy = module.graph.call_function(
                    update, (node.args[0], node.target, *node.args[1:]), node.kwargs
                )
            copy.meta = node.meta
            node.replace_all_uses_with(copy)
            module.graph.erase_node(node)
    module.recompile()


class KeepStrides(TorchFunctionMode):  # type: ignore[misc]
    """While a function is traced."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", None)
        if args and needs_copy(name, args[0]):
            return update(args[0], str(name), *args[1:], **kwargs or {})
        return function(*args, **kwargs or {})
