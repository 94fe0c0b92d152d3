"""ONNX models: compiled, or written as MLIR."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "td.onnx needs the onnx package: pip install 'tensor-dialect[onnx]'", name="onnx"
    )

from ._backend import Backend
from ._explain import Explanation
from ._model import Model, explain, load
from ._text import to_mlir

__all__ = ["Backend", "Explanation", "Model", "explain", "load", "to_mlir"]
