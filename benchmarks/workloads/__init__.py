"""Benchmark workloads: plain PyTorch functions at production sizes.

Groups: "move" (static result shapes), "select" (data-dependent result shapes), "row" (a reduction
along a row, and its use), "update" (a write to the first argument, with no result), "route"
(sorting, grouping and ragged rows), "sort" (one alone), "everyday" (one-liners) and "latency" (so
small that call overhead decides).
`make(full)` builds the arguments on the default device;
`make(False)` is a small odd-sized case for correctness tests.
`min_bytes` counts each needed input byte once and each output byte once.
The keep rates are plausible assumptions, not measurements of trained models.
"""

# In the order of the report.
# isort: off
from . import moves
from . import selections
from . import rows
from . import updates
from . import latency
from . import routes
from . import everyday
from .base import BF16, F16, F32, WORKLOADS, Function, Shape, Tensors, Workload, as_tuple, nbytes

__all__ = [
    "BF16",
    "F16",
    "F32",
    "WORKLOADS",
    "Function",
    "Shape",
    "Tensors",
    "Workload",
    "as_tuple",
    "everyday",
    "latency",
    "moves",
    "nbytes",
    "routes",
    "rows",
    "selections",
    "updates",
]
