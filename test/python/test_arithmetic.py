"""Every op of `arith` and `math`, on every type and target."""

import itertools
import re
from pathlib import Path

import machine
import numpy as np
import pytest
import tensor_dialect as td
from arithmetic import carrier, convert, ops_of
from number_types import FLOATS, I1, INDEX, INTEGERS, Float

TYPES = [*INTEGERS, INDEX, *FLOATS]


def write_program(t, ops, on_tensors):
    """Bits come in and go out. Scalars are the first element of each tensor."""
    raw, shape = carrier(t), "?" if on_tensors else "1"
    wrap = "tensor<?x{}>" if on_tensors else "{}"
    names = {"t": t.name, "f8E8M0FNU": "f8E8M0FNU"} | {each.name: each.name for each in TYPES}
    head = [f"!{alias} = {wrap.format(name)}" for alias, name in names.items()]
    arguments = {"a": raw.name, "b": raw.name, "c": raw.name, "n": "i32", "s": "i8"}
    lines = ["%zero = arith.constant 0 : index"]
    for name, element in arguments.items():
        kind = f"tensor<{shape}x{element}>"
        read = f"tensor.cast %{name}_in : {kind} to" if on_tensors else None
        lines.append(f"%{name}_bits = {read or f'tensor.extract %{name}_in[%zero] :'} {kind}")
    lines += [convert(f"%{name}", f"%{name}_bits", raw, t) for name in "abc"]
    lines += [
        "%n = arith.bitcast %n_bits : !i32 to !i32",
        "%s = arith.bitcast %s_bits : !i8 to !f8E8M0FNU",
        "%odd = arith.trunci %n : !i32 to !i1",
    ]
    results = {}
    for number, op in enumerate(ops):
        lines.append(f"%r{number}:{len(op.results)} = {op.text}")
        for place, result in enumerate(op.results):
            name, bits = f"%bits{number}_{place}", carrier(result)
            lines.append(convert(name, f"%r{number}#{place}", result, bits))
            if not on_tensors:
                lines.append(f"{name}_t = tensor.from_elements {name} : tensor<1x{bits.name}>")
            results[name + "_t" * (not on_tensors)] = f"tensor<{shape}x{bits.name}>"
    signature = ", ".join(f"%{n}_in: tensor<{shape}x{e}>" for n, e in arguments.items())
    types = ", ".join(results.values())
    lines.append(f"return {', '.join(results)} : {types}")
    return "\n".join([*head, f"func.func @main({signature}) -> ({types}) {{", *lines, "}"])


def make_rows(t):
    edges = t.edges()
    thirds = itertools.cycle([*edges[::-1], edges[1]] if isinstance(t, Float) else edges[1:])
    pairs = itertools.product(edges, repeat=2)
    powers = itertools.cycle([0, 1, 2, 3, -1, -2, 5])
    return [(a, b, next(thirds), next(powers)) for a, b in pairs]


def call(function, t, rows):
    a, b, c, n = zip(*rows, strict=True)
    dtype = bool if t is I1 else f"u{t.width // 8}"
    arrays = [np.array(x, dtype) for x in (a, b, c)]
    results = function(*arrays, np.int32(n), np.uint8(np.add(n, 127)))
    return [r.tolist() if r.dtype == bool else r.view(f"u{r.itemsize}").tolist() for r in results]


def find_errors(ops, rows, columns):
    wanted = [(op, *each) for op in ops for each in zip(op.results, op.expect, strict=True)]
    for (op, result, expect), column in zip(wanted, columns, strict=True):
        for row, actual in zip(rows, column, strict=True):
            expected = expect(*row)
            if expected is None or expected == actual:
                continue
            if not isinstance(result, Float) or result.distance(actual, expected) > op.ulps:
                operands = ", ".join(map(hex, row))
                yield f"{op.text} of {operands} is {actual:#x}, and not {expected:#x}"
                break


@pytest.mark.parametrize("t", TYPES, ids=lambda t: t.name)
@pytest.mark.sweep
def test_on_tensors(t, target):
    ops, rows = ops_of(t), make_rows(t)
    function = td.compile(write_program(t, ops, True), target, cache=False)
    assert list(find_errors(ops, rows, call(function, t, rows))) == []


@pytest.mark.parametrize("t", TYPES, ids=lambda t: t.name)
def test_on_scalars(t, target):
    ops, rows = ops_of(t), make_rows(t)[::7]
    function = td.compile(write_program(t, ops, False), target, cache=False, specialize_after=0)
    results = [call(function, t, [row]) for row in rows]
    columns = [[value for (value,) in column] for column in zip(*results, strict=True)]
    assert list(find_errors(ops, rows, columns)) == []


def test_no_op_is_missing():
    cache = machine.BIN.parent / "CMakeCache.txt"
    if not machine.IS_CHECKOUT:
        pytest.skip("it needs MLIR's headers")
    mlir = Path(re.search(r"^MLIR_DIR:\w+=(.*)", cache.read_text(), re.M)[1])
    headers = "".join(
        (mlir.parents[2] / f"include/mlir/Dialect/{name}/IR/{name}Ops.h.inc").read_text()
        for name in ("Arith", "Math")
    )
    pattern = r"\b(?:arith|math)\.\w+"
    programs = "".join(write_program(t, ops_of(t), True) for t in TYPES)
    declared = set(re.findall(rf'StringLiteral\("({pattern})"\)', headers))
    assert set(re.findall(pattern, programs)) == declared
