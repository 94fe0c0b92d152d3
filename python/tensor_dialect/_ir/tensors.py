"""Tensor values, and arithmetic on their shapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from .elements import DType, ElementType
from .errors import Unsupported
from .sizes import Shape, Size, to_int_if_constant

MAX_RANK = 32


@dataclass(frozen=True)
class Tensor:
    """A value of the compiled program. It has no strides and no storage."""

    name: str
    dtype: DType
    shape: Shape
    element: ElementType

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> str:
        return format_tensor_type(self.element, self.shape)

    def wrap(self, dim: int) -> int:
        """A negative dimension counts from the end."""
        return dim % max(self.rank, 1)


def format_static(number: Size | None) -> str:
    """A size or a stride within a type or an attribute."""
    number = to_int_if_constant(number)
    return str(number) if isinstance(number, int) else "?"


def format_tensor_type(element: ElementType, shape: Sequence[Size | None]) -> str:
    if len(shape) > MAX_RANK:
        raise Unsupported(f"it needs a rank above {MAX_RANK}")
    return f"tensor<{'x'.join([*map(format_static, shape), element.mlir])}>"


def replace_dim(shape: Shape, dim: int, *sizes: Size) -> Shape:
    """`shape` with any number of sizes in the place of one."""
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def broadcast(*shapes: Shape) -> Shape:
    """Only a constant 1 is broadcast. Other sizes must be equal, which the compiled code checks."""
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(min(sizes, key=lambda s: (s == 1, not isinstance(s, int))) for sizes in columns)


def invert_permutation(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
