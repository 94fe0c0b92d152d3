"""Conversions to and from the 8-bit floats, against eager's bits."""

import machine
import pytest
import tensor_dialect as td
import torch
from oracle import device_of

on_each_format = pytest.mark.parametrize(
    "narrow", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str
)
on_each_target = pytest.mark.parametrize("target", machine.targets())
OTHERS = [torch.float32, torch.float64, torch.int32, torch.int64, torch.int8, torch.bool]


def check(function, target, *arguments):
    """NaNs are all alike."""
    arguments = [x.to(device_of(target)) for x in arguments]
    ours = td.torch.export(function, arguments, target=target, fallback=False)(*arguments)
    for result, expected in zip(ours, function(*arguments), strict=True):
        assert (result.dtype, result.stride()) == (expected.dtype, expected.stride())
        result, expected = result.double(), expected.double()
        torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
        assert ((result.signbit() == expected.signbit()) | expected.isnan()).all()


def list_all(dtype):
    bits = 8 * dtype.itemsize
    patterns = torch.arange(2**bits).to(torch.int16 if bits == 16 else torch.int8)
    return patterns.view(dtype)


@on_each_format
@on_each_target
def test_from_every_16_bit_float(narrow, target):
    inputs = list_all(torch.float16), list_all(torch.bfloat16)
    check(lambda *inputs: [x.to(narrow) for x in inputs], target, *inputs)


@on_each_format
@on_each_target
def test_from_beside_each_tie(narrow, target):
    values = list_all(narrow).double().nan_to_num(0, 0, 0).unique()
    ties = torch.cat([(values[1:] + values[:-1]) / 2, torch.tensor([464, 480, 61440, 1e30])])
    near = torch.cat([ties * (1 + error) for error in (0, 2**-23, -(2**-23), 2**-40, -(2**-40))])
    inputs = [
        near.to(dtype) if dtype.is_floating_point else ties[:-1].long().to(dtype)
        for dtype in OTHERS
    ]
    check(lambda *inputs: [x.to(narrow) for x in inputs], target, *inputs)


@on_each_format
@on_each_target
def test_every_value_to_each_float(narrow, target):
    dtypes = [torch.float8_e4m3fn, torch.float8_e5m2, torch.half, torch.bfloat16, *OTHERS[:2]]
    check(lambda x: [x.to(dtype, copy=True) for dtype in dtypes], target, list_all(narrow))


@on_each_format
@on_each_target
def test_to_integers(narrow, target):
    x = torch.arange(-100, 100, 0.3).to(narrow)
    check(lambda x: [x.to(dtype) for dtype in OTHERS[2:]], target, x)


@on_each_format
def test_a_nan_is_true(narrow):
    check(lambda x: [x.bool()], "cpu", list_all(narrow))


@on_each_target
def test_a_quantization_and_its_transposed_copy(target):
    def quantize(x):
        q = (x.float() * 64).clamp(-448, 448).to(torch.float8_e4m3fn)
        return q, q.t().contiguous(), x.new_empty(x.shape).copy_(q)

    check(quantize, target, torch.randn(37, 45, dtype=torch.bfloat16))


def test_arithmetic_stays_with_eager():
    x = torch.ones(4).to(torch.float8_e4m3fn)
    found = td.torch.explain(lambda x: x.flip(0).sum(), x)
    assert "it computes with torch.float8_e4m3fn" in str(found)
