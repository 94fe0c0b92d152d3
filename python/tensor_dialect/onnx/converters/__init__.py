"""The converters of ONNX's ops. Importing a module registers its ops."""

from . import (
    activations,
    casts,
    elementwise,
    indexing,
    reductions,
    resize,
    selection,
    sequences,
    shapes,
    sizes,
    windows,
)

__all__ = [
    "activations",
    "casts",
    "elementwise",
    "indexing",
    "reductions",
    "resize",
    "selection",
    "sequences",
    "shapes",
    "sizes",
    "windows",
]
