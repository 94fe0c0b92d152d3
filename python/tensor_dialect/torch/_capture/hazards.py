"""Detects, during a trace, the writes that functionalization would get wrong.

Functionalization replaces each write by an op that makes a new tensor. That is sound only while
tensors are values: it knows nothing of elements that share an address, or of a storage's other
contents, and it inverts some views wrongly.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, is_fake
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from ..._errors import CompileError
from .._core.graph import STORAGE_OPS, get_tensors, is_plain
from .._options import Options
from .counts import is_count
from .overlap import Footprint, are_disjoint, are_identical, hold_with_guards, overlaps_itself
from .strides import correct_strides, describe

aten = torch.ops.aten
# A write through any other view is a hazard.
INVERTIBLE_VIEWS = {
    aten.alias.default,
    aten.detach.default,
    aten.diagonal.default,
    aten.permute.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.split.Tensor,
    aten.split_with_sizes.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.t.default,
    aten.transpose.int,
    aten.unbind.int,
    aten.unsqueeze.default,
    aten.view.default,
}
# Functionalization takes the results of these for copies.
CHECKED_SPLITS = {
    aten.unsafe_split.Tensor: aten.split.Tensor,
    aten.unsafe_split_with_sizes.default: aten.split_with_sizes.default,
}
# In eager, their results have a copy of their input's whole storage.
STORAGE_COPIES = (aten.copy, aten.slice_scatter, aten.select_scatter, aten.diagonal_scatter)
RESTRIDING = (aten.as_strided, aten.as_strided_)
RESIZING = (aten.set_, aten.resize_, aten.resize_as_)
VIEWS_IF_POSSIBLE = ("reshape", "reshape_as", "flatten", "ravel", "contiguous")


class HazardError(Exception):
    """The graph must run eagerly. The text says why."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        # FX adds the node and its stack to the arguments of an error.
        self.reason = reason

    def __str__(self) -> str:
        return self.reason

    def check(self, options: Options) -> None:
        """Raises `CompileError` if the options forbid running the graph in eager."""
        if options.bounded or not options.fallback:
            option = "bounded mode is on" if options.bounded else "fallback is off"
            raise CompileError(f"{option}, but the graph must be left to PyTorch: {self}") from None


def find_storage(x: torch.Tensor) -> int:
    return int(x.untyped_storage()._cdata) if torch._C._has_storage(x) else id(x)


def locate(x: torch.Tensor) -> Footprint:
    return Footprint.read(x, x.storage_offset() * x.itemsize)


def bind(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Each parameter of the schema, with its value or None."""
    parameters = enumerate(op._schema.arguments)
    return [(x, args[n] if n < len(args) else kwargs.get(x.name)) for n, x in parameters]


def is_written(parameter: Any) -> bool:
    return bool(parameter.alias_info and parameter.alias_info.is_write)


def find_functional_form(op: Any) -> Any:
    """The overload that takes the same arguments, less an `out`, and writes none."""

    def sign(overload: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in overload._schema.arguments if not x.is_out]

    if op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
        return None
    packet = getattr(aten, op.overloadpacket.__name__.removesuffix("_"), None)
    forms = (getattr(packet, name) for name in (packet.overloads() if packet else ()))
    return next((x for x in forms if not x._schema.is_mutable and sign(x) == sign(op)), None)


def run_functionally(form: Any, args: Any, kwargs: Any) -> Any:
    names = {x.name for x in form._schema.arguments}
    return form(*args, **{name: x for name, x in kwargs.items() if name in names})


def check_cast(op: Any, target: torch.Tensor, args: Any, kwargs: Any) -> None:
    """Eager refuses to store a float in an integer, and functionalization converts it."""
    operands = get_tensors(list(args))
    is_wide = target.is_floating_point() and not any(x.is_complex() for x in operands)
    if not is_wide and (form := find_functional_form(op)):
        dtype = getattr(run_functionally(form, args, kwargs), "dtype", target.dtype)
        if not torch.can_cast(dtype, target.dtype):
            raise HazardError(f"{op} stores {dtype} in a tensor of {target.dtype}")


def truncate_alpha(x: torch.Tensor, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Eager's `index_add` of integers truncates a float `alpha`, which the tracer refuses."""
    alpha = kwargs.get("alpha")
    if type(alpha) is not float or x.is_floating_point() or x.is_complex() or x.dtype == torch.bool:
        return kwargs
    limits = torch.iinfo(x.dtype)
    return kwargs | {"alpha": int(alpha)} if limits.min <= alpha < limits.max + 1 else kwargs


class HazardDetector(TorchDispatchMode):  # type: ignore[misc]
    """This dispatch mode is above functionalization, and so sees the ops that eager would run."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.modes = ExitStack()
        self.written_inputs: set[int] = set()
        self.reshapes_input = False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def start(self, *inputs: Any) -> None:
        self.inputs = {n: find_storage(x) for n, x in enumerate(inputs) if torch.is_tensor(x)}
        self.input_ids = set(map(id, inputs))
        # The first tensor of each storage. Holding it keeps the storage's address its own.
        self.roots = {storage: inputs[n] for n, storage in self.inputs.items()}
        self.obstacles: Any = WeakIdKeyDictionary()
        # The views of inputs whose history autograd keeps apart from the input's.
        self.detached: Any = WeakIdKeyDictionary()
        self.written: set[int] = set()
        self.restrided: set[int] = set()
        self.copied: set[int] = set()
        self.calls = FunctionHazardDetector()
        self.modes.enter_context(self.calls)
        self.modes.enter_context(self)

    def stop(self) -> None:
        self.modes.close()

    def finish(self, results: Any) -> None:
        self.stop()
        returned = {find_storage(x) for x in pytree.tree_leaves(results) if is_plain(x)}
        if any(returned.issuperset(map(find_storage, pair)) for pair in self.calls.maybe_shared):
            raise HazardError("it returns two tensors that share their storage if a count is 1")
        storages = list(self.inputs.values())
        self.written_inputs |= {n for n, x in self.inputs.items() if x in self.written}
        if any(storages.count(self.inputs[n]) > 1 for n in self.written_inputs):
            raise HazardError("it writes an argument that shares its storage with another")
        # Beyond its own elements, an input's storage may hold another input.
        if self.restrided & self.written or (
            self.written_inputs and self.restrided.intersection(storages)
        ):
            raise HazardError("it takes as_strided of a storage that it may write")
        self.roots.clear()

    def find_root(self, x: torch.Tensor) -> int:
        self.roots.setdefault(storage := find_storage(x), x)
        return storage

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op in CHECKED_SPLITS:
            return self.split(op, args, kwargs)
        if not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs)
        if op.is_view or op._schema.is_mutable or op is aten.unsafe_chunk.default:
            # Under inference mode, such ops as `reshape` come whole.
            with self:
                if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        if op.overloadpacket in (aten.index_add, aten.index_add_):
            kwargs = truncate_alpha(args[0], kwargs)
        if op.overloadpacket in RESIZING:
            raise HazardError(f"{op} changes a tensor's storage")
        if op.overloadpacket in (*STORAGE_OPS, *RESTRIDING) and args[1:]:
            self.record_storage_access(op, *(value for _, value in bind(op, args, kwargs)))
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return self.view(op, args, kwargs)
        if op._schema.is_mutable:
            return self.write(op, args, kwargs)
        result = op(*args, **kwargs)
        if op.overloadpacket in STORAGE_COPIES:
            self.copied.add(self.find_root(result))
        return result

    @staticmethod
    def keeps_elements(op: Any, x: torch.Tensor, *layout: Any) -> bool:
        """Pooling calls `as_strided_` only to set the strides of sizes of 1."""
        if op.overloadpacket not in RESTRIDING or any(n is not None for n in layout[2:]):
            return False
        dims = zip(x.shape, x.stride(), *layout[:2], strict=False)
        same = (c for n, s, m, t in dims for c in (n == m, (n - 1) * (s - t) == 0))
        return x.ndim == len(layout[0]) and hold_with_guards(list(same))

    def record_storage_access(self, op: Any, x: torch.Tensor, *layout: Any) -> None:
        if self.keeps_elements(op, x, *layout):
            return
        root = self.find_root(x)
        # No guard holds an input to the offset that it was traced with.
        depends_on_offset = root in self.inputs.values() and layout[-1] is not None
        if op.overloadpacket not in RESTRIDING or root in self.copied or depends_on_offset:
            raise HazardError(f"{op} sees where a tensor lies in its storage")
        self.restrided.add(root)

    def split(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Autograd does not know the parts as views, and so lets them write a leaf."""
        parts = self.view(CHECKED_SPLITS[op], args, kwargs)
        if args[0].requires_grad and find_storage(args[0]) in self.inputs.values():
            for part in parts:
                self.obstacles[part] = f"through {op}"
        return parts

    def view(self, op: Any, args: Any, kwargs: Any) -> Any:
        x = args[0]
        if op is aten.lift_fresh.default or not isinstance(x, torch.Tensor):
            return op(*args, **kwargs)
        self.find_root(x)
        obstacle = self.obstacles.get(x)
        if not is_fake(x):
            obstacle = "to a tensor that is no argument"
        elif not op.is_view:
            self.reshapes_input |= id(x) in self.input_ids
        elif op not in INVERTIBLE_VIEWS:
            obstacle = f"through {op}"
        result = op(*args, **kwargs)
        for part in get_tensors(result) if obstacle else ():
            self.obstacles[part] = obstacle
        detaches = op is aten.detach.default and find_storage(x) in self.inputs.values()
        for part in get_tensors(result) if detaches or x in self.detached else ():
            self.detached[part] = True
        return result

    def write(self, op: Any, args: Any, kwargs: Any) -> Any:
        bound = bind(op, args, kwargs)
        targets = [x for name, value in bound if is_written(name) for x in get_tensors(value)]
        operands: dict[int, list[torch.Tensor]] = {}
        for x in (x for _, value in bound for x in get_tensors(value)):
            operands.setdefault(find_storage(x), []).append(x)
        has_gradient = torch.is_grad_enabled() and any(
            x.requires_grad for same in operands.values() for x in same
        )
        for target in targets:
            if has_gradient and target in self.detached:
                raise HazardError("it writes values that need a gradient through a detach")
            others = operands[find_storage(target)].copy()
            del others[list(map(id, others)).index(id(target))]
            self.check_write(op, target, others)
        if len(targets) == 1 and torch.Tag.pointwise in op.tags:
            check_cast(op, targets[0], args, kwargs)
        if len(targets) == 1 and (value := self.compute_out_of_place(op, targets[0], args, kwargs)):
            return aten.copy_.default(targets[0], value[0])
        return op(*args, **kwargs)

    def check_write(self, op: Any, target: torch.Tensor, others: list[torch.Tensor]) -> None:
        if not is_fake(target):
            raise HazardError("it writes to a tensor that is no argument")
        if obstacle := self.obstacles.get(target):
            raise HazardError(f"it writes {obstacle}")
        root = self.find_root(target)
        if target.layout != torch.strided or target.is_nested:
            raise HazardError("it writes to a tensor that is not strided")
        if root not in self.written and overlaps_itself(self.roots[root]):
            raise HazardError("it writes to a tensor whose elements overlap")
        if any(root in map(find_storage, pair) for pair in self.calls.maybe_shared):
            raise HazardError("it writes a tensor that shares its storage only if a count is 1")
        self.written.add(root)
        # Eager then raises an error, or reads what it has just written.
        maps = torch.Tag.pointwise in op.tags or op is aten.copy_.default or "_foreach" in str(op)
        for a, b in ((locate(target), locate(x)) for x in others):
            if not (maps and are_identical(a, b)) and not are_disjoint(a, b):
                raise HazardError(f"{op} reads memory that it writes")

    def compute_out_of_place(
        self, op: Any, target: torch.Tensor, args: Any, kwargs: Any
    ) -> list[Any]:
        """A new value for a whole tensor replaces it, strides and all, and every later op would
        follow those. Where the strides differ, this returns the value, for a `copy_` that keeps the
        target's."""
        is_whole = describe(target.numel()) == describe(self.roots[find_storage(target)].numel())
        is_in_place = bool(args) and target is args[0]
        if not is_whole or op is aten.copy_.default or not (form := find_functional_form(op)):
            return []
        if is_in_place and describe(target).is_row_major:
            return []
        value = run_functionally(form, args, kwargs)
        if not isinstance(value, torch.Tensor):
            return []
        old, new = describe(target), describe(value)
        if old.shape != new.shape and not is_in_place:
            raise HazardError(f"{op} resizes its result")
        fits = old.shape == new.shape and torch.can_cast(new.dtype, old.dtype)
        return [value] if fits and old.strides != new.strides else []


class FunctionHazardDetector(TorchFunctionMode):  # type: ignore[misc]
    """Sees the calls that do not reach the dispatcher as one op."""

    def __init__(self) -> None:
        super().__init__()
        self.copies_removed = 0
        # The tracer has made a copy of each first tensor, of which eager may make a view.
        self.maybe_shared: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.storage_offset:
            raise HazardError("it reads a storage offset")
        interpolates = function is torch.nn.functional.interpolate
        if interpolates and args and 0 in describe(args[0].shape[1:]):
            raise HazardError("it interpolates an image of no elements")
        result = function(*args, **kwargs)
        if getattr(function, "__name__", None) in VIEWS_IF_POSSIBLE and args and is_plain(args[0]):
            x = args[0]
            if (
                is_plain(result)
                and any(map(is_count, x.shape))
                and find_storage(x) != find_storage(result)
            ):
                self.maybe_shared.append((x, result))
        if self.is_identity_dropout(function, *args, **kwargs):
            # The tracer makes a copy, where eager gives the tensor itself.
            self.copies_removed += 1
            return args[0]
        if interpolates:
            if 0 in describe(result.shape[1:]):
                raise HazardError("it interpolates to an image of no elements")
            # The tracer has replaced it by other ops, which check less and give other strides.
            laid = correct_strides(function, args, kwargs, result)
            return result if laid is result else laid.copy_(result)
        return result

    @staticmethod
    def is_identity_dropout(function: Any, /, *args: Any, **kwargs: Any) -> bool:
        if not args or function not in (torch.dropout, torch.nn.functional.dropout):
            return False
        given = dict(zip(("p", "train"), args[1:], strict=False)) | kwargs
        return not given.get("train", given.get("training", True)) or given.get("p") == 0


def separate_storages(fakes: Sequence[Any]) -> list[Any]:
    """Gives each input a storage of its own. The offsets between inputs change from call to call,
    so a graph is traced for inputs that do not overlap, and each call is checked."""
    storages = Counter(find_storage(x) for x in fakes if isinstance(x, FakeTensor))

    def renew(x: Any) -> Any:
        is_shared = isinstance(x, FakeTensor) and storages[find_storage(x)] > 1
        if not is_shared or x.requires_grad or not is_plain(x):
            return x
        with x.fake_mode:
            return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)

    return list(map(renew, fakes))
