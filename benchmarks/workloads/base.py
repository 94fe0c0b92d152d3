"""What a workload is, and makers of inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]
Shape = tuple[int, ...]
Function = Callable[..., Tensor | Tensors]
Make = Callable[[bool], Tensors]
CountBytes = Callable[[Tensors, Tensors], int]
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32


@dataclass(frozen=True)
class Workload:
    group: str
    fn: Function
    make: Make
    min_bytes: CountBytes


WORKLOADS: dict[str, Workload] = {}


def nbytes(*tensors: Tensor) -> int:
    return sum(t.numel() * t.element_size() for t in tensors)


def as_tuple(result: Tensor | Tensors) -> Tensors:
    return tuple(result) if isinstance(result, (tuple, list)) else (result,)


def workload(
    group: str, make: Make, min_bytes: CountBytes = lambda ins, outs: nbytes(*ins, *outs)
) -> Callable[[Function], Function]:
    def register(fn: Function) -> Function:
        WORKLOADS[fn.__name__] = Workload(group, fn, make, min_bytes)
        return fn

    return register


def normal(full: bool, big: Shape, small: Shape, dtype: torch.dtype = F32) -> Tensor:
    return torch.randn(big if full else small, dtype=dtype)


def one(big: Shape, small: Shape, dtype: torch.dtype = F32) -> Make:
    return lambda full: (normal(full, big, small, dtype),)


def mask(big: Shape, small: Shape, density: float) -> Make:
    return lambda full: (torch.rand(big if full else small) < density,)


def pixels(big: Shape, small: Shape) -> Make:
    return lambda full: (torch.randint(0, 256, big if full else small, dtype=torch.uint8),)
