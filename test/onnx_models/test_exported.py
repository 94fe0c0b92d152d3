"""What torch.onnx exports gives ONNX Runtime's results."""

import io

import machine
import numpy as np
import pytest
import tensor_dialect as td

machine.require_modules("onnx", "onnxruntime", "onnxscript", "torch", "torchvision", "transformers")
import onnxruntime  # noqa: E402
import torch  # noqa: E402
import torchvision  # noqa: E402
import transformers  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def export(module, inputs, axes, dynamo=False):
    options = {"input_names": list(axes), "dynamic_axes": axes, "opset_version": 18}
    if dynamo:
        program = torch.onnx.export(module.eval(), inputs, dynamo=True, verbose=False, **options)
        return program.model_proto.SerializeToString()
    file = io.BytesIO()
    torch.onnx.export(module.eval(), inputs, file, dynamo=False, **options)
    return file.getvalue()


def check(model, target, *feeds):
    session, loaded = onnxruntime.InferenceSession(model), td.onnx.load(model, target)
    for feed in feeds:
        wanted = session.run(None, feed)
        assert wanted[0].size
        for pair in zip(loaded.run(None, feed), wanted, strict=True):
            np.testing.assert_allclose(*pair, 1e-4, 1e-4, strict=True)
    return loaded.explain(feeds[0])


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": 16, "intermediate_size": 32, "vocab_size": 50}
        config = transformers.BertConfig(num_hidden_layers=2, num_attention_heads=2, **sizes)
        self.bert = transformers.BertModel(config)

    def forward(self, ids, mask):
        return self.bert(ids, attention_mask=mask).last_hidden_state


@pytest.mark.parametrize("dynamo", [False, True], ids=["traced", "dynamo"])
def test_a_transformer(dynamo):
    def make_feed(batch, length):
        ids = np.random.default_rng(0).integers(0, 50, (batch, length))
        return {"ids": ids, "mask": (ids > 9).astype(np.int64)}

    torch.manual_seed(0)
    axes = {name: {0: "batch", 1: "length"} for name in ("ids", "mask")}
    model = export(Encoder(), tuple(map(torch.tensor, make_feed(2, 7).values())), axes, dynamo)
    report = check(model, machine.targets()[-dynamo], make_feed(3, 5), make_feed(1, 9))
    assert {x.op for x in report.fallbacks} == {"MatMul"}
    assert (len(report.pieces), report.host_waits) == (12, 0)


class Detector(torch.nn.Module):
    """One stage, with a box and three scores at each place."""

    def __init__(self):
        super().__init__()
        layers = torch.nn.Conv2d(3, 8, 3, 2), torch.nn.ReLU(), torch.nn.Conv2d(8, 7, 3, 2)
        self.network = torch.nn.Sequential(*layers)

    def forward(self, image):
        maps = self.network(image)[0] * 8
        ys, xs = torch.meshgrid(*(torch.arange(n) for n in maps.shape[1:]), indexing="ij")
        offsets, logits = maps.flatten(1).T.split([4, 3], 1)
        centres = torch.stack([xs, ys], -1).flatten(0, 1) * 4 + offsets[:, :2]
        sizes = offsets[:, 2:].clamp(-1, 1).exp() * 6
        boxes = torch.cat([centres - sizes, centres + sizes], 1).clamp(min=0)
        places, labels = torch.where(logits.sigmoid() > 0.4)
        boxes, scores = boxes[places], logits.sigmoid()[places, labels]
        kept = torchvision.ops.nms(boxes + labels[:, None] * 999, scores, 0.3)[:20]
        return boxes[kept], scores[kept], labels[kept]


def test_a_detector(target):
    torch.manual_seed(0)
    model = export(Detector(), (torch.randn(1, 3, 32, 32),), {"image": {2: "height", 3: "width"}})
    rng = np.random.default_rng(0)
    feeds = [{"image": rng.standard_normal((1, 3, *x), np.float32)} for x in ((28, 36), (20, 16))]
    report = check(model, target, *feeds)
    assert report.pieces == [["Conv", "Relu", "Conv"]]
    assert "NonMaxSuppression" in report.regions[0].ops
    with td.bounded():
        assert check(model, target, feeds[1]).host_waits == 0
