"""Finds the outer state that a function can read, so that each call can tell if it has changed."""

import array
import os
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import cached_property, partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._ir import Unsupported
from .._trees import MAPPINGS, list_leaves, map_leaves
from .bytecode import read_names
from .numbers import Symbolic
from .proxies import check_stored
from .scope import (
    WHOLE_SCOPE,
    Compiled,
    are_same,
    is_array,
    is_library,
    is_numeric_array,
    is_plain_object,
    is_user_function,
    list_items,
    read_cell,
)
from .tracing import Traced

MISSING = object()
ATOMS = (bool, int, float, complex, bytes, type(None), np.generic, np.dtype, np.ufunc, range)
# What these give differs from call to call, so a function that can reach one is traced each time.
# So is one that can reach another library's array.
SOURCES_OF_CHANCE = ("random", "numpy.random", "secrets", "uuid", "time", "datetime")
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, Iterator)
# With one of these, code can read an attribute that it does not name.
REFLECTION = {"getattr", "vars", "__dict__", "asdict", "attrgetter"}
# Of other installed packages only the nearest are followed, or a helper would bring in all of one.
MOST_FOREIGN_FUNCTIONS = 32
Read = Callable[[Any, str, Any], Any]


def take_snapshot(x: Any) -> tuple[Any, ...]:
    return getattr(x, "shape", None), getattr(x, "dtype", None), x.tobytes()


def read_own(owner: Any, name: str, default: Any) -> Any:
    return vars(owner).get(name, default)


def is_source_of_chance(x: Any) -> bool:
    if isinstance(x, ModuleType):
        return x.__name__ in SOURCES_OF_CHANCE
    if not callable(x):
        return isinstance(x, GENERATORS)
    module = str(getattr(x, "__module__", None))
    is_listed = module in SOURCES_OF_CHANCE or module.startswith("numpy.random") or x is os.urandom
    return is_listed or isinstance(getattr(x, "__self__", None), GENERATORS)


class Watch:
    """It follows globals, closures, containers, and each attribute that some code in them names.

    Each value is visited with a flag that says whether `Scope` gives it a stand-in on that path. An
    array that has one is read by each call, and of any other the elements are compared.
    """

    def __init__(self, *roots: Any) -> None:
        # Each function, on its owner and its key, must give that very value.
        self._identities: list[tuple[Read, Any, str, Any]] = []
        self._conditions: list[Callable[[], bool]] = []
        self.plain_arrays: list[Any] = []
        # The package of the first function.
        self._home, self._foreign_count = "", 0
        self.names = {"__call__"}
        self._seen: dict[tuple[int, bool], Any] = {}
        self._classes: set[tuple[type, bool]] = set()
        # What has attributes, and the names that have been looked up in it.
        self._owners: list[tuple[Any, bool, set[str]]] = []
        # The lists and dicts that the trace may add to, their copies, and whether it may read them.
        self._stores: list[tuple[Any, Any, bool]] = []
        self._pending = deque((root, True) for root in roots)
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for owner in self._owners:
                self._visit_attributes(*owner)
        if not self.names.isdisjoint(WHOLE_SCOPE):
            self._conditions.append(lambda: False)
        del self._seen, self._classes, self._owners

    def holds(self) -> bool:
        for read, owner, key, value in self._identities:
            if read(owner, key, MISSING) is not value:
                return False
        return not self._conditions or all(condition() for condition in self._conditions)

    def add_contents(self, x: Any) -> None:
        snapshot = take_snapshot(x)
        self._conditions.append(lambda: take_snapshot(x) == snapshot)

    def remove_stand_ins(self) -> None:
        """Those that the trace has left in outer containers become values, or are an error."""
        stores, self._stores, refusal = self._stores, [], None
        for store, before, is_read in stores:
            is_list = type(store) is list
            items = list(store if is_list else store.items())
            if not any(isinstance(x, Traced) for x in list_leaves(items)):
                continue
            try:
                kept = [check_stored(x if is_read else map_leaves(peek, x)) for x in items]
            except Unsupported as error:
                kept, refusal = before, error
            store.clear()
            (store.extend if is_list else store.update)(kept)
        if refusal:
            raise refusal

    def _add_store(self, x: Any, is_read: bool) -> None:
        if type(x) is list or isinstance(x, dict):
            self._stores.append((x, x.copy(), is_read))

    def _follow(self, read: Read, owner: Any, key: str, is_replaced: bool) -> None:
        value = read(owner, key, MISSING)
        self._identities.append((read, owner, key, value))
        self._pending.append((value, is_replaced))

    def _visit(self, x: Any, is_replaced: bool) -> None:
        if x is MISSING or isinstance(x, (*ATOMS, Traced)) or (id(x), is_replaced) in self._seen:
            return
        self._seen[id(x), is_replaced] = x
        if isinstance(x, str):
            self.names.add(x)
        elif is_numeric_array(x) and is_replaced:
            form = x.shape, x.dtype
            self._conditions.append(lambda: (x.shape, x.dtype) == form)
        elif is_array(x) or isinstance(x, np.ndarray | array.array | memoryview):
            self.plain_arrays.append(x)
            self.add_contents(x)
        elif is_source_of_chance(x) or hasattr(type(x), "__array__"):
            self._conditions.append(lambda: False)
        elif is_user_function(x):
            self._visit_function(x, is_replaced)
        elif isinstance(x, Compiled):
            self._pending.append((x.__wrapped__, is_replaced))
        elif isinstance(x, partial):
            self._pending += [(part, is_replaced) for part in (x.func, x.args, x.keywords)]
        elif isinstance(x, MethodType):
            is_bound = is_replaced and is_plain_object(x.__self__)
            self._pending += [(x.__func__, is_bound), (x.__self__, is_bound)]
        elif isinstance(x, property):
            self._pending.append((x.fget, is_replaced))
        elif isinstance(x, cached_property | staticmethod | classmethod):
            self._pending += [(getattr(x, name, None), False) for name in ("func", "__func__")]
        elif isinstance(x, ContextVar):
            self._follow(lambda variable, _, default: variable.get(default), x, "", False)
        elif isinstance(x, ModuleType):
            self._add_owner(x, is_replaced and not is_library(x.__name__))
        else:
            self._visit_items(x, is_replaced)
            self._visit_object(x, is_replaced and is_plain_object(x))

    def _visit_items(self, x: Any, is_replaced: bool) -> None:
        if x is os.getenv:
            self._pending.append((os.environ, False))
        if not isinstance(x, tuple | list | set | frozenset | deque | Mapping | bytearray):
            return
        items = list_items(x)
        if isinstance(x, Mapping) and not isinstance(x, dict):
            # Such as os.environ, which makes its items anew each time.
            self._conditions.append(lambda: repr(list_items(x)) == repr(items))
        elif not isinstance(x, tuple | frozenset):
            self._conditions.append(lambda: are_same(list_items(x), items))
        self._add_store(x, is_read=True)
        is_copied = is_replaced and type(x) in (tuple, list, *MAPPINGS)
        self._pending += [(item, is_copied) for item in items]

    def _visit_object(self, x: Any, is_replaced: bool) -> None:
        if callable(x) and not isinstance(x, type):
            inner = (getattr(x, name, None) for name in ("__wrapped__", "__self__", "registry"))
            self._pending += [(part, False) for part in inner]
        kinds = x.__mro__ if isinstance(x, type) else type(x).__mro__
        is_own = not is_library(kinds[0].__module__)
        if not isinstance(x, type | FunctionType) and (is_own or hasattr(x, "__dict__")):
            self._add_owner(x, is_replaced)
        for kind in (kind for kind in kinds if not is_library(kind.__module__)):
            if (kind, is_replaced) not in self._classes:
                self._classes.add((kind, is_replaced))
                self._add_owner(kind, is_replaced)
                # A proxy's original has been made already.
                unused = ("__init__", "__call__") if is_replaced else ()
                special = (
                    y for name, y in vars(kind).items() if name[:2] == "__" and name not in unused
                )
                self._pending += [(method, False) for method in special if callable(method)]

    def _add_owner(self, owner: Any, is_replaced: bool) -> None:
        self._owners.append((owner, is_replaced, set()))
        own = getattr(owner, "__dict__", None)
        if own is not None and not (isinstance(owner, ModuleType) and is_library(owner.__name__)):
            # An attribute that is added may hide another, or answer a `hasattr`.
            count = len(own)
            self._conditions.append(lambda: len(own) == count)
            self._add_store(own, is_read=True)

    def _visit_function(self, function: FunctionType, is_replaced: bool) -> None:
        names = read_names(function.__code__)
        package = str(function.__globals__.get("__name__")).partition(".")[0]
        self._home = self._home or package
        if package != self._home and "-packages" in function.__code__.co_filename:
            self._foreign_count += 1
            if self._foreign_count > MOST_FOREIGN_FUNCTIONS:
                return
            self.names |= names.attributes - REFLECTION - WHOLE_SCOPE
        else:
            self.names |= names.attributes
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for name in filter(str.isidentifier, names.read | names.written):
            is_cell = name in cells
            read: Any = read_cell if is_cell else dict.get
            owner = cells[name] if is_cell else function.__globals__
            value = read(owner, name, None)
            # An array that is incremented is written by the program.
            is_tally = type(value) in (int, float, list, dict) and not any(
                map(is_array, list_leaves(value))
            )
            if name not in names.read and is_tally:
                self._add_store(value, is_read=False)
            elif is_cell or name in names.attributes:
                self._follow(read, owner, name, is_replaced)
        for name in names.imports:
            parent = function.__globals__.get("__package__") or ""
            for module in {name, name.partition(".")[0], f"{parent}.{name}".strip(".")}:
                self._follow(dict.get, sys.modules, module, is_replaced)
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._follow(getattr, function, name, is_replaced)
        self._owners.append((function, False, set()))

    def _visit_attributes(self, owner: Any, is_replaced: bool, done: set[str]) -> None:
        own, is_module = getattr(owner, "__dict__", {}), isinstance(owner, ModuleType)
        if is_module and is_library(owner.__name__):
            # Their attributes stay, but a few have state.
            stateful = self.names & {"environ", "getenv", "random", "urandom"} - done
            self._pending += [(getattr(owner, name, None), False) for name in stateful]
            done |= stateful
            return
        names = set(self.names)
        if not names.isdisjoint(REFLECTION):
            names |= {name for name in own if not name.startswith("__")}
        if isinstance(owner, type) and "super" in names - done:
            # What `super` finds runs as it is.
            self._pending.append((owner, False))
        for name in names - done:
            if isinstance(getattr(type(owner), name, None), MemberDescriptorType):
                if not isinstance(owner, FunctionType | ModuleType | type):
                    self._follow(getattr, owner, name, is_replaced)
            elif name in own and is_module:
                self._follow(dict.get, own, name, is_replaced)
            elif name in own:
                self._follow(read_own, owner, name, is_replaced)
        done |= names


def peek(x: Any) -> Any:
    """A size's value in this call, with no guard."""
    return x.hint if isinstance(x, Symbolic) and x.hint is not None else x
