"""Bounded mode, and CUDA's streams and graphs."""

import pytest
import tensor_dialect as td
import torch
from oracle import check, compiled

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def select(x, limit):
    mask = x[:, 0] > limit
    return x[mask] * 2, mask.nonzero()[:, 0], x[mask].sum(0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_padded_results(target, dynamic):
    device = "cuda" if target == "cuda" else "cpu"
    x = torch.arange(24.0, device=device).view(8, 3)
    ours = compiled(select, target, dynamic, bounded=True)
    for limit in (10, -1, 99, 20):
        arguments = x, torch.tensor(limit, device=device)
        results, expected = ours(*arguments), select(*arguments)
        assert [len(result) for result in results] == [8, 8, 3]
        assert [td.torch.true_size(result) for result in results] == list(map(len, expected))
        torch.testing.assert_close(tuple(map(td.torch.trim, results)), expected)


def test_results_of_fixed_sizes_need_no_trimming(target):
    def function(x):
        y = x.clone()
        y[x > 0] = x[x > 0].flip(0)
        return y

    check(function, torch.randn(50), target=target, bounded=True)


def test_nothing_waits():
    arguments = torch.rand(8, 3), torch.tensor(0.5)
    assert td.torch.explain(select, *arguments, target="cuda").host_waits == 1
    assert td.torch.explain(select, *arguments, target="cuda", bounded=True).host_waits == 0


@pytest.mark.parametrize("target", ["cpu", "gpu-sim"])
def test_capacity(target):
    ours = compiled(lambda x: x[x > 0], target, capacity=2)
    assert ours(torch.tensor([1, 0, 0, 4])).tolist() == [1, 4]
    with pytest.raises(td.RunError, match="capacity"):
        ours(torch.tensor([1, 2, 3, 4]))


def test_pytorch_never_gets_padding():
    with pytest.raises(td.CompileError, match=r"aten\.sort\.default needs that of aten\.index"):
        compiled(lambda x: x[x > 0].sort(), fallback=True, bounded=True)(torch.randn(5))


def test_modes_of_the_package_do_not_leak_in():
    with td.bounded(), td.outputs("reused"):
        check(lambda x: x[x > 0], torch.randn(9))


@needs_gpu
def test_capture_and_replay():
    x, limit = torch.arange(24.0).view(8, 3).cuda(), torch.tensor(0).cuda()
    ours, graph = compiled(select, "cuda", bounded=True), torch.cuda.CUDAGraph()
    ours(x, limit)
    with torch.cuda.graph(graph):
        results = ours(x, limit)
    for value in (10, -1, 99):
        limit.fill_(value)
        graph.replay()
        torch.testing.assert_close(tuple(map(td.torch.trim, results)), select(x, limit))


@needs_gpu
def test_pytorchs_stream_and_allocator():
    ours, x = compiled(lambda x: x.tile(2), "cuda"), torch.zeros(1 << 20).cuda()
    ours(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        before = torch.cuda.memory_allocated()
        result = ours(x.add_(1))
        assert torch.cuda.memory_allocated() - before == result.nbytes
        assert result.min() == 1
