import subprocess
import sys
from pathlib import Path

import machine
import pytest
import tensor_dialect as td
import torch
from oracle import compiled, device_of, duplicate
from workloads import WORKLOADS, as_tuple

DIFFERENTIABLE = ["tile_2d", "rope", "qkv_split", "swin_shift_partition", "kv_append_repeat"]
DIFFERENTIABLE += ["select_positive", "score_threshold_decode", "bert_unpad", "image_token_merge"]


def find_gradients(function, arguments):
    arguments = [x.double().requires_grad_() if x.is_floating_point() else x for x in arguments]
    results = [x for x in as_tuple(function(*arguments)) if x.requires_grad]
    torch.manual_seed(1)
    torch.autograd.backward(
        results, [torch.rand(x.shape, dtype=x.dtype).to(x.device) for x in results]
    )
    return results, [x.grad for x in arguments]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients(name, target):
    function = WORKLOADS[name].fn
    arguments = duplicate(WORKLOADS[name].make(False), device_of(target))
    ours = compiled(function, target, dynamic=target != "cpu", fallback=True)
    torch.testing.assert_close(find_gradients(ours, arguments), find_gradients(function, arguments))


def test_a_backward_pass_that_is_all_ours():
    def function(x, index):
        return (x[1, 1:].relu().tile(2)[index].tanh() * x[0, :1].sigmoid()).flip(0)

    arguments = torch.randn(2, 5), torch.tensor([0, 7, 7, -1])
    expected = find_gradients(function, arguments)
    torch.testing.assert_close(find_gradients(compiled(function), arguments), expected)


@machine.needs_target("cpu")
def test_two_processes_share_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TD_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    command = [*launcher, "--nproc-per-node=2", Path(__file__).with_name("train_in_parallel.py")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("equal to eager") == 2


def test_saved_tensors_that_come_back_with_other_strides():
    def function(x, weight):
        return (x @ weight).flip(0) + 1

    gradients = []
    for run in (function, td.torch.compile(function)):
        torch.manual_seed(0)
        x, weight = (torch.randn(*shape, requires_grad=True) for shape in ((5, 6), (6, 7)))
        with torch.autograd.graph.saved_tensors_hooks(lambda x: x.t().contiguous(), torch.t):
            loss = run(x, weight).square().sum()
        gradients.append(torch.autograd.grad(loss, (x, weight)))
    torch.testing.assert_close(*gradients)
