"""One thread traces at a time, and a fork does not inherit its trace."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._dynamo.convert_frame import compile_lock
from torch.fx import _symbolic_trace, traceback
from torch.fx.experimental import proxy_tensor
from torch.utils import _python_dispatch

# What PyTorch's tracer sets for the whole process, in one release or another.
SHARED = {
    torch.nn.Module: ("__call__", "__getattr__"),
    _symbolic_trace: ("CURRENT_PATCHER", "_is_fx_tracing_flag"),
    proxy_tensor: ("_CURRENT_MAKE_FX_TRACER", "CURRENT_DECOMPOSITION_TABLE"),
    traceback: ("current_meta", "should_preserve_node_meta", "_should_preserve_node_meta"),
    _python_dispatch: (
        "_is_in_torch_dispatch_mode",
        "_is_in_non_infra_torch_dispatch_mode",
        "_is_in_any_mode_without_ignore_compile_internals",
    ),
}
# A fork waits this long for a trace to end, since that may be importing a module, and the child
# could then never import it. It cannot wait for ever: the traced function may be waiting for it.
SECONDS_BEFORE_A_FORK = 20
# The values of `SHARED` before each trace that is under way, the outermost first.
BEFORE: list[list[tuple[Any, str, Any]]] = []
forking = threading.local()


@contextmanager
def tracing_lock() -> Iterator[None]:
    """The lock is Dynamo's, which traces with the same global state."""
    with compile_lock:
        places = ((owner, name) for owner, names in SHARED.items() for name in names)
        BEFORE.append([(x, name, vars(x)[name]) for x, name in places if name in vars(x)])
        try:
            yield
        finally:
            BEFORE.pop()


def wait_before_fork() -> None:
    forking.holds_lock = False
    forking.holds_lock = compile_lock.acquire(timeout=SECONDS_BEFORE_A_FORK)


def resume_in_parent() -> None:
    if forking.holds_lock:
        compile_lock.release()


def resume_in_child() -> None:
    if forking.holds_lock:
        compile_lock.release()
        return
    compile_lock._at_fork_reinit()
    for owner, name, value in BEFORE[0] if BEFORE else ():
        setattr(owner, name, value)
    BEFORE.clear()


os.register_at_fork(
    before=wait_before_fork, after_in_parent=resume_in_parent, after_in_child=resume_in_child
)
