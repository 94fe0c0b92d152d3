"""The group "everyday": ordinary one-liners, each of a kind that is easy to get slow."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .base import F16, mask, normal, one, pixels, workload


@workload("everyday", lambda f: tuple(normal(f, (16384, 16), (5, 16)) for _ in range(26)))
def cat_many(*parts: Tensor) -> Tensor:
    return torch.cat(parts, -1)


@workload(
    "everyday",
    lambda f: (
        normal(f, (128, 128, 384), (2, 5, 8)),
        torch.randint(2, (128, 128) if f else (2, 5)),
    ),
)
def masked_mean(h: Tensor, valid: Tensor) -> Tensor:
    return (h * valid[..., None]).sum(1) / valid.sum(1, keepdim=True).clamp(min=1)


@workload("everyday", one((16384, 512), (5, 36)))
def row_max(x: Tensor) -> Tensor:
    return x.abs().amax(1)


@workload("everyday", one((4096, 4096), (6, 6), F16))
def whole_max_f16(x: Tensor) -> Tensor:
    return x.abs().max()


@workload("everyday", pixels((2160, 3840, 3), (5, 7, 3)))
def channel_means(image: Tensor) -> Tensor:
    return image.float().mean((0, 1))


@workload("everyday", mask((4096, 4096), (37, 45), 0.02))
def nonzero_of_transposed(m: Tensor) -> Tensor:
    return m.t().nonzero()


@workload(
    "everyday",
    lambda f: (
        normal(f, (32, 64, 64, 64), (2, 3, 4, 5)).contiguous(memory_format=torch.channels_last),
    ),
)
def select_channels_last(x: Tensor) -> Tensor:
    return x[x > 0]


@workload("everyday", one((4096, 4096), (37, 37)))
def add_transposed(x: Tensor) -> Tensor:
    return x.t() + x


@workload(
    "everyday",
    lambda f: (
        normal(f, (4096, 2048), (9, 11)),
        torch.rand((4096, 2048) if f else (9, 11)) < 0.5,
        normal(f, (4096 * 1100,), (99,)),
    ),
)
def fill_half(x: Tensor, m: Tensor, source: Tensor) -> Tensor:
    return x.masked_scatter(m, source)


@workload("everyday", one((128, 512, 8, 8), (2, 3, 5, 4)))
def reflect_small_planes(x: Tensor) -> Tensor:
    return F.pad(x, (3, 3, 3, 3), mode="reflect")


@workload("everyday", one((16, 32, 64, 64), (2, 3, 5, 4)))
def upsample_bilinear(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="bilinear")


@workload(
    "everyday",
    lambda f: (normal(f, (200_000, 64), (9, 4)), torch.randint(20_000, (200_000 if f else 9,))),
)
def scatter_rows(x: Tensor, node: Tensor) -> Tensor:
    return x.new_zeros(20_000, x.shape[1]).scatter_add(0, node[:, None].expand_as(x), x)
