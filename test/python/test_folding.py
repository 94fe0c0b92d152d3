"""Every op of `arith` and `math` where its operands are constants, or are one value.

Folders and canonicalizations then answer in the kernels' place. `TD_EDGES=all` takes every type
and every edge value.
"""

import itertools
import math
import os
import re

import numpy as np
import pytest
import tensor_dialect as td
from arithmetic import carrier, convert, ops_of
from number_types import F32, FLOATS, I1, I8, I64, INDEX, INTEGERS, Float

TYPES = [*INTEGERS, INDEX, *FLOATS]
IS_FULL = os.environ.get("TD_EDGES") == "all"
# An operand that is the function's argument.
UNKNOWN = None
POWERS = [0, 1, 2, -1]


def list_constants(t):
    if IS_FULL or not isinstance(t, Float):
        return t.edges()
    return [t.encode(x) for x in (0.0, -0.0, 1, -1, 2.5, math.inf, -math.inf, math.nan)]


def list_cases(t):
    for op in ops_of(t):
        reads = set(re.findall(r"%(\w+)", op.text))
        values = [UNKNOWN, *list_constants(t)]
        thirds = t.edges()[1:] if "b" not in reads else [UNKNOWN, *t.edges()[:3]]
        choices = [values, values if "b" in reads else [0], thirds if "c" in reads else [1]]
        powers = POWERS if reads & {"n", "s", "odd"} else [0]
        for row in itertools.product(*choices, powers):
            yield op, row


def write_program(t, cases):
    raw = carrier(t)
    names = {"t": t.name, "f8E8M0FNU": "f8E8M0FNU"} | {each.name: each.name for each in TYPES}
    lines = [
        f"%bits = tensor.extract %x[] : tensor<{raw.name}>",
        convert("%vNone", "%bits", raw, t),
    ]
    for bits in {0, 1, *t.edges()}:
        lines.append(f"%bits{bits} = arith.constant {bits} : {raw.name}")
        lines.append(convert(f"%v{bits}", f"%bits{bits}", raw, t))
    for n in POWERS:
        lines.append(f"%n_{n} = arith.constant {n} : i32")
        lines.append(f"%odd_{n} = arith.constant {n % 2} : i1")
        lines.append(f"%s_{n} = arith.constant {2.0**n} : f8E8M0FNU")
    results = []
    for number, (op, (a, b, c, n)) in enumerate(cases):
        operands = {"a": a, "b": b, "c": c, "n": n, "s": n, "odd": n}
        text = re.sub(r"%(\w+)", r"%\1_{\1}", op.text).format(**operands)
        text = re.sub(r"%[abc]_", "%v", text)
        lines.append(f"%r{number}:{len(op.results)} = {text}")
        for place, result in enumerate(op.results):
            name, bits = f"%r{number}_{place}", carrier(result)
            lines.append(convert(name, f"%r{number}#{place}", result, bits))
            if bits is not I64:
                lines.append(f"{name}_wide = arith.extui {name} : {bits.name} to i64")
            results.append(name + "_wide" * (bits is not I64))
    kind = f"tensor<{len(results)}xi64>"
    lines += [f"%all = tensor.from_elements {', '.join(results)} : {kind}", f"return %all : {kind}"]
    head = [f"!{alias} = {name}" for alias, name in names.items()]
    return "\n".join([*head, f"func.func @main(%x: tensor<{raw.name}>) -> {kind} {{", *lines, "}"])


def find_errors(t, cases):
    function = td.compile(write_program(t, cases), cache=False, specialize_after=0)
    wanted = [(op, row, *x) for op, row in cases for x in zip(op.results, op.expect, strict=True)]
    for x in t.edges():
        results = function(np.array(x, bool if t is I1 else f"u{t.width // 8}")).view(np.uint64)
        for (op, row, result, expect), actual in zip(wanted, results.tolist(), strict=True):
            if UNKNOWN not in row and x != t.edges()[0]:
                continue
            expected = expect(*(x if value is UNKNOWN else value for value in row))
            if expected is None or expected == actual:
                continue
            if not isinstance(result, Float) or result.distance(actual, expected) > op.ulps:
                operands = ", ".join(f"x={x:#x}" if v is UNKNOWN else hex(v) for v in row)
                yield f"{op.text} of {operands} is {actual:#x}, and not {expected:#x}"


@pytest.mark.parametrize("t", TYPES if IS_FULL else [I1, I8, INDEX, F32], ids=lambda t: t.name)
def test_known_operands(t):
    cases = list(list_cases(t))
    # LLVM's time on one block is more than linear.
    batches = (cases[first : first + 250] for first in range(0, len(cases), 250))
    assert [error for batch in batches for error in find_errors(t, batch)] == []


@pytest.mark.parametrize("kind", ["f32", "tensor<2xf32>"])
def test_angle_of_constant_zeros(kind, target):
    zero = "-0.0" if kind == "f32" else "dense<-0.0>"
    spread = "tensor.splat %angle :" if kind == "f32" else f"tensor.cast %angle : {kind} to"
    source = f"""func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {{
      %zero = arith.constant {zero} : {kind}
      %angle = math.atan2 %zero, %zero : {kind}
      %real = {spread} tensor<2xf32>
      %origin = complex.constant [-0.0 : f32, 0.0 : f32] : complex<f32>
      %argument = complex.angle %origin : complex<f32>
      %complex = tensor.splat %argument : tensor<2xf32>
      return %real, %complex : tensor<2xf32>, tensor<2xf32>
    }}"""
    np.testing.assert_allclose(td.compile(source, target)(), [[-np.pi] * 2, [np.pi] * 2])
