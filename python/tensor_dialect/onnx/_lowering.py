"""Converts nodes, one after the other, to the ops of one function."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import onnx
from onnx import helper

from .._errors import ArgumentError
from .._ir import Tensor, Unsupported
from .._programs import ProgramWriter, get_dtype
from . import converters  # noqa: F401
from ._graph import Graph, Node, find_dtype, find_schema, read_constant
from ._registry import CONVERTERS, FOLDERS, OLDEST_OPSET, read_attributes
from ._values import Value

# A sequence is a list.
Values = dict[str, Any]


class Refusal(Exception):
    """A node has turned out not to be ours."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(f"the {node} cannot be compiled: {reason}")
        self.node, self.reason = node, reason


class Lowering:
    def __init__(self, graph: Graph, embeds_constants: bool) -> None:
        self.graph, self.writer = graph, ProgramWriter()
        self.b, self._embeds = self.writer.b, embeds_constants
        self.values: Values = {}

    def get(self, name: str) -> Any:
        if name not in self.values:
            array = self.graph.constants[name]
            self.values[name] = Value.of_constant(self.writer, array, self._embeds)
        return self.values[name]

    def convert_all(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.b.location = str(node), 1
            inputs = [self.get(name) if name else None for name in node.proto.input]
            try:
                results = self.convert(node.proto, inputs, self.graph.opsets)
            except Unsupported as error:
                raise Refusal(node, str(error)) from None
            except (ArithmeticError, IndexError, ValueError) as error:
                raise ArgumentError(f"the {node} cannot take its operands: {error}") from None
            for name, result in zip(node.proto.output, results, strict=False):
                self.values[name] = result
                declared = find_dtype(self.graph.types.get(name))
                if isinstance(result, Value) and declared not in (None, get_dtype(result.dtype)):
                    raise ArgumentError(f"the {node} gives {result.dtype}, and not {declared}")
        self.b.location = None

    def convert(self, node: onnx.NodeProto, inputs: list[Any], opsets: dict[str, int]) -> list[Any]:
        if node.op_type == "Constant":
            return [Value.of_constant(self.writer, read_constant(node), self._embeds)]
        if node.op_type not in CONVERTERS:
            raise Unsupported(f"it is defined by {node.op_type}")
        opsets = {"": max(opsets[""], OLDEST_OPSET)}
        schema, found = find_schema(node, opsets), CONVERTERS[node.op_type]
        if found.convert is None:
            return self.expand(node, schema, inputs, opsets)
        attributes = read_attributes(node, schema)
        if unknown := attributes.keys() - found.parameters.keys():
            raise Unsupported(f"it has the attribute {min(unknown)}")
        if "outputs" in found.parameters:
            attributes["outputs"] = len(node.output)
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]

        @cache
        def fold() -> Any:
            is_small = all(x is None or (isinstance(x, Value) and x.is_small) for x in inputs)
            if node.op_type not in FOLDERS or not is_small:
                return None
            return FOLDERS[node.op_type](self.b, *inputs, **attributes)

        if all(x is None or (isinstance(x, Value) and x.is_free) for x in inputs) and fold():
            return list(fold())
        operands = [x if found.wants_value(n) else to_tensors(x) for n, x in enumerate(inputs)]
        results = found.convert(self.b, *operands, **attributes)
        results = results if isinstance(results, tuple) else (results,)
        return [
            self.wrap(x, lambda n=n: fold() and fold()[n].elements) for n, x in enumerate(results)
        ]

    def wrap(self, result: Any, make_elements: Any = lambda: None) -> Any:
        if isinstance(result, list):
            return [self.wrap(x) for x in result]
        is_tensor = isinstance(result, Tensor)
        return Value.of_tensor(self.writer, result, make_elements) if is_tensor else result

    def expand(
        self, node: onnx.NodeProto, schema: Any, inputs: list[Value | None], opsets: dict[str, int]
    ) -> list[Any]:
        is_dependent = schema.has_context_dependent_function
        versions = (
            schema.context_dependent_function_opset_versions
            if is_dependent
            else schema.function_opset_versions
        )
        version = max((x for x in versions if x <= opsets[""]), default=min(versions))
        if is_dependent:
            types = [describe(x).SerializeToString() for x in inputs]
            text = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        else:
            text = schema.get_function_with_opset_version(version)
        function = onnx.FunctionProto.FromString(text)
        if not function.node:
            raise Unsupported("ONNX defines no function for these operands")
        given = {name: x.default_value for name, x in schema.attributes.items()}
        given |= {x.name: x for x in node.attribute}
        values: Values = dict(zip(function.input, inputs, strict=False))
        self.run_body(function.node, values, given, {"": version})
        return list(map(values.get, function.output))

    def run_body(
        self, nodes: Any, values: Values, given: dict[str, Any], opsets: dict[str, int]
    ) -> None:
        """`given` has the attributes that the nodes refer to."""
        for node in nodes:
            for attribute in [x for x in node.attribute if x.ref_attr_name]:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
                if not attribute.type:
                    node.attribute.remove(attribute)
            inputs = list(map(values.get, node.input))
            if node.op_type == "If":
                taken = "then_branch" if values[node.input[0]].number else "else_branch"
                branch = helper.get_node_attr_value(node, taken)
                self.run_body(branch.node, values, given, opsets)
                results = [values[x.name] for x in branch.output]
            else:
                results = self.convert(node, inputs, opsets)
            values.update((name, x) for name, x in zip(node.output, results, strict=False) if name)


def to_tensors(x: Any) -> Any:
    return list(map(to_tensors, x)) if isinstance(x, list) else x and x.tensor


def describe(x: Value | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in x.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(get_dtype(x.dtype)), shape)
