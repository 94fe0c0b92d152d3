"""Stops Dynamo where a captured count or number would not behave as Python's own does."""

import dis
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType
from typing import Any

import torch
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.symbolic_convert import compare_op_handlers
from torch._dynamo.variables import ConstantVariable, SymNodeVariable
from torch.utils._sympy.symbol import SymT, symbol_is_type

from .breaks import is_ours

# A loop of selections is unrolled, and each takes some tenths of a second to trace and compile.
MOST_COUNTS = 128


class CaptureError(Exception):
    """The frame is better off with graph breaks at its counts."""


@lru_cache(maxsize=1024)
def has_handler(code: CodeType) -> bool:
    """An `except`, as opposed to a `finally` or a `with`."""
    names = [step.opname for step in dis.get_instructions(code)]
    is_bare = ("PUSH_EXC_INFO", "POP_TOP") in pairwise(names) or "SETUP_FINALLY" in names
    return is_bare or "CHECK_EXC_MATCH" in names or "suppress" in code.co_names


def may_catch(tx: Any) -> bool:
    """Whether an error of the instruction that is being traced may reach a handler."""
    while tx is not None:
        is_covered = getattr(tx.current_instruction, "exn_tab_entry", None) or tx.block_stack
        if is_covered and has_handler(tx.f_code):
            return True
        tx = tx.parent
    return False


class Capture:
    """What one trace has captured so far."""

    def __init__(self) -> None:
        self.shape_env: Any = None
        # Whether it would not help to capture counts alone.
        self.is_hopeless = False

    def list_symbols(self, kind: Any) -> list[Any]:
        known = self.shape_env.var_to_range if self.shape_env else ()
        return [symbol for symbol in known if symbol_is_type(symbol, kind)]

    @property
    def is_empty(self) -> bool:
        return not self.list_symbols((SymT.UNBACKED_INT, SymT.UNBACKED_FLOAT))

    def check_floats(self) -> None:
        """The tracer takes a float to be finite, and would fold `x != x` or `x * 0`."""
        if self.list_symbols(SymT.UNBACKED_FLOAT):
            raise CaptureError("it reads a float from a tensor")

    def check(self, graph: Any) -> None:
        self.shape_env = graph.shape_env
        counts = len(self.list_symbols(SymT.UNBACKED_INT))
        if counts > MOST_COUNTS:
            self.is_hopeless = True
            raise CaptureError(f"it has more than {MOST_COUNTS} counts")
        if counts and may_catch(graph.current_tx):
            raise CaptureError("it may catch an error that depends on a count")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The caller holds `tracing_lock`."""
        append, finish = OutputGraph.create_proxy, OutputGraph.compile_subgraph

        def check_and_append(graph: Any, *args: Any, **kwargs: Any) -> Any:
            self.check(graph)
            return append(graph, *args, **kwargs)

        def check_and_finish(graph: Any, *args: Any, **kwargs: Any) -> Any:
            self.shape_env = graph.shape_env
            self.check_floats()
            return finish(graph, *args, **kwargs)

        OutputGraph.create_proxy, OutputGraph.compile_subgraph = check_and_append, check_and_finish
        try:
            yield
        finally:
            OutputGraph.create_proxy, OutputGraph.compile_subgraph = append, finish


def decide(value: Any) -> Any:
    is_bool = isinstance(value, SymNodeVariable) and isinstance(value.sym_num, torch.SymBool)
    return ConstantVariable.create(value.evaluate_expr()) if is_bool else value


def compare_identities(compare: Any, tx: Any, args: Any, kwargs: Any) -> Any:
    """To Dynamo, a symbolic bool is neither `True` nor `False`. This asks for its value, which
    breaks the graph if it depends on the data. It changes nothing for other backends."""
    with_none = any(type(x) is ConstantVariable and x.value is None for x in args)
    return compare(tx, args if with_none or not is_ours(tx) else list(map(decide, args)), kwargs)


compare_op_handlers.update(
    {name: partial(compare_identities, compare_op_handlers[name]) for name in ("is", "is not")}
)
