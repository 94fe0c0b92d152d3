"""Which ops are taken, and how each is compiled for any size."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from ..._log import log
from ..converters.routing.boxes import find_torchvisions_op

aten = torch.ops.aten
# From so many elements on, an op repays the Python of its call.
BOXES, SORTED, SELECTED, COPIED = 1 << 8, 1 << 12, 1 << 14, 1 << 18
MOST_PARTS = 8


def is_large_index(x: torch.Tensor, indices: Sequence[torch.Tensor | None]) -> bool:
    index = indices[-1] if indices else None
    if index is None or len(indices) > x.ndim:
        return False
    if index.dtype == torch.bool:
        return bool(x.numel() >= SELECTED)
    return bool(index.numel() * x.shape[len(indices) :].numel() >= COPIED // 4)


def is_large_index_select(x: torch.Tensor, dim: int, index: torch.Tensor) -> bool:
    has_dim = -x.ndim <= dim < x.ndim
    return has_dim and bool(index.numel() * x.numel() > COPIED * x.shape[dim])


def has_at_least(elements: int) -> Callable[..., bool]:
    return lambda x, *args, **kwargs: bool(x.numel() >= elements)


# Whether a call is worth a kernel of ours.
TESTS: dict[Any, Callable[..., bool]] = {
    **dict.fromkeys(
        (aten.sort.default, aten.sort.stable, aten.topk.default, aten.kthvalue.default),
        has_at_least(SORTED),
    ),
    aten._unique2.default: has_at_least(SORTED),
    **dict.fromkeys(
        (aten.nonzero.default, aten.masked_select.default, aten.unique_consecutive.default),
        has_at_least(SELECTED),
    ),
    aten.repeat_interleave.Tensor: has_at_least(SELECTED),
    aten.index.Tensor: is_large_index,
    aten.index_select.default: is_large_index_select,
    aten.gather.default: lambda x, dim, index, **kwargs: index.numel() >= COPIED,
    aten.clone.default: lambda x, **kwargs: x.numel() >= COPIED and not x.is_contiguous(**kwargs),
    aten.repeat.default: lambda x, repeats: x.numel() * torch.Size(repeats).numel() >= COPIED,
    aten.cat.default: lambda parts, dim=0: (
        len(parts) <= MOST_PARTS and sum(x.numel() for x in parts) >= COPIED
    ),
    **dict.fromkeys((aten.flip.default, aten.roll.default), has_at_least(COPIED)),
}
# The place of an argument that holds sizes, which may change with each call.
SIZES = {aten.topk.default: 1, aten.kthvalue.default: 1, aten.repeat.default: 1}


def add_torchvisions_op() -> None:
    if nms := find_torchvisions_op():
        TESTS.setdefault(nms, has_at_least(4 * BOXES))


def split_arguments(op: Any, args: Sequence[Any]) -> tuple[list[torch.Tensor], tuple[Any, ...]]:
    """The tensors, and the arguments with `torch.Tensor` in their places. A size becomes the length
    of a tensor with no elements, and leaves `int` in its place."""
    tensors = []

    def split(value: Any, is_size: bool) -> Any:
        if isinstance(value, (list, tuple)):
            return tuple(split(x, is_size) for x in value)
        if isinstance(value, torch.Tensor):
            tensors.append(value.detach() if value.requires_grad else value)
            return torch.Tensor
        if is_size and value > 1:
            tensors.append(torch.empty((value, 0), device="cpu"))
            return int
        return value

    form = tuple(split(x, place == SIZES.get(op)) for place, x in enumerate(args))
    return tensors, form


def apply(op: Any, form: tuple[Any, ...], kwargs: dict[str, Any], *tensors: torch.Tensor) -> Any:
    rest = iter(tensors)

    def join(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(join, value))
        return (
            next(rest) if value is torch.Tensor else next(rest).shape[0] if value is int else value
        )

    return op(*join(form), **kwargs)


class LoneOps:
    """`compile` takes a function of tensors with examples, and compiles it for any sizes."""

    def __init__(self, compile: Callable[[Any, Sequence[torch.Tensor]], Any]) -> None:
        self.compile = compile
        # None for what does not compile.
        self.functions: dict[Any, Any] = {}

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensors, form = split_arguments(op, args)
        key = op, form, *kwargs.items(), *(x.dtype for x in tensors)
        try:
            if key not in self.functions:
                self.functions[key] = self.compile(partial(apply, op, form, kwargs), tensors)
            function = self.functions[key]
            return function(*tensors) if function else op(*args, **kwargs)
        except Exception as error:
            reason = str(error).partition("\n")[0]
        # If the arguments are wrong, this raises eager's own error.
        results = op(*args, **kwargs)
        log.info("fallback to PyTorch: %s between graphs: %s", op, reason)
        self.functions[key] = None
        return results
