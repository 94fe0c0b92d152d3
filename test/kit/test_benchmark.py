"""The benchmark's method: its allocator, its report, and what a failure loses."""

import json
import math
import os
import subprocess
import sys
import time

import allocator
import machine
import pytest
import report
from figures import Failure, Figures, Row
from supervisor import WARM_UP, Supervisor

from kit.benchmark import read_results

BENCHMARKS = machine.ROOT / "benchmarks"
WORKER = """
    import json, os, sys, time
    order = json.loads(sys.argv[-1])
    send = lambda *event: os.write(order["channel"], json.dumps(event).encode() + b"\\n")
    for name, contenders in order["entries"].items():
        for contender in contenders:
            send("begin", name, contender)
            exec({faults!r}.get((order["phase"], name, contender), ""))
        send("begin", name, "")
        exec({faults!r}.get((order["phase"], name, ""), ""))
        times = dict.fromkeys(contenders, 1)
        if name == "warm-up":
            continue
        if order["phase"] == "wall":
            row = dict(name=name, group="move", floor=1, input_bytes=1)
            send("done", name, dict(row, wall=times, first_call=times))
        else:
            send("done", name, dict(device=times, extra_bytes={{}}))
"""
ALL = ["eager", "xla", "ours"]


@pytest.fixture
def supervise(write):
    def supervise(faults, seconds=math.inf, patience=60):
        figures, counts = Figures("cuda", ALL), []
        command = [sys.executable, str(write("worker.py", WORKER.format(faults=faults)))]
        deadline = time.monotonic() + seconds
        Supervisor(
            figures,
            command,
            os.environ,
            deadline,
            patience,
            lambda: counts.append(len(figures.rows)),
        ).run(["a", "b", "c"])
        assert set(counts) == set(range(len(figures.rows) + 1))
        return figures

    return supervise


def list_times(figures, kind="wall"):
    return {row.name: list(getattr(row, kind)) for row in figures.rows}


@pytest.mark.parametrize(
    ("fault", "message"), [("os.abort()", "Aborted"), ("time.sleep(600)", "no answer")]
)
def test_a_peer_that_crashes_or_hangs_loses_one_figure(supervise, fault, message):
    figures = supervise({("wall", "b", "xla"): fault}, patience=3)
    expected = {"a": ALL, "b": ["eager", "ours"], "c": ALL}
    assert list_times(figures) == list_times(figures, "device") == expected
    assert [(x.workload, x.contender, message in x.message) for x in figures.failures] == [
        ("b", "xla", True)
    ]
    assert "| b | 1000 | 1000 (1000) | failed |" in report.spell(figures)


def test_a_peer_that_cannot_start_is_tried_once(supervise):
    figures = supervise({("wall", WARM_UP, "xla"): "os.abort()"})
    assert list_times(figures) == {name: ["eager", "ours"] for name in "abc"}
    assert len(figures.failures) == 1


def test_a_crash_of_a_whole_workload_loses_its_row(supervise):
    figures = supervise({("wall", "a", ""): "os.abort()"})
    assert list_times(figures, "device") == {"b": ALL, "c": ALL}
    assert not any(figures.pending.values())


def test_a_worker_that_cannot_start_ends_the_run(supervise):
    figures = supervise({("wall", WARM_UP, ""): "sys.exit(7)"})
    assert figures.failures == [Failure(WARM_UP, "", "its process ended: exit status 7")]
    assert "Not reached by the wall phase: a, b, c." in report.spell(figures)


def test_the_time_limit_keeps_the_wall_times(supervise):
    figures = supervise({("profile", "b", "eager"): "time.sleep(600)"}, seconds=5)
    assert list_times(figures) == dict.fromkeys("abc", ALL)
    assert (figures.pending, figures.failures) == ({"wall": [], "profile": ["b", "c"]}, [])


def test_the_goals_have_their_figures():
    rows = [
        Row("fast", "move", 1, 1, {"eager": 3, "ours": 1}),
        Row("slow", "move", 0.85, 1, {"eager": 3, "ours": 1}),
        Row("kept", "select", 1, 1, {"eager": 9, "inductor": 6, "cub": 1.95, "ours": 2}),
        Row("norm", "row", 0.9, 1, {"eager": 5, "inductor": 0.8, "ours": 1}),
        Row("cache", "update", 1, 1, {"eager": 4, "ours": 2}),
        Row("experts", "route", 1, 1, {"eager": 8, "ours": 2}),
        Row("cat", "everyday", 1, 1, {"eager": 3, "inductor": 1.8, "ours": 2}),
        Row("keys", "sort", 1, 1, {"eager": 8, "cub": 1, "ours": 2}),
    ]
    lines = [report.spell_goal(goal, Figures("cuda", ALL, rows=rows)) for goal in report.GOALS]
    assert [line.split(" | ", 2)[2] for line in lines] == [
        "0.92 | 0.85 (slow) | 1 of 2 | met in the mean |",
        "3.00 | 3.00 (kept) | 0 of 1 | missed |",
        "0.97 | 0.97 (kept) | 1 of 1 | met |",
        "0.90 | 0.90 (norm) | 1 of 1 | met |",
        "0.80 | 0.80 (norm) | 0 of 1 | missed |",
        "2.00 | 2.00 (cache) | 1 of 1 | met |",
        "4.00 | 4.00 (experts) | 1 of 1 | met |",
        "0.90 | 0.90 (cat) | 0 of 1 | missed |",
        "0.50 | 0.50 (keys) | 0 of 1 | missed |",
        " |  |  | not measured |",
    ]
    assert "not a GPU" in report.spell_goal(report.GOALS[0], Figures("gpu-sim", ALL, rows=rows))
    del rows[1].wall["ours"]
    assert "missed" in report.spell_goal(report.GOALS[0], Figures("cuda", ALL, rows=rows))


@pytest.mark.uninstrumented
def test_a_restart_makes_malloc_reuse_memory():
    script = "import allocator as a; print(a.describe(), flush=True); a.restart_with_reuse()"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=BENCHMARKS, text=True)
    assert printed.splitlines() == ["fresh pages", "memory reused"]


def test_a_tunable_that_is_set_keeps_its_value():
    tunables = allocator.with_reuse({"GLIBC_TUNABLES": "glibc.malloc.hugetlb=0"})["GLIBC_TUNABLES"]
    assert tunables.startswith("glibc.malloc.hugetlb=0:glibc.malloc.mmap_max=0:")
    assert tunables.count("hugetlb") == 1


def test_a_rehearsal_with_a_broken_peer(write, tmp_path):
    write(
        "site/jax.py", "import os; raise ImportError('cache ' + os.environ['CUDA_CACHE_DISABLE'])"
    )
    command = [sys.executable, BENCHMARKS / "run.py", "select_positive", "--target=gpu-sim"]
    command += ["--json", tmp_path / "figures.json", "--without", "inductor", "dynamic", "general"]
    path = f"{tmp_path}/site:{os.environ.get('PYTHONPATH', '')}"
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}, text=True)
    assert "memory reused" in printed
    figures = json.loads((tmp_path / "figures.json").read_text())
    (row,) = figures["rows"]
    assert (list(row["wall"]), set(row["extra_bytes"])) == (
        ["eager", "ours", "compile"],
        {"eager", "ours"},
    )
    assert [(x.name, x.outcome, x.message) for x in read_results(figures)] == [
        ("select_positive", "passed", ""),
        ("warm-up xla", "skipped", "ImportError: cache 1"),
    ]
