"""The builder that converters get."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from ... import _ir
from ..._ir import Body, Index, Scalar, Shape, Size, Tensor, to_int_if_constant
from .._core.sizes import read_shape
from .._failures import NEEDS
from .dtypes import check_arithmetic
from .scalars import EagerScalarWriter, convert_element, convert_unchecked, find_dtype, fits
from .sizes import SympySizeWriter


class Builder(_ir.Builder):
    """Each method writes ops, and returns their result. Dtypes are PyTorch's, sizes are ints or
    sympy expressions, and numbers are converted and checked as in eager PyTorch."""

    host_checks = NEEDS
    sizes: SympySizeWriter

    def __init__(self, shape_env: Any, request: Callable[[Any], Index]) -> None:
        """`request` gives the value of a symbol that is the size of no tensor so far."""
        super().__init__(SympySizeWriter(EagerScalarWriter(Body()), shape_env, request))
        # What PyTorch's tracer gave for the node that is being converted.
        self.result: Any = None

    @property
    def shape(self) -> Shape:
        """The shape of the node's result."""
        return read_shape(self.result.shape)

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the node's result."""
        return self.result.dtype

    def make_results(self, make: Callable[[int], Tensor]) -> list[Tensor]:
        """For a node with several results. `make` gets each one's number, and `shape` and `dtype`
        are then that one's."""
        results, values = self.result, []
        for number, result in enumerate(results):
            self.result = result
            values.append(make(number))
        self.result = results
        return values

    def op(self, text: str, dtype: torch.dtype, shape: Sequence[Size | None]) -> Tensor:
        """Any op with one tensor result, for users' converters. `$type` in the text stands for the
        result's type, and None in the shape for a size that is known only once the op has run."""
        op = text.replace("$type", self.format_type(dtype, shape))
        return self.declare(self.body.emit(self._located(op)), dtype, shape)

    def convert(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """As `cast`, and to or from an 8-bit float too. Eager has those conversions only in `to`
        and `copy_`, so the other ops must refuse them."""
        return x if x.dtype == dtype else self.map(convert_element, x, dtype)

    # A `value` is a Python number, a size or a `Scalar`, such as the element of a tensor of rank 0.

    def number(self, value: Any, dtype: torch.dtype) -> Scalar:
        """As eager converts the value of a fill: one that `dtype` cannot hold is an error."""
        return self.coerce(self.check(value, dtype), dtype)

    def coerce(self, value: Any, dtype: torch.dtype) -> Scalar:
        """As eager converts an operand of arithmetic: integers wrap, and floats overflow."""
        value = to_int_if_constant(value)
        if isinstance(value, (Scalar, sympy.Expr)):
            return super().number(value, dtype)
        return self.scalars.literal(convert_unchecked(value, dtype), dtype)

    def check(self, value: Any, dtype: torch.dtype) -> Any:
        """Only the check of `number`. Returns `value`, which may be a tensor of rank 0 too."""
        if isinstance(value, Tensor):
            return value if value.dtype == dtype else self.map(self.number, value, dtype)
        check_arithmetic(dtype)
        source = find_dtype(value)
        self.require_of(value, lambda x: fits(x, source, dtype), f"a number that fits {dtype}")
        return value

    def require_of(self, value: Any, test: Callable[[Any], Any], need: str) -> None:
        """`test` takes a Python number or a `Scalar`, and gives a bool or a `Scalar`. A size is
        tested once on the host, even within `map`."""
        value = to_int_if_constant(value)
        if not isinstance(value, sympy.Expr):
            return self.require(test(value), need)
        with self.body.in_entry_block():
            self.require(test(self.coerce(value, torch.int64)), need)
