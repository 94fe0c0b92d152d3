"""Compares a function under td.jit with the same function on NumPy."""

import itertools
import warnings

import numpy as np
import tensor_dialect as td
from tensor_dialect._trees import flatten

TOLERANCES = {2: 4e-3, 4: 2e-5, 8: 1e-11}


def duplicate(x):
    """With the same strides, in memory of its own."""
    if not isinstance(x, np.ndarray):
        return x
    if not isinstance(x.base, np.ndarray):
        return x.copy("K")
    base = x.base.copy("K")
    return np.ndarray(
        x.shape, x.dtype, base.ravel("K"), x.ctypes.data - x.base.ctypes.data, x.strides
    )


def assert_same(result, wanted):
    assert type(result) is type(wanted)
    if not isinstance(wanted, np.ndarray | np.generic | float):
        assert result == wanted
    elif np.asarray(wanted).dtype.kind == "f":
        tolerance = TOLERANCES[np.asarray(wanted).itemsize]
        np.testing.assert_allclose(result, wanted, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(result, wanted, strict=True)


def find_sharing(arrays):
    arrays = [x for x in arrays if isinstance(x, np.ndarray)]
    return [np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2)]


def run(function, arguments):
    given, leaves = list(map(duplicate, arguments)), []
    form = flatten(function(*given), leaves)
    return form, leaves + given


def check(function, *arguments, target="cpu"):
    """Values, dtypes, writes to the arguments, and what shares memory. `function` may be jitted."""
    jitted = function if isinstance(function, td.Jitted) else td.jit(function, target)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        wanted_form, wanted = run(jitted.__wrapped__, arguments)
    form, results = run(jitted, arguments)
    assert form == wanted_form
    for result, expected in zip(results, wanted, strict=True):
        assert_same(result, expected)
    assert find_sharing(results) == find_sharing(wanted)
    return jitted
