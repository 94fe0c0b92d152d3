"""Makes the steps between regions cheaper to call.

A call through `torch.ops` takes some microseconds, and a model has several views for each matrix
product.
"""

import torch
from torch.fx import Graph, Node

from .._core.graph import (
    STORAGE_OPS,
    find_readers,
    get_packet,
    get_value,
    is_plain,
    is_view,
    mutates,
)
from .._core.sizes import read_shape
from .._passes.cleanup import is_opaque

aten = torch.ops.aten
reinterpret = torch._C._dynamo.guards._reinterpret_tensor
# Python's own bindings of ops whose results are always row-major.
PRODUCTS = {aten.mm.default: torch.mm, aten.addmm.default: torch.addmm, aten.bmm.default: torch.bmm}
BINDINGS = PRODUCTS | {aten.convolution.default: torch.convolution}
# Holds the traced value of a region's result, if that has its strides.
REGION_RESULT = "td_region_result"
# Marks the call of a region that writes an argument.
WRITES = "td_writes"


def find_base(view: Node, are_inputs_guarded: bool) -> Node | None:
    """The start of a chain of views, if its strides are sure to be the traced ones."""
    while REGION_RESULT not in view.meta and is_view(view):
        view = view.args[0]
    if view.op == "placeholder":
        return view if are_inputs_guarded else None
    # A product with a sparse matrix may be column-major.
    operands = (x.meta.get(REGION_RESULT, get_value(x)) for x in view.all_input_nodes)
    is_product = view.target in PRODUCTS and all(map(is_plain, operands))
    return view if is_product or REGION_RESULT in view.meta else None


def find_layout(view: Node, base: Node) -> tuple[object, ...] | None:
    """The sizes, the strides, and the distance from the base, if all are known."""
    x, whole = get_value(view), base.meta.get(REGION_RESULT, get_value(base))
    if not (is_plain(x) and is_plain(whole)) or x.dtype != whole.dtype:
        return None
    sizes, strides = read_shape(x.shape), read_shape(x.stride())
    offsets = read_shape((x.storage_offset(), whole.storage_offset()))
    numbers = (*sizes, *strides, *offsets, *read_shape((*whole.shape, *whole.stride())))
    is_known = all(isinstance(n, int) for n in numbers) and 0 not in sizes
    return (sizes, strides, offsets[0] - offsets[1]) if is_known else None


def needs_a_true_view(reader: Node) -> bool:
    """A write must advance the version of the base."""
    return reader.op == "output" or mutates(reader) or is_opaque(reader) or WRITES in reader.meta


def shorten_views(graph: Graph, are_inputs_guarded: bool) -> None:
    """One step makes a view that only PyTorch's kernels read. Autograd does not know it as one."""
    if any(get_packet(x) in STORAGE_OPS for x in graph.nodes):
        return
    for node in reversed(graph.nodes):
        if not is_view(node) or REGION_RESULT in node.meta:
            continue
        if not node.users:
            graph.erase_node(node)
            continue
        escapes = any(map(needs_a_true_view, find_readers(node)))
        base = None if escapes else find_base(node, are_inputs_guarded)
        if base and (layout := find_layout(node, base)):
            node.target, node.args, node.kwargs = reinterpret, (base, *layout), {}


def reduce_overheads(graph: Graph, is_inference: bool) -> None:
    # A hook may give a saved tensor other strides, and DDP cuts a graph where there is no guard.
    is_cut = torch.nn.parallel.DistributedDataParallel._get_active_ddp_module() is not None
    shorten_views(graph, are_inputs_guarded=is_inference and not is_cut)
    for node in graph.nodes:
        if node.op == "call_function":
            node.target = BINDINGS.get(node.target, node.target)
