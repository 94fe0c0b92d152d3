"""Each ufunc, on the hard values of each type, and NumPy's promotion."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import tensor_dialect as td
from numpy_oracle import check
from tensor_dialect._jit.functions.formulas import FORMULAS

DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def list_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        return np.array([0, -0.0, 0.5, -1, 1, 2.5, -7.25, 1e-3, 60, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [0, 1, 2, 7, 64, limits.max, limits.min, max(limits.min, -1), max(limits.min, -9)], dtype
    )


def takes(ufunc, *operands):
    try:
        with np.errstate(all="ignore"):
            ufunc(*operands[: ufunc.nin])
    except (TypeError, ValueError):
        return False
    return True


def test_only_products_and_times_are_missing():
    ufuncs = {x for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature}
    assert ufuncs - FORMULAS.keys() == {np.isnat}


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("part", range(4))
def test_values(target, dtype, part):
    x = list_values(dtype)[:, None]
    # What 1 // 0 is in C differs between machines.
    skipped = {np.reciprocal} if x.dtype.kind != "f" else set()
    ufuncs = [f for f in list(FORMULAS)[part::4] if takes(f, x, x.T) and f not in skipped]
    check(lambda x, y: [f(*(x, y)[: f.nin]) for f in ufuncs], x, x.T.copy(), target=target)


@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion(dtype):
    def combine(x, others):
        return [(x + y, x < y, np.where(x, x, y), np.concatenate([x, y])) for y in others]

    def with_numbers(x, n, s):
        return [(x * y, x >= y, np.maximum(x, y)) for y in (True, 3, 0.5, n, s, np.int16(3))]

    x = list_values(dtype)[-2:]
    check(combine, x, tuple(list_values(other)[-2:] for other in DTYPES[::2]))
    check(with_numbers, x, 5, 0.25)


def test_casts(target):
    arrays = [np.array([0, 1, 100, 127]).astype(dtype) for dtype in DTYPES[::2]]
    check(
        lambda *given: [x.astype(to) for x, to in itertools.product(given, DTYPES[1::2])],
        *arrays,
        target=target,
    )


def test_a_signed_result_of_an_unsigned_argument(target):
    check(
        lambda x: (x.astype("i4") - 10, np.full(2, -1, "i4")),
        np.array([1, 200], "u4"),
        target=target,
    )


def test_a_python_integer_must_fit():
    x, add = np.zeros(3, np.uint8), td.jit(lambda x, n: x + n)
    assert add(x, 255).tolist() == [255] * 3
    with pytest.raises(OverflowError, match="256 out of bounds for uint8"):
        add(x, 256)
    with pytest.raises(ValueError, match="a Python integer that fits uint8"):
        td.jit(lambda x: x + 100 * len(x[x == 0]))(x)


def test_numbers_from_data_stay_weak():
    def function(x):
        count = len(x[x > 0])
        return (
            x / (x.max().item() + 1e-6),
            x * (count / len(x)),
            (count > 1) + (count > 0),
            round(count, -1),
        )

    check(function, np.arange(8, dtype=np.float32))
    with pytest.raises(ValueError, match="a divisor other than 0"):
        td.jit(lambda x: 1 / len(x[x > 0]))(np.zeros(2))


def test_bfloat16(target):
    x = np.array([[1.5, -2, 0.25]], ml_dtypes.bfloat16)
    result = td.jit(lambda x: np.tile((x * x)[x > 0], 2), target)(x)
    assert (result.dtype, result.astype(float).tolist()) == (x.dtype, [2.25, 0.0625] * 2)


def test_complex_numbers_move(target):
    z = np.array([[1 + 2j, 0], [3j, -1]], np.complex64)
    check(lambda z: (z.T.copy(), np.pad(z, 1), z.real, z.imag * 2, z[z.real > 0]), z, target=target)
    with pytest.raises(td.CompileError, match="it computes with complex64"):
        td.jit(lambda z: z * z)(z)
