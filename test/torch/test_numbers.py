"""A number gets eager's checks and eager's rounding, as a literal, a symbol or a tensor."""

import copy
import math
import pickle

import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from machine import among, fast_targets
from oracle import assert_same, compiled, device_of
from torch import arange, bfloat16, ones, tensor, zeros

on_cpu_tensors = pytest.mark.parametrize("target", among("cpu", "gpu-sim"))


@on_cpu_tensors
def test_a_size_as_a_bound_that_the_dtype_cannot_hold(target):
    def function(t, i):
        return t[i.clamp(0, len(t) - 1).long()]

    ours, i = compiled(function, target, dynamic=None), tensor([3, 100, 30000], dtype=torch.int16)
    assert ours(arange(1000), i).tolist() == [3, 100, 999]
    assert ours(arange(40000), i).tolist() == function(arange(40000), i).tolist() == [3, 100, 30000]


def test_a_symbol_that_a_fill_cannot_hold(target):
    ours = compiled(lambda x, n: x.flip(0).masked_fill(x > 0, n), target, dynamic=True)
    x = tensor([0, 1], dtype=torch.int8, device=device_of(target))
    assert ours(x, 100).tolist() == [1, 100]
    with pytest.raises(RuntimeError, match="overflow"):
        ours(x, 300)


@on_cpu_tensors
def test_a_divisor_that_wraps_to_zero(target):
    ours = compiled(lambda t, x: t[(x % len(t)).long()], target, dynamic=None)
    x = tensor([3, 200], dtype=torch.uint8)
    assert ours(arange(100), x).tolist() == [3, 0]
    with pytest.raises(RuntimeError, match="ZeroDivision"):
        ours(arange(256), x)


def test_a_pad_that_crops_more_than_there_is(target):
    ours = compiled(lambda x: F.pad(x, (3, -6)), target, dynamic=True)
    with torch.device(device_of(target)):
        assert ours(arange(1.0, 8)).tolist() == [0, 0, 0, 1]
        with pytest.raises(RuntimeError, match="non-negative"):
            ours(arange(1.0, 6))


def find_gradient(function, x):
    x = x.clone().requires_grad_()
    function(x).sum().backward()
    return x.grad


FIRST, UNITS = zeros(4000, dtype=torch.long), ones(4000, dtype=bfloat16)
ROUNDINGS = {
    "scatter_add": (lambda x: x.new_zeros(1).scatter_add(0, FIRST, x), UNITS, 4000),
    "index_add": (lambda x: x.new_zeros(1, 1).index_add(0, FIRST, x[:, None]), UNITS, 4000),
    "mean": (lambda x: x.flip(0).mean(0, dtype=torch.half), tensor([7e4, 0, 0]), 23328),
    "floor_divide": (lambda x: (x // 3.0).flip(0), tensor([16777222.0]), 5592406),
    "clamp": (lambda x: 1 / x.flip(0).clamp(min=0), -zeros(64), -math.inf),
    "root": (lambda x: x.flip(0) ** 0.5, tensor([-math.inf]).half(), math.inf),
    "two_casts": (lambda x: x.float().bfloat16(), tensor([2**32 + 2**24 + 1]), 2**32),
}


@pytest.mark.parametrize("name", ROUNDINGS)
@on_cpu_tensors
def test_rounding(name, target):
    function, x, right = ROUNDINGS[name]
    assert compiled(function, target)(x).unique().tolist() == function(x).unique().tolist()
    assert function(x).unique().tolist() == [right]


@pytest.mark.parametrize(
    ("function", "right"),
    [(lambda x: x.index_select(1, FIRST), 4000), (lambda x: F.threshold(x.flip(0), 0.3, 5.0), 1)],
    ids=["index_select", "threshold"],
)
@on_cpu_tensors
def test_rounding_of_gradients(function, right, target):
    x = tensor([[0.3]], dtype=bfloat16)
    ours = compiled(function, target, fallback=True, singleton=True)
    assert find_gradient(ours, x).item() == find_gradient(function, x).item() == right


@pytest.mark.parametrize("dtype", [bfloat16, torch.float64, torch.int32], ids=str)
@pytest.mark.parametrize("target", fast_targets())
def test_floats_that_dynamo_passes_as_tensors(dtype, target, ran):
    def function(x, s, n):
        x = x.flip(0)
        return (
            x + s,
            x[2] - s,
            x * s,
            x / s,
            x > s,
            x == s,
            x[2] < s,
            x * (s / n),
            1 / x.clamp_min(s),
        )

    x = tensor([0.3, -0.0, 1, 3, 257, 2**24 + 1], dtype=torch.float64).to(dtype)
    ours = compiled(function, target, dynamic=True, fallback=True)
    for s in (0.3, 0.0, 1 + 2**-8 + 2**-40, 3 - 2**-40, 2.0**24):
        assert_same(ours, function, (x, s, 2**24 + 1), target)
    assert len({call.region.nodes[0].graph for call in ran}) == 1


def test_integers_divide_by_any_divisor(target):
    def function(x, y):
        return x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x // -3, x**y, x**5

    x, y = torch.cartesian_prod(arange(-9, 10), tensor([-7, -2, -1, 1, 2, 7])).t()
    assert_same(compiled(function, target), function, (x, y), target)


def embed(index):
    return td.torch.export(F.embedding, (tensor([0]), ones(4, 3)))(tensor([index]), ones(4, 3))


def test_a_negative_index_is_named():
    with pytest.raises(IndexError, match="-100"):
        embed(-100)


def test_errors_can_be_pickled():
    with pytest.raises(IndexError) as caught:
        embed(4)
    kinds = [td.Error, td.CompileError, td.ArgumentError, td.RunError]
    for error in [caught.value, *(kind("text") for kind in kinds)]:
        for other in (pickle.loads(pickle.dumps(error)), copy.deepcopy(error)):
            assert (type(other), other.args) == (type(error), error.args)


class Embeddings(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return embed(index)


def test_an_index_error_in_a_worker_reaches_the_parent():
    options = {"num_workers": 1, "timeout": 120, "multiprocessing_context": "fork"}
    with pytest.raises(IndexError, match="out of range"):
        list(torch.utils.data.DataLoader(Embeddings(), sampler=[0, 4], **options))


WIDE_ARITHMETIC = {
    "hash": lambda x, n: x.flip(0) + n * 2654435761 % 97,
    "shift": lambda x, n: x.roll(n * n // 7 % 5, 0),
    "size": lambda x, n: x.flip(0) + x.shape[0] ** 50 % 7,
}


@pytest.mark.parametrize("name", WIDE_ARITHMETIC)
def test_pythons_integers_do_not_wrap(name, target):
    ours = compiled(WIDE_ARITHMETIC[name], target, dynamic=True, fallback=True, singleton=True)
    for number in (5, 1700000000124, 6):
        assert_same(ours, WIDE_ARITHMETIC[name], (arange(6), number), target)


def test_a_product_of_items_does_not_wrap(target):
    def function(x, n):
        return x.flip(0) + n.item() * n.item() % 7

    x, n = arange(3, device=device_of(target)), tensor(2**40, device=device_of(target))
    assert_same(td.torch.export(function, (x, n), target=target), function, (x, n), target)


@pytest.mark.parametrize("numbers", [(0.0, -0.0, 2.0, 0.0), (2.0, -0.0, 0.0)], ids=str)
def test_the_sign_of_an_argument_that_is_zero(numbers):
    def function(x, number):
        return 1 / x.clamp(min=number).flip(0)

    ours = compiled(function, dynamic=True)
    for number in numbers:
        assert_same(ours, function, (-ones(3), number))
