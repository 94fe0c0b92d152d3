"""Runs a function among stand-ins for what NumPy does not dispatch.

`np.zeros(x.shape)`, `len(x)` and `table[x]` reach no method of a traced array that could keep their
sizes symbolic. So the function runs as a copy, in whose globals and closure NumPy, the arrays and
the helper functions are replaced. Nothing of the user's or of NumPy's is patched.
"""

import builtins
import operator
import sys
from abc import ABC
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Generic

import numpy as np

from .._arrays import is_cupy
from .._ir import Unsupported
from .._ir.elements import ELEMENTS
from .._trees import MAPPINGS, map_leaves
from .array import Array, as_array, as_size
from .numbers import Symbolic, from_size
from .proxies import (
    MathFunction,
    NumPyFunction,
    Proxy,
    check_stored,
    make_proxy,
    make_scalar_type,
    unwrap,
)
from .tracing import Traced, get_trace

# Helpers of these are run as they are, and hold no state that a program depends on.
LIBRARIES = {"numpy", "cupy", "scipy", "ml_dtypes", "tensor_dialect", *sys.stdlib_module_names}
# The builtins that reach any global.
WHOLE_SCOPE = {"globals", "eval", "exec"}


def is_library(name: Any) -> bool:
    package = str(name).partition(".")[0]
    origin = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
    return package in LIBRARIES and (
        package not in sys.stdlib_module_names or origin.startswith(sys.base_prefix)
    )


def is_array(x: Any) -> bool:
    return type(x) in (np.ndarray, np.memmap) or (is_cupy(x) and type(x).__name__ == "ndarray")


def is_numeric_array(x: Any) -> bool:
    return is_array(x) and x.dtype.name in ELEMENTS and x.dtype.isnative


def is_user_function(x: Any) -> bool:
    return isinstance(x, FunctionType) and not is_library(x.__globals__.get("__name__"))


class Compiled:
    """A function under `td.jit`, which another trace looks through."""

    __wrapped__: Callable[..., Any]


class Globals(dict[str, Any]):
    """Python reads a subclass through `__missing__`, and writes to it directly."""

    def __init__(self, real: dict[str, Any], scope: "Scope") -> None:
        super().__init__(__builtins__=scope.builtins, __name__=real.get("__name__"))
        self.real, self._replace = real, scope.replace
        self.update({key: real[key] for key in ("__package__", "__spec__") if key in real})
        if scope.reads_all_globals:
            self.update({key: x for key, x in real.items() if key not in self})
        self.initial = dict(self)

    def __missing__(self, name: str) -> Any:
        return self._replace(self.real[name]) if name.isidentifier() else self.real[name]


def measure(x: Any) -> Any:
    return x.shape[0] if isinstance(x, Array) and x.ndim else len(x)


def get_type(*args: Any) -> Any:
    """`type`, for which a stand-in is what it stands for."""
    is_stand_in = len(args) == 1 and (isinstance(args[0], Traced) or unwrap(args[0]) is not args[0])
    return args[0].__class__ if is_stand_in else type(*args)


def is_instance(x: Any, kinds: Any) -> bool:
    kinds = map_leaves(lambda kind: type if kind is get_type else kind, kinds)
    return issubclass(x.__class__, kinds) if isinstance(x, Traced) else isinstance(x, kinds)


def has_attribute(x: Any, name: str) -> bool:
    return hasattr(x.__class__ if isinstance(x, Traced) else x, name)


def find_extreme(builtin: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`min` or `max`, which for a size that depends on data is no branch."""
    is_unknown = any(isinstance(x, Symbolic) and x.hint is None for x in args)
    if kwargs or not is_unknown or not all(isinstance(x, int) for x in args):
        return builtin(*args, **kwargs)
    sizes = get_trace().b.sizes
    return from_size(reduce(sizes.minimum if builtin is min else sizes.maximum, map(as_size, args)))


def is_plain_object(x: Any) -> bool:
    """Whether all of its behaviour is the user's own Python, so that a proxy can take its place."""
    bases = [kind for kind in type(x).__mro__[:-1] if is_library(kind.__module__)]
    is_special = isinstance(x, type) or type(x) is object or hasattr(type(x), "__array__")
    return not is_special and all(kind in (SimpleNamespace, ABC, Generic) for kind in bases)


class Scope:
    def __init__(self, lift: Callable[[Any], Array], names: Collection[str]) -> None:
        """`lift` gives the stand-in for an array that exists outside the function. `names` are
        those in its code."""
        self._lift = lift
        # `x.dtype.type is np.float32` must hold.
        self._compares_types = "type" in names
        self.reads_all_globals = not WHOLE_SCOPE.isdisjoint(names)
        # By the id of the original, which each entry keeps alive.
        self._replaced: dict[int, tuple[Any, Any]] = {}
        self._globals: dict[int, Globals] = {}
        # What the function has got in the place of an outer cell or container, and its contents.
        self._cells: list[tuple[CellType, CellType, Any]] = []
        self._containers: list[tuple[Any, Any, list[Any]]] = []
        self.builtins = vars(builtins) | {
            "len": measure,
            "isinstance": is_instance,
            "type": get_type,
            "hasattr": has_attribute,
            "min": partial(find_extreme, min),
            "max": partial(find_extreme, max),
        }
        self.builtins["__import__"] = lambda *args: self.replace(__import__(*args))

    def adopt(self, x: Any) -> Any:
        """The stand-in for what one of NumPy's functions has returned."""
        if isinstance(x, ModuleType | Compiled):
            return self.replace(x)
        if not is_numeric_array(x):
            return x
        array = as_array(x)
        is_outer = any(np.may_share_memory(x, other) for other in get_trace().plain_arrays)
        if is_outer or not x.flags.writeable:
            array.refusal = Unsupported("it writes to an array that td.jit cannot follow; pass it")
        return array

    def replace(self, x: Any) -> Any:
        if id(x) not in self._replaced:
            # A container or a function may hold itself.
            self._replaced[id(x)] = x, x
            self._replaced[id(x)] = x, self._make_stand_in(x)
        return self._replaced[id(x)][1]

    def _make_stand_in(self, x: Any) -> Any:
        if is_numeric_array(x):
            return self._lift(x)
        if isinstance(x, Traced) or unwrap(x) is not x:
            return x
        if isinstance(x, ModuleType):
            is_ours = x.__name__.partition(".")[0] in ("numpy", "math")
            return Proxy(x, self.replace) if is_ours or not is_library(x.__name__) else x
        if isinstance(x, Compiled):
            return self.replace(x.__wrapped__)
        if is_user_function(x):
            return self._copy_function(x)
        if isinstance(x, MethodType) and not is_library(type(x.__self__).__module__):
            return MethodType(self.replace(x.__func__), self.replace(x.__self__))
        if type(x) is partial:
            return partial(self.replace(x.func), *self.replace(x.args), **self.replace(x.keywords))
        if type(x) in (tuple, list, *MAPPINGS):
            return self._copy_container(x)
        if isinstance(x, type):
            is_scalar = issubclass(x, np.number) and x.__name__ in ELEMENTS
            return make_scalar_type(x) if is_scalar and not self._compares_types else x
        package = str(getattr(x, "__module__", "")).partition(".")[0]
        is_ufunc = isinstance(getattr(x, "__self__", x), np.ufunc)
        is_indexer = any(x is indexer for indexer in (np.r_, np.c_, np.mgrid, np.ogrid))
        if is_indexer or is_ufunc or (package == "numpy" and callable(x)):
            return NumPyFunction(x, self.replace)
        if package == "math":
            return MathFunction(x, self.replace)
        return make_proxy(x, self.replace) if is_plain_object(x) else x

    def _copy_container(self, x: Any) -> Any:
        items = list(x.values() if isinstance(x, dict) else x)
        new = list(map(self.replace, items))
        if all(map(operator.is_, items, new)):
            return x
        copy = type(x)(zip(x, new, strict=True) if isinstance(x, dict) else new)
        self._containers.append((x, copy, list_items(copy)))
        return copy

    def _copy_function(self, function: FunctionType) -> FunctionType:
        real = function.__globals__
        if id(real) not in self._globals:
            self._globals[id(real)] = Globals(real, self)
        cells = tuple(map(self._copy_cell, function.__closure__ or ()))
        defaults = self.replace(function.__defaults__)
        copy = FunctionType(function.__code__, self._globals[id(real)], None, defaults, cells)
        copy.__kwdefaults__ = self.replace(function.__kwdefaults__)
        copy.__dict__ = function.__dict__
        return copy

    def _copy_cell(self, cell: CellType) -> CellType:
        if id(cell) not in self._replaced:
            contents = read_cell(cell)
            new = self.replace(contents)
            copy = cell if new is contents else CellType(new)
            if id(cell) not in self._replaced:
                self._replaced[id(cell)] = cell, copy
                self._cells.append((cell, copy, new))
        return self._replaced[id(cell)][1]  # type: ignore[no-any-return]

    def store_variables(self) -> None:
        """Gives the real globals, cells and containers what has been stored in their copies."""
        originals = {id(new): old for old, new in self._replaced.values()}
        for container, copy, items in self._containers:
            if not are_same(list_items(copy), items):
                kept = [
                    originals[id(x)] if id(x) in originals else check_stored(x)
                    for x in list_items(copy)
                ]
                container.clear()
                if isinstance(container, dict):
                    container.update(zip(kept, kept[len(copy) :], strict=False))
                else:
                    container.extend(kept)
        for cell, copy, contents in self._cells:
            if read_cell(copy) is not contents:
                value, copy.cell_contents = copy.cell_contents, contents
                cell.cell_contents = check_stored(value)
        for names in self._globals.values():
            for name in [key for key, x in names.items() if x is not names.initial.get(key, self)]:
                if names[name] is not self._replaced.get(id(names.real.get(name)), (None, self))[1]:
                    names.real[name] = check_stored(names[name])


def list_items(x: Any) -> list[Any]:
    return [*x.keys(), *x.values()] if isinstance(x, Mapping) else list(x)


def are_same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def read_cell(cell: CellType, name: str = "", default: Any = None) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default
