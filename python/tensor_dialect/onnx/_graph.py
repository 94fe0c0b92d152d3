"""Reads and checks a model, and finds the types of its values."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from .._errors import ArgumentError, CompileError

Source: TypeAlias = onnx.ModelProto | bytes | str | os.PathLike[str]
# Shape inference reads the elements of smaller constants.
MOST_INFERRED_BYTES = 1024
INVALID = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


@dataclass(frozen=True, eq=False)
class Node:
    proto: onnx.NodeProto
    # None for an op that the onnx package does not know.
    schema: Any
    # With the outer values that its subgraphs read, and without the inputs that are left out.
    reads: tuple[str, ...]

    @property
    def op(self) -> str:
        domain = self.proto.domain
        return f"{domain}.{self.proto.op_type}" if domain else str(self.proto.op_type)

    @property
    def name(self) -> str:
        return str(self.proto.name or next(iter(self.writes), ""))

    @property
    def writes(self) -> list[str]:
        return [name for name in self.proto.output if name]

    def __str__(self) -> str:
        return f"{self.op} node {self.name!r}"


@dataclass(frozen=True)
class Graph:
    # Those that a result needs, each after its operands.
    nodes: list[Node]
    # An input that is among the constants too has that as its default.
    inputs: list[str]
    outputs: list[str]
    constants: dict[str, np.ndarray[Any, Any]]
    types: dict[str, onnx.TypeProto]
    opsets: dict[str, int]


def get_dtype(code: int) -> np.dtype[Any]:
    if code not in helper.get_all_tensor_dtypes():
        raise ValueError(f"{code} is not the number of a type")
    dtype: np.dtype[Any] = helper.tensor_dtype_to_np_dtype(code)
    return dtype


def find_dtype(kind: onnx.TypeProto | None) -> np.dtype[Any] | None:
    """Of a tensor, or of a sequence's tensors."""
    if kind is not None and kind.HasField("sequence_type"):
        kind = kind.sequence_type.elem_type
    is_known = kind is not None and kind.tensor_type.elem_type in helper.get_all_tensor_dtypes()
    return get_dtype(kind.tensor_type.elem_type) if kind is not None and is_known else None


def find_shape(kind: onnx.TypeProto | None) -> list[int | str | None] | None:
    """A number, a name or None for each dimension."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in kind.tensor_type.shape.dim
    ]


def list_subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def list_reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in list_subgraphs(node):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in list_reads(inner)]
        yield from (name for name in [*used, *(x.name for x in graph.output)] if name not in own)


def find_schema(node: onnx.NodeProto, opsets: dict[str, int]) -> Any:
    try:
        return onnx.defs.get_schema(node.op_type, opsets.get(node.domain, 0), node.domain)
    except onnx.defs.SchemaError:
        return None


def parse(source: Source) -> tuple[onnx.ModelProto, str | None]:
    """A model of our own, and its folder."""
    if isinstance(source, onnx.ModelProto):
        model = onnx.ModelProto()
        model.CopyFrom(source)
        return model, None
    if isinstance(source, bytes | bytearray):
        return onnx.load_model_from_string(bytes(source)), None
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise ArgumentError(f"expected an onnx.ModelProto, its bytes or a path, but got {kind}")
    path = Path(source)
    return onnx.load_model_from_string(path.read_bytes()), str(path.absolute().parent)


def read_opsets(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {x.domain.removeprefix("ai.onnx") and x.domain: x.version for x in model.opset_import}
    newest = onnx.defs.onnx_opset_version()
    if not opsets:
        raise ValueError("it imports no opset, so it is cut off or damaged")
    if not 1 <= opsets.get("", 1) <= newest:
        raise ValueError(
            f"it has the unknown opset {opsets['']}; onnx {onnx.__version__} knows up to {newest}"
        )
    return opsets


def read_tensor(tensor: onnx.TensorProto, name: str) -> np.ndarray[Any, Any]:
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a size is negative")
        array = numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the constant {name!r} is damaged: {error}") from None
    return np.asarray(np.require(array, requirements=["C", "A"]))


def read_sparse(sparse: onnx.SparseTensorProto, name: str) -> np.ndarray[Any, Any]:
    values, places = read_tensor(sparse.values, name), read_tensor(sparse.indices, name)
    dense = np.zeros(sparse.dims, values.dtype)
    flat = places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), dense.shape)
    np.put(dense, flat, values)
    return dense


def read_constant(node: onnx.NodeProto) -> np.ndarray[Any, Any]:
    if len(node.attribute) != 1 or len(node.output) != 1:
        raise ValueError(f"the Constant node {node.name!r} must have one value and one output")
    value = helper.get_attribute_value(node.attribute[0])
    if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
        read: Any = read_tensor if isinstance(value, onnx.TensorProto) else read_sparse
        return np.asarray(read(value, node.output[0]))
    kind = node.attribute[0].name.removeprefix("value_").removesuffix("s")
    return np.array(value, {"float": np.float32, "int": np.int64}.get(kind, object))


def load_external_data(model: onnx.ModelProto, folder: str | None) -> None:
    """The onnx package refuses a file outside the folder, and a link."""
    for tensor in external_data_helper._get_all_tensors(model):
        if not external_data_helper.uses_external_data(tensor):
            continue
        if folder is None:
            raise ValueError(f"{tensor.name!r} is external data; pass the model's path")
        try:
            external_data_helper.load_external_data_for_tensor(tensor, folder)
        except (*INVALID, OSError, ValueError) as error:
            raise ValueError(f"the external data of {tensor.name!r} is refused: {error}") from None


def take_constants(graph: onnx.GraphProto) -> dict[str, np.ndarray[Any, Any]]:
    """Leaves the graph without them, and so small enough to be serialized."""
    constants = {x.name: read_tensor(x, x.name) for x in graph.initializer}
    constants |= {x.values.name: read_sparse(x, x.values.name) for x in graph.sparse_initializer}
    del graph.initializer[:], graph.sparse_initializer[:]
    for number, node in reversed(list(enumerate(graph.node))):
        node.domain = node.domain.removeprefix("ai.onnx") and node.domain
        if (node.domain, node.op_type) == ("", "Constant"):
            value = read_constant(node)
            constants[node.output[0]] = value
            del graph.node[number]
    return constants


def sort_nodes(
    protos: Sequence[onnx.NodeProto], given: set[str], outputs: list[str], opsets: dict[str, int]
) -> list[Node]:
    nodes = [Node(x, find_schema(x, opsets), tuple(dict.fromkeys(list_reads(x)))) for x in protos]
    makers: dict[str, Node] = {}
    for node, name in [(x, name) for x in nodes for name in x.writes]:
        if makers.setdefault(name, node) is not node or name in given:
            raise ValueError(f"the value {name!r} is defined twice")
    needs: dict[Node, list[Node]] = {}
    pending: list[tuple[object, str]] = [("the graph returns", name) for name in outputs]
    while pending:
        reader, name = pending.pop()
        if name not in makers and name not in given:
            raise ValueError(f"{reader} {name!r}, which nothing defines")
        if name in makers and (node := makers[name]) not in needs:
            needs[node] = [makers[x] for x in node.reads if x in makers]
            pending += [(f"the {node} reads", x) for x in node.reads]
    kept = [node for node in nodes if node in needs]
    places = {node: place for place, node in enumerate(kept)}
    if all(places[maker] < places[node] for node in kept for maker in needs[node]):
        return kept
    try:
        return list(TopologicalSorter({node: needs[node] for node in kept}).static_order())
    except CycleError as error:
        raise ValueError(f"the {error.args[1][0]} depends on its own result") from None


def check_node(node: Node, opsets: dict[str, int], types: dict[str, onnx.TypeProto]) -> None:
    if node.schema is None:
        if not node.proto.domain:
            raise ValueError(f"the {node} has no op of opset {opsets.get('')}")
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, opsets
    if not any(list_subgraphs(node.proto)) and not node.schema.deprecated:
        try:
            onnx.checker.check_node(node.proto, context)
        except INVALID as error:
            raise ValueError(f"the {node} is invalid: {error}") from None
    if node.op in ("Cast", "BitCast"):
        get_dtype(helper.get_node_attr_value(node.proto, "to"))
    bound: dict[str, str] = {}
    for place, name in enumerate(node.proto.input):
        formal = node.schema.inputs[min(place, len(node.schema.inputs) - 1)]
        if name in types and types[name].tensor_type.elem_type and formal.is_homogeneous:
            own = onnx.TensorProto.DataType.Name(types[name].tensor_type.elem_type).lower()
            if f"tensor({own})" not in formal.types:
                raise ValueError(f"the {node} does not take a {own} as its input {formal.name}")
            if bound.setdefault(formal.type_str, own) != own:
                raise ValueError(f"the {node} mixes {bound[formal.type_str]} and {own}")


def describe_constant(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, code, array.shape)


def infer_types(
    model: onnx.ModelProto, nodes: list[Node], constants: dict[str, np.ndarray[Any, Any]]
) -> dict[str, onnx.TypeProto]:
    """Only the inputs' shapes are trusted: exporters leave stale ones on other values."""
    graph = helper.make_graph([node.proto for node in nodes], "types", model.graph.input, [])
    inputs, written = {x.name for x in graph.input}, {x for node in nodes for x in node.writes}
    for hint in (x for x in (*model.graph.value_info, *model.graph.output) if x.name in written):
        graph.value_info.append(hint)
        if hint.type.HasField("tensor_type"):
            graph.value_info[-1].type.tensor_type.ClearField("shape")
    described = [describe_constant(name, x) for name, x in constants.items() if name not in inputs]
    for info in described:
        if constants[info.name].nbytes <= MOST_INFERRED_BYTES:
            graph.initializer.append(numpy_helper.from_array(constants[info.name], info.name))
        else:
            graph.input.append(info)
    skeleton = helper.make_model(graph, opset_imports=model.opset_import)
    inferred = onnx.shape_inference.infer_shapes(skeleton).graph
    return {x.name: x.type for x in (*inferred.value_info, *inferred.input, *described)}


def make_graph(model: onnx.ModelProto, folder: str | None) -> Graph:
    if not model.HasField("graph") or not model.graph.output:
        raise ValueError("it has no graph with an output, so it is cut off or not an ONNX model")
    opsets = read_opsets(model)
    load_external_data(model, folder)
    constants = take_constants(model.graph)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model, convert_version=True)
        constants |= take_constants(model.graph)
        opsets = read_opsets(model)
    inputs, outputs = (
        [x.name for x in values] for values in (model.graph.input, model.graph.output)
    )
    nodes = sort_nodes(model.graph.node, {*inputs, *constants}, outputs, opsets)
    for node in nodes:
        check_node(node, opsets, {})
    types = infer_types(model, nodes, constants)
    for node in nodes:
        check_node(node, opsets, types)
    return Graph(nodes, inputs, outputs, constants, types, opsets)


def read_graph(source: Source) -> Graph:
    name = repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the model"
    try:
        return make_graph(*parse(source))
    except ArgumentError:
        raise
    except DecodeError as error:
        problem = f"it is cut off, damaged or not an ONNX model ({error})"
    except OSError as error:
        problem = str(error.strerror)
    except (*INVALID, IndexError, RuntimeError, TypeError, ValueError, MemoryError) as error:
        problem = " ".join(str(error).split())
    raise CompileError(f"cannot read {name}: {problem}")
