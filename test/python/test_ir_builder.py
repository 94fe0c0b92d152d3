"""The IR builder that front ends share, on NumPy arrays alone."""

import math
import operator
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import tensor_dialect as td
from tensor_dialect._ir import Builder, FunctionWriter, Unsupported, elements
from tensor_dialect._ir.elements import BF16, COMPLEX64, ELEMENTS, F16, F32, I8, I32, I64, U8

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 4
static_and_dynamic = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def write(program, arrays, dynamic=False):
    """`program` takes a builder and a tensor for each array, and returns a list of values."""
    b = Builder()
    function = FunctionWriter(b)
    tensors = [
        function.add_tensor(ELEMENTS[x.dtype.name], [None] * x.ndim if dynamic else x.shape)
        for x in arrays
    ]
    for result in program(b, *tensors):
        function.add_result(result)
    return function.finish("main")


def check(program, arrays, expected, target="cpu", dynamic=False):
    results = td.compile(write(program, arrays, dynamic).text, target)(*arrays)
    results = results if isinstance(results, tuple) else (results,)
    for result, wanted in zip(results, expected, strict=True):
        # MLIR's integers are signless.
        result = result.view(wanted.dtype) if wanted.dtype.kind == "u" else result
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_it_imports_neither_torch_nor_sympy(tmp_path):
    script = """
        import sys
        import numpy as np
        import tensor_dialect as td
        from tensor_dialect._ir import Builder, FunctionWriter
        from tensor_dialect._ir.elements import F32

        b = Builder()
        function = FunctionWriter(b)
        x = function.add_tensor(F32, [None, 4])
        function.add_result(b.map(lambda element: element * 2, b.tile(x, [2, 1])))
        result = td.compile(function.finish("main").text)(np.ones((3, 4), np.float32))
        assert result.tolist() == [[2] * 4] * 6
        assert not {"torch", "sympy"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, cwd=tmp_path)


@static_and_dynamic
def test_views_and_copies(target, dynamic):
    def program(b, x):
        rows, columns = x.shape
        return [
            b.clone(b.reshape(b.permute(x, [1, 0]), [rows * columns])),
            b.clone(b.expand(b.narrow(x, 0, rows - 1, 1), [2, rows, columns])),
            b.concat([b.flip(x, 0), b.tile(x, [2, 1]), b.slice(x, 0, 0, 9, 2)], 0),
            b.pad(x, [1, 0], [0, rows], 7),
            b.insert(x, b.full([1, columns], rows, F32), 0, 1),
        ]

    expected = [
        X.T.reshape(-1),
        np.broadcast_to(X[-1], (2, 3, 4)),
        np.concatenate([X[::-1], X, X, X[::2]]),
        np.pad(X, [(1, 0), (0, 3)], constant_values=7),
        np.stack([X[0], np.full(4, 3, np.float32), X[2]]),
    ]
    check(program, [X], expected, target, dynamic)


@static_and_dynamic
def test_maps_and_reductions(target, dynamic):
    def program(b, x, row):
        return [
            b.map(lambda a, c, slope: (a > 0).choose(a + c, a * slope), x, row, 0.5),
            b.reduce(x, [0], 0, operator.add),
            b.reduce(x, [1], -math.inf, lambda a, c: a.maximum(c)),
            b.cumsum(b.iota(x.shape[1]), -1),
        ]

    expected = [np.where(X > 0, X + X[0], X / 2), X.sum(0), X.max(1), np.arange(4).cumsum()]
    check(program, [X, X[0]], expected, target, dynamic)


@static_and_dynamic
def test_selection_and_indexing(target, dynamic):
    def program(b, x, index):
        mask = b.map(lambda element: element > 1, x)
        rows = b.gather(x, {0: index})
        return [
            b.nonzero(mask),
            b.nonzero_static(mask, 2, -1),
            b.masked_select(x, mask),
            b.masked_select_rows(x, b.reduce(mask, [1], False, operator.or_)),
            b.masked_scatter(x, mask, x),
            rows,
            b.scatter(x, {0: index}, rows, accumulate=True),
        ]

    index, mask, scattered, sums = np.array([2, -3, 2]), X > 1, X.copy(), X.copy()
    scattered[mask] = X.flat[: mask.sum()]
    np.add.at(sums, index, X[index])
    found = np.argwhere(mask)
    expected = [found, found[:2], X[mask], X[mask.any(1)], scattered, X[index], sums]
    check(program, [X, index], expected, target, dynamic)


@pytest.mark.parametrize("source", ["bool", "int8", "uint8", "uint32", "float16", "float64"])
def test_casts(source):
    x = np.array([0, 1, 100, 200]).astype(source)
    names = ["bool", "int16", "uint16", "int64", "float16", "float32"]
    expected = [x.astype(name) for name in names]
    check(lambda b, x: [b.cast(x, ELEMENTS[name]) for name in names], [x], expected)


def test_unsigned_arithmetic():
    x = np.array([0, 7, 2**31 + 5, 2**32 - 1], np.uint32)
    formulas = [lambda x: x / 3, lambda x: x.fmod(3), lambda x: x > 7, operator.invert]
    check(lambda b, x: [b.map(f, x) for f in formulas], [x], [x // 3, x % 3, x > 7, ~x])


def test_scalar_parameters_and_results():
    b = Builder()
    function = FunctionWriter(b)
    x, factor = function.add_tensor(F32, [None, 4]), function.add_scalar(F32)
    function.add_result(b.extract(b.reduce(x, [0, 1], 0, operator.add)) * factor)
    function.add_result(b.sizes.emit(x.shape[0] * x.shape[0] - 2 * x.shape[0] + 5))
    assert td.compile(function.finish("main").text)(X, 2.0) == (2 * X.sum(), 8)


def test_equal_sizes_compare_equal():
    b = Builder()
    m, n = FunctionWriter(b).add_tensor(F32, [None, None]).shape
    assert (m + n) * (m - n) == m * m - n * n
    assert (m + 3) - m == 3
    assert m != n
    assert [b.sizes.lower_bound(size) for size in (m * n + 2, 2 - m)] == [2, -math.inf]


def test_a_check_fails_as_early_as_it_can():
    def program(b, x):
        b.location = 'the "last" rows'
        return [b.clone(b.narrow(x, 0, 2, 2))]

    with pytest.raises(Unsupported, match="within dimension 0"):
        write(program, [X])
    with pytest.raises(td.RunError, match="the program needs a place within dimension 0"):
        td.compile(write(program, [X], dynamic=True).text)(X)


def test_it_tells_whether_sizes_are_dynamic():
    def ask(b, x):
        b.location = "why?"
        return [b.flip(x, 0)]

    assert not write(ask, [X]).has_dynamic_sizes
    assert write(ask, [X], dynamic=True).has_dynamic_sizes
    assert write(lambda b, x: [b.nonzero(x)], [X]).has_dynamic_sizes
    for strides, is_dynamic in (([8, 1], False), ([None, 1], True)):
        function = FunctionWriter(Builder())
        function.add_tensor(F32, [3, 4], strides=strides)
        assert function.finish("main").has_dynamic_sizes == is_dynamic


@pytest.mark.parametrize(("value", "bits"), [(1 + 2**-8, "3f80"), (1 + 3 * 2**-8, "3f82")])
def test_a_bfloat16_constant_rounds_to_even(value, bits):
    assert elements.format_literal(value, BF16) == f"0x{bits} : bf16"


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (lambda b: b.full([], 128, I8), "128 does not fit int8"),
        (lambda b: b.full([], -1, U8), "-1 does not fit uint8"),
        (lambda b: b.full([], 0.5, I32), "0.5 does not fit int32"),
        (lambda b: b.full([], 1e6, F16), "does not fit float16"),
        (lambda b: b.full([], 0, COMPLEX64), "computes with complex64"),
        (lambda b: b.empty([1] * 33, F32), "rank above 32"),
        (lambda b: b.empty([], "float"), "elements of float"),
        (lambda b: b.gather(b.empty([0], F32), {0: b.empty([1], I64)}), "dimension of size 0"),
    ],
)
def test_what_is_unsupported(program, reason):
    with pytest.raises(Unsupported, match=reason):
        program(Builder())
