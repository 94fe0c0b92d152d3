"""Sequences of tensors. A program is written for one length of each."""

from numpy.lib.array_utils import normalize_axis_index

from ..._ir import Tensor, Unsupported
from ..._ir.arrays import moves
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import I64
from .._registry import converter
from .._values import Value
from .shapes import cut

# Each tensor of a sequence takes its own ops.
LONGEST = 256


def read_position(position: Value, count: int, most: int) -> int:
    if not -count <= position.number <= most:
        raise IndexError(f"the position {position.number} is outside a sequence of {count}")
    return int(position.number + count * (position.number < 0))


@converter("SequenceEmpty", moves=True)
def empty(b: ArrayBuilder, *, dtype: int = 0) -> list[Tensor]:
    return []


@converter("SequenceConstruct", moves=True)
def construct(b: ArrayBuilder, *parts: Tensor) -> list[Tensor]:
    return list(parts)


@converter("SequenceLength", moves=True)
def length(b: ArrayBuilder, parts: list[Tensor]) -> Tensor:
    return b.full([], len(parts), I64)


@converter("SequenceAt", moves=True)
def at(b: ArrayBuilder, parts: list[Tensor], position: Value) -> Tensor:
    return parts[read_position(position, len(parts), len(parts) - 1)]


@converter("SequenceInsert", moves=True)
def insert(
    b: ArrayBuilder, parts: list[Tensor], x: Tensor, position: Value | None = None
) -> list[Tensor]:
    place = read_position(position, len(parts), len(parts)) if position else len(parts)
    return [*parts[:place], x, *parts[place:]]


@converter("SequenceErase", moves=True)
def erase(b: ArrayBuilder, parts: list[Tensor], position: Value | None = None) -> list[Tensor]:
    place = read_position(position, len(parts), len(parts) - 1) if position else len(parts) - 1
    return parts[:place] + parts[place + 1 :]


@converter("SplitToSequence", moves=True)
def split(
    b: ArrayBuilder, x: Tensor, lengths: Value | None = None, *, axis: int, keepdims: int
) -> list[Tensor]:
    dim = normalize_axis_index(axis, x.rank)
    if lengths and lengths.shape:
        return cut(b, x, dim, lengths.sizes)
    each = lengths.size if lengths else 1
    b.require_at_most(1, each, "a positive split")
    count = b.sizes.specialize(b.sizes.ceil_divide(x.shape[dim], each))
    if count is None or count > LONGEST:
        raise Unsupported(f"it may give more than {LONGEST} tensors")
    parts = cut(b, x, dim, [*[each] * (count - 1), x.shape[dim] - each * (count - 1)][:count])
    return parts if lengths or keepdims else [moves.drop(b, part, [dim]) for part in parts]


@converter("ConcatFromSequence", moves=True)
def concat(b: ArrayBuilder, parts: list[Tensor], *, axis: int, new_axis: int) -> Tensor:
    dim = normalize_axis_index(axis, parts[0].rank + new_axis)
    if new_axis:
        parts = [b.reshape(x, (*x.shape[:dim], 1, *x.shape[dim:])) for x in parts]
    return moves.concatenate(b, parts, dim)
