"""Static result shapes."""

import torch
from torch import Tensor

from .base import BF16, F16, Tensors, normal, one, pixels, workload


@workload("move", one((4096, 1024), (5, 7)))
def tile_2d(x: Tensor) -> Tensor:
    return x.tile(4, 4)


@workload("move", one((4_000_000, 3), (11, 3), F16))
def tile_narrow_rows(x: Tensor) -> Tensor:
    return x.tile(1, 11)


@workload("move", one((8192, 8192), (37, 45)))
def transpose_f32(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", pixels((16384, 16384), (67, 131)))
def transpose_u8(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", one((8191, 8193), (33, 35), F16))
def transpose_odd_f16(x: Tensor) -> Tensor:
    return x.t().contiguous()


@workload("move", one((64, 256, 56, 56), (2, 5, 3, 7), F16))
def nchw_to_nhwc(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).contiguous()


@workload("move", pixels((512, 224, 224, 3), (2, 5, 7, 3)))
def image_to_planar(x: Tensor) -> Tensor:
    return (x.permute(0, 3, 1, 2).float() / 255).half().contiguous()


@workload("move", one((16, 32, 2048, 64), (2, 3, 5, 8), BF16))
def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).reshape(x.shape[0], x.shape[2], -1)


@workload(
    "move",
    lambda f: (
        normal(f, (8, 8, 4096, 128), (2, 3, 5, 8), BF16),
        normal(f, (8, 8, 1, 128), (2, 3, 1, 8), BF16),
    ),
)
def kv_append_repeat(cache: Tensor, new: Tensor) -> Tensors:
    kv = torch.cat((cache, new), 2)
    return kv, kv.unsqueeze(2).expand(-1, -1, 4, -1, -1).flatten(1, 2)


@workload(
    "move",
    lambda f: (
        normal(f, (4, 2048, 32, 128), (2, 5, 3, 8), BF16),
        normal(f, (2048, 64), (5, 4), BF16),
        normal(f, (2048, 64), (5, 4), BF16),
    ),
)
def rope(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = q.transpose(1, 2).chunk(2, -1)
    return torch.cat((a * cos - b * sin, b * cos + a * sin), -1)


@workload("move", one((32, 1024, 3, 12, 64), (2, 5, 3, 4, 8), F16))
def qkv_split(x: Tensor) -> Tensors:
    return tuple(t.transpose(1, 2).contiguous() for t in x.unbind(2))


@workload("move", one((256, 56, 56, 96), (2, 14, 21, 4), F16))
def swin_shift_partition(x: Tensor) -> Tensor:
    b, h, w, c = x.shape
    x = x.roll((-3, -3), (1, 2)).reshape(b, h // 7, 7, w // 7, 7, c)
    return x.transpose(2, 3).reshape(-1, 49, c)


@workload("move", one((4, 48, 540, 960), (2, 48, 3, 5)))
def pixel_shuffle_u8(x: Tensor) -> Tensor:
    y = torch.nn.functional.pixel_shuffle(x, 4).clamp(0, 1) * 255
    return y.to(torch.uint8).permute(0, 2, 3, 1).contiguous()
