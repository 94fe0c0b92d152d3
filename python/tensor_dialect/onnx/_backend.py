"""ONNX's interface for backends, which its conformance tests use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from .._compiler import synchronize
from .._errors import ArgumentError, Error
from ._graph import describe_constant
from ._model import Model, load


def find_target(device: str) -> str:
    kind, _, index = str(device).lower().partition(":")
    if kind not in ("cpu", "cuda", "gpu-sim"):
        raise ArgumentError(f"unknown device {device!r}; expected CPU, CUDA, CUDA:N or GPU-SIM")
    return f"{kind}:{index}" if index and kind != "cpu" else kind


class PreparedModel(base.BackendRep):  # type: ignore[misc]
    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", model.outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list, a dict, or the only array. The outputs can be indexed by name."""
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            results = self.model(*given)
        else:
            results = self.model(inputs)
        return self._outputs(*(results if isinstance(results, tuple) else [results]))  # type: ignore[no-any-return]


class Backend(base.Backend):  # type: ignore[misc]
    """The devices are CPU, CUDA, CUDA:N and GPU-SIM. Other keywords are those of `load`."""

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", fallback: bool = True, **options: Any
    ) -> PreparedModel:
        # ONNX's test runner passes a test's tolerances along.
        options = {key: x for key, x in options.items() if key not in ("rtol", "atol")}
        target = options.pop("target", None) or find_target(device)
        return PreparedModel(load(model, target, fallback, **options))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **options).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        opset_version: int | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        pairs = zip(filter(None, node.input), map(np.asarray, inputs), strict=True)
        given = inputs if isinstance(inputs, Mapping) else dict(pairs)
        declared = [describe_constant(name, np.asarray(x)) for name, x in given.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], "node", declared, outputs)
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), given, device, **options
        )

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            synchronize(find_target(device))
        except Error:
            return False
        return True
