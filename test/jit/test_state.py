"""Whatever a function reads from outside, a call sees its present value."""

import contextvars
import dataclasses
import functools
import os
import sys
import types

import numpy as np
import pytest
import tensor_dialect as td
from numpy_oracle import check

X = np.arange(4.0)
SCALE = 2
TABLE = np.arange(10.0)
COUNT = 0


def scaled(x):
    return x * SCALE


def test_a_global_in_a_helper(monkeypatch):
    f = check(lambda x: scaled(x) + 1, X)
    monkeypatch.setitem(globals(), "SCALE", 5)
    check(f, X)
    monkeypatch.setitem(globals(), "scaled", np.negative)
    check(f, X)


def test_an_operand_of_an_increment():
    shift, place = 1, 0

    def function(x):
        x[0] += shift
        x[place] += 1

    f = check(function, X)
    shift = 5
    check(f, X)
    place = 2
    check(f, X)


def test_a_closure():
    shift = 1
    f = check(lambda x: x + shift, X)
    shift = 2.5
    check(f, X)


def test_a_global_array_is_read_by_each_call(monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    f = check(lambda i: TABLE[i] + TABLE.sum(), np.array([1, 2]))
    TABLE[1] = 50
    assert check(f, np.array([1, 2])).traces == 1
    monkeypatch.setitem(globals(), "TABLE", np.ones(3, np.int8))
    check(f, np.array([1, 2]))


def test_an_outer_array_that_python_reads():
    flags = np.array([1, 0])
    f = check(lambda x: x * np.linalg.det(np.diag(flags + 1.0)) if flags[0] else -x, X)
    for flags[:] in ([1, 4], [0, 4]):
        check(f, X)


def test_an_outer_array_is_written_in_place():
    totals = np.zeros(4)

    @td.jit
    def add(x):
        nonlocal totals
        totals += x

    first = totals
    add(X), add(X)
    assert (totals is first, totals.tolist(), add.traces) == (True, [0, 2, 4, 6], 1)


class Base:
    gain = 2

    def apply(self, x):
        return x * self.gain * SCALE + TABLE[1]


class Layer(Base):
    def __init__(self):
        self.table, self.calls = np.arange(5.0), np.zeros(1)

    @property
    def size(self):
        return len(self.table)

    def lookup(self, x):
        assert isinstance(x, np.ndarray)
        out = np.zeros(x.shape)
        out[x > 1] = self.table[x.astype(int)][x > 1]
        return out

    def __call__(self, x):
        self.calls += 1
        return super().apply(self.lookup(x)) + self.size + getattr(self, "bias", 0)


def test_an_object(monkeypatch):
    layer = Layer()
    f = td.jit(layer)
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    changes = [
        lambda: None,
        lambda: layer.table.fill(3),
        lambda: setattr(layer, "table", np.arange(9.0)),
        lambda: setattr(layer, "bias", 7),
        lambda: monkeypatch.setattr(Base, "gain", 3),
        lambda: monkeypatch.setattr(Layer, "gain", 4, raising=False),
        lambda: TABLE.fill(8),
    ]
    for change in changes:
        change()
        np.testing.assert_array_equal(f(X), layer(X))
    assert layer.calls == 2 * len(changes)


def test_a_dataclass():
    settings = dataclasses.make_dataclass("Settings", ["gain"], namespace={"__module__": __name__})(
        2
    )
    f = check(lambda x: x * dataclasses.asdict(settings)["gain"], X)
    settings.gain = 3
    check(f, X)


def test_a_decorated_method():
    class Shift:
        def __init__(self, amount):
            self.amount = amount

        @td.jit
        def apply(self, x):
            return x + self.amount

    assert [Shift(n).apply(X)[0] for n in (1, 2)] == [1, 2]


def test_containers_modules_and_other_state(monkeypatch):
    module = types.ModuleType("settings")
    module.LEVEL, options, variable = 1, {"sizes": [1]}, contextvars.ContextVar("n", default=1)
    monkeypatch.setitem(sys.modules, "settings", module)
    monkeypatch.setenv("TD_TEST_LEVEL", "1")

    def function(x):
        import settings

        return (
            x
            + settings.LEVEL
            + sum(options["sizes"])
            + variable.get()
            + int(os.getenv("TD_TEST_LEVEL"))
        )

    f = check(function, X)
    module.LEVEL = 2
    check(f, X)
    options["sizes"].append(5)
    check(f, X)
    variable.set(9)
    check(f, X)
    monkeypatch.setenv("TD_TEST_LEVEL", "3")
    assert check(f, X).traces == check(f, X).traces == 5


def test_defaults_and_partials():
    def function(x, weights, shift=1):
        return x * weights + shift

    weights = np.ones(4)
    f = check(functools.partial(function, weights=weights), X)
    weights[2], function.__defaults__ = 5, (3,)
    check(f, X)


def test_random_numbers_are_drawn_for_each_call():
    rng = np.random.default_rng(0)
    for f in map(td.jit, (lambda x: x + rng.normal(size=x.shape), lambda x: x + np.random.rand(4))):
        assert f(X).tolist() != f(X).tolist()


def test_state_that_it_changes_and_reads(monkeypatch):
    @td.jit
    def function(x):
        global COUNT
        COUNT += 1
        return x * COUNT

    monkeypatch.setitem(globals(), "COUNT", 0)
    assert [function(X)[1] for _ in range(3)] == [1, 2, 3]


def test_a_tally_of_traces_causes_none():
    shapes, count, counts = [], 0, {"f": 0}

    @td.jit
    def function(x):
        nonlocal count
        count += 1
        counts["f"] += 1
        shapes.append(x.shape)
        return -x

    function(X), function(np.ones(7))
    assert (shapes, count, counts) == ([(4,)], 1, {"f": 1})


def test_a_memo_keeps_real_arrays():
    ramps = {}

    def function(x):
        if len(x) not in ramps:
            ramps[len(x)] = np.arange(len(x))
        return x + ramps[len(x)]

    f = td.jit(function)
    for x in (X, X[:2], X):
        assert f(x).tolist() == function(x).tolist()
    assert [type(x) for pair in ramps.items() for x in pair] == [int, np.ndarray] * 2


def test_data_cannot_be_stored_outside():
    history, box = [1], types.SimpleNamespace(mean=0)
    for function in (lambda x: history.append(x.sum()), lambda x: setattr(box, "mean", x.mean())):
        with pytest.raises(td.CompileError, match="stores a traced value outside"):
            td.jit(function)(X)
    assert (history, box.mean) == ([1], 0)
