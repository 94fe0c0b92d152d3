"""The workloads of one input and a static shape, for JAX."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp


def pixel_shuffle_u8(x: Any) -> Any:
    batch, _, rows, columns = x.shape
    spread = x.reshape(batch, 3, 4, 4, rows, columns).transpose(0, 4, 2, 5, 3, 1)
    return (spread.reshape(batch, 4 * rows, 4 * columns, 3).clip(0, 1) * 255).astype("uint8")


XLA: dict[str, Callable[[Any], Any]] = {
    "tile_2d": lambda x: jnp.tile(x, (4, 4)),
    "tile_narrow_rows": lambda x: jnp.tile(x, (1, 11)),
    "transpose_f32": jnp.transpose,
    "transpose_u8": jnp.transpose,
    "transpose_odd_f16": jnp.transpose,
    "nchw_to_nhwc": lambda x: x.transpose(0, 2, 3, 1),
    "image_to_planar": lambda x: (x.transpose(0, 3, 1, 2).astype("float32") / 255).astype("f2"),
    "merge_heads": lambda x: x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1),
    "pixel_shuffle_u8": pixel_shuffle_u8,
}
