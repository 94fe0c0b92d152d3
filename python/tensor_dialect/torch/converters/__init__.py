"""The converters of ATen's ops, by family. Importing them fills the table."""

from . import copies, creation, division, indexing, pointwise, reductions, views

__all__ = ["copies", "creation", "division", "indexing", "pointwise", "reductions", "views"]
