"""The benchmark's figures as a table, a summary and a plot."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from contenders import PEERS

LABELS = {"eager": "PyTorch eager", "inductor": "Inductor", "xla": "XLA", "cub": "CUB"}
COLOURS = {"eager": "#999999", "inductor": "#e69f00", "xla": "#009e73", "cub": "#cc79a7"}
mean = statistics.geometric_mean


@dataclass
class Row:
    """Times are in seconds, and the dictionaries go by contender."""

    name: str
    group: str
    floor: float
    input_bytes: int
    wall: dict[str, float] = field(default_factory=dict)
    device: dict[str, float] = field(default_factory=dict)
    first_call: dict[str, float] = field(default_factory=dict)
    # At the peak, beyond the results.
    extra_bytes: dict[str, int] = field(default_factory=dict)
    from_mlir: float = 0

    @property
    def speedup(self) -> float:
        """Over the faster of PyTorch's two modes."""
        return (
            min(self.wall[x] for x in ("eager", "inductor") if x in self.wall) / self.wall["ours"]
        )


def spell_header(contenders: list[str]) -> str:
    titles = ["workload", "floor", *contenders, "speed-up", "of copy"]
    return f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|"


def spell_time(seconds: float) -> str:
    return f"{seconds * 1e3:.{4 if seconds >= 1 else 3}g}"


def spell_row(row: Row, contenders: list[str]) -> str:
    cells = [row.name, spell_time(row.floor)]
    for name in contenders:
        busy = f" ({spell_time(row.device[name])})" if name in row.device else ""
        cells.append(spell_time(row.wall[name]) + busy if name in row.wall else "")
    cells += [f"{row.speedup:.1f}", f"{row.floor / row.wall['ours']:.0%}"]
    return f"| {' | '.join(cells)} |"


def by_group(rows: list[Row]) -> dict[str, list[Row]]:
    return {row.group: [x for x in rows if x.group == row.group] for row in rows}


def summarize(rows: list[Row]) -> Iterator[str]:
    for group, members in by_group(rows).items():
        speedups = [row.speedup for row in members]
        lead = min(
            x.wall[peer] / x.wall["ours"] for x in members for peer in PEERS if peer in x.wall
        )
        yield (
            f"{group}: {mean(speedups):.2f} times PyTorch; at least {lead:.2f} times any peer; "
            f"{mean(row.floor / row.wall['ours'] for row in members):.0%} of the copy"
        )
    for name in ("dynamic", "general", "compile"):
        if name in rows[0].wall:
            ratios = (
                f"{group} {mean(x.wall[name] / x.wall['ours'] for x in members):.2f}"
                for group, members in by_group(rows).items()
            )
            yield f"{name} over ours: {', '.join(ratios)}"
    for name in rows[0].extra_bytes:
        worst = max(rows, key=lambda row: row.extra_bytes[name] / row.input_bytes)
        share = worst.extra_bytes[name] / worst.input_bytes
        yield f"memory beyond the results, {name}: at most {share:.1%} of the input ({worst.name})"
    # The other contenders of ours find their code compiled already.
    for name in ("inductor", "ours", "general"):
        if name in rows[0].first_call:
            seconds = mean(max(x.first_call[name] - x.wall[name], 1e-3) for x in rows)
            yield f"cold first call less a later one, {name}: {seconds:.3f} s"
    times = [row.from_mlir for row in rows]
    yield f"from .mlir text to loaded code: {mean(times):.3f} s; at most {max(times):.3f} s"


def plot(rows: list[Row], title: str, path: Path) -> None:
    """Each contender's share of the copy's speed. A sweep is a panel of lines."""
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    groups = by_group(rows)
    is_sweep = all(" by " in group for group in groups)
    panels = groups if is_sweep else {"": [row for row in rows if row.group != "latency"] or rows}
    size = (2.4 * len(panels), 3) if is_sweep else (7, 1.2 + 0.25 * len(rows))
    figure, axes = pyplot.subplots(
        1, len(panels), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axis, (group, members) in zip(axes[0], panels.items(), strict=True):
        for name in (*PEERS, "ours"):
            timed = [row for row in members if name in row.wall]
            shares = [100 * row.floor / row.wall[name] for row in timed]
            style = {"label": LABELS.get(name, "TensorDialect"), "c": COLOURS.get(name, "#0072b2")}
            if timed and is_sweep:
                axis.semilogx([float(x.name.split()[-1]) for x in timed], shares, ".-", **style)
            elif timed:
                axis.plot(shares, [row.name for row in timed], "o", **style)
        axis.grid(alpha=0.3)
        if is_sweep:
            axis.set(title=group, ylim=0)
        else:
            axis.set(xlim=0, yinverted=True)
    (figure.supylabel if is_sweep else figure.supxlabel)("% of the speed of a plain copy")
    figure.suptitle(title)
    figure.legend(*axes[0][0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
