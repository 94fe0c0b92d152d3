"""The errors of the builder, and those of the programs that it writes."""

from dataclasses import dataclass

from .body import quote


class Unsupported(Exception):
    """An op cannot be compiled with these operands. The text says why.

    A PyTorch converter raises it to leave a node to PyTorch.
    """


class Mismatch(ValueError):
    """The operands are wrong, by the front end's own rules."""


@dataclass(frozen=True)
class CheckKind:
    """How the message of a failed check begins, and the `code` of its error if that is custom."""

    prefix: str
    code: int | None = None

    def format_assert(self, condition: str, need: str) -> str:
        attributes = "" if self.code is None else f" {{abi.code = {self.code:d} : i32}}"
        return f"cf.assert {condition}, {quote(self.prefix + need)}{attributes}"
