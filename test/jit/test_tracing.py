"""Sizes, arguments, errors and modes of td.jit."""

import collections
import math
import pickle
import subprocess
import sys
import threading
import types
import weakref

import numpy as np
import pytest
import tensor_dialect as td
from numpy_oracle import check

X = np.arange(12.0).reshape(3, 4) - 5


@td.jit
def positive_twice(x):
    return np.repeat(x[x > 0], 2)


def test_one_trace_serves_all_sizes_and_numbers():
    def function(x, limit, k):
        out = np.zeros((len(x), 2))
        out[:, 0] = np.arange(x.shape[0]) / math.sqrt(len(x)) + k
        return out, np.unique(x[x > limit]), x.reshape(-1, 2)[1:] * (limit / 2)

    f = td.jit(function)
    for n in (2, 3, 10, 101):
        check(f, np.linspace(-1, 1, 4 * n).reshape(n, 4), 1 / n, n)
    assert f.traces == 1


def test_sizes_of_0_and_1(target):
    f = td.jit(
        lambda x, y: (x + y, x[1:-1].sum(0), x[x > 0] * y[:1, 0].sum(), np.roll(x, 2, 0)), target
    )
    for shapes in (((3, 4), (3, 4)), ((3, 1), (1, 4)), ((0, 4), (1, 4)), ((1, 1), (1, 1))):
        check(f, *(np.ones(shape).cumsum().reshape(shape) for shape in shapes))


def test_a_count_of_1_is_broadcast(target):
    f = td.jit(lambda x, y: x[x > 0] + y[y > 0], target)
    check(f, np.array([1, 2, 0]), np.array([0, 5, 0]))
    with pytest.raises(ValueError, match="broadcast"):
        f(np.array([1, 2, 3]), np.array([0, 5, 5]))


def test_the_least_of_a_count_is_no_branch():
    f = td.jit(lambda x: np.sort(x[x > 0])[: min(3, len(x[x > 0]))])
    check(f, X), check(f, X - 4)


def test_branches_on_sizes_and_numbers():
    f = td.jit(lambda x, s: sum(x[n] for n in range(len(x))) if len(x) < 4 and s > 0 else -x)
    for n, s in ((2, 1.0), (3, 1.0), (3, -1.0), (8, 1.0), (9, 2.0)):
        check(f, np.arange(n), s)
    assert f.traces == 4


@pytest.mark.parametrize("view", ["x", "x.T", "x[::-1, ::2]", "x[:, :3]", "x[:1]", "x.T.copy().T"])
def test_layouts_decide_what_is_a_view(view):
    def writes(x):
        flat, doubled = x.reshape(-1), x.cumsum(1) * 2
        flat[0], doubled.ravel()[1] = 100, 200
        return flat, doubled, x[:, [1, 0]].ravel("K")

    x = eval(view, {"x": X.copy()})
    check(lambda x: (x.reshape(-1), x.ravel(), np.ascontiguousarray(x), x * 2), x)
    check(writes, x)


def test_nested_arguments_and_keywords():
    Pair = collections.namedtuple("Pair", "low high")

    @td.jit
    def function(parts, pair, *, mode="clip"):
        return {
            "all": np.concatenate(parts["x"]).clip(*pair) if mode == "clip" else None,
            "pair": pair,
        }

    result = function({"x": [X, X]}, Pair(0, 2))
    assert (result["all"].tolist(), result["pair"]) == ([*X.clip(0, 2).tolist()] * 2, Pair(0, 2))
    assert function({"x": [X]}, Pair(0, 3), mode="none") == {"all": None, "pair": (0, 3)}


def test_stand_ins_pass_for_their_types():
    def function(x, n):
        kinds = type(x) is np.ndarray, isinstance(n, int), isinstance(x.sum(), np.floating)
        return kinds, hasattr(x.sum(), "__len__"), np.isscalar(n), x.dtype.type is np.float64

    check(function, X, 3)
    check(lambda x: (np.float32(x), np.uint8(x.max()), x.dtype == np.float64, np.float32(2)), X)


def test_a_jitted_helper_is_inlined():
    f = check(lambda x: positive_twice(x) + 1, X)
    assert f.explain(X).ops[-2:] == ["numpy.repeat", "numpy.add"]


@pytest.mark.parametrize("key", [":3", "-3:", "::-1][:3", "-2", "300:303", "-4:][::-1", "2::-1"])
def test_a_short_slice_of_a_sort_is_a_selection(key):
    function = eval(f"lambda x: (np.sort(x)[{key}], np.argsort(x, stable=True)[{key}])")
    x = np.random.default_rng(0).integers(0, 99, 700).astype(np.uint8)
    optimized = td.opt(check(function, x).explain(x).mlir, "td-optimize")
    assert [" take " in line for line in optimized.splitlines() if "td.sort" in line] in (
        [True],
        [True] * 2,
    )


def test_explain():
    report = td.jit(lambda x: np.tile(x.T * 2, 3)).explain(X)
    assert (report.kernels, report.host_waits) == (1, 0)
    np.testing.assert_array_equal(td.compile(report.mlir)(X), np.tile(X.T * 2, 3))
    assert (positive_twice.explain(X).host_waits, td.jit(lambda x: x.T[1:]).explain(X).kernels) == (
        1,
        0,
    )


def test_bounded_mode(target):
    def function(x):
        kept = x[x > 0]
        return kept * 2, np.nonzero(x), np.unique(x.astype(int) // 3), len(kept), kept.sum()

    with td.bounded():
        f = check(function, X, target=target)
        assert f.explain(X).host_waits == 0
    with td.bounded(2), pytest.raises(td.RunError, match="capacity"):
        f(X)


def fail(function, message):
    with pytest.raises(td.CompileError, match=message) as caught:
        td.jit(function)(X)
    return str(caught.value)


def test_errors_point_at_the_line():
    def branches(x):
        y = x * 2
        if y.sum() > 0:
            return y

    line = branches.__code__.co_firstlineno + 2
    assert fail(branches, "branches on data").startswith(f"{__file__}:{line}: ")
    assert "np.fft.fft(x)" in fail(lambda x: np.fft.fft(x), "numpy.fft.fft: td.jit does not have")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x @ x.T, "numpy.matmul"),
        (lambda x: x.astype("m8[s]"), "dtype timedelta64"),
        (lambda x: np.pad(x, 1, "linear_ramp"), "linear_ramp"),
        (lambda x: [0] * int(x[0, 0]), "a number that depends on data"),
        (lambda x: list(x[x > 0]), "a number that depends on data"),
        (lambda x: f"{x.sum():.2f}", "a number that depends on data"),
        (lambda x: x.tolist(), "ndarray.tolist"),
        (lambda x: types.SimpleNamespace(a=[x + 1]), "returns traced values in a SimpleNamespace"),
    ],
)
def test_refusals(function, message):
    assert __file__ in fail(function, message)


def test_a_table_that_a_loop_fills_is_one_constant():
    def function(x):
        table = np.zeros(3000, np.int64)
        first = table[:2]
        for n in range(1, len(table)):
            table[n] = (table[n - 1] + n) % 97
        return table[x], first

    assert check(function, np.array([5, 2999])).explain(np.array([5])).kernels <= 2


def test_a_long_loop_is_refused():
    with pytest.raises(td.CompileError, match="more than 2000 calls of NumPy"):
        td.jit(lambda x: sum(row for row in x))(np.zeros(10**6))


def test_a_refusal_cannot_be_caught():
    def function(x):
        try:
            return x / float(x.max())
        except Exception:
            return x

    fail(function, "a number that depends on data")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[3],
        lambda x: x[np.array([0, 7])],
        lambda x: x[x[0] > 0],
        lambda x: x[x > 9][0],
        lambda x: x[: len(x) / 2],
        lambda x: x + x.T,
        lambda x: x.reshape(5, -1),
        lambda x: x.sum(2),
        lambda x: x[x > 9].max(),
        lambda x: np.concatenate([x, x.T]),
        lambda x: np.repeat(x, x[0].astype(int), 1),
        lambda x: np.broadcast_to(x, (2, 3, 4)).fill(0),
        lambda x: np.add(x.astype(int), 0.5, out=x.astype(int)),
    ],
)
def test_numpys_errors(function):
    with pytest.raises((IndexError, TypeError, ValueError)) as wanted:
        function(X)
    with pytest.raises(wanted.type):
        td.jit(function)(X)


def test_bad_arguments():
    for value, message in ((np.array(["a"]), "dtype <U1"), (np.ma.array(X), "MaskedArray")):
        with pytest.raises(td.ArgumentError, match=message):
            positive_twice(value)
    with pytest.raises(td.ArgumentError, match="unknown target 'tpu'"):
        td.jit(abs, target="tpu")
    with pytest.raises(td.ArgumentError, match="unknown option 'static'"):
        td.jit(abs, static=True)


def test_it_keeps_no_argument():
    x = np.ones(5)
    reference, f = weakref.ref(x), td.jit(lambda x: x[x > 0])
    f(x)
    del x
    assert reference() is None


def test_pickles_and_threads():
    assert pickle.loads(pickle.dumps(positive_twice)) is positive_twice
    f, results = pickle.loads(pickle.dumps(td.jit(np.flatnonzero))), {}
    threads = [
        threading.Thread(target=lambda n=n: results.update({n: f(np.ones(n))})) for n in range(6)
    ]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert [results[n].tolist() for n in range(6)] == [list(range(n)) for n in range(6)]


def test_it_imports_no_framework(tmp_path):
    script = (
        "import sys, numpy as np, tensor_dialect as td; td.jit(np.sort)(np.ones(2));"
        " assert not {'torch', 'onnx', 'sympy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
