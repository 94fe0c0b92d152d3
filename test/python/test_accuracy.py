"""The CPU's polynomials for the functions of f32, against NumPy's f64."""

import numpy as np
import pytest
import tensor_dialect as td

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# The error that each may have, in units in the last place.
FUNCTIONS = {name: (getattr(np, name), 0.6) for name in ("sin", "cos", "tan", "exp2", "expm1")}
FUNCTIONS |= {name: (getattr(np, name), 0.6) for name in ("log2", "log10", "log1p")}
FUNCTIONS |= {name: (getattr(np, name), 1.6) for name in ("exp", "log", "tanh")}
# The C library takes the larger angles.
MAX_ANGLE = 2**20
EDGES = [0, 1, 2, 3, 0.5, 1.5, 10, 1000, 2**24 + 2, 2**-149, 2**-126, 3e38, np.inf, np.nan]
EDGES = np.array([*EDGES, *(-x for x in EDGES)], np.float32)


def compile_op(name, count):
    names = ["%x", "%y"][:count]
    arguments = ", ".join(f"{x}: tensor<?xf32>" for x in names)
    return td.compile(f"""func.func @main({arguments}) -> tensor<?xf32> {{
      %r = math.{name} {", ".join(names)} : tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")


def measure_error(result, exact):
    """In units in the last place. What is not finite, and the sign of a zero, must be the same."""
    nearest = exact.astype(np.float32)
    is_finite = np.isfinite(nearest)
    np.testing.assert_array_equal(result[~is_finite], nearest[~is_finite])
    np.testing.assert_array_equal(np.signbit(result[is_finite]), np.signbit(nearest[is_finite]))
    unit = np.minimum(np.spacing(np.abs(nearest)), 2.0**104)
    return np.where(is_finite, np.abs(result - exact) / unit, 0)


def list_inputs():
    """Floats of every exponent, and those beside the multiples of a right angle, and beside 1."""
    spread = np.arange(0, 2**32, 8191, dtype=np.uint64).astype(np.uint32).view(np.float32)
    angles = (np.arange(2 * MAX_ANGLE / np.pi) * (np.pi / 2)).astype(np.float32)
    ones = (1 + np.arange(-999, 999) * 2.0**-24).astype(np.float32)
    return np.concatenate([spread, angles, ones, -ones, EDGES])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error(name):
    (reference, allowed), x = FUNCTIONS[name], list_inputs()
    errors = measure_error(compile_op(name, 1)(x), reference(x.astype(np.float64)))
    assert errors[np.abs(x) <= MAX_ANGLE].max() <= allowed
    assert errors.max() <= max(allowed, 2)


def test_error_of_powers():
    rng = np.random.default_rng(0)
    x = list_inputs()[:500_000]
    # Results over the whole range, and beyond it.
    y = (rng.uniform(-155, 135, len(x)) / np.log2(np.abs(x))).astype(np.float32)
    x = np.concatenate([x, x, np.repeat(EDGES, len(EDGES))])
    y = np.concatenate([y, np.round(y), np.tile(EDGES, len(EDGES))])
    exact = np.float_power(x, y)
    assert measure_error(compile_op("powf", 2)(x, y), exact).max() <= 0.7


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_element_does_not_depend_on_its_neighbours(name):
    function = compile_op(name, 1)
    x = np.random.default_rng(0).choice(list_inputs(), 300)
    alone = np.concatenate([function(x[i : i + 1]) for i in range(len(x))])
    np.testing.assert_array_equal(function(x), alone)


def test_results_that_are_floats_are_exact():
    n = np.arange(11, dtype=np.float32)
    assert compile_op("log10", 1)((10.0**n).astype(np.float32)).tolist() == n.tolist()
    assert compile_op("powf", 2)(-n, np.full(11, 5, np.float32)).tolist() == [
        -(k**5) for k in range(11)
    ]
