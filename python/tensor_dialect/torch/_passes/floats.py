"""Turns Python floats that AOTAutograd has made tensors of back into numbers.

A tensor of rank 0 promotes, rounds and is checked otherwise than a number: beside an f64 one,
integers are compared in f64, where eager compares them in f32.
"""

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import CallMethodItemSource
from torch._dynamo.symbolic_convert import TensorifyState
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from .._core.graph import get_value, reach

aten = torch.ops.aten
CONVERT = torch.ops.prims.convert_element_type.default
ARITHMETIC = {x.Tensor: x.Tensor for x in (aten.add, aten.sub, aten.mul, aten.div)}
COMPARISONS = {x.Tensor: x.Scalar for x in (aten.eq, aten.ne, aten.lt, aten.le, aten.gt, aten.ge)}
BOUNDS = {x.Tensor: x.default for x in (aten.clamp_min, aten.clamp_max)}
# Each op's overload for a number.
ORIGINALS = ARITHMETIC | COMPARISONS | BOUNDS


def specialize_zeros(module: GraphModule) -> None:
    """In a graph of Dynamo's, makes a literal of each float argument that is 0.0 or -0.0. The value
    of its symbol has no sign, and Dynamo or AOTAutograd may put that in its place."""
    if not (context := TracingContext.try_get()):
        return
    shape_env = context.fake_mode.shape_env
    values, sources = shape_env.backed_var_to_val, shape_env.var_to_sources
    symbols = (x for x, value in values.items() if value.is_Float and value.is_zero)
    zeros = {str(x) for x in symbols if not isinstance(sources[x][0], CallMethodItemSource)}
    if zeros & TensorifyState.force_specializations:
        TensorifyState.force_specializations -= zeros
        raise TensorifyScalarRestartAnalysis
    for node in module.graph.find_nodes(op="placeholder") if zeros else ():
        symbol = getattr(node.meta.get("example_value"), "item_memo", None)
        if not isinstance(symbol, torch.SymFloat) or str(symbol.node._expr) not in zeros:
            continue
        given = node.meta["grapharg"]
        install_guard(given.source.make_guard(GuardBuilder.EQUALS_MATCH))
        for item in [user for user in node.users if user.target == "item"]:
            item.replace_all_uses_with(given.example.item())
            module.graph.erase_node(item)
        module.recompile()
        # AOTAutograd would have Dynamo fix each float symbol that it finds unused.
        values[symbol.node._expr] = sympy.Integer(0)


def is_added(node: Node) -> bool:
    """Whether AOTAutograd has added the node after tracing."""
    return node.op == "call_function" and "original_aten" not in node.meta


def is_widening(node: Node) -> bool:
    return is_added(node) and node.target is CONVERT and get_value(node).dtype == torch.float64


def find_float(operand: object) -> Node | None:
    """The f64 tensor, if `operand` stands for a Python float."""
    if not isinstance(operand, Node) or getattr(get_value(operand), "ndim", None) != 0:
        return None
    is_narrowed = operand.target is CONVERT and get_value(operand).dtype != torch.float64
    wide = operand.args[0] if is_narrowed else operand
    if get_value(wide).dtype != torch.float64:
        return None
    steps = reach([wide], lambda x: x.all_input_nodes if is_added(x) else ())
    return wide if any(map(is_widening, steps)) else None


def is_unchanged(node: Node, other: torch.Tensor) -> bool:
    """Whether the op gives the same for a tensor as for a number."""
    is_wide = other.dtype in (torch.float32, torch.float64)
    return is_wide and (
        node.target in ARITHMETIC or (node.target in COMPARISONS and other.ndim > 0)
    )


def restore_floats(graph: Graph) -> None:
    added = list(filter(is_added, graph.nodes))
    if not any(map(is_widening, added)):
        return
    for node in added:
        if node.target is aten.scalar_tensor.default and not node.kwargs:
            widen_integer(node)
        elif node.target in ORIGINALS:
            restore_operand(node)


def widen_integer(node: Node) -> None:
    """An integer within a formula of floats would otherwise be rounded to the default dtype."""
    if all(map(is_widening, node.users)):
        node.kwargs = {"dtype": torch.float64}
        node.meta["val"] = get_value(node).double()


def restore_operand(node: Node) -> None:
    first, second = map(find_float, node.args[:2])
    place, wide = (1, second) if second else (0, first)
    other = get_value(node.args[1 - place])
    if wide is None or (first and second) or not isinstance(other, torch.Tensor):
        return
    if is_unchanged(node, other) or (first and node.target not in ARITHMETIC):
        return
    with node.graph.inserting_before(node):
        number = node.graph.call_function(aten._local_scalar_dense.default, (wide,))
    number.meta["val"] = 1.0
    node.update_arg(place, number)
    node.target = ORIGINALS[node.target]
    with other.fake_mode, enable_python_dispatcher():
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), get_value)
        node.meta["val"] = node.target(*args, **kwargs)
