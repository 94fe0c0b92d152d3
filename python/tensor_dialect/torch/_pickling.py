"""Pickles the functions that no name leads to, such as lambdas."""

import builtins
import dis
import marshal
import operator
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from .._errors import ArgumentError

ATTRIBUTES = ("__module__", "__qualname__", "__defaults__", "__kwdefaults__")


def make_picklable(value: Any, known: dict[int, Any] | None = None) -> Any:
    """What is unpickled as `value`. With `known`, functions may call each other."""
    if not isinstance(value, (FunctionType, ModuleType)) or has_name(value):
        return value
    known = {} if known is None else known
    return known.setdefault(id(value), StandIn(value, known))


def has_name(value: Any) -> bool:
    with suppress(AttributeError, KeyError):
        return operator.attrgetter(value.__qualname__)(sys.modules[value.__module__]) is value
    return False


def find_globals(code: CodeType) -> Iterator[str]:
    steps = dis.get_instructions(code)
    yield from (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from find_globals(inner)


class StandIn:
    """A module goes by its name. A function goes by its code, and the variables that it reads."""

    def __init__(self, value: Any, known: dict[int, Any]) -> None:
        self.value, self.known = value, known

    def __reduce__(self) -> tuple[Any, ...]:
        value = self.value
        if isinstance(value, ModuleType):
            return import_module, (value.__name__,)
        names = set(find_globals(value.__code__)) & value.__globals__.keys()
        scope = {x: make_picklable(value.__globals__[x], self.known) for x in sorted(names)}
        cells = {}
        for place, cell in enumerate(value.__closure__ or ()):
            # A variable may have no value yet.
            with suppress(ValueError):
                cells[place] = make_picklable(cell.cell_contents, self.known)
        state = scope, cells, {name: getattr(value, name) for name in ATTRIBUTES}
        return make_function, (MAGIC_NUMBER, marshal.dumps(value.__code__)), state, None, None, fill


def make_function(version: bytes, bytecode: bytes) -> FunctionType:
    """Stored pickles call this and `fill`, so their names and their parameters stay."""
    if version != MAGIC_NUMBER:
        raise ArgumentError("the pickle has a lambda or a local function of another Python version")
    code = marshal.loads(bytecode)
    cells = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, {"__builtins__": builtins}, closure=cells)


def fill(function: Any, state: tuple[dict[str, Any], dict[int, Any], dict[str, Any]]) -> None:
    scope, cells, attributes = state
    function.__globals__.update(scope)
    for place, value in cells.items():
        function.__closure__[place].cell_contents = value
    for name, value in attributes.items():
        setattr(function, name, value)
