"""The backend of `torch.compile`, and compiling PyTorch functions without it."""

from . import converters
from ._backend import backend
from ._builder import Builder, Tensor
from ._explain import Explanation, explain
from ._export import Exported, export
from ._launch import trim, true_size
from ._plan import Fallback
from ._scalars import Scalar
from ._table import Unsupported, converter

__all__ = [
    "Builder",
    "Explanation",
    "Exported",
    "Fallback",
    "Scalar",
    "Tensor",
    "Unsupported",
    "backend",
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
