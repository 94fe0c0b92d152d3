"""Gives fake tensors the strides that PyTorch's kernels give real ones.

The tracer has its own meta function for each op, which for inputs that are not row-major often
gives other strides than the kernel. The regions' results would follow the tracer, and so would each
choice between a view and a copy. So the real kernel runs once, on dummy tensors that are laid out
as the fake ones.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from .._core.graph import UNDECLARED_VIEWS, get_tensors, is_plain
from .._core.registry import CONVERTERS

aten = torch.ops.aten
# These ops are slow to probe, and need no probe: the tracer shares their kernels' code for strides,
# or their results are row-major.
TRUSTED = (aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.convolution_backward)
RESHAPES = (aten.view.default, aten._unsafe_view.default)
# Larger tensors are tried with their sizes shrunk to a prime, which no shift or step divides.
FEW_ELEMENTS, SHRUNK_SIZE = 1 << 20, 31
MOST_ELEMENTS = 1 << 27
# For a size that depends on the data.
GUESSED_COUNT = 3


@dataclass(frozen=True)
class Dummy:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @property
    def span(self) -> int:
        return 1 + sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))

    @property
    def order(self) -> list[int]:
        """Innermost first."""
        return sorted(range(len(self.shape)), key=lambda d: (self.strides[d], self.shape[d], -d))

    @property
    def is_row_major(self) -> bool:
        return self.strides == find_dense_strides(self.shape, range(len(self.shape))[::-1])

    def shrink(self) -> "Dummy":
        """A small tensor with the same dimension order, gaps and broadcasts."""
        shape, strides = [min(size, SHRUNK_SIZE) for size in self.shape], list(self.strides)
        old_span = new_span = 1
        for dim in filter(self.strides.__getitem__, self.order):
            strides[dim] = new_span * (1 if self.strides[dim] == old_span else 2)
            old_span, new_span = self.strides[dim] * self.shape[dim], strides[dim] * shape[dim]
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def make(self, integer: int) -> torch.Tensor:
        element = 1 if self.dtype.is_floating_point or self.dtype.is_complex else integer
        storage = torch.full([self.span], element, dtype=self.dtype, device=self.device)
        return storage.as_strided(self.shape, self.strides)


def get_hint(number: Any) -> Any:
    """A symbolic number's value in the traced call. This adds no guard."""
    if not isinstance(number, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return number
    node = number.node
    if node.hint is not None:
        return node.hint
    known = node.shape_env.backed_var_to_val
    values = {symbol: known.get(symbol, GUESSED_COUNT) for symbol in node.expr.free_symbols}
    return node.pytype(node.expr.subs(values))


def describe(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(map(describe, value))
    if isinstance(value, torch.Tensor):
        return Dummy(describe(value.shape), describe(value.stride()), value.dtype, value.device)
    return get_hint(value)


def map_dummies(function: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map_dummies(function, x) for x in value)
    return function(value) if isinstance(value, Dummy) else value


@lru_cache(maxsize=4096)
def run_kernel(op: Any, args: Any, kwargs: Any) -> list[Dummy] | None:
    """The layouts of the op's results. Integer inputs are tried as zeros, which are valid indices,
    and as ones, which are valid divisors and masks."""
    with (
        _disable_current_modes(),
        no_python_dispatcher(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableFuncTorch(),
        torch._C._DisableAutocast(),
    ):
        for integer in (1, 0) if op is aten.nonzero.default else (0, 1):
            with suppress(RuntimeError, IndexError, ValueError, Warning):
                given, named = map_dummies(lambda x, n=integer: x.make(n), (args, kwargs))
                results = list(map(describe, get_tensors(op(*given, **dict(named)))))
                if all(0 not in x.shape for x in results):
                    return results
    return None


def find_dense_strides(shape: Sequence[Any], order: Sequence[int]) -> tuple[Any, ...]:
    strides, span = [1] * len(shape), 1
    for dim in order:
        strides[dim], span = span, span * torch.sym_max(shape[dim], 1)
    return tuple(strides)


def can_run(op: Any, inputs: list[Dummy], results: list[Dummy]) -> bool:
    if any(0 in x.shape for x in (*inputs, *results)):
        return False
    if all(x.device.type == "cpu" for x in (*inputs, *results)):
        return True
    # A GPU checks indices in its kernels, and its context is unusable once a check has failed.
    is_harmless = op in CONVERTERS or all(x.dtype.is_floating_point for x in inputs)
    has_gpu = torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing()
    return is_harmless and has_gpu and all(x.device.type in ("cpu", "cuda") for x in inputs)


def has_sizes(value: Any) -> bool:
    """Not every kernel checks its tensors against the sizes that it is given as numbers."""
    if isinstance(value, tuple):
        return any(map(has_sizes, value))
    return isinstance(value, int) and value > SHRUNK_SIZE


def probe_kernel(op: Any, args: Any, kwargs: Any, traced: list[Dummy]) -> list[Dummy] | None:
    arguments, inputs = (describe(args), describe(tuple(kwargs.items()))), list[Dummy]()
    map_dummies(inputs.append, arguments)
    if all(x.is_row_major for x in (*inputs, *traced)) or not can_run(op, inputs, traced):
        return None
    most = max(max(x.span, math.prod(x.shape)) for x in (*inputs, *traced))
    shrinks = most > FEW_ELEMENTS and (op in CONVERTERS or not has_sizes(arguments))
    found = run_kernel(op, *map_dummies(Dummy.shrink, arguments)) if shrinks else None
    return found or (run_kernel(op, *arguments) if most <= MOST_ELEMENTS else None)


def lay_out(fake: torch.Tensor, real: Dummy, inputs: list[torch.Tensor]) -> torch.Tensor:
    """`fake` with the layout of `real`, whose sizes may have been shrunk."""
    traced = describe(fake)
    if [size > 1 for size in real.shape] != [size > 1 for size in traced.shape]:
        return fake

    def fits(strides: Sequence[Any], dims: Sequence[int]) -> bool:
        found = replace(traced, strides=describe(strides))
        if found.shape != real.shape:
            found = found.shrink()
        if found.shape != real.shape:
            return [d for d in found.order if d in dims] == [d for d in real.order if d in dims]
        return all(found.strides[d] == real.strides[d] for d in dims)

    candidates = [fake.stride(), find_dense_strides(fake.shape, real.order)]
    candidates += [x.stride() for x in inputs if describe(x.shape) == traced.shape]
    # The stride of a size of 1 counts too, where it tells channels-last from row-major.
    for dims in (range(fake.ndim), [dim for dim in range(fake.ndim) if real.shape[dim] > 1]):
        for strides in filter(lambda strides: fits(strides, dims), candidates):
            if strides is candidates[0]:
                return fake
            return torch.empty_strided(fake.shape, strides, dtype=fake.dtype, device=fake.device)
    return fake


def lay_out_view(view: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """In eager, a dimension of size 1 gets the stride times the size of the next dimension."""
    if not is_plain(view) or x.ndim == 0 or 0 in describe(view.shape):
        return view
    strides, span = list(view.stride()), x.stride(-1)
    for dim in reversed(range(view.ndim)):
        if statically_known_true(view.shape[dim] == 1):
            strides[dim] = span
        span = strides[dim] * view.shape[dim]
    if describe(strides) == describe(view.stride()):
        return view
    return view.as_strided(view.shape, strides, view.storage_offset())


def lay_out_slices(fake: torch.Tensor, dim: int) -> torch.Tensor:
    """Eager stacks distinct slices. A probe would find only one."""
    if dim % fake.ndim == 0:
        return fake
    order = sorted(range(fake.ndim), key=lambda d: (d == dim % fake.ndim, -d))
    strides = find_dense_strides(fake.shape, order)
    return torch.empty_strided(fake.shape, strides, dtype=fake.dtype, device=fake.device)


def is_worth_probing(op: Any) -> bool:
    if op.namespace != "aten" or op.is_view or op._schema.is_mutable:
        return False
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    return not is_random and op.overloadpacket not in (*UNDECLARED_VIEWS, *TRUSTED)


def guard_idle_shifts(x: torch.Tensor, shifts: Sequence[Any], dims: Sequence[int] = ()) -> None:
    """Eager rolls by joining two parts, and forgets channels-last if one of them is empty."""
    if x.ndim in (4, 5) and 0 not in describe(x.shape) and not describe(x).is_row_major:
        for shift, dim in zip(shifts, dims, strict=False):
            guard_or_false(shift % x.shape[dim] == 0)


def correct_strides(op: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """`result` with eager's strides."""
    fakes = get_tensors(result)
    inputs = [x for value in (*args, *kwargs.values()) for x in get_tensors(value)]
    if all(x.ndim < 2 for x in fakes) or not all(map(is_plain, (*inputs, *fakes))):
        return result
    if op in (aten.unique_dim.default, aten.unique_consecutive.default):
        place = 1 if op is aten.unique_dim.default else 3
        if len(args) > place:
            return (lay_out_slices(fakes[0], args[place]), *fakes[1:])
    if op is aten.roll.default:
        guard_idle_shifts(*args, **kwargs)
    found = probe_kernel(op, args, kwargs, list(map(describe, fakes)))
    if found is None or len(found) != len(fakes):
        return result
    laid = {id(x): lay_out(x, real, inputs) for x, real in zip(fakes, found, strict=True)}
    if isinstance(result, torch.Tensor):
        return laid[id(result)]
    return pytree.tree_map(lambda x: laid.get(id(x), x), result)


def correct_dtype(op: Any, args: Any, result: Any) -> Any:
    """The tracer takes a bool to the power of a bool for an integer."""
    is_power = op is aten.pow.Tensor_Scalar and isinstance(args[1], (bool, torch.SymBool))
    return result.to(torch.bool) if is_power and args[0].dtype == torch.bool else result


@contextmanager
def eager_strides(mode: Any) -> Iterator[list[Any]]:
    """Corrects the strides in a fake mode that serves one trace, and yields the list of corrected
    ops. Only outermost ops are corrected: the results of nested ones go into a cache that all fake
    modes share."""
    dispatch, is_nested, corrected = mode.dispatch, False, []

    def dispatch_and_correct(op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        nonlocal is_nested
        if is_nested or not (op in RESHAPES or is_worth_probing(op)):
            return dispatch(op, types, args, kwargs or {})
        is_nested = True
        try:
            result = dispatch(op, types, args, kwargs or {})
            with mode:
                if op in RESHAPES:
                    return lay_out_view(result, args[0])
                result = correct_dtype(op, args, result)
                laid = correct_strides(op, args, kwargs or {}, result)
            if list(map(id, get_tensors(laid))) != list(map(id, get_tensors(result))):
                corrected.append(op)
            return laid
        finally:
            is_nested = False

    mode.dispatch = dispatch_and_correct
    try:
        yield corrected
    finally:
        del mode.dispatch
