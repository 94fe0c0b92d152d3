"""Finds the outer state that a function can read, so that each call can tell if it has changed."""

import dis
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._trees import MAPPINGS
from .scope import Compiled, are_same, is_array, is_library, is_numeric_array, is_user_function
from .tracing import Traced

MISSING = object()
ATOMS = (bool, int, float, complex, bytes, type(None), np.generic, np.dtype, np.ufunc, range)
# What these give differs from call to call, so a function that can reach one is traced each time.
SOURCES_OF_CHANCE = {"random", "numpy.random", "secrets", "uuid", "time", "datetime", "_random"}
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, Iterator)
LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
# What `count += 1` and `counts[0] += 1` are made of, between the load and the store.
INCREMENTS = (
    "LOAD_CONST",
    "LOAD_SMALL",
    "BINARY",
    "INPLACE",
    "COPY",
    "SWAP",
    "DUP",
    "ROT",
    "LOAD_ATTR",
)


def is_only_written(steps: list[dis.Instruction], position: int) -> bool:
    """Whether a variable is loaded to be appended to or incremented, which no result can see."""
    if steps[position + 1].argval == "append":
        return True
    is_augmented = False
    for step in steps[position + 1 :]:
        if not step.opname.startswith(INCREMENTS):
            is_own = step.argval == steps[position].argval
            return is_augmented and (is_own or step.opname in ("STORE_SUBSCR", "STORE_ATTR"))
        is_augmented |= step.opname.startswith("INPLACE") or step.argrepr == "+="
    return False


@lru_cache(1024)
def read_names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The variables that code reads, and all that it may use as the name of an attribute."""
    steps = list(dis.get_instructions(code))
    variables = {
        step.argval
        for position, step in enumerate(steps)
        if step.opname in LOADS and not is_only_written(steps, position)
    }
    attributes = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = read_names(constant)
            variables, attributes = variables | inner[0], attributes | inner[1]
        elif isinstance(constant, str | tuple):
            attributes |= {
                x for x in np.atleast_1d(np.array(constant, object)).flat if isinstance(x, str)
            }
    return frozenset(variables), frozenset(attributes)


def list_items(x: Any) -> list[Any]:
    return [*x.keys(), *x.values()] if isinstance(x, Mapping) else list(x)


def take_snapshot(array: Any) -> tuple[Any, ...]:
    return array.shape, array.dtype, array.tobytes()


class Watch:
    """It follows globals, closures, containers, and the attributes that any code found so far names."""

    def __init__(self, *roots: Any) -> None:
        # A call of each function with its key must give that very value.
        self.identities: list[tuple[Callable[[Any, Any], Any], Any, Any, Any]] = []
        self.conditions: list[Callable[[], bool]] = []
        # The arrays that get no stand-ins, so that the function cannot write to them.
        self.plain_arrays: list[Any] = []
        self._seen: dict[tuple[int, bool], Any] = {}
        self._names = {"__call__"}
        self._owners: list[tuple[Any, bool, set[str]]] = []
        self._pending = deque((root, True) for root in roots)
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for owner, is_replaced, done in self._owners:
                self._visit_attributes(owner, is_replaced, done)
        del self._seen, self._owners

    def holds(self) -> bool:
        for read, owner, key, value in self.identities:
            if read(owner, key, MISSING) is not value:  # type: ignore[call-arg]
                return False
        return not self.conditions or all(condition() for condition in self.conditions)

    def add_contents(self, array: Any) -> None:
        snapshot = take_snapshot(array)
        self.conditions.append(lambda: take_snapshot(array) == snapshot)

    def _follow(self, read: Any, owner: Any, key: str, is_replaced: bool) -> None:
        value = read(owner, key, MISSING)
        self.identities.append((read, owner, key, value))
        self._pending.append((value, is_replaced))

    def _visit(self, x: Any, is_replaced: bool) -> None:
        """`is_replaced` says whether the trace gives `x` a stand-in, as `Scope` does."""
        if x is MISSING or isinstance(x, (*ATOMS, Traced)) or (id(x), is_replaced) in self._seen:
            return
        self._seen[id(x), is_replaced] = x
        if isinstance(x, str):
            self._names.add(x)
        elif is_numeric_array(x) and is_replaced:
            form = x.shape, x.dtype
            self.conditions.append(lambda: (x.shape, x.dtype) == form)
        elif is_array(x) or isinstance(x, np.ndarray):
            self.plain_arrays.append(x)
            self.add_contents(x)
        elif is_source_of_chance(x):
            self.conditions.append(lambda: False)
        elif is_user_function(x):
            self._visit_function(x, is_replaced)
        elif isinstance(x, Compiled):
            self._pending.append((x.__wrapped__, is_replaced))
        elif isinstance(x, partial):
            self._pending += [(part, is_replaced) for part in (x.func, x.args, x.keywords)]
        elif isinstance(x, MethodType):
            self._pending += [(x.__func__, is_replaced), (x.__self__, False)]
        elif isinstance(x, property | cached_property | staticmethod | classmethod):
            parts = (getattr(x, name, None) for name in ("fget", "func", "__func__"))
            self._pending += [(part, False) for part in parts]
        elif isinstance(x, ModuleType):
            self._owners.append((x, is_replaced and not is_library(x.__name__), set()))
        else:
            self._visit_object(x, is_replaced)

    def _visit_object(self, x: Any, is_replaced: bool) -> None:
        if isinstance(x, tuple | list | set | frozenset | deque | Mapping | bytearray):
            items = list_items(x)
            if isinstance(x, Mapping) and not isinstance(x, dict):
                # Such as os.environ, which makes its items anew each time.
                self.conditions.append(lambda: repr(list_items(x)) == repr(items))
            elif not isinstance(x, tuple | frozenset):
                self.conditions.append(lambda: are_same(list_items(x), items))
            is_copied = is_replaced and type(x) in (tuple, list, *MAPPINGS)
            self._pending += [(item, is_copied) for item in items]
        if callable(x) and not isinstance(x, type):
            self._pending += [
                (getattr(x, name, None), False) for name in ("__wrapped__", "__self__")
            ]
        kinds = x.__mro__ if isinstance(x, type) else type(x).__mro__
        if not isinstance(x, type) and (
            hasattr(x, "__dict__") or not is_library(kinds[0].__module__)
        ):
            self._owners.append((x, False, set()))
        for kind in kinds:
            if not is_library(kind.__module__) and (id(kind), None) not in self._seen:
                self._seen[id(kind), None] = kind  # type: ignore[index]
                self._owners.append((kind, False, set()))
                self._pending += [
                    (y, False) for name, y in vars(kind).items() if name[:2] == "__" and callable(y)
                ]

    def _visit_function(self, function: FunctionType, is_replaced: bool) -> None:
        variables, attributes = read_names(function.__code__)
        self._names |= attributes
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name in variables:
            if name in cells:
                self._follow(read_contents, cells[name], name, is_replaced)
            elif name in attributes:
                self._follow(dict.get, function.__globals__, name, is_replaced)
        self._pending += [
            (x, is_replaced) for x in (function.__defaults__, function.__kwdefaults__)
        ]
        self._owners.append((function, False, set()))

    def _visit_attributes(self, owner: Any, is_replaced: bool, done: set[str]) -> None:
        names, own = self._names - done, getattr(owner, "__dict__", {})
        done |= names
        if isinstance(owner, ModuleType) and is_library(owner.__name__):
            # Their attributes stay, but some have state: os.environ and np.random.
            found = (getattr(owner, x, None) for x in names & {"environ", "random"})
            self._pending += [(x, False) for x in found]
            return
        for name in names:
            declared = getattr(type(owner), name, MISSING)
            if isinstance(owner, type):
                if name in own:
                    self._follow(
                        lambda kind, key, default: vars(kind).get(key, default), owner, name, False
                    )
            elif isinstance(declared, MemberDescriptorType):
                if not isinstance(owner, FunctionType):
                    self._follow(getattr, owner, name, False)
            elif name in own or (
                declared is not MISSING and own is getattr(owner, "__dict__", None)
            ):
                self._follow(dict.get, own, name, is_replaced)


def read_contents(cell: Any, name: str, default: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default


def is_source_of_chance(x: Any) -> bool:
    if isinstance(x, ModuleType):
        return x.__name__ in SOURCES_OF_CHANCE
    module = str(getattr(x, "__module__", None))
    is_function = callable(x) and (module in SOURCES_OF_CHANCE or module.startswith("numpy.random"))
    return is_function or isinstance(getattr(x, "__self__", x) if callable(x) else x, GENERATORS)
