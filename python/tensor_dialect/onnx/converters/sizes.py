"""Arithmetic on shapes, which the host does with no kernel."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._ir import ElementType, Number, Scalar, Size
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.arrays.formulas import modulo
from ..._ir.arrays.moves import FAR
from ..._ir.elements import BOOL, F32, F64, I32, I64
from ..._programs import get_dtype, get_element
from .._graph import read_tensor
from .._registry import FOLDERS, converter, folder
from .._values import MOST_ELEMENTS, Elements, Value, as_size, to_elements
from .casts import read_type
from .elementwise import FORMULAS
from .shapes import read_ranges

HOST_TYPES = (BOOL, I32, I64, F32, F64)
Folded = tuple[Value, ...] | None


@converter("Shape", moves=True)
def shape_of(b: ArrayBuilder, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    sizes = x.shape[start:end]
    return Value.of_elements(x.writer, I64, to_elements(sizes, (len(sizes),)))


@converter("Size", moves=True)
def size_of(b: ArrayBuilder, x: Value) -> Value:
    return Value.of_elements(x.writer, I64, to_elements([math.prod(x.shape)], ()))


def give(like: Value, elements: Any, dtype: ElementType | None = None) -> Folded:
    if not isinstance(elements, np.ndarray):
        elements = to_elements([elements], ())
    if elements.size > MOST_ELEMENTS or not (dtype or like.dtype).has_arithmetic:
        return None
    return (Value.of_elements(like.writer, dtype or like.dtype, elements),)


def read_integers(x: Value | None) -> Any:
    """An array of them, if they are plain constants."""
    is_plain = x is not None and all(isinstance(item, int) for item in x.elements.flat)
    return x.elements.astype(np.int64) if x is not None and is_plain else None


def moves_by(op: str, move: Callable[..., Elements]) -> None:
    """For an op whose second operand is a list of integers."""

    @folder(op)
    def fold(b: ArrayBuilder, x: Value, given: Value | None = None, **attributes: Any) -> Folded:
        numbers = read_integers(given)
        if numbers is None or (op != "Gather" and abs(numbers).max(initial=0) > MOST_ELEMENTS):
            return None
        return (
            None
            if op in ("Expand", "Tile") and abs(numbers).prod(dtype=float) > MOST_ELEMENTS
            else give(x, move(x.elements, numbers, **attributes))
        )


def reshape(x: Elements, shape: Any, allowzero: int = 0) -> Elements:
    return x.reshape([n if n or allowzero else x.shape[dim] for dim, n in enumerate(shape)])


moves_by("Gather", np.take)
moves_by("Reshape", reshape)
moves_by("Squeeze", lambda x, axes: x.squeeze(tuple(axes.flat)))
moves_by("Unsqueeze", lambda x, axes: np.expand_dims(x, tuple(axes.flat)))
moves_by("Expand", lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))))
FOLDERS["Transpose"] = lambda b, x, perm=None: give(x, x.elements.transpose(perm))
FOLDERS["Concat"] = lambda b, *parts, axis: give(
    parts[0], np.concatenate([x.elements for x in parts], axis)
)
FOLDERS["Identity"] = lambda b, x: give(x, x.elements)


@folder("Slice")
def slice_(b: ArrayBuilder, x: Value, *bounds: Value | None) -> Folded:
    if any(given and read_integers(given) is None for given in bounds):
        return None
    elements = x.elements
    for dim, at in read_ranges(b, x.shape, *[*bounds, None, None][:4]).items():  # type: ignore[arg-type]
        elements = elements.take([at.first + n * at.step for n in range(at.length)], dim)
    return give(x, elements)


@folder("Split")
def split(
    b: ArrayBuilder, x: Value, lengths: Value | None = None, *, axis: int, outputs: int, **rest: Any
) -> Folded:
    size, given = x.shape[axis], read_integers(lengths)
    parts = [size // outputs] * outputs if lengths is None else given
    if parts is None or sum(parts) != size or len(parts) != outputs or min(parts) < 0:
        return None
    pieces = np.split(x.elements, np.cumsum(parts)[:-1], axis)
    return tuple(Value.of_elements(x.writer, x.dtype, piece) for piece in pieces)


@folder("ConstantOfShape")
def constant_of_shape(b: ArrayBuilder, shape: Value, *, value: Any = None) -> Folded:
    sizes = read_integers(shape)
    if sizes is None or not 0 <= abs(sizes).prod(dtype=float) <= MOST_ELEMENTS:
        return None
    filler = np.float32(0) if value is None else read_tensor(value, "value")
    return give(shape, np.full(sizes, filler.item(), object), get_element(filler.dtype))


@folder("Range")
def range_(b: ArrayBuilder, *bounds: Value, **attributes: Any) -> Folded:
    numbers = list(map(read_integers, bounds))
    if any(x is None for x in numbers):
        return None
    items = range(*(x.item() for x in numbers))[: MOST_ELEMENTS + 1]
    return give(bounds[0], to_elements(list(items), (len(items),)))


@folder("ReduceProd")
def product(
    b: ArrayBuilder, x: Value, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Folded:
    given = axes.numbers if isinstance(axes, Value) else axes
    if (
        x.dtype != I64
        or len(x.shape) != 1
        or noop_with_empty_axes
        or given not in (None, [0], [-1])
    ):
        return None
    total = wrap(b, math.prod(x.sizes))
    return None if total is None else give(x, to_elements([total], (1,) * keepdims))


def wrap(b: ArrayBuilder, size: Size) -> Size | None:
    """None for a symbolic size that may not fit 64 bits."""
    if isinstance(size, int):
        return (size + 2**63) % 2**64 - 2**63
    if any(abs(factor) > 2**31 for _, factor in size.terms):
        return None
    return (
        None if False in (b.sizes.is_at_most(size, FAR), b.sizes.is_at_most(-FAR, size)) else size
    )


def compute_size(b: ArrayBuilder, op: str, *operands: Size) -> Any:
    """None for what the sizes cannot express or decide."""
    sizes, (x, y) = b.sizes, (*operands, 0)[:2]
    if op in ("Add", "Sub", "Mul", "Neg"):
        return wrap(b, FORMULAS[op](*operands))
    if op in ("Min", "Max"):
        return functools.reduce(sizes.minimum if op == "Min" else sizes.maximum, operands)
    if op in ("Div", "Mod") and sizes.is_at_most(0, x) and sizes.is_at_most(0, y):
        return (sizes.floor_divide if op == "Div" else sizes.modulo)(x, y)
    if op == "Equal":
        return sizes.is_equal(x, y)
    if op.startswith(("Less", "Greater")):
        low, high = (x, y) if op.startswith("Less") else (y, x)
        return sizes.is_at_most(low + (not op.endswith("OrEqual")), high)
    return None


def apply(operands: tuple[Value, ...], dtype: ElementType, compute: Callable[..., Any]) -> Folded:
    if any(kind not in HOST_TYPES for kind in (dtype, *(x.dtype for x in operands))):
        return None
    together = np.broadcast(*(x.elements for x in operands))
    if together.size > MOST_ELEMENTS:
        return None
    return give(
        operands[0], to_elements([compute(*items) for items in together], together.shape), dtype
    )


def define(op: str, formula: Any) -> None:
    is_test = op.startswith(("Less", "Greater", "Equal", "IsNaN"))

    @folder(op)
    def fold(b: ArrayBuilder, *operands: Value, fmod: int = 0) -> Folded:
        dtype = operands[0].dtype

        def compute(*items: Any) -> Any:
            if dtype == I64:
                result = compute_size(b, op, *(as_size(b, x) for x in items))
                if result is not None:
                    return result
            if all(isinstance(x, bool) for x in items) and op in ("And", "Or", "Not"):
                return not items[0] if op == "Not" else formula(*items)
            return (Scalar.fmod if fmod else formula)(*(b.number(x, dtype) for x in items))

        is_integer = not dtype.is_float
        return (
            apply(operands, BOOL if is_test else dtype, compute)
            if is_integer or op != "Mod"
            else None
        )


for name in (
    *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "And", "Or", "Not"),
    *("Floor", "Ceil", "Round", "Sqrt", "Reciprocal"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
):
    define(name, FORMULAS[name])
define("Mod", modulo)


@folder("Where")
def where(b: ArrayBuilder, condition: Value, x: Value, y: Value) -> Folded:
    def choose(is_set: Any, *items: Any) -> Any:
        if isinstance(is_set, bool):
            return items[not is_set]
        return is_set.choose(*(b.number(item, x.dtype) for item in items))

    return apply((condition, x, y), x.dtype, choose)


@folder("Cast")
def cast(b: ArrayBuilder, x: Value, *, to: int, **attributes: Any) -> Folded:
    dtype = read_type(to)

    def convert(item: Any) -> Any:
        if isinstance(item, Number):
            with np.errstate(all="ignore"):
                return np.array(item, get_dtype(x.dtype)).astype(get_dtype(dtype)).item()
        is_size = not isinstance(item, Scalar) and dtype in (I32, I64)
        fits = dtype == I64 or (
            is_size and b.sizes.is_at_most(item, 2**31 - 1) and b.sizes.is_at_most(-(2**31), item)
        )
        return item if is_size and fits else b.number(item, x.dtype).to(dtype)

    return apply((x,), dtype, convert)
