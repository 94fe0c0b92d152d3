"""Code of torchvision, transformers and PyG as it is installed, with inputs of its usual sizes.

Each case gives a callable and its arguments for one seed. What is selected differs between seeds.
"""

import importlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torchvision.models import detection
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

# PyG's import calls `torch.jit.script`, which later versions of PyTorch lack. No case needs it.
vars(torch.jit).setdefault("script", lambda unchanged: unchanged)
torch_geometric = importlib.import_module("torch_geometric")

Case = tuple[Callable[..., Any], Callable[[], tuple[Any, ...]]]
CLASSES = 91
VOCABULARY = 128_256
NODES, EDGES = 50_000, 1_000_000


def random_boxes(count: int, side: int) -> torch.Tensor:
    corners = torch.rand(count, 2) * 0.8 * side
    return torch.cat([corners, corners + (0.05 + torch.rand(count, 2) * 0.25) * side], 1)


def small_backbone() -> torch.nn.Module:
    """Post-processing does not call it."""
    backbone = torch.nn.Identity()
    backbone.out_channels = 32
    return backbone


def retinanet() -> Case:
    """One image of 800 x 800, where one score in 2,000 passes."""
    levels = [9 * side * side for side in (100, 50, 25, 13, 7)]

    def make() -> tuple[Any, ...]:
        outputs = {
            "cls_logits": [torch.randn(1, n, CLASSES) - 6.25 for n in levels],
            "bbox_regression": [torch.randn(1, n, 4) / 5 for n in levels],
        }
        return outputs, [[random_boxes(n, 800) for n in levels]], [(800, 800)]

    return detection.RetinaNet(small_backbone(), CLASSES).postprocess_detections, make


def ssd() -> Case:
    backbone = small_backbone()
    backbone.out_channels = [32]
    anchors = detection.anchor_utils.DefaultBoxGenerator([[2]])

    def make() -> tuple[Any, ...]:
        logits = torch.randn(1, 8732, CLASSES)
        logits[..., 0] += 6.5
        outputs = {"cls_logits": logits, "bbox_regression": torch.randn(1, 8732, 4)}
        return outputs, [random_boxes(8732, 300)], [(300, 300)]

    return detection.ssd.SSD(backbone, anchors, (300, 300), CLASSES).postprocess_detections, make


def faster_rcnn() -> Case:
    def make() -> tuple[Any, ...]:
        logits = torch.randn(2000, CLASSES) * 2
        logits[:, 0] += 6
        proposals = [random_boxes(1000, 800) for _ in range(2)]
        return logits, torch.randn(2000, 4 * CLASSES), proposals, [(800, 800)] * 2

    return detection.FasterRCNN(small_backbone(), CLASSES).roi_heads.postprocess_detections, make


def detr() -> Case:
    def make() -> tuple[Any, ...]:
        logits, boxes = torch.randn(8, 100, CLASSES + 1) * 3, torch.rand(8, 100, 4)
        return SimpleNamespace(logits=logits, pred_boxes=boxes), 0.5, torch.full((8, 2), 800)

    return transformers.DetrImageProcessor().post_process_object_detection, make


def make_logits() -> tuple[Any, ...]:
    return torch.randint(0, VOCABULARY, (16, 512)), torch.randn(16, VOCABULARY) * 3


def top_k() -> Case:
    return transformers.TopKLogitsWarper(50), make_logits


def top_p() -> Case:
    return transformers.TopPLogitsWarper(0.9), make_logits


def repetition() -> Case:
    return transformers.RepetitionPenaltyLogitsProcessor(1.2), make_logits


def mixtral_block() -> Case:
    config = transformers.MixtralConfig(hidden_size=256, intermediate_size=256)
    # As a whole model sets it.
    config._experts_implementation = "grouped_mm"
    block = MixtralSparseMoeBlock(config).eval()
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    return block, lambda: (torch.randn(4, 512, 256),)


def random_edges(nodes: int = NODES, edges: int = EDGES) -> torch.Tensor:
    return torch.randint(0, nodes, (2, edges))


def gat() -> Case:
    layer = torch_geometric.nn.GATConv(64, 16, heads=4).eval()
    return layer, lambda: (torch.randn(20_000, 64), random_edges(20_000, 200_000))


def subgraph() -> Case:
    def make() -> tuple[Any, ...]:
        return torch.rand(NODES) < 0.5, random_edges(), torch.randn(EDGES, 4), True

    return torch_geometric.utils.subgraph, make


def coalesce() -> Case:
    return torch_geometric.utils.coalesce, lambda: (random_edges(), torch.randn(EDGES, 4))


def to_dense_batch() -> Case:
    def make() -> tuple[Any, ...]:
        return torch.randn(NODES, 64), torch.randint(0, 512, (NODES,)).sort().values

    return torch_geometric.utils.to_dense_batch, make


CASES: dict[str, Callable[[], Case]] = {
    make.__name__: make
    for make in (
        *(retinanet, ssd, faster_rcnn, detr, top_k, top_p, repetition, mixtral_block),
        *(gat, subgraph, coalesce, to_dense_batch),
    )
}
