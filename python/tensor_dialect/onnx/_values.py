"""A value of the graph while it is converted: a tensor, or a few numbers that the host has."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._ir import ElementType, Number, Scalar, Shape, Size, Tensor, Unsupported
from .._ir.arrays import moves
from .._ir.elements import BOOL, I64
from .._programs import ProgramWriter, get_dtype, get_element

# An array of objects. Each is a Python number, a symbolic size, or a `Scalar` of the host's code.
Elements = np.ndarray[Any, Any]
# Larger values are never taken apart.
MOST_ELEMENTS = 64


def to_elements(items: Any, shape: Shape) -> Elements:
    elements = np.empty(len(items), object)
    elements[:] = items
    return elements.reshape(shape)


class Value:
    def __init__(
        self,
        writer: ProgramWriter,
        dtype: ElementType,
        shape: Shape,
        make_tensor: Callable[[], Tensor] | None = None,
        make_elements: Callable[[], Elements | None] = lambda: None,
        is_free: bool = False,
    ) -> None:
        """`is_free` says that the elements come from constants and sizes alone."""
        self.writer, self.b, self.dtype, self.shape = writer, writer.b, dtype, shape
        self._make_tensor, self._make_elements = make_tensor, make_elements
        self.is_free = is_free and self.is_small
        # The whole of a constant.
        self.array: np.ndarray[Any, Any] | None = None
        # Gives the only element of an input, as a parameter of its own.
        self.pass_scalar: Callable[[], Scalar] | None = None

    @staticmethod
    def of_tensor(
        writer: ProgramWriter,
        x: Tensor,
        make_elements: Callable[[], Elements | None] = lambda: None,
    ) -> "Value":
        return Value(writer, x.dtype, x.shape, lambda: x, make_elements)

    @staticmethod
    def of_elements(writer: ProgramWriter, dtype: ElementType, elements: Elements) -> "Value":
        return Value(writer, dtype, elements.shape, None, lambda: elements, is_free=True)

    @staticmethod
    def of_constant(writer: ProgramWriter, array: np.ndarray[Any, Any], embeds: bool) -> "Value":
        dtype = get_element(array.dtype)
        value = Value(
            writer,
            dtype,
            array.shape,
            lambda: writer.add_constant(array, embeds),
            lambda: to_elements(array.ravel().tolist(), array.shape),
            is_free=dtype.has_arithmetic,
        )
        value.array = array
        return value

    @property
    def is_small(self) -> bool:
        return (
            all(isinstance(x, int) for x in self.shape) and math.prod(self.shape) <= MOST_ELEMENTS
        )

    @cached_property
    def tensor(self) -> Tensor:
        if self._make_tensor:
            return self._make_tensor()
        items = self.elements.ravel().tolist()
        if all(isinstance(item, Number) for item in items):
            return self.writer.add_constant(
                self.elements.astype(get_dtype(self.dtype)), embeds=True
            )
        scalars = [self.b.number(item, self.dtype) for item in items]
        if len(scalars) == 1:
            return self.b.full(self.shape, scalars[0], self.dtype)

        def pick() -> Scalar:
            place, chosen = self.b.index(0), scalars[0]
            for number, scalar in enumerate(scalars[1:], 1):
                chosen = place.compare("eq", number).choose(scalar, chosen)
            return chosen

        return self.b.reshape(self.b.map(pick, shape=[len(scalars)]), self.shape)

    @cached_property
    def elements(self) -> Elements:
        """The host waits for those that it cannot work out."""
        found = self._make_elements() if self.is_small or self.array is not None else None
        if found is not None:
            return found
        shape: Shape = tuple(map(self.b.sizes.specialize, self.shape))
        if None in shape or math.prod(shape) > MOST_ELEMENTS:
            raise Unsupported("it has a list of sizes or axes whose length is not known")
        if shape != self.shape and (found := self._make_elements()) is not None:
            return found
        flat = moves.flatten(self.b, self.b.conform(self.tensor, shape))
        items = [self.b.extract(moves.select(self.b, flat, 0, n)) for n in range(flat.shape[0])]
        return to_elements(items, shape)

    @cached_property
    def sizes(self) -> list[Size]:
        return [as_size(self.b, item) for item in self.elements.ravel().tolist()]

    @property
    def size(self) -> Size:
        return get_only(self.sizes)

    @property
    def numbers(self) -> list[Any]:
        """For an operand that shapes the program, such as an axis."""
        return [as_number(self.b, item) for item in self.elements.ravel().tolist()]

    @property
    def number(self) -> Any:
        return get_only(self.numbers)

    @property
    def constant(self) -> Number | None:
        """The only element, if that is the same in every call."""
        items = self.elements.ravel().tolist() if self.is_free else []
        return items[0] if len(items) == 1 and isinstance(items[0], Number) else None

    @property
    def host_scalar(self) -> Scalar:
        """The only element, in the host's code."""
        if self.is_free:
            return self.b.number(get_only(self.elements.ravel().tolist()), self.dtype)
        x = self.scalar
        return self.pass_scalar() if self.pass_scalar else self.b.extract(x)

    @property
    def scalar(self) -> Tensor:
        """As a tensor of rank 0."""
        return self.b.reshape(self.tensor, moves.resolve_shape(self.b, self.tensor, []))


def get_only(items: list[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"it needs one number, but has {len(items)}")
    return items[0]


def as_size(b: Any, item: Any) -> Size:
    if isinstance(item, Scalar):
        return b.read_size(item.to(I64), 0 if item.dtype == BOOL else -np.inf)
    return int(item) if isinstance(item, Number) else item


def as_number(b: Any, item: Any) -> Any:
    if isinstance(item, Number):
        return item
    number = None if isinstance(item, Scalar) else b.sizes.specialize(item)
    if number is None:
        raise Unsupported("it has an axis, a step, a scale or a count that is not a constant")
    return number
