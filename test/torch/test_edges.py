"""Each converter that computes, on the edge values of each dtype, with numbers of each kind.

Eager's vector and scalar loops can differ, so an element may agree with either. By default each op
takes one dtype. `TD_EDGES=all` takes all.
"""

import math
import os
import warnings

import machine
import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from oracle import device_of
from torch import tensor

aten = torch.ops.aten
IS_FULL = os.environ.get("TD_EDGES") == "all"
FLOATS = [torch.bfloat16, torch.float16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bool]
INTEGERS = [0, 1, -1, 2, -2, 3, 127, 128, -128, -129, 255, 256, -255, -256, 257, 2049, 39999, 70000]
INTEGERS += [2**31, -(2**31), 2**40 + 2**32 + 1, 2**63 - 1]
# Those beside a tie of f16 and of bf16 show a second rounding.
REALS = [0.0, -0.0, 0.3, 0.5, -0.5, 1.0, -1.0, 2.5, 3.0, -2.0, 127.5, 65519.0, 7e4, 1e-40, 1e39]
REALS += [1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, math.inf, -math.inf, math.nan]


def list_edges(name, dtype):
    if dtype == torch.bool:
        return tensor([False, True])
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        edges = (
            tensor([*INTEGERS, 7, -7, limits.min, limits.min + 1, limits.max]).to(dtype).unique()
        )
        return edges[1:] if name in TRAPPING and dtype.itemsize >= 4 else edges
    limits = torch.finfo(dtype)
    ends = [limits.max, limits.min, limits.tiny, limits.tiny * limits.eps, 1 + limits.eps]
    others = [1.5, -2.5, -0.3, 7.0, 0.9, 20.0, -100.0, 16777222.0, 1e-3]
    return tensor(REALS + ends + others, dtype=torch.float64).to(dtype)


def first(x):
    return torch.zeros(1, dtype=torch.long, device=x.device)


def mask(x):
    return torch.arange(len(x), device=x.device) % 2 == 0


def get_ops(names):
    return {name: getattr(aten, name) for name in names.split()}


def cast(dtype):
    """What a float outside an integer's range becomes is undefined."""

    def function(x):
        if x.is_floating_point() and not dtype.is_floating_point and dtype != torch.bool:
            x = torch.where(x.abs() < min(torch.iinfo(dtype).max, 1e18), x, 0)
        return x.to(dtype, copy=True)

    return function


# These may differ in the last places.
INEXACT = get_ops("exp exp2 expm1 log log2 log10 log1p erf sin cos tan tanh atan rsqrt sqrt")
INEXACT |= get_ops("sigmoid silu gelu") | {"gelu_tanh": lambda x: F.gelu(x, approximate="tanh")}
INEXACT |= get_ops("elu selu celu softplus mish log_sigmoid") | {
    "scaled_elu": lambda x: aten.elu(x, 0.3, 1.7, 0.9),
    "scaled_softplus": lambda x: aten.softplus(x, 0.3, 1.7),
}
# Of a gradient and an input.
INEXACT_GRADIENTS = get_ops("silu_backward mish_backward gelu_backward") | {
    "gelu_tanh_backward": lambda g, x: aten.gelu_backward(g, x, approximate="tanh"),
    "elu_backward": lambda g, x: aten.elu_backward(g, 0.3, 1.7, 0.9, False, x),
    "softplus_backward": lambda g, x: aten.softplus_backward(g, x, 0.3, 1.7),
    "glu_backward": lambda g, x: aten.glu_backward(g, torch.cat([torch.ones_like(x), x]), 0),
}
UNARY = INEXACT | get_ops("neg abs sign relu floor ceil trunc round reciprocal isnan isinf")
UNARY |= get_ops("hardsigmoid hardswish")
UNARY |= get_ops("logical_not bitwise_not") | {f"to_{str(x)[6:]}": cast(x) for x in DTYPES}
UNARY |= {
    "sum_of_one": lambda x: x[:, None].sum(1),
    "sum_in_half": lambda x: x[:, None].expand(-1, 2).sum(1, dtype=torch.half),
    "mean_in_half": lambda x: F.pad(x[:, None], (0, 3)).mean(1, dtype=torch.half),
    "mean_in_float": lambda x: F.pad(x[:, None], (0, 2)).mean(1, dtype=torch.float),
    "cumsum_of_one": lambda x: x[:, None].cumsum(1),
}
OPERATORS = get_ops("add sub rsub mul div floor_divide remainder fmod pow eq ne lt le gt ge")
OPERATORS |= get_ops("bitwise_and bitwise_or bitwise_xor clamp_min clamp_max") | {
    "div_trunc": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    "clamp": lambda x, y: x.clamp(y, y),
    "where": lambda x, y: torch.where(mask(x), x, y),
}
BINARY = OPERATORS | get_ops("maximum minimum atan2 logical_and logical_or logical_xor")
BINARY |= get_ops("hardsigmoid_backward hardswish_backward _prelu_kernel")
BINARY |= get_ops("sigmoid_backward tanh_backward") | {
    "prelu_backward": lambda g, x: aten._prelu_kernel_backward(g, x, x.flip(0))[0],
    "prelu_slope_backward": lambda g, x: aten._prelu_kernel_backward(g, x, x)[1],
    "elu_backward_of_result": lambda g, y: aten.elu_backward(g, 0.3, 1.7, 0.9, True, y),
    "log_sigmoid_backward": lambda g, x: aten.log_sigmoid_backward(g, x, torch.full_like(x, 0.3)),
    "glu": lambda x, y: aten.glu(torch.cat([x, y])),
    "add_scaled": lambda x, y: x.add(y, alpha=3),
    **{
        name: lambda x, y, name=name: getattr(torch.stack([x, y], 1), name)(1)
        for name in ("sum", "mean", "amax", "amin", "any", "all", "count_nonzero")
    },
    "cumsum": lambda x, y: torch.stack([x, y], 1).cumsum(1)[:, 1].clone(),
}
WITH_NUMBER = OPERATORS | {
    "number_times": lambda x, n: torch.mul(n, x),
    "number_over": lambda x, n: torch.div(n, x),
    "number_modulo": lambda x, n: torch.remainder(n, x),
    "number_to_the": lambda x, n: torch.pow(n, x),
    "alpha": lambda x, n: x.add(x, alpha=n),
    "negated_alpha": lambda x, n: x.sub(x, alpha=n),
    "hardtanh": lambda x, n: aten.hardtanh(x, -1, n),
    "threshold_backward": lambda x, n: aten.threshold_backward(torch.ones_like(x), x, n),
    "threshold": lambda x, n: aten.threshold(x, n, 1),
    "threshold_value": lambda x, n: aten.threshold(x, 1, n),
    "hardtanh_backward": lambda x, n: aten.hardtanh_backward(torch.ones_like(x), x, -1, n),
    "leaky_relu": aten.leaky_relu,
    "leaky_relu_backward": lambda x, n: aten.leaky_relu_backward(x.abs(), x, n, True),
    "masked_fill": lambda x, n: x.masked_fill(mask(x), n),
    "index_fill": lambda x, n: x.index_fill(0, first(x), n),
    "index_add": lambda x, n: x.index_add(0, first(x), torch.ones_like(x[:1]), alpha=n),
    "scatter": lambda x, n: aten.scatter.value(x, 0, first(x), n),
    "pad": lambda x, n: aten.constant_pad_nd(x, (1, 0), n)[:-1].clone(),
    "full": lambda x, n: torch.full_like(x, n),
    "fill": lambda x, n: aten.fill(x, n),
    "copy": lambda x, n: x.clone().copy_(n),
}
# These take no tensor for their number.
PARAMETERS = {"alpha", "negated_alpha", "hardtanh", "threshold_backward", "index_add", "scatter"}
PARAMETERS |= {"pad", "full", "threshold", "threshold_value", "hardtanh_backward", "leaky_relu"}
PARAMETERS |= {"leaky_relu_backward"}
APPROXIMATE = {*INEXACT, *INEXACT_GRADIENTS, "pow", "number_to_the", "atan2", "glu"}
# Eager ends the process where these divide the least integer by -1.
TRAPPING = {"div_trunc", "remainder", "fmod"}
# Its vector loop gives NaN where a quotient of floats overflows.
DIVIDING = {"remainder", "fmod", "floor_divide", "number_modulo"}
# Which of two zeros is the larger depends on eager's loop.
UNSIGNED_ZEROS = {"maximum", "minimum", "amax", "amin", "clamp", "clamp_min", "clamp_max"}


def spread(x):
    """Eager takes its scalar loop for this."""
    is_long = isinstance(x, torch.Tensor) and x.ndim == 1
    return torch.stack([x, x], 1)[:, 0] if is_long else x


def find_matches(name, ours, eager, with_tensors):
    assert (ours.dtype, ours.shape) == (eager.dtype, eager.shape)
    if not ours.is_floating_point():
        return ours == eager
    same = ours == eager
    if not (name in UNSIGNED_ZEROS and with_tensors):
        same &= ours.signbit() == eager.signbit()
    if name in APPROXIMATE:
        limits = torch.finfo(ours.dtype)
        places = 1 if ours.itemsize == 2 else 8
        # The error of eager's erf is an absolute one, and gelu cancels.
        least = limits.eps if "gelu" in name or name == "erf" else limits.tiny
        close = torch.isclose(ours.double(), eager.double(), places * limits.eps, least)
        same |= close & (ours != eager)
    return same | (ours.isnan() & eager.isnan())


def compare(name, ours, function, *arguments):
    """`ours` gives our result. It must raise where eager does."""
    try:
        expected = [function(*arguments), function(*map(spread, arguments))]
    except (RuntimeError, OverflowError, TypeError):
        with pytest.raises((RuntimeError, OverflowError, TypeError, td.CompileError)):
            ours()
        return
    result = ours()
    with_tensors = isinstance(arguments[-1], torch.Tensor)
    in_vectors, one_by_one = (find_matches(name, result, x, with_tensors) for x in expected)
    wrong = (~(in_vectors | one_by_one)).flatten()
    if name in DIVIDING:
        # An operand of another dtype is copied first, which closes its gaps.
        for place in wrong.nonzero().flatten().tolist():
            alone = function(*(x[place] if getattr(x, "ndim", 0) else x for x in arguments))
            wrong[place] = ~find_matches(name, result[place], alone, with_tensors)
    columns = (*arguments, result, *expected)
    assert not wrong.any(), "arguments, ours and eager's: " + str(
        [x.flatten()[wrong][:4].tolist() if getattr(x, "ndim", 0) else x for x in columns]
    )


def export(function, target, *arguments):
    """An op that eager refuses may fail as it is traced, which each call then repeats."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "a region is left")
            options = {"target": target, "singleton": True, "cache": False}
            return td.torch.export(function, arguments, **options)
    except (RuntimeError, TypeError, ValueError, AssertionError, td.CompileError) as error:
        message = str(error)

    def fail(*arguments):
        raise RuntimeError(message)

    return fail


def choose(ops):
    """Mostly floats, and others for each op."""
    pool = DTYPES if IS_FULL else [*FLOATS[:3], torch.int8, *FLOATS[:2], torch.uint8]
    chosen = [
        pytest.param(name, dtype, id=f"{name}-{str(dtype)[6:]}")
        for place, name in enumerate(ops)
        for dtype in (pool if IS_FULL else [pool[place % len(pool)]])
    ]
    return pytest.mark.parametrize(("name", "dtype"), chosen)


def lengthen(x, target):
    """So that each value meets eager's vector loop, and ours, and our loop over the rest."""
    return torch.cat([x.repeat(-(-128 // len(x))), x]).to(device_of(target))


@choose(UNARY)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_one_tensor(name, dtype, target):
    function, x = UNARY[name], lengthen(list_edges(name, dtype), target)
    compare(name, lambda: export(function, target, x)(x), function, x)


@choose(INEXACT_GRADIENTS)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_a_gradient(name, dtype, target):
    function, x = INEXACT_GRADIENTS[name], lengthen(list_edges(name, dtype), target)
    gradient = torch.full_like(x, 0.75)
    compare(name, lambda: export(function, target, gradient, x)(gradient, x), function, gradient, x)


@choose(BINARY)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_two_tensors(name, dtype, target):
    function, edges = BINARY[name], list_edges(name, dtype)
    x, y = (lengthen(z, target) for z in torch.cartesian_prod(edges, edges).t())
    ours = export(function, target, x, y)
    compare(name, lambda: ours(x, y), function, x, y)
    if not dtype.is_floating_point:
        y = y.masked_fill(y == 0, 1)
        compare(name, lambda: ours(x, y), function, x, y)


@pytest.mark.parametrize("numbers", [INTEGERS, REALS, [False, True]], ids=["int", "float", "bool"])
@choose(WITH_NUMBER)
@pytest.mark.parametrize("target", machine.fast_targets())
@pytest.mark.sweep
def test_a_number_of_each_kind(name, dtype, numbers, target):
    function, x = WITH_NUMBER[name], lengthen(list_edges(name, dtype), target)
    held = tensor(numbers, dtype=torch.float64 if numbers is REALS else None, device=x.device)
    # PyTorch's tracer branches on a bool, and on some factors.
    is_traceable = held.dtype != torch.bool and name not in ("negated_alpha", "index_add")
    symbolic = is_traceable and export(lambda x, n: function(x, n.item()), target, x, held[0])
    with_tensor = None if name in PARAMETERS else export(function, target, x, held[0])
    for number, boxed in zip(numbers, held, strict=True):
        if symbolic:
            compare(name, lambda: symbolic(x, boxed), function, x, number)  # noqa: B023
        if with_tensor:
            compare(name, lambda: with_tensor(x, boxed), function, x, boxed)  # noqa: B023

    # One region has all the literals that eager takes.
    taken = [number for number in numbers if is_taken(function, x, number)]
    results = export(lambda x: [function(x, number) for number in taken], target, x)(x)
    for number, result in zip(taken, results, strict=True):
        compare(name, lambda: result, function, x, number)  # noqa: B023
    for number in [number for number in numbers if not is_taken(function, x, number)][:3]:
        compare(name, lambda: export(function, target, x, number)(x, number), function, x, number)  # noqa: B023


POWERS_AND_ANGLES = {
    "negative_base": lambda x: (-1.5) ** x,
    "negative_base_of_a_size": lambda x: x.flip(0) * (-2) ** (len(x) // 64),
    "base_of_two_to_the_n": lambda x: (2**20) ** x,
    "exponent_between_floats": lambda x: (x * 1e29) ** 1.1,
    "odd_exponent_between_floats": lambda x: (-x) ** (2**24 + 1),
    "angle_of_padding": lambda x: (y := F.pad(x, (8, 0))).atan2(-y),
}


@pytest.mark.parametrize("name", POWERS_AND_ANGLES)
@pytest.mark.parametrize("fallback", [False, True])
def test_constants_that_tempt_a_rewrite(name, fallback):
    function, x = POWERS_AND_ANGLES[name], torch.arange(8, 136) / 32
    options = {"fallback": fallback}
    ours = torch.compile(function, backend="tensor_dialect", dynamic=True, options=options)
    compare("pow", lambda: ours(x), function, x)


def is_taken(function, *arguments):
    try:
        function(*arguments)
    except (RuntimeError, OverflowError, TypeError):
        return False
    return True
