"""Takes ops from PyTorch's dispatcher.

It has a key for modes that nothing else uses. A thread has that key only within a call of
`td.torch.compile`, and only a few ops have a kernel for it, so no other op pays for this. A kernel
in Python costs more than a small op does, so it is also withdrawn from a function that has only
made small calls of it.
"""

import os
import threading
from collections.abc import Callable
from functools import partial, reduce, wraps
from operator import or_
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch.autograd import forward_ad
from torch.fx._symbolic_trace import is_fx_symbolic_tracing

from .ops import TESTS, LoneOps, add_torchvisions_op
from .skips import lift_marks, restore_marks

KEY_NAME = "TESTING_ONLY_GenericMode"
KEY = torch._C._dispatch_key_parse(KEY_NAME)
without_interception = partial(torch._C._ExcludeDispatchKeyGuard, DispatchKeySet(KEY))
with_interception = partial(torch._C._IncludeDispatchKeyGuard, KEY)
# With any other key, a tensor or a mode gives the op another meaning.
PLAIN_KEYS = (
    *(KEY, DispatchKey.CPU, DispatchKey.CUDA, DispatchKey.AutogradCPU, DispatchKey.AutogradCUDA),
    *(DispatchKey.AutocastCPU, DispatchKey.AutocastCUDA),
    *(DispatchKey.ADInplaceOrView, DispatchKey.BackendSelect),
)
OTHER_KEYS = ~reduce(or_, map(DispatchKeySet, PLAIN_KEYS)).raw_repr()
# So often a function gets all kernels again, since its tensors may have grown.
CALLS_BETWEEN_PROBES = 64
# It has the `Interception` of the thread's innermost call.
current = threading.local()


def needs_gradient(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(needs_gradient, value))
    return isinstance(value, torch.Tensor) and value.requires_grad


def never_trace(function: Callable[..., Any], with_callees: bool) -> None:
    """As `torch.compiler.disable`, at no cost for a call."""
    callees = _FrameAction.SKIP if with_callees else _FrameAction.DEFAULT
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, callees))


def dispatch(op: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    interception = getattr(current, "interception", None)
    with without_interception():
        if interception and not keys.raw_repr() & OTHER_KEYS and forward_ad._current_level < 0:
            if TESTS[op](*args, **kwargs) and not (
                torch.is_grad_enabled() and needs_gradient(args)
            ):
                interception.taken.add(op)
                return interception.ops.call(op, args, kwargs)
            interception.passed.add(op)
        return op.redispatch(keys.remove(KEY), *args, **kwargs)


class Kernels:
    """They change only while no thread has the key, and so might be running one."""

    def __init__(self) -> None:
        self.lock, self.calls = threading.Lock(), 0
        self.libraries: dict[Any, Any] = {}
        self.fallback = torch.library.Library("_", "IMPL")
        self.fallback.fallback(torch.library.fallthrough_kernel, KEY_NAME)
        # These have a dispatcher of their own.
        torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(KEY)
        for op in torch._ops._higher_order_ops.values():
            op.fallthrough(KEY)
        never_trace(dispatch, with_callees=True)
        os.register_at_fork(after_in_child=self.lock._at_fork_reinit)  # type: ignore[attr-defined]

    def enter(self, wanted: Any, unwanted: Any) -> None:
        with self.lock:
            if self.calls == 0:
                for op in wanted - self.libraries.keys():
                    library = self.libraries[op] = torch.library.Library(op.namespace, "IMPL")
                    library.impl(op, partial(dispatch, op), KEY_NAME, with_keyset=True)
                for op in unwanted & self.libraries.keys():
                    self.libraries.pop(op)._destroy()
            self.calls += 1

    def leave(self) -> None:
        with self.lock:
            self.calls -= 1


KERNELS = Kernels()


class Interception:
    """For one function. Calls of some ops have been `taken`, and since the last probe `passed`."""

    def __init__(self, ops: LoneOps) -> None:
        self.ops, self.calls_to_probe = ops, 0
        self.taken: set[Any] = set()
        self.passed: set[Any] = set()

    def enter(self) -> None:
        self.calls_to_probe -= 1
        if self.calls_to_probe >= 0:
            return KERNELS.enter(self.taken, self.passed - self.taken)
        self.calls_to_probe, self.passed = CALLS_BETWEEN_PROBES, set()
        add_torchvisions_op()
        return KERNELS.enter(TESTS.keys(), set())

    def wrap(self, function: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
        """`function` is what Dynamo has made of `plain`."""

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            # Dynamo would refuse the call. In some versions, so it does while any thread traces.
            if is_fx_symbolic_tracing():
                return plain(*args, **kwargs)
            outer = getattr(current, "interception", None)
            marks = lift_marks()
            self.enter()
            try:
                current.interception = self
                with with_interception():
                    return function(*args, **kwargs)
            finally:
                current.interception = outer
                KERNELS.leave()
                restore_marks(marks)

        never_trace(call, with_callees=False)
        for step in (Interception.enter, Kernels.leave, lift_marks, restore_marks):
            never_trace(step, with_callees=True)
        return call


def note_new_frame() -> None:
    """What has made Dynamo trace again may also have made an op large."""
    if interception := getattr(current, "interception", None):
        interception.calls_to_probe = 0
