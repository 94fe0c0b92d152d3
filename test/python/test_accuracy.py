"""The CPU's polynomials for the functions of f32 and f64, against NumPy's wider floats."""

import numpy as np
import pytest
import tensor_dialect as td

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# The error that each may have, in units in the last place.
FUNCTIONS = {name: (getattr(np, name), 0.6) for name in ("sin", "cos", "tan", "exp2", "expm1")}
FUNCTIONS |= {name: (getattr(np, name), 0.6) for name in ("log2", "log10", "log1p")}
FUNCTIONS |= {name: (getattr(np, name), 1.6) for name in ("exp", "log", "tanh")}
COMPOSED = {name: getattr(np, name) for name in ("sinh", "cosh")}
COMPOSED |= {
    f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}
FUNCTIONS |= {name: (reference, 0.6) for name, reference in COMPOSED.items()}
IN_F64 = dict.fromkeys(("exp", "exp2", "log", "log1p", "sin", "cos"), 1.6)
IN_F64 |= dict.fromkeys(("expm1", "log2", "tanh", "tan", *COMPOSED), 4)
# The C library takes the larger angles.
MAX_ANGLE = 2**20
EDGES = [0, 1, 2, 3, 0.5, 1.5, 10, 1000, 2**24 + 2, 2**-149, 2**-126, 3e38, np.inf, np.nan]
EDGES = np.array([*EDGES, *(-x for x in EDGES)], np.float32)


def compile_op(name, count, element="f32"):
    names = ["%x", "%y"][:count]
    arguments = ", ".join(f"{x}: tensor<?x{element}>" for x in names)
    return td.compile(f"""func.func @main({arguments}) -> tensor<?x{element}> {{
      %r = math.{name} {", ".join(names)} : tensor<?x{element}>
      return %r : tensor<?x{element}>
    }}""")


def measure_error(result, exact):
    """In units in the last place. What is not finite, and the sign of a zero, must be the same."""
    nearest = exact.astype(result.dtype)
    is_finite = np.isfinite(nearest)
    np.testing.assert_array_equal(result[~is_finite], nearest[~is_finite])
    np.testing.assert_array_equal(np.signbit(result[is_finite]), np.signbit(nearest[is_finite]))
    unit = np.spacing(
        np.minimum(np.abs(nearest), np.nextafter(np.finfo(result.dtype).max, 0, dtype=result.dtype))
    )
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


def list_doubles():
    """Every exponent, ordinary numbers, and those beside 1, right angles and the ends of `exp`."""
    rng = np.random.default_rng(0)
    spread = rng.integers(0, 2**64, 100_000, np.uint64).view(np.float64)
    ordinary = [rng.uniform(-limit, limit, 50_000) for limit in (1, 4, 50, 1100)]
    angles = np.arange(0, 2 * MAX_ANGLE / np.pi, 7) * (np.pi / 2)
    ones = 1 + np.arange(-999, 999) * 2.0**-53
    ends = [np.linspace(end - 1, end + 1, 999) for end in (-1075, -745, 710, 1024)]
    return np.concatenate([spread, *ordinary, angles, ones, -ones, *ends, EDGES, [5e-324, 1.7e308]])


@pytest.mark.parametrize("name", IN_F64)
def test_error_in_f64(name):
    x = list_doubles()
    exact = FUNCTIONS[name][0](x.astype(np.longdouble))
    assert measure_error(compile_op(name, 1, "f64")(x), exact).max() <= IN_F64[name]


@pytest.mark.parametrize(("element", "allowed"), [("f32", 0.6), ("f64", 4)])
def test_error_of_angles(element, allowed):
    values = list_inputs() if element == "f32" else list_doubles()
    y, x = np.random.default_rng(0).choice(values, (2, 300_000))
    y, x = np.append(y, np.repeat(EDGES, len(EDGES))), np.append(x, np.tile(EDGES, len(EDGES)))
    exact = np.arctan2(y.astype(np.longdouble), x)
    assert measure_error(compile_op("atan2", 2, element)(y, x), exact).max() <= allowed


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
