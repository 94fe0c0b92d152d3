"""Traces upsampling by a whole factor as views and slices, and leaves the rest to PyTorch.

PyTorch's tracer writes it as gathers, which move one element at a time. They also differ from
eager where a factor keeps a size as it is, and beside an infinity.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten
# Eager's weights for these are exact. Each phase of each dimension is a piece of the kernel.
LINEAR_FACTORS = {2, 4}
# With so many channels last, eager blends in vectors on a CPU, and needs no padded copy.
WIDE_PIXEL = 16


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
    if align_corners or not factors or not LINEAR_FACTORS.issuperset(factors):
        return None
    # The steps between are row-major, so they are taken in the order of the memory.
    is_pixels = suggest_memory_format(x) == torch.channels_last
    if is_pixels and not x.is_cuda and statically_known_true(x.shape[1] >= WIDE_PIXEL):
        return None
    y = x.to(torch.promote_types(x.dtype, torch.float32)).movedim(1, -1 if is_pixels else 1)
    dims = range(2 - is_pixels, x.ndim - is_pixels)
    for dim in dims:
        # At the start, eager gives the second element a weight of 0, which a NaN outlasts.
        second = y.narrow(dim, 0 if statically_known_true(y.shape[dim] == 1) else 1, 1)
        y = torch.cat([y.narrow(dim, 0, 1) + second * 0, y, y.narrow(dim, -1, 1)], dim)
    for dim, factor in reversed(list(zip(dims, factors, strict=True))):
        y = blend_phases(y, dim, factor)
    return merge_phases(y.to(x.dtype).movedim(-1 if is_pixels else 1, 1), x)


NEAREST = [
    getattr(aten, name.format(rank))
    for name in ("upsample_nearest{}d", "_upsample_nearest_exact{}d")
    for rank in "123"
]
BLENDS = [aten.upsample_linear1d, aten.upsample_bilinear2d]
BLENDS += [aten.upsample_trilinear3d, aten.upsample_bicubic2d]
REWRITES: dict[Any, Callable[..., torch.Tensor | None]] = {
    **dict.fromkeys(NEAREST[:3], repeat_nearest),
    **dict.fromkeys(BLENDS[:2], blend_linearly),
}


def upsample(op: Any, as_gathers: Callable[..., Any], x: torch.Tensor, *rest: Any) -> Any:
    sizes, *flags, scales = rest
    (rank,) = (int(c) + 2 for c in op.__name__ if c.isdigit())
    if op in REWRITES and x.is_floating_point() and x.ndim == rank:
        found = REWRITES[op](x, *rest)
        if found is not None:
            return found
    # These gathers are right, but slower than eager on a CPU.
    if op in NEAREST and scales is None and x.is_cuda:
        return as_gathers(x, *rest)
    sizes = upsample_compute_output_size(x.shape, sizes, scales)
    return op.default(x, sizes, *flags, *(scales or ()))


@contextmanager
def upsampling_by_views() -> Iterator[None]:
    """The caller holds `tracing_lock`."""
    keys = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)
    before = {x: dict(x.py_kernels) for op in NEAREST + BLENDS for x in (op.vec, op.default)}
    for op in NEAREST + BLENDS:
        for key in keys:
            op.default.py_kernels.pop(key, None)
            op.vec.py_kernels[key] = partial(upsample, op, before[op.vec][key])
        op.default._dispatch_cache.clear()
        op.vec._dispatch_cache.clear()
    try:
        yield
    finally:
        for overload, kernels in before.items():
            overload.py_kernels.update(kernels)
            overload._dispatch_cache.clear()
