"""What a traced function sees in the place of a module, an object, or a function of NumPy's."""

import inspect
from collections.abc import Callable
from functools import cache
from types import MethodType
from typing import Any

import numpy as np

from .._trees import list_leaves, map_leaves
from .array import as_array
from .numbers import Symbolic, compute
from .tracing import Traced, dispatch, get_trace

Replace = Callable[[Any], Any]
# They are traced even with constant arguments, so that their elements are never stored.
CREATORS = (np.zeros, np.ones, np.empty, np.full, np.arange, np.eye, np.tri)
# The special methods that are a proxy's own.
OWN_METHODS = {
    "__new__",
    "__init__",
    "__del__",
    "__getattribute__",
    "__getattr__",
    "__setattr__",
    "__eq__",
}


class Proxy:
    """It passes for its original in `isinstance` and `super`."""

    def __init__(self, original: Any, replace: Replace) -> None:
        object.__setattr__(self, "state", (original, replace))

    def __getattribute__(self, name: str) -> Any:
        original, replace = object.__getattribute__(self, "state")
        if name in ("__class__", "__dict__"):
            return getattr(original, name)
        declared = inspect.getattr_static(original, name, None)
        if isinstance(declared, property):
            return replace(declared.fget)(self)
        found = getattr(original, name)
        if isinstance(found, MethodType) and found.__self__ is original:
            return MethodType(replace(found.__func__), self)
        return replace(found)

    def __setattr__(self, name: str, value: Any) -> None:
        # After `self.buffer += x`, Python stores what is there already.
        if value is not getattr(self, name, self):
            setattr(unwrap(self), name, check_stored(value))

    def __eq__(self, other: object) -> Any:
        return unwrap(self) == unwrap(other)

    def __hash__(self) -> int:
        return hash(unwrap(self))


def make_proxy(original: Any, replace: Replace) -> Any:
    """Python looks for special methods in the class, and `dataclasses` for the fields."""

    def forward(name: str) -> Any:
        return lambda self, *args, **kwargs: getattr(self, name)(*args, **kwargs)

    members = {
        name: forward(name) if callable(member) else member
        for kind in reversed(type(original).__mro__[:-1])
        for name, member in vars(kind).items()
        if name == "__dataclass_fields__"
        or (name.startswith("__") and callable(member) and name not in OWN_METHODS)
    }
    return type(type(original).__name__, (Proxy,), members)(original, replace)


class NumPyFunction(Proxy):
    """All the arrays that it returns get stand-ins."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, leaves = unwrap(self), list_leaves((args, kwargs))
        args, kwargs = map_leaves(unwrap, (args, kwargs))
        if any(isinstance(x, Traced) for x in leaves) or function in CREATORS:
            return dispatch(function, *args, **kwargs)
        return map_leaves(get_trace().adopt, function(*args, **kwargs))

    def __getitem__(self, key: Any) -> Any:
        """For `np.r_` and its like."""
        return dispatch(type(unwrap(self)).__getitem__, unwrap(self), key)


class MathFunction(Proxy):
    """It keeps a size symbolic."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_symbolic = any(isinstance(x, Symbolic) for x in args) and not kwargs
        result = compute(unwrap(self), *args) if is_symbolic else NotImplemented
        return unwrap(self)(*args, **kwargs) if result is NotImplemented else result


class ScalarType(type):
    """Of a subclass of `np.float32` or its like, which passes for that and converts stand-ins."""

    def __call__(cls, *args: Any) -> Any:
        if not any(isinstance(x, Traced) for x in list_leaves(args)):
            return get_trace().adopt(unwrap(cls)(*args))
        converted = as_array(args[0], unwrap(cls)).copy()
        return converted if converted.ndim else converted[()]

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, unwrap(cls))

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, unwrap(cls))

    def __eq__(cls, other: object) -> Any:
        return unwrap(cls) == unwrap(other)

    def __hash__(cls) -> int:
        return hash(unwrap(cls))


@cache
def make_scalar_type(kind: type) -> type:
    return ScalarType(kind.__name__, (kind,), {"__module__": kind.__module__})


def unwrap(x: Any) -> Any:
    if type(x) is ScalarType:
        return x.__base__
    return object.__getattribute__(x, "state")[0] if Proxy in type(x).__mro__ else x


def check_stored(value: Any) -> Any:
    use = "it stores a traced value outside the function; return the value"
    leaves = list_leaves(value)
    if not any(isinstance(x, Traced) or unwrap(x) is not x for x in leaves):
        return value
    return map_leaves(
        lambda x: thaw(x.concretize(use)) if isinstance(x, Traced) else unwrap(x), value
    )


def thaw(value: Any) -> Any:
    return value.copy() if type(value) is np.ndarray else value
