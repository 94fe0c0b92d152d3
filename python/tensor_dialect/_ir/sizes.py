"""What the builder needs from sizes that are known only at run time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import reduce
from numbers import Integral
from typing import Any

from .body import Index
from .scalars import ScalarWriter

# An int, or a symbolic size of the builder's `SizeWriter`. A symbolic size has `+`, `-` and `*`
# with ints and with its own kind, and its `==` compares forms and gives a bool.
Size = Any
Shape = tuple[Size, ...]


def to_int_if_constant(size: Size) -> Size:
    """Turns another library's integer into an int, and leaves all else as it is."""
    return int(size) if not isinstance(size, int) and isinstance(size, Integral) else size


class SizeWriter(ABC):
    """Reasons about symbolic sizes, and writes them as `index` values. Those go in the function's
    entry block, so that each is computed once and is visible everywhere after."""

    def __init__(self, scalars: ScalarWriter) -> None:
        self.scalars = scalars
        self.body = scalars.body

    @abstractmethod
    def define(self, size: Size | None, read: Callable[[], Index]) -> Size:
        """Records that `read` can write an op whose result equals `size`, and returns the size.
        None gets a new symbol, which is not negative."""

    @abstractmethod
    def emit(self, size: Size) -> Index:
        """The value of a size."""

    @abstractmethod
    def normalize(self, size: Size) -> Size:
        """An equal size in which terms have cancelled; an int if it is constant."""

    @abstractmethod
    def lower_bound(self, size: Size) -> Size:
        """A number that the size is never below. It may be minus infinity."""

    def are_equal(self, a: Size, b: Size) -> bool:
        """Whether they are provably equal."""
        return bool(a == b or self.normalize(a - b) == 0)

    def emit_op(self, op: str) -> Index:
        with self.body.in_entry_block():
            return Index(self.body.emit(op))

    def emit_constant(self, value: int) -> Index:
        return self.emit_op(f"arith.constant {value} : index")

    def emit_arith(self, op: str, *operands: Index) -> Index:
        """Folds a binary op, such as `addi`, over the operands from the left."""
        return reduce(lambda a, b: self.emit_op(f"arith.{op} {a}, {b} : index"), operands)

    def format(self, sizes: Iterable[Size]) -> str:
        """A list of constants and SSA values, such as `2, %v7`."""
        sizes = map(to_int_if_constant, sizes)
        return ", ".join(str(size if isinstance(size, int) else self.emit(size)) for size in sizes)

    def format_dynamic(self, sizes: Iterable[Size]) -> str:
        """The same list without its constants."""
        return self.format(x for x in sizes if not isinstance(to_int_if_constant(x), int))
