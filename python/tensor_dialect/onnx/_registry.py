"""The converters, by the names of ONNX's ops, and which nodes they take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import onnx

from .._ir.elements import ELEMENTS
from ._graph import Graph, Node, find_dtype, find_schema
from ._values import Value

Function = TypeVar("Function", bound=Callable[..., Any])
# The converters follow the ops as they are defined from the first of these opsets to the second.
OLDEST_OPSET, NEWEST_OPSET = 13, 29


@dataclass(frozen=True)
class Converter:
    """`convert` takes the builder, the inputs, and the attributes as keywords. An input is a
    tensor, or a list of them, unless its parameter is annotated as a `Value`. The keyword `outputs`
    gets their number."""

    convert: Callable[..., Any] | None
    # Whether it takes the types that have no arithmetic too.
    moves: bool = False

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.convert).parameters) if self.convert else {}

    def wants_value(self, place: int) -> bool:
        inputs = [x for x in self.parameters.values() if x.kind != x.KEYWORD_ONLY][1:]
        return inputs[min(place, len(inputs) - 1)].annotation in (Value, Value | None)


CONVERTERS: dict[str, Converter] = {}
# They take the same inputs as `Value`s, and give elements, or None to leave it to the converter.
FOLDERS: dict[str, Callable[..., Any]] = {}


def converter(*ops: str, moves: bool = False) -> Callable[[Function], Function]:
    def register(convert: Function) -> Function:
        CONVERTERS.update(dict.fromkeys(ops, Converter(convert, moves)))
        return convert

    return register


def folder(*ops: str) -> Callable[[Function], Function]:
    def register(fold: Function) -> Function:
        FOLDERS.update(dict.fromkeys(ops, fold))
        return fold

    return register


def expand(*ops: str) -> None:
    """These are converted through the function that defines them in ONNX's own terms."""
    CONVERTERS.update(dict.fromkeys(ops, Converter(None)))


def has_changed(node: Node, newer: Any) -> bool:
    """Most ops of older opsets differ only in the types that they take."""
    old, new = ([x.name for x in own.inputs] for own in (node.schema, newer))
    has_moved = old != new or not node.schema.attributes.keys() <= newer.attributes.keys()
    return has_moved or node.op in ("Softmax", "LogSoftmax", "Hardmax", "Resize")


def find_refusal(node: Node, graph: Graph) -> str | None:
    """Why a node is not ours, as far as that is known before it is converted."""
    found = CONVERTERS.get(node.op)
    if found is None or node.schema is None:
        return "we have no converter for it"
    oldest = find_schema(node.proto, {"": OLDEST_OPSET})
    if oldest and node.schema.since_version < oldest.since_version and has_changed(node, oldest):
        return f"opset {graph.opsets['']} defines it otherwise than those from {OLDEST_OPSET} on"
    if node.schema.since_version > NEWEST_OPSET:
        return f"its definition is newer than opset {NEWEST_OPSET}"
    for name in (*node.reads, *node.writes):
        dtype = find_dtype(graph.types.get(name))
        if dtype is None:
            return f"{name!r} is not known to be a tensor"
        if dtype.name not in ELEMENTS or not (found.moves or ELEMENTS[dtype.name].has_arithmetic):
            return f"it has elements of {'string' if dtype.kind == 'O' else dtype}"
    return None


def read_attributes(node: onnx.NodeProto, schema: Any) -> dict[str, Any]:
    given = [x.default_value for x in schema.attributes.values() if x.default_value.type]
    values = {x.name: onnx.helper.get_attribute_value(x) for x in (*given, *node.attribute)}
    return {name: x.decode() if isinstance(x, bytes) else x for name, x in values.items()}
