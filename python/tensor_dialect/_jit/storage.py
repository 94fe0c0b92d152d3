"""Views and writes, on top of tensors that never change.

An array is the root of its storage, or a view of its parent. A write to a view becomes a new value
of its parent, and so on up to the root, from which the other views are then read again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import ref

from .._errors import CompileError
from .._ir import Size, Tensor
from .layouts import Layout
from .tracing import CURRENT, Traced, get_trace

# The elements of an array that NumPy may compute during a trace.
MOST_CONSTANTS = 1 << 16


@dataclass(frozen=True)
class View:
    read: Callable[[Tensor], Tensor]
    # Gives the parent with new values in the view. Without it, the view is read-only.
    write: Callable[[Tensor, Tensor], Tensor] | None
    # For a view that is a copy under some layouts: whether it is none under this one.
    shares: Callable[[], bool] | None = None
    # Takes the place of `read` for a result, where that does not give a view.
    alias: Callable[[Tensor], Tensor] | None = None
    # The same on a real array and the values of `sizes`, for a result. The dialect lacks a foreign
    # view, so that and all views of it are taken in this way.
    on_host: Callable[..., Any] | None = None
    sizes: Sequence[Size] = ()
    is_foreign: bool = False
    # Whether it leaves elements out.
    narrows: bool = False


class Stored(Traced):
    def __init__(
        self, tensor: Tensor, layout: Layout, parent: Stored | None = None, view: View | None = None
    ) -> None:
        self.layout = layout
        self.link = (parent, view) if parent is not None and view is not None else None
        self._tensor = tensor
        self._trace = CURRENT.get()
        # For a root: the number of writes, and the views that may be copies. For a view: the number
        # when it was last read.
        self.version: int = 0 if parent is None else parent.root.version
        self.undecided: list[ref[Stored]] = []
        self._known: tuple[Callable[[], Any], int] | None = None
        self._is_constant = False
        # Gives a root's value, if that has not been written as a tensor yet.
        self._pending: Callable[[], Tensor] | None = None
        # Why it cannot be written.
        self.refusal: Exception | None = None
        if view is not None and view.shares:
            self.root.undecided.append(ref(self))

    def walk(self) -> Iterator[tuple[Stored, View]]:
        """Each parent up to the root, and the view that is taken of it."""
        link = self.link
        while link:
            yield link
            link = link[0].link

    @property
    def root(self) -> Stored:
        return [self, *(parent for parent, _ in self.walk())][-1]

    @property
    def is_live(self) -> bool:
        return self._trace is CURRENT.get()

    @property
    def tensor(self) -> Tensor:
        if not self.is_live:
            raise CompileError("a traced array is used outside the call that has traced it")
        if self._pending:
            self._tensor, self._pending = self._pending(), None
        if self.link and self.version != self.root.version:
            parent, view = self.link
            self._tensor, self.version = view.read(parent.tensor), self.root.version
        return self._tensor

    def defer(self) -> Callable[[], Any] | None:
        is_current = self._known is not None and self._known[1] == self.root.version
        return self._known[0] if self._known and is_current else None

    @property
    def is_constant(self) -> bool:
        return self._is_constant and self.defer() is not None

    def note(self, compute: Callable[[], Any], is_constant: bool = False) -> None:
        if self.defer() is None:
            count = math.prod(self._tensor.shape)
            self._is_constant = is_constant and isinstance(count, int) and count <= MOST_CONSTANTS
            self._known = (lambda: freeze(compute())), self.root.version

    def settle_views(self) -> None:
        """Gives storage of their own to the views of this root that NumPy would have copied."""
        undecided, self.undecided = self.undecided, []
        for array in (x for reference in undecided if (x := reference()) is not None):
            assert array.link
            shares = array.link[1].shares
            if shares and not shares():
                array._tensor, array.link = array.tensor, None

    def find_refusal(self) -> Exception | None:
        if any(view.write is None for _, view in self.walk()):
            return ValueError("assignment destination is read-only")
        return self.root.refusal

    def assign(self, value: Tensor) -> None:
        self.root.settle_views()
        if refusal := self.find_refusal():
            raise refusal
        for parent, view in self.walk():
            assert view.write
            value = view.write(parent.tensor, value)
        self.root._tensor, self.root._pending = value, None
        self.root.version += 1

    def assign_constant(self, value: Any) -> None:
        """To a root. So a table that a loop fills is one constant of the program."""
        self.settle_views()
        if self.refusal:
            raise self.refusal
        self._pending = lambda: get_trace().add_constant(value)
        self.version += 1
        self.note(lambda: value, is_constant=True)


def freeze(value: Any) -> Any:
    """NumPy must not write to a value that the program holds too."""
    if getattr(value, "ndim", 0) > 0 and hasattr(value, "setflags"):
        value = value.view()
        value.setflags(write=False)
    return value
