"""A model that can be called: its regions and pieces, run in turn."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from .._errors import ArgumentError, CompileError, RunError
from .._programs import Compiler
from .._trees import flatten, map_leaves
from ._explain import Explanation
from ._graph import Graph, Node, Source, read_graph
from ._inputs import Inputs
from ._lowering import Refusal
from ._partition import Part, find_between_convolutions, partition
from ._pieces import Piece
from ._regions import Region
from ._registry import find_refusal


def refuse(refusals: Mapping[Node, str], remedy: str) -> CompileError:
    (node, reason), *others = refusals.items()
    more = ", ".join(dict.fromkeys(other.op for other, _ in others))
    rest = f" Nor can {len(others)} more: {more}." if others else ""
    return CompileError(f"the {node} cannot be compiled: {reason}.{rest} {remedy}")


def find_refusals(graph: Graph) -> dict[Node, str]:
    return {node: reason for node in graph.nodes if (reason := find_refusal(node, graph))}


class Plan:
    def __init__(
        self, graph: Graph, refusals: dict[Node, str], given: frozenset[str], compiler: Compiler
    ) -> None:
        self.parts = partition(graph, refusals, graph.constants.keys() - given)
        self.steps: list[Callable[[Sequence[Any]], Sequence[Any]]] = [
            Region(graph, part, compiler) if part.is_ours else Piece(graph, part, compiler.target)
            for part in self.parts
        ]
        last_uses = {name: n for n, part in enumerate(self.parts) for name in part.inputs}
        self.dead: list[list[str]] = [[] for _ in self.parts]
        for name in last_uses.keys() - graph.outputs:
            self.dead[last_uses[name]].append(name)
        # The outputs that no step computes, and those that come a second time.
        written = {name for part in self.parts for name in part.outputs}
        self.copied = [
            name not in written or name in graph.outputs[:n] for n, name in enumerate(graph.outputs)
        ]


class Model:
    """`model(*inputs, **named_inputs)` gives one output or a tuple. Any thread may call it."""

    def __init__(self, graph: Graph, compiler: Compiler, fallback: bool) -> None:
        self._graph, self._compiler, self._fallback = graph, compiler, fallback
        self._inputs = Inputs(graph)
        self.inputs, self.outputs = tuple(self._inputs.required), tuple(graph.outputs)
        self._refusals: dict[Node, str] = {}
        self._plans: dict[frozenset[str], Plan] = {}
        self._leave(find_refusals(graph))
        self._refusals |= find_between_convolutions(graph)
        self._find_plan(frozenset(self.inputs))

    def _leave(self, refusals: dict[Node, str]) -> None:
        """Gives nodes to ONNX Runtime."""
        if refusals and not self._fallback:
            raise refuse(refusals, "With fallback=True, ONNX Runtime runs such nodes.")
        try:
            if refusals:
                import_module("onnxruntime")
        except ImportError:
            raise refuse(refusals, "Install ONNX Runtime (onnxruntime) for such nodes.") from None
        self._refusals, self._plans = self._refusals | refusals, {}

    def _find_plan(self, given: frozenset[str]) -> Plan:
        plans = self._plans
        if given not in plans:
            plans[given] = Plan(self._graph, self._refusals, given, self._compiler)
        return plans[given]

    def _run(
        self, given: dict[str, Any], observe: Callable[[Part, Any, list[Any]], None] | None = None
    ) -> list[Any]:
        while True:
            plan, values = self._find_plan(frozenset(given)), dict(given)
            try:
                for part, step, dead in zip(plan.parts, plan.steps, plan.dead, strict=True):
                    inputs = [values[name] for name in part.inputs]
                    if observe:
                        observe(part, step, inputs)
                    values.update(zip(part.outputs, step(inputs), strict=True))
                    for name in dead:
                        del values[name]
                break
            except (CompileError, RunError) as error:
                # A node's place in the source has no line.
                error.args = (str(error).replace(":1:1: error:", ":"),)
                raise
            except Refusal as refusal:
                self._leave({refusal.node: refusal.reason})
        constants = self._graph.constants
        outputs = [values[name] if name in values else constants[name] for name in self.outputs]
        return [
            map_leaves(lambda leaf: leaf.copy() if leaf is not None else None, x)
            if is_copied
            else x
            for x, is_copied in zip(outputs, plan.copied, strict=True)
        ]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        outputs = self._run(self._inputs.bind(args, kwargs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """As that of ONNX Runtime's `InferenceSession`. The options have no effect."""
        if isinstance(output_names, str) or not isinstance(input_feed, Mapping):
            raise ArgumentError("run takes a list of output names or None, and a dict of inputs")
        for name in set(output_names or ()) - set(self.outputs):
            raise ArgumentError(f"the model has no output {name!r}; it gives {list(self.outputs)}")
        outputs = self._run(self._inputs.bind((), input_feed))
        return [outputs[self.outputs.index(x)] for x in output_names] if output_names else outputs

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """It runs the model on these inputs. By default they are zeros, with unknown sizes of 2."""
        if not args and not kwargs:
            args = tuple(self._inputs.all[name].make_example() for name in self.inputs)
        given, texts = self._inputs.bind(args, kwargs), {}

        def observe(part: Part, step: Any, inputs: list[Any]) -> None:
            if part.is_ours:
                leaves: list[Any] = []
                texts[id(part)] = step.find_trace(flatten(inputs, leaves), leaves).program.text

        self._run(given, observe)
        parts = self._find_plan(frozenset(given)).parts
        regions = [
            self._compiler.report(f"region_{n}", [node.op for node in part.nodes], texts[id(part)])
            for n, part in enumerate(part for part in parts if part.is_ours)
        ]
        return Explanation(parts, regions, self._refusals)


def load(model: Source, target: str | None = None, fallback: bool = True, **options: Any) -> Model:
    """Reads an `onnx.ModelProto`, its bytes, or the file at a path.

    The nodes that we do not take run in ONNX Runtime, or with `fallback=False` are an error. The
    target and the options are as for `td.jit`.
    """
    compiler = Compiler(target, options)
    return Model(read_graph(model), compiler, bool(fallback))


def explain(model: Source | Model, /, *args: Any, **kwargs: Any) -> Explanation:
    """Which nodes of a model are ours, which ONNX Runtime runs, and why, for the given inputs."""
    return (model if isinstance(model, Model) else load(model)).explain(*args, **kwargs)
