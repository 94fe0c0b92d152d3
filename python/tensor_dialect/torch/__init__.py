"""The backend of `torch.compile`, and compiling PyTorch functions without it."""

from .._explanation import Fallback
from .._ir import Scalar, Tensor, Unsupported
from . import converters
from ._backend import backend
from ._capture.breaks import GraphBreak
from ._compile import compile
from ._core.registry import converter
from ._explain import Explanation, explain
from ._export import Exported, export
from ._launch.call import trim, true_size
from ._lowering.builder import Builder

__all__ = [
    "Builder",
    "Explanation",
    "Exported",
    "Fallback",
    "GraphBreak",
    "Scalar",
    "Tensor",
    "Unsupported",
    "backend",
    "compile",
    "converter",
    "converters",
    "explain",
    "export",
    "trim",
    "true_size",
]


def __getattr__(name: str) -> type:
    """Inductor takes seconds to import."""
    if name != "InductorPass":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._inductor import InductorPass

    return InductorPass
