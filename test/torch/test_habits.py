"""The modes, the profiler and the log."""

import logging
import re

import pytest
import tensor_dialect as td
import torch
from oracle import assert_same
from tensor_dialect.torch._launch import call, tuning


def turn(x):
    return x.t().contiguous() + 1


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"])
def test_modes(mode, target):
    for ours in (
        td.torch.compile(turn, mode=mode, target=target),
        torch.compile(turn, backend="tensor_dialect", mode=mode),
    ):
        assert_same(ours, turn, (torch.randn(40, 50),), target)


def test_reduce_overhead_launches_a_graph(gpu):
    x = torch.randn(41, 50, device="cuda" if gpu == "cuda" else "cpu")
    ours = td.torch.compile(turn, mode="reduce-overhead", target=gpu)
    ours(x)
    assert sum(f.statistics.graph_launches for f in call.FUNCTIONS.values()) > 0


def test_the_fastest_schedule_is_taken_and_kept(monkeypatch, tmp_path):
    made, make_launcher = {}, call.make_launcher

    def record(region, options):
        launcher, places = make_launcher(region, options)
        made[launcher] = options.schedule
        return launcher, places

    def race(launches, arguments, device):
        return [1 if made[x].endswith("stream_strided") else 2 for x in launches]

    monkeypatch.setattr(call, "make_launcher", record)
    for judge in (race, None):
        torch.compiler.reset()
        made.clear()
        monkeypatch.setattr(tuning, "race", judge)
        ours = td.torch.compile(turn, mode="max-autotune", cache=tmp_path)
        assert_same(ours, turn, (torch.randn(64, 64),))
        assert list(made.values())[-1] == "stream_strided"


def test_tuning_updates_an_argument_once():
    def update(x, y):
        x.add_(y.t() * 2)

    ours = td.torch.compile(update, mode="max-autotune", cache=False)
    assert_same(ours, update, (torch.randn(64, 64), torch.randn(64, 64)))


def test_regions_have_names_in_a_profile():
    x = torch.randn(9, 9)
    for ours in (td.torch.compile(turn), td.torch.export(turn, (x,))):
        for _ in range(4):
            ours(x)
        with torch.profiler.profile() as profile:
            for _ in range(4):
                ours(x)
        names = [x.name for x in profile.events() if x.name.startswith("tensor_dialect::")]
        assert len(names) == 4
        assert re.fullmatch(r"tensor_dialect::region_\d+\(clone, add\)", names[0])


def test_the_log_has_compiles_misses_and_fallbacks(caplog, tmp_path):
    with caplog.at_level(logging.INFO, "tensor_dialect"):
        td.torch.compile(lambda x: turn(x @ x), cache=tmp_path)(torch.randn(9, 9))
    text = "\n".join(x.getMessage() for x in caplog.records if x.name == "tensor_dialect")
    assert re.search(r"compiling tensor_dialect::region_\d+\(clone, add\)", text)
    assert re.search(r"compiled .* in \d+ ms; cache miss", text)
    assert "fallback to PyTorch: aten.mm.default" in text
