"""Conversions between types, and quantization."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import helper

from ..._ir import ElementType, Scalar, Tensor, Unsupported
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.elements import F8E4M3FN, F8E5M2, F32, I32, U8, Kind
from ..._programs import get_element
from .._graph import get_dtype
from .._registry import FOLDERS, converter, expand
from .._values import Value
from .codes import INTEGER_RANGES, MINIFLOATS, decode, encode

# The largest finite value of each 8-bit float.
LARGEST = {F8E4M3FN: 448.0, F8E5M2: 57344.0}


def read_type(code: int) -> ElementType:
    return get_element(get_dtype(code))


def convert(x: Scalar, dtype: ElementType, saturate: int = 1, round_mode: str = "up") -> Scalar:
    if Kind.COMPLEX in (x.element.kind, dtype.kind):
        raise Unsupported("it converts complex numbers")
    x = x.cast(F32) if x.dtype in LARGEST else decode(x) if x.element.kind is Kind.CODE else x
    if dtype.kind is Kind.CODE:
        return encode(x, dtype, bool(saturate), round_mode)
    if dtype not in LARGEST:
        return x.to(dtype)
    x = x.to(F32)
    return (x.minimum(LARGEST[dtype]).maximum(-LARGEST[dtype]) if saturate else x).cast(dtype)


@converter("Cast", moves=True)
def cast(
    b: ArrayBuilder, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up"
) -> Tensor:
    dtype = read_type(to)
    return x if x.dtype == dtype else b.map(convert, x, dtype, saturate, round_mode)


@converter("CastLike", moves=True)
def cast_like(
    b: ArrayBuilder, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up"
) -> Tensor | Value:
    if x.is_free and (folded := FOLDERS["Cast"](b, x, to=get_code(like.dtype))):
        return folded[0]  # type: ignore[no-any-return]
    return cast(b, x.tensor, to=get_code(like.dtype), saturate=saturate, round_mode=round_mode)


def get_code(dtype: ElementType) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype.name)))


@converter("BitCast", moves=True)
def bit_cast(b: ArrayBuilder, x: Tensor, *, to: int) -> Tensor:
    dtype = read_type(to)
    if dtype.itemsize != x.element.itemsize:
        raise ValueError(f"{x.dtype} and {dtype} differ in width")
    if dtype != x.dtype and Kind.COMPLEX in (dtype.kind, x.element.kind):
        raise Unsupported("it takes the bits of complex numbers")
    return b.bitcast(x, dtype)


def spread(b: ArrayBuilder, parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point, made to broadcast to `x`."""
    if parameter.rank == 0 or (not block_size and b.sizes.is_equal(math.prod(parameter.shape), 1)):
        return moves.drop(b, parameter, range(parameter.rank))
    dim = normalize_axis_index(axis, x.rank)
    if block_size:
        return b.narrow(moves.repeat(b, parameter, dim, block_size), dim, 0, x.shape[dim])
    return moves.along(b, b.require_shape(parameter, (x.shape[dim],), "a scale"), dim, x.rank)


@converter("QuantizeLinear", moves=True)
def quantize(
    b: ArrayBuilder,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    output_dtype: int = 0,
    precision: int = 0,
) -> Tensor:
    dtype = zero.dtype if zero else read_type(output_dtype) if output_dtype else U8
    exact = read_type(precision) if precision else scale.dtype if scale.element.is_float else F32

    def formula(element: Scalar, step: Scalar, offset: Scalar) -> Scalar:
        offset, step = convert(offset, F32), convert(step, exact)
        steps = (element.to(exact).to(widen(exact)) / step).to(exact).to(F32)
        if dtype.is_float or dtype.name in MINIFLOATS:
            return convert(steps + offset if zero else steps, dtype, saturate)
        least, most = INTEGER_RANGES.get(dtype.name, dtype.integer_range)
        return convert((steps.apply("math.roundeven") + offset).minimum(most).maximum(least), dtype)

    parameters = (spread(b, y, x, axis, block_size) for y in (scale, zero or b.full([], 0, I32)))
    return b.apply(formula, x, *parameters)


@converter("DequantizeLinear", moves=True)
def dequantize(
    b: ArrayBuilder,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = read_type(output_dtype) if output_dtype else scale.dtype

    def formula(element: Scalar, step: Scalar, offset: Scalar) -> Scalar:
        return ((convert(element, F32) - convert(offset, F32)) * convert(step, F32)).to(dtype)

    parameters = (spread(b, y, x, axis, block_size) for y in (scale, zero or b.full([], 0, I32)))
    return b.apply(formula, x, *parameters)


expand("DynamicQuantizeLinear", "Pack", "Unpack")
