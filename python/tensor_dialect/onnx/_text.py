"""A whole model as one MLIR function, and the command that writes it."""

import argparse
import sys
from pathlib import Path

from .._errors import ArgumentError, CompileError, Error
from .._files import write_file
from .._ir import Size, Unsupported
from .._programs import get_element
from ._graph import Graph, Source, find_dtype, find_shape, read_graph
from ._lowering import Lowering, Refusal
from ._model import find_refusals, refuse
from ._values import Value

REMEDY = "Only td.onnx.load can leave nodes to ONNX Runtime."


def declare_inputs(graph: Graph, lowering: Lowering) -> None:
    """Dimensions of one name have one size, which the function checks."""
    b, named = lowering.b, dict[str, Size]()
    for name in (name for name in graph.inputs if name not in graph.constants):
        dtype, shape = find_dtype(graph.types[name]), find_shape(graph.types[name])
        if dtype is None or shape is None:
            raise Unsupported(f"the input {name!r} is not a tensor of a known rank")
        static = [size if isinstance(size, int) else None for size in shape]
        x = lowering.writer.function.add_tensor(get_element(dtype), static)
        sizes = list(x.shape)
        for dim, label in enumerate(shape):
            if isinstance(label, str) and label != "?":
                sizes[dim] = named.setdefault(label, x.shape[dim])
                b.require_equal(x.shape[dim], sizes[dim], f"the size {label} in the input {name}")
        lowering.values[name] = Value.of_tensor(lowering.writer, b.conform(x, tuple(sizes)))


def to_mlir(model: Source) -> str:
    """The text of a function `@main`, which takes the model's inputs and holds its constants."""
    graph = read_graph(model)
    if refusals := find_refusals(graph):
        raise refuse(refusals, REMEDY)
    lowering = Lowering(graph, embeds_constants=True)
    try:
        declare_inputs(graph, lowering)
        lowering.convert_all(graph.nodes)
        for name in graph.outputs:
            if isinstance(value := lowering.get(name), list):
                raise Unsupported(f"the output {name!r} is a sequence")
            lowering.writer.add_result(lowering.b.clone(value.tensor))
    except Refusal as refusal:
        raise refuse({refusal.node: refusal.reason}, REMEDY) from None
    except (ArgumentError, Unsupported) as error:
        raise CompileError(f"the model cannot be one function: {error}") from None
    return lowering.writer.finish().text


def main() -> int:
    parser = argparse.ArgumentParser("tensor-import", description="Writes an ONNX model as MLIR.")
    parser.add_argument("model", help="an .onnx file, or - for the standard input")
    parser.add_argument("-o", dest="output", default="-", help="by default the standard output")
    options = parser.parse_args()
    try:
        text = to_mlir(sys.stdin.buffer.read() if options.model == "-" else options.model)
        if options.output == "-":
            print(text, end="", flush=True)
        else:
            write_file(Path(options.output), text.encode())
    except (Error, OSError) as error:
        print(f"tensor-import: {error}", file=sys.stderr)
        return 1
    return 0
