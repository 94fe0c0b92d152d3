"""Bounded mode."""

import pytest
import tensor_dialect as td
import torch
from oracle import check, compiled, device_of


def select(x, limit):
    mask = x[:, 0] > limit
    return x[mask] * 2, mask.nonzero()[:, 0], x[mask].sum(0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_padded_results(target, dynamic):
    device = device_of(target)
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


def test_capacity(target):
    ours, device = compiled(lambda x: x[x > 0], target, capacity=2), device_of(target)

    def call(*values):
        result = ours(torch.tensor(values, device=device))
        if device == "cuda":
            td.synchronize()
        return result.tolist()

    assert call(1, 0, 0, 4) == [1, 4]
    with pytest.raises(td.RunError, match="capacity"):
        call(1, 2, 3, 4)


def test_pytorch_never_gets_padding():
    with pytest.raises(td.CompileError, match=r"aten\.digamma\.default needs that of aten\.index"):
        compiled(lambda x: x[x > 0].digamma(), fallback=True, bounded=True)(torch.randn(5))


def test_modes_of_the_package_do_not_leak_in():
    with td.bounded(), td.outputs("reused"):
        check(lambda x: x[x > 0], torch.randn(9))
