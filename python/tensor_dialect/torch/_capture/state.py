"""The parameters and buffers that an export reads."""

import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch._C._dynamo.guards import TensorGuards
from torch._subclasses.fake_tensor import is_fake
from torch.nn import Module
from torch.utils import _pytree as pytree

SLOTS = ("_parameters", "_buffers", "_modules")
is_training = operator.attrgetter("training")


def describe_tensor(x: torch.Tensor) -> tuple[Any, ...]:
    layout = x.stride(), x.shape, x.layout
    return layout, x.dtype, x.device, x.requires_grad, x.is_conj(), x.is_neg(), type(x)


def describe_any_tensor(x: torch.Tensor) -> tuple[Any, ...]:
    """As `describe_tensor`, for any layout. It omits the Python type, on which no trace depends."""
    if x.layout == torch.strided and not x.is_nested:
        return describe_tensor(x)[:-1]
    return None, x.dtype, x.device, x.layout, x.is_nested or x.shape


def make_guards(tensors: Iterable[torch.Tensor]) -> Any:
    return TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)


class ModuleState:
    """The parameters, buffers and children of some modules, with a fast test for changes."""

    def __init__(self, roots: Iterable[Module], constants: Iterable[torch.Tensor] = ()) -> None:
        self.modules = list({id(x): x for root in roots for x in root.modules()}.values())
        self.views = [vars(module)[name].values() for name in SLOTS for module in self.modules]
        self.modes = list(map(is_training, self.modules))
        self.contents = list(chain.from_iterable(self.views))
        found = (x for x in (*self.contents, *constants) if isinstance(x, torch.Tensor))
        self.tensors = tuple({id(x): x for x in found}.values())
        # `module.to(dtype)` keeps the parameters, and changes what they are.
        self.guards = make_guards(self.tensors)
        self.described = list(map(describe_any_tensor, self.tensors))

    def holds_the_same(self) -> bool:
        contents = list(chain.from_iterable(self.views))
        return len(contents) == len(self.contents) and all(
            map(operator.is_, contents, self.contents)
        )

    def is_current(self) -> bool:
        if not self.holds_the_same() or list(map(is_training, self.modules)) != self.modes:
            return False
        if self.guards.check(*self.tensors):
            return True
        # The guards also fail where only the thread's modes have changed, such as autocast.
        if list(map(describe_any_tensor, self.tensors)) != self.described:
            return False
        self.guards = make_guards(self.tensors)
        return True

    def describe(self) -> tuple[Any, ...]:
        """All that a trace depends on, if it takes the tensors as arguments."""
        places = {id(x): place for place, x in enumerate(self.tensors)}
        names = [tuple(vars(module)[name]) for module in self.modules for name in SLOTS]
        slots = [places.get(id(x), Identity(x)) for x in self.contents]
        return tuple(names), tuple(slots), tuple(self.modes), *self.described

    def copy_with_tensors(self, tensors: Iterable[torch.Tensor]) -> dict[int, Any]:
        """Copies of the modules that hold `tensors` instead, by the ids of the originals. Other
        threads may be using those, and a trace must leave no fake tensor in them."""
        copies: dict[int, Any] = dict(zip(map(id, self.tensors), tensors, strict=True))
        copies |= {id(module): object.__new__(type(module)) for module in self.modules}
        for module in self.modules:
            attributes = vars(copies[id(module)])
            attributes |= vars(module)
            attributes.pop("_compiled_call_impl", None)
            for name in SLOTS:
                attributes[name] = {k: copies.get(id(x), x) for k, x in attributes[name].items()}
        return copies


class Identity:
    """Equal only to another for the same object."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def find_owner(function: Any) -> Module | None:
    """The module that the function is, or is a method of."""
    owner = function if isinstance(function, Module) else getattr(function, "__self__", None)
    return owner if isinstance(owner, Module) else None


class ModuleSnapshot:
    """A module that a trace uses, with what it held before."""

    def __init__(self, module: Module) -> None:
        self.module = module
        tables = [vars(module), *(vars(module).get(name, {}) for name in SLOTS)]
        self.tables = [(table, dict(table.items())) for table in tables]

    def undo(self) -> bool:
        """Restores the attributes that hold fake tensors. Returns whether a parameter or a buffer
        had become one."""
        changed = [
            (table, old, name)
            for table, old in self.tables
            for name, value in list(table.items())
            if value is not old.get(name) and pytree.tree_any(is_fake, value)
        ]
        for table, old, name in changed:
            if name in old:
                table[name] = old[name]
            else:
                del table[name]
        return any(table is not vars(self.module) for table, _, _ in changed)


@contextmanager
def snapshot_used_modules(visits: dict[int, ModuleSnapshot]) -> Iterator[None]:
    """Notes each module that this thread calls, or reads a tensor of. It is for use within a trace
    of FX's, which replaces the same two methods."""
    thread = threading.get_ident()
    methods = {name: vars(Module)[name] for name in ("__call__", "__getattr__")}

    def wrap(method: Callable[..., Any]) -> Callable[..., Any]:
        def record(module: Module, /, *args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() == thread and id(module) not in visits:
                visits[id(module)] = ModuleSnapshot(module)
            return method(module, *args, **kwargs)

        return record

    try:
        for name, method in methods.items():
            setattr(Module, name, wrap(method))
        yield
    finally:
        for name, method in methods.items():
            setattr(Module, name, method)
