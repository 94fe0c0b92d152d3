"""Channels-last tensors around convolutions, which no caller can see."""

import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from oracle import assert_same

WEIGHTS = [torch.randn(8, 8, n, n, generator=torch.Generator().manual_seed(n)) / 9 for n in (1, 3)]


def convolve(x, window=0):
    return F.conv2d(x, WEIGHTS[window], padding=window)


def residual(x):
    y = convolve(x * 2 + 1).relu() + 1
    return convolve(convolve(y, 1).relu()) + y


def viewed(x):
    y = convolve(convolve(x).relu())
    return y, y.view(len(y), -1) @ y.flatten(1).t(), convolve(y)[:, 1:]


def shuffled(x):
    y = torch.cat([convolve(x + 1), x], 1).unflatten(1, (2, 8)).transpose(1, 2).flatten(1, 2)
    first, second = y.chunk(2, 1)
    return convolve(convolve(first).relu() * 2) * second


def written(x):
    x.add_(convolve(convolve(x).relu()))
    return F.max_pool2d(convolve(x * 2), 2)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", [residual, viewed, shuffled, written])
def test_results_and_strides_are_eagers(function, dynamic):
    ours = td.torch.compile(function, dynamic=dynamic, fullgraph=True)
    assert_same(ours, function, (torch.randn(2, 8, 20, 22),), exact=False)


def test_convolutions_get_channels_last(monkeypatch):
    from tensor_dialect.torch._launch import overheads

    seen = []

    def record(x, *rest):
        seen.append(x.is_contiguous(memory_format=torch.channels_last))
        return torch.convolution(x, *rest)

    monkeypatch.setitem(overheads.BINDINGS, torch.ops.aten.convolution.default, record)
    td.torch.compile(residual)(torch.randn(2, 8, 20, 22))
    assert seen == [True] * 3


@pytest.mark.usefixtures("own_table")
def test_a_region_that_does_not_compile_takes_the_layouts_back():
    @td.torch.converter(torch.ops.aten.flip, moves=True)
    def flip(b, x, dims):
        return b.op(f"td.no_such_op {x.name} : $type", x.dtype, x.shape)

    def function(x):
        return convolve(convolve(x + 1).relu()).view(2, -1).flip(1) + 1

    with pytest.warns(UserWarning, match="left to PyTorch"):
        ours = td.torch.export(function, (torch.randn(2, 8, 20, 22),))
    assert_same(ours, function, (torch.randn(2, 8, 20, 22),), exact=False)


def test_a_part_of_a_tuple_goes_from_one_region_to_a_later_one():
    def function(x):
        best, places = x.topk(3)
        return (best @ best.t()).relu() * 2 + best.sum() + places[0, 0]

    fallbacks = td.torch.explain(function, torch.randn(9, 9)).fallbacks
    assert [x.op for x in fallbacks] == ["aten.mm.default"]
    assert_same(td.torch.compile(function), function, (torch.randn(9, 9),), exact=False)
