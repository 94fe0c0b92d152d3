"""Runs a function among stand-ins for what NumPy does not dispatch.

`np.zeros(x.shape)`, `len(x)` and `table[x]` reach no method of a traced array that could keep their
sizes symbolic. So the function runs as a copy, in whose globals and closure NumPy, the arrays and
the helper functions are replaced. Nothing of the user's or of NumPy's is patched.
"""

import builtins
import operator
import sys
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._arrays import is_cupy
from .._ir import Unsupported
from .._ir.elements import ELEMENTS
from .._trees import MAPPINGS, list_leaves, map_leaves
from .array import Array, as_array
from .numbers import Symbolic
from .tracing import Traced, dispatch, get_trace

# Helpers of these are run as they are, and hold no state that a program depends on.
LIBRARIES = {"numpy", "cupy", "scipy", "ml_dtypes", "tensor_dialect", *sys.stdlib_module_names}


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


class NumPyFunction:
    """One of NumPy's functions, all of whose arrays get stand-ins."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, leaves = self._function, list_leaves((args, kwargs))
        args, kwargs = map_leaves(unwrap, (args, kwargs))
        if any(isinstance(x, Traced) for x in leaves) or function in CREATORS:
            return dispatch(function, *args, **kwargs)
        return map_leaves(get_trace().adopt, function(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._function, name)
        return NumPyFunction(found) if callable(found) else found

    def __eq__(self, other: object) -> bool:
        return bool(self._function == unwrap(other))

    def __hash__(self) -> int:
        return hash(self._function)


class NumPyIndexer:
    """`np.r_` and its like."""

    def __init__(self, indexer: Any) -> None:
        self._indexer = indexer

    def __getitem__(self, key: Any) -> Any:
        return dispatch(type(self._indexer).__getitem__, self._indexer, key)


# They are traced even with constant arguments, so that their elements are never stored.
CREATORS = (np.zeros, np.ones, np.empty, np.full, np.arange, np.eye, np.tri)


def unwrap(x: Any) -> Any:
    return x._function if isinstance(x, NumPyFunction) else x


class Module:
    def __init__(self, module: ModuleType, replace: Callable[[Any], Any]) -> None:
        vars(self).update(_module=module, _replace=replace)

    def __getattr__(self, name: str) -> Any:
        return self._replace(getattr(self._module, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._module, name, value)


class Globals(dict[str, Any]):
    """Python reads a subclass through `__missing__`, and writes to it directly."""

    def __init__(self, real: dict[str, Any], scope: "Scope") -> None:
        super().__init__(__builtins__=scope.builtins, __name__=real.get("__name__"))
        self.real, self._replace = real, scope.replace
        self.update({key: real[key] for key in ("__package__", "__spec__") if key in real})
        self.own = set(self)

    def __missing__(self, name: str) -> Any:
        return self._replace(self.real[name])


def measure(x: Any) -> Any:
    return x.shape[0] if isinstance(x, Array) and x.ndim else len(x)


def is_instance(x: Any, kinds: Any) -> bool:
    if isinstance(x, Symbolic):
        return issubclass(x.kind, kinds)
    if isinstance(x, Array):
        return issubclass(x.dtype.type if x.is_scalar else np.ndarray, kinds)
    return isinstance(x, kinds)


class Scope:
    def __init__(self, lift: Callable[[Any], Array]) -> None:
        """`lift` gives the stand-in for an array that exists outside the function."""
        self._lift = lift
        # By the id of the original, which each entry keeps alive.
        self._replaced: dict[int, tuple[Any, Any]] = {}
        self._globals: dict[int, Globals] = {}
        # What the function has got in the place of an outer cell or container, and its contents.
        self._cells: list[tuple[CellType, CellType, Any]] = []
        self._containers: list[tuple[Any, list[Any]]] = []
        self.builtins = vars(builtins) | {"len": measure, "isinstance": is_instance}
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
        if isinstance(x, ModuleType):
            is_followed = x.__name__.partition(".")[0] == "numpy" or not is_library(x.__name__)
            return Module(x, self.replace) if is_followed else x
        if isinstance(x, Compiled):
            return self.replace(x.__wrapped__)
        if is_user_function(x):
            return self._copy_function(x)
        if isinstance(x, MethodType) and is_user_function(x.__func__):
            return MethodType(self.replace(x.__func__), x.__self__)
        if type(x) is partial:
            return partial(self.replace(x.func), *self.replace(x.args), **self.replace(x.keywords))
        if type(x) in (tuple, list, *MAPPINGS):
            return self._copy_container(x)
        if any(x is indexer for indexer in (np.r_, np.c_, np.mgrid, np.ogrid)):
            return NumPyIndexer(x)
        is_numpy = str(getattr(x, "__module__", "")).partition(".")[0] == "numpy"
        if (is_numpy or isinstance(x, np.ufunc)) and callable(x) and not isinstance(x, type):
            return NumPyFunction(x)
        return x

    def _copy_container(self, x: Any) -> Any:
        items = list(x.values() if isinstance(x, dict) else x)
        new = list(map(self.replace, items))
        if all(map(operator.is_, items, new)):
            return x
        copy = type(x)(zip(x, new, strict=True) if isinstance(x, dict) else new)
        self._containers.append((copy, list_leaves(copy)))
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
        """Gives the real globals and cells what the function has assigned to their copies."""
        if any(not are_same(list_leaves(x), leaves) for x, leaves in self._containers):
            raise Unsupported(
                "it changes an outer list or dict that holds arrays; return the value"
            )
        for cell, copy, contents in self._cells:
            if read_cell(copy) is not contents:
                value, copy.cell_contents = copy.cell_contents, contents
                cell.cell_contents = check_stored(value)
        for names in self._globals.values():
            for name in names.keys() - names.own:
                if names[name] is not self._replaced.get(id(names.real.get(name)), (None, self))[1]:
                    names.real[name] = check_stored(names[name])


def are_same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def read_cell(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def check_stored(value: Any) -> Any:
    use = "it stores a traced value in a global or outer variable; return the value"
    return map_leaves(lambda x: x.concretize(use) if isinstance(x, Traced) else x, value)
