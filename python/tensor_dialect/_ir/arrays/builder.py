"""The builder of the front ends that follow NumPy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..body import Body, Index
from ..builder import Builder
from ..elements import BF16, BOOL, F16, F32, I8, I32, I64, U64, ElementType, Kind, pack_float
from ..errors import Mismatch
from ..scalars import Number, Scalar, ScalarWriter
from ..sizes import Shape, Size
from ..tensors import Tensor
from .sizes import GuardedSizeWriter


def widen(dtype: ElementType) -> ElementType:
    """The type in which arithmetic is done."""
    return F32 if dtype in (F16, BF16) else dtype


class ArrayScalarWriter(ScalarWriter):
    """A float overflows to infinity, and wraps into a narrow integer."""

    def constant(self, value: Number, dtype: ElementType) -> Scalar:
        if dtype.is_float and dtype.has_arithmetic:
            try:
                pack_float(float(value), dtype)
            except OverflowError:
                value = math.inf if value > 0 else -math.inf
        return self.literal(value, dtype)

    def convert(self, x: Scalar, dtype: ElementType) -> Scalar:
        if x.dtype in (F16, BF16) and dtype != F32:
            return x.to(F32).to(dtype)
        if x.element.is_float and dtype.kind in (Kind.SIGNED, Kind.UNSIGNED):
            if dtype.itemsize < 4:
                return x.to(I32).to(dtype)
            if dtype == U64:
                return (x < 0).choose(x.cast(I64).to(U64), x.cast(U64))
            if dtype.kind is Kind.UNSIGNED:
                return x.to(I64).to(dtype)
        return super().convert(x, dtype)


class ArrayBuilder(Builder):
    """Any size of 1 is broadcast, and not only a constant. A requirement that the hints can decide
    becomes a guard, or raises `Mismatch`."""

    sizes: GuardedSizeWriter

    def __init__(self) -> None:
        super().__init__(GuardedSizeWriter(ArrayScalarWriter(Body())))
        self._counts: dict[str, Size] = {}
        # The constants of one element, by their names.
        self._numbers: dict[str, Number] = {}

    def describe(self, shape: Sequence[Size]) -> str:
        hints = ["?" if hint is None else str(hint) for hint in map(self.sizes.find_hint, shape)]
        return f"({', '.join(hints)}{',' * (len(shape) == 1)})"

    def require_equal(self, a: Size, b: Size, need: str) -> None:
        if not self._settle(self.sizes.is_equal(a, b), need):
            super().require_equal(a, b, need)

    def require_at_most(self, a: Size, b: Size, need: str) -> None:
        if not self._settle(self.sizes.is_at_most(a, b), need):
            super().require_at_most(a, b, need)

    @staticmethod
    def _settle(holds: bool | None, need: str) -> bool:
        if holds is False:
            raise Mismatch(f"it needs {need}")
        return bool(holds)

    def require_shape(self, x: Tensor, shape: Shape, what: str) -> Tensor:
        need = f"the shape {self.describe(shape)} for {what}, and not {self.describe(x.shape)}"
        self._settle(x.rank == len(shape), need)
        for own, size in zip(x.shape, shape, strict=True):
            self._settle(self.sizes.is_equal(own, size), need)
            self.require_equal(own, size, f"{what} whose shape fits")
        return self.conform(x, shape)

    def read_size(self, value: Scalar, least: float = -math.inf) -> Size:
        """An integer of the host's code, as a size."""

        def read() -> Index:
            with self.body.in_entry_block():
                return value.to(I64).to_index()

        return self.sizes.new_symbol(read, least)

    # Broadcasting.

    def broadcast_sizes(self, a: Size, b: Size) -> Size | None:
        """None if the two do not fit."""
        if a == 1 or b == 1 or a == b:
            return b if a == 1 else a
        is_equal = self.sizes.is_equal(a, b)
        if is_equal or (is_equal is None and (isinstance(a, int) or isinstance(b, int))):
            return b if isinstance(b, int) else a
        for one, other in ((a, b), (b, a)):
            if self.sizes.is_equal(one, 1):
                return other
        if is_equal is False and None not in map(self.sizes.find_hint, (a, b)):
            return None
        return self.sizes.unless_one(a, b)

    def broadcast_shapes(self, *shapes: Shape) -> Shape:
        common: list[Size] = [1] * max(map(len, shapes), default=0)
        for shape in shapes:
            for dim, size in enumerate(shape, len(common) - len(shape)):
                common[dim] = self.broadcast_sizes(common[dim], size)
                if common[dim] is None:
                    listed = " ".join(map(self.describe, shapes))
                    raise Mismatch(f"operands could not be broadcast together with shapes {listed}")
        return tuple(common)

    def align(self, x: Tensor, shape: Shape) -> Tensor:
        """`x`, whose sizes are each a constant 1 or that of `shape`, aligned at the end."""
        known, expanded = list(x.shape), list(x.shape)
        for dim, (own, size) in enumerate(zip(x.shape, shape[len(shape) - x.rank :], strict=False)):
            if own == 1:
                continue
            is_equal = self.sizes.is_equal(own, size)
            is_one = not is_equal and self.sizes.is_equal(own, 1)
            if x.rank > len(shape) or (is_equal is False and is_one is False):
                shapes = f"{self.describe(x.shape)} into shape {self.describe(shape)}"
                raise Mismatch(f"could not broadcast an array from shape {shapes}")
            if not is_equal and not is_one:
                own_index = self.sizes.emit(own)
                same, one = (self.relate("eq", own_index, self.sizes.emit(n)) for n in (size, 1))
                self.require(same | one, "operands that can be broadcast together")
            known[dim] = size if is_equal else 1 if is_one else own
            expanded[dim] = 1 if is_one else size
        return self.expand(self.conform(x, tuple(known)), expanded)

    def broadcast_to(self, x: Tensor, shape: Shape) -> Tensor:
        self._settle(x.rank <= len(shape), f"a rank of at most {len(shape)}, but has {x.rank}")
        return self.expand(self.align(x, shape), shape)

    def apply(self, compute: Callable[..., Scalar], *operands: Any) -> Tensor:
        """`map`, over operands that are broadcast together."""
        shape = self.broadcast_shapes(*(x.shape for x in operands if isinstance(x, Tensor)))
        aligned = [self.align(x, shape) if isinstance(x, Tensor) else x for x in operands]
        numbers = [self._numbers.get(getattr(x, "name", "")) for x in operands]

        def with_literals(*elements: Any) -> Scalar:
            """A divisor or an exponent that is seen to be constant costs less."""
            triples = zip(elements, numbers, operands, strict=True)
            return compute(
                *(x if n is None else self.number(n, own.dtype) for x, n, own in triples)
            )

        kept = [x if number is None else None for x, number in zip(aligned, numbers, strict=True)]
        return self.map(with_literals, *kept, shape=shape)

    # Ops that the base class lacks, or knows less about.

    def literal(self, value: Number, dtype: ElementType, shape: Shape) -> Tensor:
        """A constant of one element."""
        x = self.full(shape, value, dtype)
        self._numbers[x.name] = value
        return x

    def constant(self, data: bytes, dtype: ElementType, shape: Shape) -> Tensor:
        """`data` is row-major and little-endian, with a byte for each bool."""
        if not data:
            return self.empty(shape, dtype)
        if dtype == BOOL:
            return self.cast(self.constant(data, I8, shape), BOOL)
        return self._emit(f'arith.constant dense<"0x{data.hex()}"> :', dtype, shape)

    def reshape_by_data(self, x: Tensor, shape: Sequence[Size], zero_keeps_dim: bool) -> Tensor:
        """A reshape in which it is not known where the -1 and the zeros are."""
        attributes = " {zero_keeps_dim}" * zero_keeps_dim
        op = f"td.reshape auto {x.name} [{self.sizes.format(shape)}]{attributes} : {x.type} ->"
        known = [size if isinstance(size, int) and size > 0 else None for size in shape]
        return self._emit(op, x.dtype, known)

    def contiguous(self, x: Tensor) -> Tensor:
        return self._emit(f"td.contiguous {x.name} :", x.dtype, x.shape)

    def bitcast(self, x: Tensor, dtype: ElementType) -> Tensor:
        """Between types of one width."""
        if x.dtype == dtype:
            return x
        if BOOL in (x.dtype, dtype):
            return self.cast(x, dtype)
        return self.map(lambda element: element.bitcast(dtype), x)

    def insert_at(self, x: Tensor, part: Tensor, offsets: Sequence[Size]) -> Tensor:
        if 0 in part.shape or 0 in x.shape:
            return x
        place = f"[{self.sizes.format(offsets)}] [{self.sizes.format(part.shape)}] {[1] * x.rank}"
        op = f"tensor.insert_slice {part.name} into {x.name}{place} : {part.type} into"
        return self._emit(op, x.dtype, x.shape)

    def _share_count(self, mask: Tensor, selected: Tensor) -> Tensor:
        """All selections by one mask have the same size."""
        count = self._counts.setdefault(mask.name, selected.shape[0])
        return self.conform(selected, (count, *selected.shape[1:]))

    def nonzero(self, x: Tensor) -> Tensor:
        return self._share_count(x, super().nonzero(x))

    def masked_select_rows(self, x: Tensor, mask: Tensor) -> Tensor:
        return self._share_count(mask, super().masked_select_rows(x, mask))
