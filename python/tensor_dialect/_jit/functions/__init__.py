"""Our versions of NumPy's functions. Importing a module registers its functions."""

from . import (
    creation,
    elementwise,
    indexing,
    joining,
    reductions,
    searching,
    selection,
    sorting,
    ufuncs,
    views,
)

__all__ = [
    "creation",
    "elementwise",
    "indexing",
    "joining",
    "reductions",
    "searching",
    "selection",
    "sorting",
    "ufuncs",
    "views",
]
