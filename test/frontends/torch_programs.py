"""Small PyTorch programs. Each has its arguments; their first sizes may be made dynamic."""

import torch
import torch.nn.functional as F
from exported import Block
from torch import nn

torch.manual_seed(0)


def floats(*sizes):
    return torch.randn(sizes)


def indices(bound, *sizes, least=0):
    return torch.randint(least, bound, sizes)


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def space_to_depth(x):
    n, c, h, w = x.shape
    tiles = x.view(n, c, h // 2, 2, w // 2, 2).permute(0, 3, 5, 1, 2, 4)
    return tiles.reshape(n, 4 * c, h // 2, w // 2)


def put(x, rows, values):
    x = x.clone()
    x[rows] = values
    return x


def put_slice(x, y):
    x = x.clone()
    x[:, 2:14:3] = y[:, :4]
    return x


M, CUBE, IMAGE = floats(6, 20), floats(4, 6, 40), floats(3, 4, 10, 12)
ROWS, PLACES = indices(6, 9), indices(20, 6, 5)

PROGRAMS = {
    # Moves.
    "transpose": (lambda x: x.permute(2, 0, 1).contiguous(), CUBE),
    "flip": (lambda x: x.flip(0, 2), CUBE),
    "tile": (lambda x: x.tile(2, 3), M),
    "tile_of_flipped": (lambda x: x.T.flip(0).tile(2, 3), M),
    "expand": (lambda x: x[:, None].expand(-1, 5, -1) + 1, M),
    "roll": (lambda x: x.roll(3, 1), M),
    "roll_twice": (lambda x: x.roll((1, -4), (1, 2)), CUBE),
    "roll_rows": (lambda x: x.roll(2, 0), M),
    "pad": (lambda x: F.pad(x, (1, 2, 3, 0), value=7), IMAGE),
    "pad_that_crops": (lambda x: F.pad(x, (-1, 2, 3, -2)), IMAGE),
    "pad_reflect": (lambda x: F.pad(x, (2, 3, 1, 2), "reflect"), IMAGE),
    "pad_reflect_1d": (lambda x: F.pad(x, (2, 3), "reflect"), CUBE),
    "pad_replicate": (lambda x: F.pad(x, (2, 3, 1, 2), "replicate"), IMAGE),
    "pad_circular": (lambda x: F.pad(x, (2, 3, 1, 2), "circular"), IMAGE),
    "space_to_depth": (space_to_depth, IMAGE),
    "pixel_shuffle": (lambda x: F.pixel_shuffle(x, 2), IMAGE),
    "pixel_unshuffle": (lambda x: F.pixel_unshuffle(x, 2), IMAGE),
    "cat": (lambda x, y: torch.cat([x, y.flip(1), x], 1), M, M + 1),
    "stack": (lambda x, y: torch.stack([x, y], -1), M, M + 1),
    "slices": (lambda x: x[1:, ::2, 5:-3:4] * 2, CUBE),
    "split": (lambda x: tuple(part + 1 for part in x.split(7, 1)), M),
    "repeat_rows": (lambda x: x.repeat_interleave(3, 1), CUBE),
    "unfold": (lambda x: x.unfold(1, 4, 2).contiguous(), M),
    "diagonal": (lambda x: x.diagonal(1, 1, 2) + 1, CUBE),
    "tril": (lambda x: x.tril(1), CUBE),
    "put_slice": (put_slice, M, M + 1),
    "nearest": (lambda x: F.interpolate(x, scale_factor=2), IMAGE),
    "bilinear": (lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"), IMAGE),
    "rope": (rope, CUBE, floats(6, 40), floats(6, 40)),
    # Indexing.
    "embedding": (lambda i, table: F.embedding(i, table), indices(50, 6, 7), floats(50, 24)),
    "index_select": (lambda x, i: x.index_select(1, i), CUBE, ROWS),
    "gather": (lambda x, i: x.gather(1, i), M, PLACES),
    "index": (lambda x, i: x[i], M, indices(6, 9, least=-6)),
    "index_twice": (lambda x, i, j: x[:, i, j], CUBE, ROWS, indices(40, 9, least=-40)),
    "index_apart": (lambda x, i, j: x[i, :, j], CUBE, indices(4, 9), indices(40, 9)),
    "one_hot": (lambda i: F.one_hot(i, 6), ROWS),
    "index_put": (put, M, torch.tensor([4, 0, 3]), floats(3, 20)),
    "index_put_sum": (lambda x, i, v: x.index_put((i,), v, True), M, ROWS, floats(9, 20)),
    "index_add": (lambda x, i, v: x.index_add(0, i, v), M, ROWS, floats(9, 20)),
    "scatter": (lambda x, i, v: x.scatter(1, i, v), M, M.argsort(1)[:, :5], floats(6, 5)),
    "scatter_add": (lambda x, i, v: x.scatter_add(1, i, v), M, PLACES, floats(6, 5)),
    "scatter_max": (lambda x, i, v: x.scatter_reduce(1, i, v, "amax"), M, PLACES, floats(6, 5)),
    "scatter_mean": (lambda x, i, v: x.scatter_reduce(1, i, v, "mean"), M, PLACES, floats(6, 5)),
    "bincount": (lambda i: i.bincount(minlength=8), ROWS),
    "nonzero": (lambda x: (x > 0).nonzero(), floats(50)),
    "nonzero_2d": (lambda x: x.relu().nonzero(), M),
    "masked_select": (lambda x: x.masked_select(x > 0), M),
    "masked_fill": (lambda x: x.masked_fill(x < 0, 5), M),
    "where": (lambda x, y: torch.where(x > y[:1], x, y), M, floats(6, 20)),
    # Scans, sorts and reductions.
    "cumsum": (lambda x: x.cumsum(1), CUBE),
    "cumsum_of_integers": (lambda i: i.cumsum(0), PLACES),
    "cumprod": (lambda x: x.cumprod(1), M),
    "sort": (lambda x: tuple(x.sort(1)), M),
    "sort_descending": (lambda x: tuple(x.sort(0, descending=True)), M),
    "topk": (lambda x: tuple(x.topk(3)), CUBE),
    "argmax": (lambda x: x.argmax(-1), CUBE),
    "argmin_of_all": (lambda x: x.argmin(), CUBE),
    "max": (lambda x: tuple(x.max(1)), CUBE),
    "sum": (lambda x: x.sum((0, 2)), CUBE),
    "variance": (lambda x: x.var(-1), CUBE),
    "any": (lambda x: (x > 2).any(-1), CUBE),
    "softmax": (lambda x: x.softmax(-1), CUBE),
    "log_softmax": (lambda x: x.log_softmax(1), M),
    "layer_norm": (nn.LayerNorm(40), CUBE),
    "rms_norm": (lambda x: x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt(), CUBE),
    "group_norm": (nn.GroupNorm(2, 4), IMAGE),
    "batch_norm": (nn.BatchNorm2d(4).eval(), IMAGE),
    "normalize": (lambda x: F.normalize(x, dim=-1), CUBE),
    "cross_entropy": (F.cross_entropy, M, indices(20, 6)),
    "swiglu": (lambda x: F.silu(x[..., :20]) * x[..., 20:], CUBE),
    "to_bytes": (lambda x: (x * 40).clamp(0, 255).to(torch.uint8), M),
    # With products and windows.
    "matmul": (lambda x, y: x @ y, floats(37, 45), floats(45, 70)),
    "bmm": (lambda x, y: x @ y.transpose(1, 2), CUBE, floats(4, 9, 40)),
    "matvec": (lambda x, y: x @ y, floats(37, 45), floats(45)),
    "einsum": (lambda x, y: torch.einsum("bik,jk->bji", x, y), CUBE, floats(9, 40)),
    "linear": (nn.Linear(40, 33), CUBE),
    "conv": (nn.Conv2d(4, 9, 3, padding=1), IMAGE),
    "conv_strided": (nn.Conv2d(4, 6, 3, stride=2, dilation=2), IMAGE),
    "conv_grouped": (nn.Conv2d(4, 6, 3, groups=2), IMAGE),
    "conv_depthwise": (nn.Conv2d(4, 4, 3, padding=1, groups=4), IMAGE),
    "conv_transposed": (nn.ConvTranspose2d(4, 5, 3, stride=2), IMAGE),
    "conv_1d": (nn.Conv1d(6, 8, 5), CUBE),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), IMAGE),
    "avg_pool": (lambda x: F.avg_pool2d(x, 2), IMAGE),
    "adaptive_pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 5)), IMAGE),
    "attention": (F.scaled_dot_product_attention, *(floats(3, 2, 20, 8) for _ in range(3))),
    "block": (Block(32, 4), floats(3, 20, 32)),
    "encoder_layer": (
        nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval(),
        floats(3, 20, 32),
    ),
}
