"""Learns of Dynamo's graph breaks.

A backend sees only those that end a graph with some op in it, and none within a loop, for which
Dynamo gives up the whole function. So this listens where Dynamo logs them.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from torch._dynamo.eval_frame import innermost_backend
from torch._dynamo.symbolic_convert import InstructionTranslatorBase
from torch._guards import TracingContext


@dataclass(frozen=True)
class GraphBreak:
    """A place where Dynamo has stopped tracing."""

    filename: str
    line: int
    source: str
    reason: str

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}: {self.source}  ({self.reason})"


COLLECTED: ContextVar[list[GraphBreak] | None] = ContextVar("tensor_dialect.breaks", default=None)
has_warned = False


@contextmanager
def collecting_breaks() -> Iterator[list[GraphBreak]]:
    found: list[GraphBreak] = []
    token = COLLECTED.set(found)
    try:
        yield found
    finally:
        COLLECTED.reset(token)


def is_ours(tx: Any) -> bool:
    """Whether Dynamo traces for `td.torch.compile`, or for the backend."""
    wrapper = innermost_backend(tx.output.compiler_fn)
    module = getattr(getattr(wrapper, "compiler_fn", None), "__module__", None) or ""
    return COLLECTED.get() is not None or module.startswith("tensor_dialect.")


def read_break(tx: Any, error: BaseException | None, reason: str) -> GraphBreak:
    stack = getattr(error, "real_stack", None) or TracingContext.extract_stack()
    place = stack[-1] if stack else tx.frame_summary()
    kind = getattr(error, "gb_type", None) or str(error or reason).strip().partition("\n")[0]
    if "Could not guard on data-dependent" in str(error) or "Could not extract" in str(error):
        kind = "Python needs the value of a count"
    return GraphBreak(place.filename, place.lineno, place.line or "", kind)


def warn_of_escape(found: GraphBreak) -> None:
    global has_warned
    if has_warned or "Dynamic shape operator" not in found.reason:
        return
    has_warned = True
    message = (
        "this selection breaks the graph, and runs in eager PyTorch; to compile it, use "
        "tensor_dialect.torch.compile in place of torch.compile, or pass fullgraph=True"
    )
    warnings.warn_explicit(message, UserWarning, found.filename, found.line)


def note_break(tx: Any, *args: Any, **kwargs: Any) -> None:
    if is_ours(tx):
        given = (*args, *kwargs.values())
        error = next((x for x in given if isinstance(x, BaseException)), None)
        found = read_break(tx, error, next((x for x in given if isinstance(x, str)), ""))
        if (collected := COLLECTED.get()) is None:
            warn_of_escape(found)
        else:
            collected.append(found)
    log_graph_break(tx, *args, **kwargs)


log_graph_break = InstructionTranslatorBase.log_graph_break
InstructionTranslatorBase.log_graph_break = note_break
