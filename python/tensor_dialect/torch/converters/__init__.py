"""The converters of ATen's ops, by family. Importing them fills the table."""

from . import (
    activations,
    bags,
    copies,
    creation,
    division,
    indexing,
    norms,
    pointwise,
    reductions,
    segments,
    softmax,
    sorting,
    statistics,
    views,
)

__all__ = [
    "activations",
    "bags",
    "copies",
    "creation",
    "division",
    "indexing",
    "norms",
    "pointwise",
    "reductions",
    "segments",
    "softmax",
    "sorting",
    "statistics",
    "views",
]
