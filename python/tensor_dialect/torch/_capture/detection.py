"""Traces each of torchvision's non-maximum suppressions as one op.

`batched_nms` branches on the number of boxes and loops over their classes, so it cannot be traced.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

import torch
from torch._dynamo.variables import TorchInGraphFunctionVariable, UserFunctionVariable

from .breaks import is_ours

LIBRARY = torch.library.Library("tensor_dialect", "FRAGMENT")
# Copies of torchvision's functions, by their names.
ORIGINALS: dict[str, FunctionType] = {}


# It runs with the globals of torchvision's module.
def batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    return torch.ops.tensor_dialect.batched_nms(boxes, scores, idxs, iou_threshold)


def make_indices(boxes: torch.Tensor, *others: Any) -> torch.Tensor:
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def define(name: str, tensors: str) -> None:
    LIBRARY.define(f"{name}({tensors}, float iou_threshold) -> Tensor")
    LIBRARY.impl(name, lambda *args: ORIGINALS[name](*args), "CompositeExplicitAutograd")
    torch.library.register_fake(f"tensor_dialect::{name}", make_indices, lib=LIBRARY)


define("nms", "Tensor boxes, Tensor scores")
define("batched_nms", "Tensor boxes, Tensor scores, Tensor idxs")


def find_functions() -> dict[str, FunctionType]:
    """Empty unless the program has imported them."""
    module = sys.modules.get("torchvision.ops.boxes")
    found = {name: x for name in ("nms", "batched_nms") if (x := getattr(module, name, None))}
    for name in found.keys() - ORIGINALS.keys():
        ORIGINALS[name] = FunctionType(found[name].__code__, found[name].__globals__)
    return found


def find_most_shifted(is_on_cpu: bool) -> int | None:
    """Up to so many coordinates, `batched_nms` parts the classes by shifting their boxes, which
    rounds them. The limits differ between its versions."""
    limits = [x for x in ORIGINALS["batched_nms"].__code__.co_consts if type(x) is int]
    return limits[not is_on_cpu] if len(limits) == 2 else None


@contextmanager
def suppressions_as_ops() -> Iterator[None]:
    """For a trace without Dynamo. Another thread that calls one meanwhile gets the same result."""
    function = find_functions().get("batched_nms")
    if function is None:
        yield
        return
    before, function.__code__ = function.__code__, batched_nms.__code__
    try:
        yield
    finally:
        function.__code__ = before


def find_op(code: CodeType, boxes: Any) -> Any:
    """Autocast would widen narrower boxes within the function."""
    if getattr(boxes, "dtype", None) not in (torch.float32, torch.float64):
        return None
    function = find_functions().get(code.co_name)
    is_torchvisions = function is not None and function.__code__ is code
    return getattr(torch.ops.tensor_dialect, code.co_name).default if is_torchvisions else None


def call_as_op(variable: Any, tx: Any, args: Any, kwargs: Any) -> Any:
    """Dynamo's way to trace the call of a function. It changes nothing for other backends."""
    code = getattr(variable.fn, "__code__", None)
    if code and code.co_name in ("nms", "batched_nms") and is_ours(tx):
        op = find_op(code, args[0] if args else kwargs.get("boxes"))
        if op and tx.output.shape_env.allow_dynamic_output_shape_ops:
            return TorchInGraphFunctionVariable(op).call_function(tx, args, kwargs)
    return call_function(variable, tx, args, kwargs)


call_function, UserFunctionVariable.call_function = UserFunctionVariable.call_function, call_as_op
