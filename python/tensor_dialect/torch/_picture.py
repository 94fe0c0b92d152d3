"""A plan's steps, drawn by Graphviz."""

from collections.abc import Iterator, Sequence

from .._graphviz import FALLBACK, OTHER, OURS, format_digraph, quote
from ._core.graph import get_name, get_tensors, get_value
from ._partition.plan import Plan, RegionCall


def format_steps(plan: Plan, prefix: str, labels: dict[RegionCall, list[str]]) -> Iterator[str]:
    names = {step: f"{prefix}_{position}" for position, step in enumerate(plan.steps)}
    makers = {x: call for call in plan.calls for x in call.outputs}
    reasons = {x.node: x.reason for x in plan.fallbacks}
    for step, name in names.items():
        if isinstance(step, RegionCall):
            label, colour = labels[step], OURS
        elif step.name in reasons:
            label, colour = [get_name(step), reasons[step.name]], FALLBACK
        else:
            label, colour = [step.name], OTHER
        yield f'{name} [label={quote(label)}, fillcolor="{colour}"]'
        for x in plan.find_origins(step):
            if source := names.get(makers.get(x, x)):
                shapes = [f" {list(tensor.shape)}" for tensor in get_tensors(get_value(x))]
                yield f"{source} -> {name} [label={quote(shapes)}]"


def format_picture(plans: Sequence[Plan], labels: dict[RegionCall, list[str]]) -> str:
    return format_digraph(
        line for n, plan in enumerate(plans) for line in format_steps(plan, f"step_{n}", labels)
    )
