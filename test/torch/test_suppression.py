import machine
import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, check, compiled, device_of

machine.require_modules("torchvision")

from torchvision.ops import batched_nms, nms  # noqa: E402

pytestmark = [
    pytest.mark.usefixtures("without_replay"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]


def draw(count, dtype=torch.float32, classes=5):
    """On a grid, so that scores tie and quotients equal the threshold. Some are negative."""
    corners = torch.randint(-5, 25, (count, 2))
    boxes = torch.cat([corners, corners + torch.randint(0, 12, (count, 2))], 1).to(dtype)
    return boxes, torch.randint(99, (count,)).to(dtype), torch.randint(classes, (count,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("threshold", [-1.0, 0.2, 0.5])
def test_nms(threshold, dtype, target):
    boxes, scores, _ = draw(150, dtype)
    boxes[3, 1], boxes[7, 2], scores[9] = torch.nan, torch.inf, torch.nan
    check(lambda *x: nms(*x, threshold), boxes, scores, target=target, dynamic=True)


@pytest.mark.parametrize("count", [0, 1, 33, 1000, 1001, 2500])
def test_batched_nms_on_both_sides_of_its_change_of_method(count, target):
    if target == "gpu-sim" and count > 1001:
        pytest.skip("the simulator is slow")
    boxes, _, classes = draw(count)
    # For many boxes, torchvision gives equal scores in any order.
    scores = torch.randperm(count).float()
    check(lambda *x: batched_nms(*x, 0.3), boxes, scores, classes, target=target)


def test_a_threshold_is_not_rounded_up():
    """The quotient is 0.2 in float32, which is more than in float64."""
    boxes, scores = torch.tensor([[0.0, 0, 5, 1], [0, 0, 1, 1]]), torch.tensor([2.0, 1])
    assert compiled(nms)(boxes, scores, 0.2).tolist() == nms(boxes, scores, 0.2).tolist() == [0]


def detect(boxes, scores, classes):
    kept = scores > 20
    order = batched_nms(boxes[kept], scores[kept], classes[kept], iou_threshold=0.4)
    return boxes[kept][order]


def test_after_a_selection(target, ran):
    ours = td.torch.compile(detect, target=target, fallback=False)
    for least in (0, 50, 200):
        boxes, scores, classes = draw(200)
        assert_same(ours, detect, (boxes, scores - least, classes), target)
    assert any("td.suppress" in call.source.text for call in ran)


def test_bounded_mode_does_not_wait(target):
    arguments = [x.to(device_of(target)) for x in draw(200)]
    assert td.torch.explain(detect, *arguments, target="cuda", bounded=True).host_waits == 0
    padded = td.torch.compile(detect, target=target, bounded=True, fullgraph=True)(*arguments)
    assert torch.equal(td.torch.trim(padded), detect(*arguments))


def test_other_backends_trace_torchvision_as_before():
    td.torch.compile(detect)(*draw(50))
    graphs = []
    torch.compile(
        lambda *x: batched_nms(*x, 0.5),
        backend=lambda graph, inputs: graphs.append(graph) or graph,
        fullgraph=True,
    )(*draw(50))
    assert "tensor_dialect" not in graphs[0].code
