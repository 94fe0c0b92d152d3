"""Our regions within Inductor's code."""

import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, compiled
from test_training import find_gradients


def function(x, w):
    turned = (x @ w).t().contiguous()
    kept = (turned @ x)[turned[:, 0] > 0]
    return kept.softmax(1), kept.shape[0]


def count_regions(run):
    with torch.profiler.profile() as profile:
        run()
    return sum(event.name == "tensor_dialect::region" for event in profile.events())


@pytest.mark.parametrize("dynamic", [False, True])
def test_regions_run_between_inductors_kernels(dynamic):
    ours = compiled(function, dynamic=dynamic, fallback=True, inductor=True)
    for rows in (700, 900) if dynamic else (700,):
        arguments = torch.randint(-2, 3, (rows, 4)).float(), torch.randint(-2, 3, (4, 600)).float()
        assert_same(ours, function, arguments, exact=False)
    assert count_regions(lambda: ours(*arguments)) == 2


def test_the_pass_alone_and_gradients():
    def shuffle(x):
        return torch.cat([x, x.flip(1)], 1).t().contiguous()

    arguments = (torch.rand(400, 500),)
    ours = torch.compile(shuffle, options={"post_grad_custom_pre_pass": td.torch.InductorPass()})
    torch.testing.assert_close(find_gradients(ours, arguments), find_gradients(shuffle, arguments))
    assert count_regions(lambda: find_gradients(ours, arguments)) >= 1
