"""Reductions along rows and their uses: values, gradients, and the kernels that they take."""

import math

import machine
import numpy as np
import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from oracle import assert_same, compiled, describe_storage, device_of

pytestmark = pytest.mark.usefixtures("without_replay")
aten = torch.ops.aten


def ramp(x, dim):
    return torch.linspace(0.5, 1.5, x.shape[dim], device=x.device).to(x.dtype)


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:], x[0].flatten()[: x.shape[-1]], None)


def quantize(x):
    scale = x.abs().amax(-1, keepdim=True) / 100
    return (x / scale).round().to(torch.int8), scale


# Each with the shapes that reach its schedules.
PROGRAMS = {
    "short": (lambda x: x.softmax(-1), (70, 3)),
    "short_planes": (lambda x: x.log_softmax(1), (2, 5, 40)),
    "short_norm": (layer_norm, (50, 8)),
    "odd": (lambda x: x.softmax(-1), (9, 21)),
    "warp": (layer_norm, (19, 256)),
    "block": (lambda x: x.log_softmax(-1), (3, 4096)),
    "long": (lambda x: x.softmax(-1), (2, 140_000)),
    "long_odd": (lambda x: x.logsumexp(-1), (2, 70_001)),
    "whole": (lambda x: (x - x.mean()) / x.std(), (150, 1000)),
    "outer": (lambda x: x.softmax(0), (40, 300)),
    "outer_long": (lambda x: torch.var_mean(x, 0), (5000, 40)),
    "turned_before": (lambda x: F.layer_norm(x.mT, x.shape[1:2]), (2, 24, 50)),
    "turned_after": (lambda x: layer_norm(x).mT.contiguous(), (2, 50, 24)),
    "two_loops": (lambda x: x / x.abs().sum((0, 2), keepdim=True), (6, 5, 28)),
    "groups": (lambda x: F.group_norm(x, 2, x[0, :, 0], x[1, :, 0]), (3, 6, 20)),
    "rms": (lambda x: F.rms_norm(x, x.shape[-1:], x[0], 1e-5), (7, 96)),
    "normalize": (lambda x: F.normalize(x, dim=1), (7, 100)),
    "product": (lambda x: (1 + x / 64).prod(1), (7, 100)),
    "gathered": (lambda x: x[torch.arange(5, device=x.device) * 2].softmax(1), (9, 64)),
}


def assert_as_accurate(ours, eager, exact):
    """Our largest error against eager's, in units of the last place of the largest result."""
    unit = torch.finfo(ours.dtype).eps * exact.abs().max()
    assert (ours - exact).abs().max() <= (eager - exact).abs().max() + 2 * unit


@pytest.mark.parametrize("name", PROGRAMS)
def test_values(name, target):
    function, shape = PROGRAMS[name]
    # Each program takes one form, and each target another.
    turn = list(PROGRAMS).index(name) + (target != "cpu")
    for dynamic, dtype in [(turn % 2 == 0, torch.float32), (False, torch.bfloat16)][: 1 + turn % 2]:
        x = torch.randn(shape, device=device_of(target)).to(dtype)
        options = {"target": target, "dynamic": dynamic, "fallback": False}
        results = td.torch.export(function, (x,), **options)(x), function(x), function(x.double())
        assert describe_storage(results[0], x) == describe_storage(results[1], x)
        for triple in zip(*(r if isinstance(r, tuple) else [r] for r in results), strict=True):
            assert_as_accurate(*triple)


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "gathered"])
def test_one_kernel_and_no_temporary(name):
    function, shape = PROGRAMS[name]
    found = td.torch.explain(function, torch.randn(shape), target="cuda", fallback=False)
    assert (found.kernels, found.host_waits) == (1, 0)


@pytest.mark.parametrize("length", [5, 40, 20_000])
@pytest.mark.parametrize("function", [torch.softmax, torch.logsumexp, aten._safe_softmax])
def test_rows_that_are_not_finite(function, length, target):
    x = torch.randn(7, length)
    x[0], x[1, :-1], x[2, 1], x[3, 2], x[4, -1] = -math.inf, -math.inf, math.inf, math.nan, 1e30
    x[5, :2] = math.inf
    assert_same(
        compiled(lambda x: function(x, 1), target), lambda x: function(x, 1), [x], target, False
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64, torch.int8])
def test_the_first_extreme_or_the_first_nan(dtype, target):
    def function(x):
        return x.argmax(1), x.min(1).indices, x.argmin(), x[:, :5].max(1).indices, x.argmax(0)

    x = torch.randint(-2, 3, (20, 50)).to(dtype)
    if dtype.is_floating_point:
        x[0], x[0, ::2], x[1, 30], x[1, 40], x[2] = 0.0, -0.0, -math.nan, math.nan, -math.inf
    assert_same(compiled(function, target), function, [x], target)


def test_a_variance_far_from_zero():
    x = torch.randn(4, 3000) + 1e5
    for function in (lambda x: x.var(1), lambda x: F.layer_norm(x, x.shape[1:])):
        ours = td.torch.export(function, (x,), fallback=False)(x)
        assert_as_accurate(ours, function(x), function(x.double()))


def test_a_variance_whose_first_element_is_far_from_the_rest(target):
    x = torch.randn(4, 30_000, device=device_of(target))
    x[0, 0], x[1, 0], x[2] = 1e6, -1e18, 0.1
    ours = td.torch.export(lambda x: x.var(1), (x,), target=target, fallback=False)(x)
    torch.testing.assert_close(ours, x.double().var(1).float(), rtol=3e-7, atol=1e-15)


@pytest.mark.parametrize("length", [5, 768, 20_011])
def test_the_norm_of_a_constant_row_is_zero(length, target):
    x = torch.tensor([[1000.1], [12345.678], [3700], [1e9]]).repeat(1, length).to(device_of(target))
    ours = td.torch.export(
        lambda x: F.layer_norm(x, x.shape[1:]), (x,), target=target, singleton=True
    )
    assert not ours(x).any()


def test_quantized_rows_are_eagers(target):
    assert_same(compiled(quantize, target), quantize, [torch.randn(9, 384)], target)


@pytest.mark.parametrize("schedule", ["", "rows_long:part_elements=64:loads=1"])
def test_rows_of_any_length_in_one_function(schedule, target):
    def function(x):
        return x.softmax(1), x.amax(1)

    ours = compiled(function, target, dynamic=True, schedule=schedule, specialize_after=0)
    for shape in [(5, 7), (300, 4), (2, 1024), (3, 4100), (2, 33_000), (70, 130)]:
        assert_same(ours, function, [torch.randn(shape)], target, exact=False)


def test_sums_do_not_depend_on_the_threads():
    x = torch.randn(3, 200_000)
    ours = td.torch.export(lambda x: x.softmax(1), (x,), fallback=False)
    alone = ours(x)
    torch.set_num_threads(2)
    assert torch.equal(ours(x), alone)


LAYERS = {
    "softmax": lambda x, w, b: x.softmax(1) * w[:, None],
    "log_softmax": lambda x, w, b: x.log_softmax(2),
    "layer_norm": lambda x, w, b: F.layer_norm(x.mT, w.shape, w, b),
    "layer_norm_without_bias": lambda x, w, b: F.layer_norm(x.mT, w.shape, w),
    "group_norm": lambda x, w, b: F.group_norm(x, 4, w, b),
    "group_norm_of_pixels": lambda x, w, b: F.group_norm(
        x[..., None].contiguous(memory_format=torch.channels_last), 4, w, b
    ),
    "instance_norm": lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    "batch_norm": lambda x, w, b: F.batch_norm(x, b.detach() * 2, ramp(x, 1), w, b),
    "rms_norm": lambda x, w, b: F.rms_norm(x.mT, w.shape, w),
    "product": lambda x, w, b: (x.relu() + (x < -0.1)).prod(2),
    "spread": lambda x, w, b: x.var(2) + x.std(2) + x.logsumexp(2) + x.max(2).values,
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_gradients(name, target):
    def run(function):
        leaves = [x.clone().requires_grad_() for x in arguments]
        y = function(*leaves)
        y.backward(torch.linspace(-1, 2, y.numel(), device=y.device).sin().view(y.shape))
        return y, [x.grad for x in leaves]

    arguments = [torch.randn(s, device=device_of(target)) for s in ((3, 20, 24), (20,), (20,))]
    dynamic = list(LAYERS).index(name) % 3 == 0
    ours = compiled(LAYERS[name], target, dynamic, fallback=name == "batch_norm", singleton=True)
    torch.testing.assert_close(run(ours), run(LAYERS[name]), rtol=1e-4, atol=1e-4)


def test_the_fused_rms_norm_of_cuda():
    def function(x, weight, gradient):
        y, scale = aten._fused_rms_norm(x, weight.shape, weight, 1e-5)
        return y, *aten._fused_rms_norm_backward(gradient, x, [40], scale, weight, [True, True])

    x, weight, gradient = torch.randn(6, 40), torch.randn(40), torch.randn(6, 40)
    ours = td.torch.export(function, (x, weight, gradient), fallback=False)(x, weight, gradient)
    y = F.rms_norm(x.requires_grad_(), [40], weight.requires_grad_(), 1e-5)
    torch.testing.assert_close(ours, (y, *torch.autograd.grad(y, (x, weight), gradient)))


def test_a_variant_for_sizes_keeps_its_rows_in_one_pass():
    x = torch.randn(64, 2048)
    text = td.torch.export(lambda x: x.softmax(-1), (x,), dynamic=True, singleton=True).mlir
    function = td.compile(text, specialize_after=1)
    for _ in range(3):
        torch.testing.assert_close(function(x), x.softmax(-1))
    assert function.statistics.variants == 2
    assert function.statistics.peak_bytes < 1.5 * x.nbytes


@pytest.mark.parametrize("dim", [0, 1])
def test_linalg_softmax(dim, target):
    text = f"""func.func @main(%x: tensor<40x70xf32>) -> tensor<40x70xf32> {{
      %room = tensor.empty() : tensor<40x70xf32>
      %y = linalg.softmax dimension({dim}) ins(%x : tensor<40x70xf32>)
          outs(%room : tensor<40x70xf32>) -> tensor<40x70xf32>
      return %y : tensor<40x70xf32>
    }}"""
    x = torch.randn(40, 70) * 30
    torch.testing.assert_close(td.compile(text, target)(x), x.softmax(dim))


def test_empty_rows_with_a_stride_of_zero_are_not_read(target):
    text = """func.func @main(%x: tensor<?x2xf32> {td.layout = #td.layout<strides = [0, -4]>})
        -> tensor<?x2xf32> {
      %first = arith.constant 0 : index
      %length = tensor.dim %x, %first : tensor<?x2xf32>
      %room = tensor.empty(%length) : tensor<?x2xf32>
      %y = linalg.softmax dimension(0) ins(%x : tensor<?x2xf32>)
          outs(%room : tensor<?x2xf32>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }"""
    function = td.compile(text, target, specialize_after=0)
    for length in (0, 4):
        x = np.broadcast_to(np.arange(8, dtype=np.float32)[::-4], (length, 2))
        np.testing.assert_array_equal(function(x), np.full((length, 2), 0.25))
