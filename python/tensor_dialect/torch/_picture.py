"""A plan's steps, drawn by Graphviz."""

import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._errors import ArgumentError, Error
from ._core.graph import get_name, get_tensors, get_value
from ._files import write_file
from ._partition.plan import Plan, RegionCall

OURS, FALLBACK, OTHER = "#cfe8cf", "#fbdcb8", "#eeeeee"


def quote(lines: Sequence[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"') + "\\l" for line in lines)
    return '"' + "".join(escaped) + '"'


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
    lines = [
        'node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11]',
        "edge [fontname=Helvetica, fontsize=9]",
        *(line for n, plan in enumerate(plans) for line in format_steps(plan, f"step_{n}", labels)),
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def write_picture(path: Path, dot: str) -> None:
    picture = dot.encode()
    if path.suffix not in (".dot", ".svg", ".png", ".pdf"):
        raise ArgumentError(f"{path} must end in .dot, .svg, .png or .pdf")
    if path.suffix != ".dot":
        command = ["dot", f"-T{path.suffix[1:]}"]
        try:
            picture = subprocess.run(command, input=picture, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            raise Error(f"drawing {path} needs Graphviz's dot: {error}") from None
    write_file(path, picture)
