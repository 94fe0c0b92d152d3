"""The table of converters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from ..._errors import ArgumentError

Convert = TypeVar("Convert", bound=Callable[..., Any])


@dataclass(frozen=True)
class Converter:
    convert: Callable[..., Any]
    moves: bool
    data_dependent: bool | Callable[..., bool]


CONVERTERS: dict[Any, Converter] = {}


def find_overloads(op: Any) -> list[Any]:
    if isinstance(op, torch._ops.OpOverload):
        return [op]
    if isinstance(op, torch._ops.OpOverloadPacket):
        names = [name for name in op.overloads() if name in ("default", "Tensor", "Scalar")]
        overloads = [getattr(op, name) for name in names]
        # TorchScript has overloads on plain numbers under the same names.
        if found := [o for o in overloads if "Tensor" in str(o._schema).partition("(")[2]]:
            return found
    raise ArgumentError(f"expected an op such as torch.ops.aten.sum.dim_IntList, but got {op!r}")


def converter(
    *ops: Any, moves: bool = False, data_dependent: bool | Callable[..., bool] = False
) -> Callable[[Convert], Convert]:
    """Registers `convert(builder, *args, **kwargs)` for `ops`, in place of any earlier one.

    An op without an overload stands for its `default`, `Tensor` and `Scalar` ones. `moves` marks a
    copy or a selection, which is worth a region by itself. `data_dependent` says that the result's
    sizes, or the number that it is, depend on the data; it may be a function of the arguments.
    """
    overloads = [overload for op in ops for overload in find_overloads(op)]

    def register(convert: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(overloads, Converter(convert, moves, data_dependent)))
        return convert

    return register
