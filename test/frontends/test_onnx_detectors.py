"""torchvision's detectors, through torch.onnx, against ONNX Runtime."""

import io

import numpy as np
import onnxruntime
import pytest
import tensor_dialect as td
import torch
from torchvision.models import detection


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["fasterrcnn_mobilenet_v3_large_320_fpn", "ssdlite320_mobilenet_v3_large"]
)
def test_detections(name):
    torch.manual_seed(0)
    model, file = getattr(detection, name)(weights_backbone=None, num_classes=4), io.BytesIO()
    # Without statistics of their own, the norms would let every score fade to the same.
    for norm in (x for x in model.modules() if isinstance(x, torch.nn.BatchNorm2d)):
        norm.momentum = 1
    with torch.no_grad():
        model.backbone(torch.randn(2, 3, 320, 320))
    options = {"input_names": ["image"], "dynamic_axes": {"image": {1: "h", 2: "w"}}}
    torch.onnx.export(model.eval(), ([torch.rand(3, 200, 240)],), file, dynamo=False, **options)
    session, ours = onnxruntime.InferenceSession(file.getvalue()), td.onnx.load(file.getvalue())
    for height in (200, 150):
        feed = {"image": np.random.default_rng(0).random((3, height, 240), np.float32)}
        wanted, found = (np.column_stack(x.run(None, feed)) for x in (session, ours))
        assert found.shape == wanted.shape
        # Detections of almost equal scores may come in either order.
        assert abs(found[:, None] - wanted).max(2).min(0).max() < 0.05
