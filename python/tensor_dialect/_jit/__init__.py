"""`td.jit`: functions of NumPy arrays, traced by NumPy's dispatch protocols."""

from . import functions
from .jitted import Jitted, jit

__all__ = ["Jitted", "functions", "jit"]
