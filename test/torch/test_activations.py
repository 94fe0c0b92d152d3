"""Activations and their gradients are compiled, and as close to the truth as eager's."""

import machine
import pytest
import torch
import torch.nn.functional as F
from oracle import compiled, device_of

NAMES = ["celu", "elu", "gelu", "glu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu"]
NAMES += ["logsigmoid", "mish", "relu6", "selu", "silu", "softplus"]
ACTIVATIONS = {name: getattr(F, name) for name in NAMES}
ACTIVATIONS |= {
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "prelu": lambda x: F.prelu(x, x.new_full((1,), 0.25)),
    "threshold": lambda x: F.threshold(x, 0.25, -1),
}


def run(function, x):
    x = x.detach().requires_grad_()
    result = function(x)
    return result.detach(), torch.autograd.grad(result, x, torch.full_like(result, 0.75))[0]


def measure_error(result, truth):
    """In units in the last place. The formulas cancel near 0, so there it is that of 1/2."""
    unit = torch.finfo(result.dtype).eps * 2 ** truth.abs().clamp(min=0.5).log2().floor()
    return ((result.double() - truth).abs() / unit).max().item()


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_accuracy(name, target):
    function = ACTIVATIONS[name]
    x = torch.linspace(-12, 12, 1 << 16, device=device_of(target)).view(-1, 2)
    ours = run(compiled(function, target), x)
    for result, eager, truth in zip(ours, run(function, x), run(function, x.double()), strict=True):
        assert measure_error(result, truth) <= measure_error(eager, truth) + 2
