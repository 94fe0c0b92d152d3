"""The converters of ATen's ops, by family. Importing them fills the table."""

from . import (
    activations,
    copies,
    creation,
    division,
    indexing,
    norms,
    pointwise,
    pools,
    reductions,
    softmax,
    statistics,
    views,
)
from .routing import bags, boxes, segments, sorting

__all__ = [
    "activations",
    "bags",
    "boxes",
    "copies",
    "creation",
    "division",
    "indexing",
    "norms",
    "pointwise",
    "pools",
    "reductions",
    "segments",
    "softmax",
    "sorting",
    "statistics",
    "views",
]
