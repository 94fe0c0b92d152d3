"""A piece of the graph that ONNX Runtime runs, on our arrays and with no copy."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._compiler import synchronize
from .._errors import CompileError, RunError
from ._graph import Graph, find_schema, get_dtype, list_subgraphs
from ._partition import Part
from ._registry import OLDEST_OPSET

# Larger constants stay out of the piece's text, which may not pass 2 GiB.
MOST_SERIALIZED_BYTES = 1 << 20
# NumPy has a byte for each element of these, and ONNX Runtime packs them.
PACKED_TYPES = ("int4", "uint4", "int2", "uint2", "float4_e2m1fn")


def list_versions(nodes: Sequence[onnx.NodeProto], opsets: dict[str, int]) -> Iterator[int]:
    for node in nodes:
        if not node.domain:
            schema = find_schema(node, opsets)
            yield schema.since_version if schema else opsets[""]
        for graph in list_subgraphs(node):
            yield from list_versions(graph.node, opsets)


def describe(value: Any) -> onnx.TypeProto:
    if isinstance(value, list):
        return helper.make_sequence_type_proto(describe(value[0]))
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), None)


class Borrowed:
    """The memory of an `OrtValue`, as an array of bytes that keeps it alive."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (value.tensor_size_in_bytes(),),
            "data": (value.data_ptr(), False),
        }


class Piece:
    def __init__(self, graph: Graph, part: Part, target: str | None) -> None:
        import onnxruntime

        self._runtime, self.graph, self.part, self._target = onnxruntime, graph, part, target
        self._session: Any = None
        # The types that come from ops which only ONNX Runtime knows are seen in the first call.
        if all(graph.types.get(name, onnx.TypeProto()).WhichOneof("value") for name in part.inputs):
            self._open([graph.types[name] for name in part.inputs])

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(node.op for node in self.part.nodes))

    def _wrap(self, array: Any) -> Any:
        values = self._runtime.OrtValue
        if not isinstance(array, np.ndarray):
            return values.from_dlpack(sys.modules["cupy"].ascontiguousarray(array))
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        array = np.require(array, None, ["C", "A"])
        if array.dtype.name in PACKED_TYPES:
            packed = numpy_helper.from_array(array).raw_data
            array = np.frombuffer(packed.ljust(array.size, b"\0"), np.uint8).reshape(array.shape)
        return values.ortvalue_from_numpy_with_onnx_type(array, code)

    def _open(self, types: list[onnx.TypeProto]) -> None:
        part, runtime, protos = self.part, self._runtime, [x.proto for x in self.part.nodes]
        inputs = [helper.make_value_info(*pair) for pair in zip(part.inputs, types, strict=True)]
        outputs = [onnx.ValueInfoProto(name=name) for name in part.outputs]
        graph = helper.make_graph(protos, "piece", inputs, outputs)
        options, self._constants = runtime.SessionOptions(), {}
        reads = dict.fromkeys(name for node in part.nodes for name in node.reads)
        for name in (x for x in reads if x in self.graph.constants and x not in part.inputs):
            array = self.graph.constants[name]
            if (
                array.nbytes <= MOST_SERIALIZED_BYTES
                or array.dtype.kind not in "biuf"
                or array.dtype.itemsize == 1
            ):
                graph.initializer.append(numpy_helper.from_array(array, name))
                continue
            code = helper.np_dtype_to_tensor_dtype(array.dtype)
            stub = graph.initializer.add(name=name, data_type=code, dims=array.shape)
            stub.data_location = onnx.TensorProto.EXTERNAL
            stub.external_data.add(key="location", value="memory")
            self._constants[name] = self._wrap(array)
        if self._constants:
            options.add_external_initializers(list(self._constants), list(self._constants.values()))
        # The oldest opset that gives these ops the same meaning, since ONNX Runtime lags behind.
        opsets = dict(self.graph.opsets)
        if "" in opsets:
            opsets[""] = max([min(OLDEST_OPSET, opsets[""]), *list_versions(protos, opsets)])
        imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports)
        model.ir_version = max(helper.find_min_ir_version_for(imports, ignore_unknown=True), 8)
        # Its threads must not spin on the cores that our kernels need next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 4
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, index = (self._target or "").partition(":")
        if kind == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": int(index or 0)}))
        try:
            self._session = runtime.InferenceSession(model.SerializeToString(), options, providers)
        except Exception as error:
            raise CompileError(f"ONNX Runtime cannot take {self}: {error}") from None
        kinds = [x.type for x in (*self._session.get_inputs(), *self._session.get_outputs())]
        self._has_plain_types = all(
            x.startswith("tensor(") and x != "tensor(string)" for x in kinds
        )

    def __call__(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if self._session is None:
            self._open(list(map(describe, inputs)))
        try:
            if not self._has_plain_types:
                feeds = dict(zip(self.part.inputs, inputs, strict=True))
                return self._session.run(self.part.outputs, feeds)  # type: ignore[no-any-return]
            return self._run_bound(inputs)
        except Exception as error:
            raise RunError(f"ONNX Runtime has failed in {self}: {error}") from None

    def _run_bound(self, inputs: Sequence[Any]) -> list[Any]:
        binding, values = self._session.io_binding(), list(map(self._wrap, inputs))
        device = next((x.device.id for x in inputs if not isinstance(x, np.ndarray)), None)
        for name, value in zip(self.part.inputs, values, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self.part.outputs:
            binding.bind_output(name, *(["cpu"] if device is None else ["cuda", device]))
        if device is not None:
            synchronize(f"cuda:{device}", sys.modules["cupy"].cuda.get_current_stream(device).ptr)
        self._session.run_with_iobinding(binding)
        if device is not None:
            binding.synchronize_outputs()
            return [sys.modules["cupy"].from_dlpack(x) for x in binding.get_outputs()]
        return [to_array(x) for x in binding.get_outputs()]


def to_array(value: Any) -> np.ndarray[Any, Any]:
    """`OrtValue.numpy` lacks the types of ml_dtypes."""
    code, shape = value.element_type(), value.shape()
    dtype = get_dtype(code)
    if 0 in shape:
        return np.empty(shape, dtype)
    data = np.asarray(Borrowed(value))
    if dtype.name not in PACKED_TYPES:
        return data.view(dtype).reshape(shape)
    return numpy_helper.to_array(helper.make_tensor("", code, shape, data.tobytes(), raw=True))  # type: ignore[no-any-return]
