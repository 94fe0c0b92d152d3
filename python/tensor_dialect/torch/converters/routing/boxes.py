"""torchvision's non-maximum suppressions."""

from typing import Any

import torch

from ...._ir import Scalar, Tensor, Unsupported
from ..._capture.detection import find_most_shifted
from ..._core.registry import CONVERTERS, converter
from ..._lowering.builder import Builder
from ..pointwise import is_on_gpu


def check_boxes(b: Builder, boxes: Tensor, *lists: Tensor) -> Tensor:
    if boxes.dtype not in (torch.float32, torch.float64) or boxes.dtype != lists[0].dtype:
        raise Unsupported("its boxes and scores are not both of float32, or of float64")
    if boxes.rank != 2 or any(x.rank != 1 for x in lists):
        raise Unsupported("its boxes are not a list of rows")
    b.require_equal(boxes.shape[1], 4, "boxes of four coordinates")
    for x in lists:
        b.require_equal(x.shape[0], boxes.shape[0], "an element for each box")
    return b.conform(boxes, (boxes.shape[0], 4))


def read_threshold(b: Builder, threshold: Any, dtype: torch.dtype) -> Scalar:
    return b.coerce(b.coerce(threshold, dtype if is_on_gpu(b) else torch.float64), torch.float64)


@converter(torch.ops.tensor_dialect.nms, moves=True, data_dependent=True)
def nms(b: Builder, boxes: Tensor, scores: Tensor, iou_threshold: Any) -> Tensor:
    boxes = check_boxes(b, boxes, scores)
    order = b.sort(scores, 0, descending=True)[1]
    threshold = read_threshold(b, iou_threshold, boxes.dtype)
    kept = b.suppress(b.gather(boxes, {0: order}), b.full(order.shape, 0, torch.int8), threshold)
    return b.masked_select(order, kept)


@converter(torch.ops.tensor_dialect.batched_nms, moves=True, data_dependent=True)
def batched_nms(
    b: Builder, boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: Any
) -> Tensor:
    boxes, limit = check_boxes(b, boxes, scores, idxs), find_most_shifted(not is_on_gpu(b))
    if limit is None or idxs.dtype not in (torch.int32, torch.int64):
        raise Unsupported("its classes are not integers, or this torchvision is not known")
    is_shifted = b.number(4 * boxes.shape[0], torch.int64) <= limit
    highest = b.reduce(boxes, [0, 1], -torch.inf, Scalar.maximum)
    order = b.sort(scores, 0, descending=True)[1]
    classes = b.gather(idxs, {0: order})
    groups, ranks = b.sort(b.map(lambda x: (~is_shifted).choose(x, 0), classes), 0)
    shifted = b.map(
        lambda x, idx, top: is_shifted.choose(x + idx.to(x.dtype) * (top + 1), x),
        b.gather(boxes, {0: b.gather(order, {0: ranks})}),
        b.reshape(b.gather(classes, {0: ranks}), [boxes.shape[0], 1]),
        highest,
    )
    kept = b.suppress(shifted, groups, read_threshold(b, iou_threshold, boxes.dtype))
    return b.masked_select(order, b.scatter(kept, {0: ranks}, kept, distinct=True))


def find_torchvisions_op() -> Any:
    """It exists, and gets its converter, once the program has imported torchvision."""
    op = getattr(getattr(torch.ops.torchvision, "nms", None), "default", None)
    if op is not None and op not in CONVERTERS:
        converter(op, moves=True, data_dependent=True)(nms)
    return op
