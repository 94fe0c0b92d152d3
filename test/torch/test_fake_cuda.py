"""PyTorch traces some Python differently for CUDA tensors. Fake ones show that without a GPU."""

import pytest
import tensor_dialect as td
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from workloads import WORKLOADS


def explain_on_cuda(function, *arguments, **options):
    with FakeTensorMode():
        fakes = [
            torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cuda")
            for x in arguments
        ]
    return td.torch.explain(function, *fakes, **options)


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_workload_is_one_region(name):
    workload = WORKLOADS[name]
    # One op alone is worth a call only if it is large.
    is_alone = workload.group == "row" or name == "add_transposed"
    found = explain_on_cuda(workload.fn, *workload.make(is_alone))
    assert (len(found.regions), found.fallbacks) == (1, [])


def assign_numbers(x):
    y = x.clone()
    y[x > 4] = 0.1
    y[0] = 3
    return y


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8], ids=str)
def test_an_assigned_number_stays_in_the_region(dtype):
    x = torch.arange(12).view(4, 3).to(dtype)
    found = explain_on_cuda(assign_numbers, x)
    assert (len(found.regions), found.fallbacks) == (1, [])
    assert torch.equal(td.compile(found.regions[0].mlir)(x), assign_numbers(x))


def test_a_number_that_is_written_is_no_constant():
    def function(x):
        number = torch.tensor(1.0)
        number += torch.rand(())
        return x.index_put((x > 4,), number)

    found = explain_on_cuda(function, torch.zeros(9))
    assert "it crosses devices" in [fallback.reason for fallback in found.fallbacks]
