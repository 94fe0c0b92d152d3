"""Splits a graph into regions of ours and pieces for ONNX Runtime."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ._graph import Graph, Node

# ONNX Runtime fuses these into a convolution, or runs them in the blocked layout of one.
WITH_CONVOLUTIONS = {
    *("Relu", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish", "Sigmoid", "Tanh", "Add", "Mul"),
    *("BatchNormalization", "MaxPool", "AveragePool", "GlobalAveragePool"),
}


@dataclass(frozen=True)
class Part:
    is_ours: bool
    nodes: list[Node]
    # Without the constants.
    inputs: list[str]
    outputs: list[str]


def find_between_convolutions(graph: Graph) -> dict[Node, str]:
    """The nodes that would only cut a chain of convolutions into pieces, with that reason."""
    after, fixed = set[str](), set(graph.constants)
    for node in graph.nodes:
        varying = set(node.reads) - fixed
        if not varying:
            fixed.update(node.writes)
        elif node.op == "Conv" or (node.op in WITH_CONVOLUTIONS and varying <= after):
            after.update(node.writes)
    before, found = set[str](), []
    for node in reversed(graph.nodes):
        is_between = node.op != "Conv" and not before.isdisjoint(after.intersection(node.writes))
        if is_between or node.op == "Conv":
            before.update(node.reads)
        found += [node] * is_between
    return dict.fromkeys(reversed(found), "ONNX Runtime fuses it with the convolutions around it")


def partition(graph: Graph, refusals: Mapping[Node, str], constants: Collection[str]) -> list[Part]:
    """The two kinds take turns, and each node goes to the first turn that has its operands. No
    other order has fewer pieces: some path leaves our nodes as often as there are pieces.

    A node of ours that needs only constants goes to every part that reads it, so that ONNX Runtime
    still has its weights as constants.
    """
    fixed: dict[str, Node] = {}
    turns: dict[str, int] = {}
    stages: dict[int, list[Node]] = {}
    for node in graph.nodes:
        is_ours = node not in refusals
        if is_ours and all(name in constants or name in fixed for name in node.reads):
            fixed.update(dict.fromkeys(node.writes, node))
            continue
        turn = max((turns.get(name, 0) for name in node.reads), default=0)
        turn += turn % 2 == is_ours
        turns.update(dict.fromkeys(node.writes, turn))
        stages.setdefault(turn, []).append(node)
    returned = [name for name in graph.outputs if name in fixed]
    if returned:
        stages.setdefault(0, []).extend(fixed[name] for name in returned)
        turns.update(dict.fromkeys(returned, 0))
    parts: list[Part] = []
    places, needed = {node: n for n, node in enumerate(graph.nodes)}, set(graph.outputs)
    for turn in sorted(stages, reverse=True):
        nodes, pending = set(stages[turn]), list(stages[turn])
        while pending:
            added = {fixed[name] for name in pending.pop().reads if name in fixed} - nodes
            nodes |= added
            pending += added
        ordered = sorted(nodes, key=places.__getitem__)
        written = [name for node in ordered for name in node.writes]
        inside = {*written, *constants}
        inputs = dict.fromkeys(x for node in ordered for x in node.reads if x not in inside)
        outputs = [name for name in written if name in needed and turns.get(name) == turn]
        parts.insert(0, Part(turn % 2 == 0, ordered, list(inputs), outputs))
        needed.update(inputs)
    return parts
