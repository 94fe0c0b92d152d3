"""Traces upsampling by a whole factor as views and slices.

PyTorch's tracer writes it as gathers, which move one element at a time.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten
# Each phase of each dimension is a piece of the kernel.
LARGEST_LINEAR_FACTOR = 4


def find_factors(x: torch.Tensor, sizes: Any, scales: Any) -> list[int] | None:
    if (sizes is None) == (scales is None) or len(sizes or scales) != x.ndim - 2:
        return None

    def find(dim: int) -> int:
        for factor in range(1, 17):
            if statically_known_true(
                sizes[dim] == factor * x.shape[dim + 2] if sizes else scales[dim] == factor
            ):
                return factor
        return 0

    factors = list(map(find, range(x.ndim - 2)))
    is_empty = any(statically_known_true(size == 0) for size in x.shape)
    return factors if all(factors) and max(factors) > 1 and not is_empty else None


def merge_phases(x: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Each spatial dimension of `x` is followed by its phases."""
    layout = suggest_memory_format(like)
    if like.is_cuda and like.ndim == 4 and statically_known_true(like.shape[1] < 4):
        layout = torch.contiguous_format
    sizes = [x.shape[dim] * x.shape[dim + 1] for dim in range(2, x.ndim, 2)]
    return x.reshape(*x.shape[:2], *sizes).clone(memory_format=layout)


def repeat_nearest(x: torch.Tensor, sizes: Any, scales: Any) -> torch.Tensor | None:
    factors = find_factors(x, sizes, scales)
    # Eager multiplies by a rounded reciprocal, which must not fall short.
    if not factors or any(struct.unpack("f", struct.pack("f", 1 / n))[0] < 1 / n for n in factors):
        return None
    spread = x[(..., *(slice(None), None) * len(factors))]
    pairs = zip(x.shape[2:], factors, strict=True)
    return merge_phases(spread.expand(*x.shape[:2], *(n for pair in pairs for n in pair)), x)


def blend_phases(padded: torch.Tensor, dim: int, factor: int) -> torch.Tensor:
    before, here, after = (padded.narrow(dim, n, padded.shape[dim] - 2) for n in range(3))
    shifts = ((phase + 0.5) / factor - 0.5 for phase in range(factor))
    return torch.stack(
        [here * (1 - abs(s)) + (before if s < 0 else after) * abs(s) for s in shifts], dim + 1
    )


def blend_linearly(
    x: torch.Tensor, sizes: Any, align_corners: bool, scales: Any
) -> torch.Tensor | None:
    factors = find_factors(x, sizes, scales)
    if align_corners or not factors or max(factors) > LARGEST_LINEAR_FACTOR:
        return None
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    for dim in range(2, x.ndim):
        y = torch.cat([y.narrow(dim, 0, 1), y, y.narrow(dim, -1, 1)], dim)
    for dim in reversed(range(2, x.ndim)):
        y = blend_phases(y, dim, factors[dim - 2])
    return merge_phases(y.to(x.dtype), x)


REWRITES: dict[Any, Callable[..., torch.Tensor | None]] = {
    **{getattr(aten, f"upsample_nearest{n}d").vec: repeat_nearest for n in "123"},
    aten.upsample_linear1d.vec: blend_linearly,
    aten.upsample_bilinear2d.vec: blend_linearly,
}


def rewrite_or(op: Any, otherwise: Callable[..., Any], x: torch.Tensor, *rest: Any) -> Any:
    ranks: Sequence[int] = [int(c) + 2 for c in op.name() if c.isdigit()]
    found = REWRITES[op](x, *rest) if x.is_floating_point() and x.ndim in ranks else None
    return otherwise(x, *rest) if found is None else found


@contextmanager
def upsampling_by_views() -> Iterator[None]:
    """The caller holds `tracing_lock`."""
    keys = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)
    before = {(op, key): op.py_kernels[key] for op in REWRITES for key in keys}

    def install(wrap: Callable[[Any, Any], Any]) -> None:
        for (op, key), kernel in before.items():
            op.py_kernels[key] = wrap(op, kernel)
            op._dispatch_cache.clear()

    install(lambda op, kernel: partial(rewrite_or, op, kernel))
    try:
        yield
    finally:
        install(lambda _, kernel: kernel)
