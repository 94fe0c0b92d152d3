"""Checks what tracing assumed of counts while a graph runs, before it has any effect."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from .._capture.counts import assume, has_count
from .._core.graph import get_packet, get_tensors, get_value, mutates, reach
from .._failures import ASSUMES, Misprediction, RunRuntimeError
from .._passes.assumptions import ASSERT, find_last_assumption, squeezes_count, writes_input


def check_squeeze(squeezed: torch.Tensor, rank: int) -> None:
    assume(squeezed.ndim == rank, f"{ASSUMES.prefix}that a squeezed count is not 1")


def check_assumptions(graph: Graph) -> None:
    """Adds to the assembled graph the checks of the assumptions that PyTorch's nodes rely on."""
    end = next(x for x in graph.nodes if x.op == "output" or writes_input(x))
    for node in list(graph.nodes):
        if node.target is ASSERT and node < end:
            node.target = assume
        elif squeezes_count(node):
            late = sorted(x for x in reach([node], lambda x: x.all_input_nodes) if not x < end)
            if any(map(mutates, late)) or any(get_packet(x) is None for x in late):
                continue
            for x in late:
                end.prepend(x)
            with graph.inserting_after(node):
                graph.call_function(check_squeeze, (node, get_value(node).ndim))


def has_effect_before_check(graph: Graph) -> bool:
    last = find_last_assumption(graph)
    return last is not None and any(writes_input(x) for x in graph.nodes if x < last)


def allow_second_run(source: Graph, run: Callable[..., Any]) -> Callable[..., Any]:
    """Restores the random generators after a misprediction, so that eager can run the call again.
    If an effect precedes the last check, a misprediction is an error instead."""
    if not any(map(has_count, source.nodes)):
        return run
    is_final = has_effect_before_check(source)
    drawn = (x for x in source.nodes if torch.Tag.nondeterministic_seeded in get_tags(x))
    devices = {x.device for node in drawn for x in get_tensors(get_value(node))}
    generators = [
        torch.cuda.default_generators[x.index] if x.type == "cuda" else torch.default_generator
        for x in devices
    ]
    if not generators and not is_final:
        return run

    def run_once(*arguments: Any) -> Any:
        states = [generator.get_state() for generator in generators]
        try:
            return run(*arguments)
        except Misprediction as error:
            if is_final:
                raise RunRuntimeError(str(error)) from None
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
            raise

    return run_once


def get_tags(node: Node) -> Any:
    return getattr(node.target, "tags", ())
