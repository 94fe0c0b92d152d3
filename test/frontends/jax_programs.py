"""Small JAX programs, each with its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

RANDOM = np.random.default_rng(0)


def floats(*sizes):
    return RANDOM.standard_normal(sizes, np.float32)


def indices(bound, *sizes, least=0):
    return RANDOM.integers(least, bound, sizes, np.int32)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def space_to_depth(x):
    n, h, w, c = x.shape
    tiles = x.reshape(n, h // 2, 2, w // 2, 2, c).transpose(0, 1, 3, 2, 4, 5)
    return tiles.reshape(n, h // 2, w // 2, 4 * c)


def block(x, qkv, out, up, down):
    q, k, v = (part.reshape(*x.shape[:2], 4, -1) for part in jnp.split(layer_norm(x) @ qkv, 3, -1))
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5)
    x = x + jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape) @ out
    return x + jax.nn.gelu(layer_norm(x) @ up) @ down


def conv(x, weights):
    layouts = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, weights, (1, 1), "SAME", dimension_numbers=layouts)


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


M, CUBE, IMAGE = floats(6, 20), floats(4, 6, 40), floats(3, 10, 12, 4)
ROWS = indices(6, 9)
BYTES = RANDOM.integers(0, 256, 30, np.uint8)
WEIGHTS = [floats(*sizes) / 6 for sizes in [(32, 96), (32, 32), (32, 64), (64, 32)]]

PROGRAMS = {
    "transpose": (lambda x: x.transpose(2, 0, 1), CUBE),
    "flip": (lambda x: x[::-1, :, ::-1], CUBE),
    "tile_of_flipped": (lambda x: jnp.tile(x.T[::-1], (2, 3)), M),
    "repeat": (lambda x: jnp.repeat(x, 3, 1), M),
    "roll": (lambda x: jnp.roll(x, (1, -4), (1, 2)), CUBE),
    "pad": (lambda x: jnp.pad(x, ((1, 2), (0, 3)), constant_values=7), M),
    "pad_that_crops": (lambda x: lax.pad(x, 0.0, [(-1, 2, 0), (3, -4, 0)]), M),
    "pad_between": (lambda x: lax.pad(x, 0.0, [(1, 0, 1), (0, 2, 2)]), M),
    "pad_reflect": (lambda x: jnp.pad(x, ((1, 2), (2, 3)), "reflect"), M),
    "pad_replicate": (lambda x: jnp.pad(x, ((1, 2), (2, 3)), "edge"), M),
    "pad_circular": (lambda x: jnp.pad(x, ((1, 2), (2, 3)), "wrap"), M),
    "space_to_depth": (space_to_depth, IMAGE),
    "cat": (lambda x, y: jnp.concatenate([x, y * 2, x], 1), M, M + 1),
    "stack": (lambda x, y: jnp.stack([x, y], -1), M, M + 1),
    "slices": (lambda x: x[1:, ::2, 5:-3:4] * 2, CUBE),
    "dynamic_slice": (lambda x, i: lax.dynamic_slice(x, (i[0], i[1]), (2, 8)), M, ROWS),
    "update_slice": (lambda x, i: lax.dynamic_update_slice(x, -x[:2, :3], (i[0], i[1])), M, ROWS),
    "tril": (jnp.tril, M),
    "embedding": (lambda table, i: table[i], floats(50, 24), indices(60, 6, 7, least=-50)),
    "index_select": (lambda x, i: jnp.take(x, i, 1), CUBE, indices(8, 9)),
    "gather": (lambda x, i: jnp.take_along_axis(x, i, 1), M, indices(20, 6, 5)),
    "index_twice": (lambda x, i, j: x[:, i, j], CUBE, ROWS, indices(40, 9)),
    "one_hot": (lambda i: jax.nn.one_hot(i, 6), ROWS),
    "index_put": (lambda x, i: x.at[i].set(-x[:3]), M, np.int32([4, 0, 30])),
    "index_add": (lambda x, i, v: x.at[i].add(v), M, indices(8, 9, least=-6), floats(9, 20)),
    "put_slice": (lambda x: x.at[1:4, 2:14].set(x[:3, :12] * 2), M),
    "put_columns": (lambda x, i: x.at[:, i].max(x[:, :9] + 1), M, indices(30, 9)),
    "put_along": (
        lambda x, i: jax.vmap(lambda row, places: row.at[places].mul(2))(x, i),
        M,
        indices(24, 6, 5),
    ),
    "take_away": (lambda x, i, v: x.at[i].subtract(v), M, ROWS, floats(9, 20)),
    "put_bytes": (lambda x, i: x.at[i].max(x[:9] * 3), BYTES, ROWS),
    "put_bits": (lambda x, i: (x > 200).at[i].max(x[:9] < 99), BYTES, ROWS),
    "sort_bytes": (jnp.sort, BYTES),
    "unique": (lambda i: jnp.unique(i, size=4), ROWS),
    "sum_of_nothing": (lambda x: x[:0].sum(0) + x[0, 0].sum(), M),
    "bincount": (lambda i: jnp.bincount(i, length=5), ROWS),
    "top_k": (lambda x: lax.top_k(x, 3), M),
    "segment_sum": (lambda v, i: jax.ops.segment_sum(v, i, 6), floats(9, 20), ROWS),
    "nonzero": (lambda x: jnp.nonzero(x > 0, size=40), M),
    "where": (lambda x: jnp.where(x > 0, x, 0.1 * x), M),
    "cumsum": (lambda x: x.cumsum(-1), CUBE),
    "sort": (lambda x: jnp.sort(x), M),
    "argsort": (lambda x: jnp.argsort(x, 0), M),
    "argmax": (lambda x: x.argmax(-1), CUBE),
    "argmin": (lambda x: x.argmin(0), CUBE),
    "sum": (lambda x: x.sum((0, 2)), CUBE),
    "softmax": (jax.nn.softmax, CUBE),
    "log_softmax": (jax.nn.log_softmax, CUBE),
    "layer_norm": (layer_norm, CUBE),
    "to_bytes": (lambda x: jnp.clip(x * 40, 0, 255).astype(jnp.uint8) // 3, M),
    "loop": (lambda x: lax.fori_loop(0, 3, lambda i, y: jnp.roll(y, 1, 1) + i, x), M),
    "branch": (lambda x: lax.cond(x.sum() > 0, jnp.sin, jnp.flip, x), M),
    "scan": (lambda x: lax.scan(lambda sum, row: (sum + row, sum * row), x[0], x), M),
    "matmul": (lambda x, y: x @ y, floats(37, 45), floats(45, 70)),
    "einsum": (lambda x, y: jnp.einsum("bik,jk->bji", x, y), CUBE, floats(9, 40)),
    "conv": (conv, IMAGE, floats(3, 3, 4, 9)),
    "max_pool": (max_pool, IMAGE),
    "block": (block, floats(3, 20, 32), *WEIGHTS),
}
