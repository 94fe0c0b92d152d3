"""The benchmark's figures as a picture."""

from pathlib import Path

from figures import PEERS, Row
from report import by_group

LABELS = {"eager": "PyTorch eager", "inductor": "Inductor", "xla": "XLA", "cub": "CUB"}
COLOURS = {"eager": "#999999", "inductor": "#e69f00", "xla": "#009e73", "cub": "#cc79a7"}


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


def plot_distribution(speedups: list[float], floors: list[float], path: Path) -> None:
    """The share of the programs that is at or below each speed-up, and each time."""
    from matplotlib import pyplot, ticker

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    figure, axes = pyplot.subplots(1, 2, figsize=(7, 3), sharey=True, layout="constrained")
    panels = (speedups, "speed-up over PyTorch"), (floors, "time over the floor")
    for axis, (figures, label) in zip(axes, panels, strict=True):
        axis.ecdf(figures, c="#0072b2")
        axis.axvline(1, c=COLOURS["eager"])
        axis.set_xscale("log", base=2)
        axis.set(xlabel=label)
        axis.xaxis.set_major_formatter("{x:g}")
        axis.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axis.grid(alpha=0.3)
    axes[0].set(ylabel=f"of {len(floors)} programs, at or below it")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
