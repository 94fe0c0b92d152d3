"""The converters of ATen's ops, by family. Importing them fills the table."""

from . import (
    activations,
    copies,
    creation,
    division,
    indexing,
    norms,
    pointwise,
    reductions,
    softmax,
    statistics,
    views,
)

__all__ = [
    "activations",
    "copies",
    "creation",
    "division",
    "indexing",
    "norms",
    "pointwise",
    "reductions",
    "softmax",
    "statistics",
    "views",
]
