"""What each op of `arith` and `math` gives, by its documentation.

An op reads `%a`, `%b` and `%c` of the type `!t`; `%n`, a small `i32`; and `%s`, a power of 2 as an
`f8E8M0FNU`. For an integer type, `%c` is never 0.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from number_types import F32, FLOATS, I1, I64, INDEX, INTEGERS, Float

# Of the functions that are not rounded exactly.
ULPS = 4


@dataclass
class Op:
    """`expect(a, b, c, n)` gives a result's bits, or None where any will do."""

    text: str
    results: list
    expect: list[Callable]
    ulps: int = 0


def truncated(a, b):
    return math.trunc(Fraction(a, b))


def integer_power(base, exponent, width):
    if exponent >= 0:
        return pow(base, exponent, 2**width)
    return base ** (exponent % 2) if abs(base) == 1 else 0


def integer_ops(t):
    width, signed = t.width, t.signed

    def op(text, *functions, results=None, reads=int):
        results = results or [t] * len(functions)

        def wrap(function, result):
            def expect(a, b, c, n):
                value = function(reads(a), reads(b), reads(c))
                return None if value is None else value % 2**result.width

            return expect

        return Op(text, results, list(map(wrap, functions, results)))

    def binary(name, function, reads=int):
        return op(f"{name} %a, %b : !t", lambda a, b, c: function(a, b), reads=reads)

    def division(name, function, reads=int):
        return op(f"arith.{name} %a, %c : !t", lambda a, b, c: function(a, c), reads=reads)

    def shift(name, function):
        return binary(f"arith.{name}", lambda a, b: function(a, b) if b < width else None)

    def unary(name, function):
        return op(f"math.{name} %a : !t", lambda a, b, c: function(a))

    def cast(name, result, reads=int):
        text = f"arith.{name} %a : !t to !{result.name}"
        return op(text, lambda a, b, c: a, results=[result], reads=reads)

    def to_float(name, result, reads):
        text = f"arith.{name} %a : !t to !{result.name}"
        return Op(text, [result], [lambda a, b, c, n: result.encode(reads(a))])

    for name in ("add", "sub", "mul", "and", "or", "xor"):
        yield binary(f"arith.{name}i", getattr(operator, f"__{name}__"))
    for sign, reads in (("s", signed), ("u", int)):
        yield binary(f"arith.max{sign}i", max, reads)
        yield binary(f"arith.min{sign}i", min, reads)
        yield division(f"div{sign}i", truncated, reads)
        yield division(f"rem{sign}i", lambda a, b: a - b * truncated(a, b), reads)
        yield division(f"ceildiv{sign}i", lambda a, b: -(-a // b), reads)
        yield op(
            f"arith.mul{sign}i_extended %a, %b : !t",
            lambda a, b, c: a * b,
            lambda a, b, c: a * b >> width,
            reads=reads,
        )
        for relation in ("lt", "le", "gt", "ge", *(("eq", "ne") if sign == "s" else ())):
            test = getattr(operator, relation)
            text = f"arith.cmpi {sign * (relation[0] in 'lg')}{relation}, %a, %b : !t"
            yield op(text, lambda a, b, c, test=test: test(a, b), results=[I1], reads=reads)
        for other in INTEGERS:
            if t is INDEX:
                yield cast("index_cast" + "ui" * (sign == "u"), other, reads)
            elif other.width > width:
                yield cast(f"ext{sign}i", other, reads)
            elif other.width < width and sign == "s":
                yield cast("trunci", other)
        if t is not INDEX:
            yield cast("index_cast" + "ui" * (sign == "u"), INDEX, reads)
            yield from (to_float(f"{sign}itofp", other, reads) for other in FLOATS)
    yield division("floordivsi", operator.floordiv, signed)
    yield op(
        "arith.addui_extended %a, %b : !t, !i1",
        lambda a, b, c: a + b,
        lambda a, b, c: a + b >> width,
        results=[t, I1],
    )
    yield shift("shli", operator.lshift)
    yield shift("shrui", operator.rshift)
    yield shift("shrsi", lambda a, b: signed(a) >> b)
    yield unary("absi", lambda a: abs(signed(a)))
    yield unary("ctlz", lambda a: width - a.bit_length())
    yield unary("cttz", lambda a: (a & -a).bit_length() - 1 if a else width)
    yield unary("ctpop", int.bit_count)
    yield binary("math.ipowi", lambda a, b: integer_power(a, b, width), signed)
    text = "arith.select %odd, %a, %b : !i1, !t"
    yield Op(text, [t], [lambda a, b, c, n: a if n % 2 else b])


def maximum(a, b):
    if math.isnan(a) or math.isnan(b):
        return math.nan
    return max(a, b, key=lambda x: (x, math.copysign(1, x)))


def minimum(a, b):
    return -maximum(-a, -b)


def ignoring_nan(choose):
    return lambda a, b: None if a == b == 0 else choose(a, b)


def multiply_add(a, b, c):
    if not all(map(math.isfinite, (a, b))) or a == 0 or b == 0:
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(c) else c


def round_away(x):
    whole = np.trunc(x)
    return whole + math.copysign(1, x) if abs(x - whole) >= 0.5 else whole


def half_away(units):
    return math.floor(units + Fraction(1, 2))


# How each rounds the magnitude of a positive number, and of a negative one.
MODES = {
    "to_nearest_even": (round, round),
    "to_nearest_away": (half_away, half_away),
    "toward_zero": (math.floor, math.floor),
    "upward": (math.ceil, math.floor),
    "downward": (math.floor, math.ceil),
}
EXACT = {
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.trunc": np.trunc,
    "math.round": round_away,
    "math.roundeven": np.rint,
    "math.sqrt": np.sqrt,
}
EXACT_OF_TWO = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": ignoring_nan(np.fmax),
    "arith.minnumf": ignoring_nan(np.fmin),
    "math.copysign": lambda a, b: None if math.isnan(b) else np.copysign(a, b),
}
NAMED_AS_IN_NUMPY = (
    "acos acosh asin asinh atan atanh cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh "
    "tan tanh"
)
APPROXIMATE = {name: getattr(np, name) for name in NAMED_AS_IN_NUMPY.split()} | {
    "erf": math.erf,
    "erfc": math.erfc,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def float_ops(t):
    def op(text, *functions, result=t, ulps=0):
        def wrap(function):
            def expect(a, b, c, n):
                with np.errstate(all="ignore"):
                    value = function(*(np.float64(t.decode(x)) for x in (a, b, c)), n)
                if value is None:
                    return None
                if isinstance(result, Float):
                    return result.encode(value if isinstance(value, Fraction) else float(value))
                return int(value) % 2**result.width

            return expect

        return Op(text, [result] * len(functions), list(map(wrap, functions)), ulps)

    def unary(name, function, **how):
        return op(f"{name} %a : !t", lambda a, b, c, n: function(a), **how)

    def binary(name, function, **how):
        return op(f"{name} %a, %b : !t", lambda a, b, c, n: function(a, b), **how)

    def to_integer(name, result, low):
        def convert(a, b, c, n):
            fits = math.isfinite(a) and low <= math.trunc(a) < low + 2**result.width
            return a if fits else None

        return op(f"arith.{name} %a : !t to !{result.name}", convert, result=result)

    def narrow(result, mode):
        def expect(a, b, c, n):
            return result.encode(t.decode(a), MODES[mode][t.decode(a) < 0])

        return Op(f"arith.truncf %a {mode} : !t to !{result.name}", [result], [expect])

    def compare(predicate, test, if_unordered):
        def holds(a, b):
            return if_unordered if math.isnan(a) or math.isnan(b) else test(a, b)

        return binary(f"arith.cmpf {predicate},", holds, result=I1)

    yield from (unary(name, function) for name, function in EXACT.items())
    yield from (binary(name, function) for name, function in EXACT_OF_TWO.items())
    for name, function in APPROXIMATE.items():
        yield unary(f"math.{name}", function, ulps=ULPS)
    yield binary("math.atan2", np.atan2, ulps=ULPS)
    yield binary("math.powf", lambda a, b: np.float_power([a, a], [b, b])[0], ulps=ULPS)
    yield op("math.fpowi %a, %n : !t, !i32", lambda a, b, c, n: a**n, ulps=ULPS)
    sine, cosine = (lambda a, b, c, n: np.sin(a)), (lambda a, b, c, n: np.cos(a))
    yield op("math.sincos %a : !t", sine, cosine, ulps=ULPS)
    fused = "math.fma %a, %b, %c : !t"
    yield op(fused, lambda a, b, c, n: multiply_add(a, b, c), ulps=int(t.width < 32))
    yield op(
        "math.clampf %a to [%b, %c] : !t",
        lambda a, b, c, n: maximum(minimum(a, c), b) if b <= c else None,
    )
    for name in ("isnan", "isinf", "isfinite"):
        yield unary(f"math.{name}", getattr(math, name), result=I1)
    yield unary("math.isnormal", lambda a: t.least_normal <= abs(a) < math.inf, result=I1)
    for relation in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield compare(f"o{relation}", getattr(operator, relation), False)
        yield compare(f"u{relation}", getattr(operator, relation), True)
    yield compare("ord", lambda a, b: True, False)
    yield compare("uno", lambda a, b: False, True)
    yield op("arith.select %odd, %a, %b : !i1, !t", lambda a, b, c, n: a if n % 2 else b)
    for other in INTEGERS:
        yield to_integer("fptosi", other, -(2 ** (other.width - 1)))
        yield to_integer("fptoui", other, 0)
    for other in FLOATS:
        if other.width != t.width:
            name = "arith.extf" if other.width > t.width else "arith.truncf"
            yield op(f"{name} %a : !t to !{other.name}", lambda a, b, c, n: a, result=other)
        if other.width < t.width and other.kind == "ieee":
            yield from (narrow(other, mode) for mode in MODES)
    if t.width < 32:
        text = "arith.scaling_extf %a, %s : !t, !f8E8M0FNU to !f32"
        yield op(text, lambda a, b, c, n: a * 2.0**n, result=F32)
    if t is F32:
        text = f"arith.scaling_truncf %a, %s : !t, !f8E8M0FNU to !{FLOATS[4].name}"
        yield op(text, lambda a, b, c, n: a / 2.0**n, result=FLOATS[4])


def ops_of(t):
    return list(float_ops(t) if isinstance(t, Float) else integer_ops(t))


def carrier(t):
    """The integer type that holds a value's bits."""
    return next(i for i in INTEGERS if i.width == t.width) if t is not INDEX else I64


def convert(name, source, old, new):
    op = "index_cast" if INDEX in (old, new) else "bitcast"
    return f"{name} = arith.{op} {source} : !{old.name} to !{new.name}"
