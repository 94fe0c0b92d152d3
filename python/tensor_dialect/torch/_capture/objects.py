"""Plain objects that hold tensors, such as the cache of a transformers model."""

import enum
import io
import pickle
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch

TRACED = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)


def is_object(value: Any) -> bool:
    """One whose attributes a function might set."""
    is_shared = callable(value) or isinstance(value, (*TRACED, ModuleType, enum.Enum))
    return hasattr(value, "__dict__") and not is_shared


class Template:
    """An object without its `parts`, which are its tensors and traced numbers. It never leaves the
    process, so it refers to the classes, functions and modules in it as they are."""

    def __init__(self, value: Any) -> None:
        self.parts: list[Any] = []
        self.shared: list[Any] = []
        places: dict[int, tuple[bool, int]] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(_, x: Any) -> tuple[bool, int] | None:
                is_part = isinstance(x, TRACED)
                if id(x) not in places and (is_part or callable(x) or isinstance(x, ModuleType)):
                    kept = self.parts if is_part else self.shared
                    places[id(x)] = is_part, len(kept)
                    kept.append(x)
                return places.get(id(x))

        stream = io.BytesIO()
        Pickler(stream).dump(value)
        self.pickled = stream.getvalue()

    def fill(self, parts: Sequence[Any]) -> Any:
        unpickler: Any = PartsUnpickler(io.BytesIO(self.pickled))
        unpickler.lists = self.shared, parts
        return unpickler.load()

    def holds_the_same(self, other: "Template") -> bool:
        return list(map(id, self.parts)) == list(map(id, other.parts)) and (
            self.pickled == other.pickled
        )


class PartsUnpickler(pickle.Unpickler):
    lists: tuple[Sequence[Any], Sequence[Any]]

    def persistent_load(self, place: tuple[bool, int]) -> Any:
        return self.lists[place[0]][place[1]]
