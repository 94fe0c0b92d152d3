"""Probes eager PyTorch for the behaviour that differs between its versions."""

import math
from functools import cache
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._python_dispatch import _disable_current_modes


def convert(value: bool | int | float, dtype: torch.dtype) -> Any:
    """What a number becomes in a tensor of `dtype`. Nothing is checked."""
    with unset_fake_temporarily(), _disable_current_modes():
        return torch.tensor(value, dtype=find_python_dtype(value), device="cpu").to(dtype).item()


def find_python_dtype(value: bool | int | float) -> torch.dtype:
    """The dtype that has every number of this Python type."""
    if isinstance(value, bool):
        return torch.bool
    return torch.int64 if isinstance(value, int) else torch.float64


@cache
def rounds_doubles_once(dtype: torch.dtype) -> bool:
    """Whether an f64 becomes the nearest number of `dtype`, and not the one nearest to its f32."""
    return bool(convert(1 + torch.finfo(dtype).eps / 2 + 2**-40, dtype) > 1)


@cache
def saturates(dtype: torch.dtype) -> bool:
    """Whether a number that is too large for `dtype` becomes its largest one."""
    return math.isfinite(convert(math.inf, dtype))


@cache
def clamp_accepts_wide_bounds() -> bool:
    """Whether `clamp` takes an upper bound above every integer of the dtype, or a lower below."""
    with unset_fake_temporarily(), _disable_current_modes():
        try:
            torch.zeros(1, dtype=torch.int8, device="cpu").clamp(-300, 300)
        except RuntimeError:
            return False
    return True
