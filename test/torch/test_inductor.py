"""Our regions within Inductor's code."""

import machine
import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, compiled, device_of, duplicate
from test_training import find_gradients


@pytest.fixture(params=machine.fast_targets())
def target(request):
    """Inductor's own kernels need a compiler, and on a GPU Triton."""
    machine.command("g++")
    if request.param == "cuda":
        machine.require_modules("triton")
    return request.param


def function(x, w):
    turned = (x @ w).t().contiguous()
    kept = (turned @ x)[turned[:, 0] > 0]
    return kept.softmax(1), kept.shape[0]


def count_regions(run):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        run()
    return sum(event.name == "tensor_dialect::region" for event in profile.events())


@pytest.mark.parametrize("dynamic", [False, True])
def test_regions_run_between_inductors_kernels(dynamic, target):
    ours = compiled(function, target, dynamic=dynamic, fallback=True, inductor=True)
    for rows in (700, 900) if dynamic else (700,):
        arguments = torch.randint(-2, 3, (rows, 4)).float(), torch.randint(-2, 3, (4, 600)).float()
        assert_same(ours, function, arguments, target, exact=False)
    arguments = duplicate(arguments, device_of(target))
    assert count_regions(lambda: ours(*arguments)) == 2


def test_the_pass_alone_and_gradients(target):
    def shuffle(x):
        return torch.cat([x, x.flip(1)], 1).t().contiguous()

    arguments = (torch.rand(400, 500, device=device_of(target)),)
    our_pass = td.torch.InductorPass({"target": target})
    ours = torch.compile(shuffle, options={"post_grad_custom_pre_pass": our_pass})
    torch.testing.assert_close(find_gradients(ours, arguments), find_gradients(shuffle, arguments))
    assert count_regions(lambda: find_gradients(ours, arguments)) >= 1


def test_a_count_that_is_only_a_term_of_a_size():
    def best(x):
        kept = x[x > 0]
        return kept.topk(min(3, len(kept))).values + 1

    ours = td.torch.compile(best, inductor=True, fullgraph=True)
    for x in (torch.arange(9.0), torch.arange(2.0)):
        assert torch.equal(ours(x), best(x))
