"""The lines of a function's body, and the names of its SSA values."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Index:
    """An SSA value of type `index`."""

    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        return "index"


class Body:
    """Ops are appended to the current block, which starts as the function's entry block."""

    def __init__(self) -> None:
        self.entry_block: list[str] = []
        self.current_block = self.entry_block
        self._numbers = count()

    @property
    def is_in_entry_block(self) -> bool:
        return self.current_block is self.entry_block

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def append(self, op: str) -> None:
        self.current_block.append(op)

    def emit(self, op: str) -> str:
        """Appends an op with one result, and returns the result's name."""
        name = self.new_name()
        self.append(f"{name} = {op}")
        return name

    def new_block(self) -> AbstractContextManager[list[str]]:
        """Collects the lines of an op's region."""
        return self._write_to([])

    def in_entry_block(self) -> AbstractContextManager[list[str]]:
        """Hoists ops out of the open regions, to just before the op that will hold those."""
        return self._write_to(self.entry_block)

    @contextmanager
    def _write_to(self, block: list[str]) -> Iterator[list[str]]:
        outer, self.current_block = self.current_block, block
        try:
            yield block
        finally:
            self.current_block = outer


def quote(text: str) -> str:
    """A string literal of MLIR."""
    escaped = re.sub(r'[\0-\x1f"\\]', lambda found: f"\\{ord(found[0]):02X}", text)
    return f'"{escaped}"'


def format_location(place: str | tuple[str, int]) -> str:
    return (
        f"loc({quote(place)})" if isinstance(place, str) else f"loc({quote(place[0])}:{place[1]}:1)"
    )
