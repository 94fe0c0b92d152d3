"""The benchmark's figures as Markdown: a table, a summary, and the goals on a GPU."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from figures import PEERS, Figures, Row

mean = statistics.geometric_mean


@dataclass(frozen=True)
class Goal:
    words: str
    group: str
    figure: Callable[[Row], float | None]
    least: float


GOALS = (
    Goal("Moves: share of the copy's bandwidth", "move", lambda row: row.share_of_copy, 0.9),
    Goal("Selections: speed-up over eager and Inductor", "select", lambda row: row.speedup, 4),
    Goal("Selections: speed-up over CUB", "select", lambda row: row.lead("cub"), 1 / 1.05),
    Goal("Rows: share of the copy's bandwidth", "row", lambda row: row.share_of_copy, 0.85),
    Goal("Rows: speed-up over eager and Inductor", "row", lambda row: row.speedup, 1),
    Goal("Updates: speed-up over eager and Inductor", "update", lambda row: row.speedup, 1),
    Goal("Routes: speed-up over eager and Inductor", "route", lambda row: row.speedup, 3),
    Goal("Everyday: speed-up over eager and Inductor", "everyday", lambda row: row.speedup, 1),
    Goal("A lone sort: speed-up over CUB", "sort", lambda row: row.lead("cub"), 1 / 1.1),
    Goal("Small calls: speed-up over eager", "latency", lambda row: row.lead("eager"), 2),
)


def spell_cells(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def spell_header(*titles: str) -> str:
    return f"{spell_cells(titles)}\n{'|---' * len(titles)}|"


def spell_time(seconds: float) -> str:
    return f"{seconds * 1e3:.{4 if seconds >= 1 else 3}g}"


def spell_row(row: Row, figures: Figures) -> str:
    failed = {failure.contender for failure in figures.failures if failure.workload == row.name}
    cells = [row.name, spell_time(row.floor)]
    for name in figures.contenders:
        busy = f" ({spell_time(row.device[name])})" if name in row.device else ""
        missing = "failed" if name in failed else ""
        cells.append(spell_time(row.wall[name]) + busy if name in row.wall else missing)
    cells.append("" if row.speedup is None else f"{row.speedup:.1f}")
    cells.append("" if row.share_of_copy is None else f"{row.share_of_copy:.0%}")
    return spell_cells(cells)


def by_group(rows: list[Row]) -> dict[str, list[Row]]:
    return {row.group: [x for x in rows if x.group == row.group] for row in rows}


def summarize(every_row: list[Row]) -> Iterator[str]:
    rows = [row for row in every_row if row.speedup]
    for group, members in by_group(rows).items():
        yield (
            f"{group}: {mean(filter(None, (x.speedup for x in members))):.2f} times PyTorch; "
            f"at least {min(filter(None, (x.lead(*PEERS) for x in members))):.2f} times any peer; "
            f"{mean(filter(None, (x.share_of_copy for x in members))):.0%} of the copy"
        )
    for name in ("dynamic", "general", "compile"):
        if groups := by_group([row for row in rows if name in row.wall]):
            ratios = (
                f"{group} {mean(x.wall[name] / x.wall['ours'] for x in members):.2f}"
                for group, members in groups.items()
            )
            yield f"{name} over ours: {', '.join(ratios)}"
    for name in ("eager", "inductor", "ours"):
        weighed = (x for x in rows if name in x.extra_bytes)
        if shares := [(x.extra_bytes[name] / x.input_bytes, x.name) for x in weighed]:
            share, worst = max(shares)
            yield f"memory beyond the results, {name}: at most {share:.1%} of the input ({worst})"
    # The other contenders of ours find their code compiled already.
    for name in ("inductor", "ours", "general"):
        if costs := [max(x.first_call[name] - x.wall[name], 1e-3) for x in rows if name in x.wall]:
            yield f"cold first call less a later one, {name}: {mean(costs):.3f} s"
    if times := [row.from_mlir for row in rows if row.from_mlir]:
        yield f"from .mlir text to loaded code: {mean(times):.3f} s; at most {max(times):.3f} s"


def spell_goal(goal: Goal, figures: Figures) -> str:
    members = [row for row in figures.rows if row.group == goal.group]
    found = {row.name: figure for row in members if (figure := goal.figure(row))}
    if not found:
        return spell_cells([goal.words, f"{goal.least:.2f}", "", "", "", "not measured"])
    worst = min(found, key=found.__getitem__)
    meeting = sum(figure >= goal.least for figure in found.values())
    verdict = "met in the mean" if mean(found.values()) >= goal.least else "missed"
    if meeting == len(found):
        verdict = "met"
    if any("ours" not in row.wall for row in members):
        verdict = "missed: ours has failed"
    return spell_cells(
        [
            goal.words,
            f"{goal.least:.2f}",
            f"{mean(found.values()):.2f}",
            f"{found[worst]:.2f} ({worst})",
            f"{meeting} of {len(found)}",
            verdict if figures.target == "cuda" else "not a GPU",
        ]
    )


def spell_parts(figures: Figures) -> Iterator[str]:
    brackets = "; in brackets, how long the GPU is busy" if figures.target == "cuda" else ""
    yield f"{figures.title or 'Nothing is measured'}. Times are in milliseconds{brackets}."
    header = spell_header("workload", "floor", *figures.contenders, "speed-up", "of copy")
    yield "\n".join([header, *(spell_row(row, figures) for row in figures.rows)])
    yield "\n".join(f"- {line}" for line in summarize(figures.rows))
    if figures.target != "cpu":
        titles = "goal on a GPU", "at least", "geometric mean", "worst", "meet it", "verdict"
        yield "\n".join([spell_header(*titles), *(spell_goal(goal, figures) for goal in GOALS)])
    yield "\n".join(
        f"- Failed: {x.workload}, {x.contender or 'all'}: {' '.join(x.message.split())[:200]}"
        for x in figures.failures
    )
    for phase, names in figures.pending.items():
        if names:
            yield f"Not reached by the {phase} phase: {', '.join(names)}."


def spell(figures: Figures) -> str:
    return "\n\n".join(filter(None, spell_parts(figures))) + "\n"
