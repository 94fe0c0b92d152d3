"""Seeded random programs of views, writes, selections and reductions, against NumPy.

`TD_JIT_SEEDS=first:last` runs others.
"""

import os
import random

import machine
import numpy as np
import pytest
import tensor_dialect as td
from numpy_oracle import check

FIRST, LAST = map(int, os.environ.get("TD_JIT_SEEDS", "0:40").split(":"))
# `a` and `b` are earlier values, `d` is an axis of `a`, and `k` a small integer. All values are
# small whole numbers, so that no rounding decides a comparison.
STEPS = """
{a}[{key}]
{a}[{key}]
{a}.T
np.moveaxis({a}, {d}, 0)
{a}.reshape(-1)
{a}.reshape({a}.shape[{d}], -1)
{a}.ravel()
np.expand_dims({a}, {d})
np.flip({a}, {d})
np.ascontiguousarray({a})
{a}.astype("{dtype}")
{a} + {b}
({a} * {b}) % 7
{a} - {k}
{a} // 2
np.maximum({a}, {b})
{a} > {k}
np.where({a} > {b}, {a}, {k})
{a}[{a} > {k}]
np.compress({a}.sum(tuple(n for n in range({a}.ndim) if n != {d})) > {k}, {a}, {d})
np.argwhere({a} > {k})
np.take({a}, ({b}.ravel()[:3] > 0).astype(int) - 1, {d})
np.concatenate([{a}, {b}], {d})
np.concatenate([{a}, {a}[::-1]], {d})
np.stack([{a}, {a} * 2], {d})
np.tile({a}, (2, 1))
np.repeat({a}, 2, {d})
np.repeat({a}.ravel(), ({a}.ravel() % 3).astype(int))
np.roll({a}, {k}, {d})
np.pad({a}, (1, 2), "{mode}")
{a}.sum({d}) % 11
{a}.max({d}, keepdims=True)
{a}.argmin({d})
{a}.cumsum({d}) % 11
np.sort({a}, {d})
np.argsort({a}, {d}, kind="stable")
np.unique({a})
np.searchsorted(np.sort({a}, None), {b})
np.diff({a}, axis={d})
{a}; {a}[{key}] = {k}
{a}; {a}[{key}] = {b}.max()
{a}; {a}[{a} > {k}] -= 1
{a}; {a}[...] = np.flip({a}, {d})
{a}; {a} += {b}
""".strip().splitlines()
INDICES = [":", ":", "1:", ":-1", "::-1", "::2", "-2::-2", "0", "-1", "None", "[0, -1]", "..."]
DTYPES = ["int8", "int32", "int64", "float32", "float64"]


def make_arguments(seed, shape, dtypes):
    rng = np.random.default_rng(seed)
    x, y, z = (
        rng.integers(-3, 4, own).astype(t)
        for own, t in zip((shape, shape[1:], shape[::-1]), dtypes, strict=True)
    )
    return x, y, z.T


def define(lines, results):
    scope = {"np": np}
    exec("\n    ".join(["def function(v0, v1, v2):", *lines, f"return {results}"]), scope)
    return scope["function"]


def run(function, arguments):
    """None if NumPy refuses it."""
    try:
        return function(*(x.copy("K") for x in arguments))
    except (IndexError, TypeError, ValueError, OverflowError):
        return None


def make_program(rng, calls):
    lines, count = [], 3
    while len(lines) < 7:
        a, b = f"v{rng.randrange(max(count - 3, 0), count)}", f"v{rng.randrange(count)}"
        rank = run(define(lines, a), calls[0]).ndim
        step = rng.choice(STEPS).format(
            a=a,
            b=b,
            d=rng.randrange(max(rank, 1)),
            k=rng.randrange(-1, 3),
            key=", ".join(rng.choices(INDICES, k=rng.randint(1, max(rank, 1)))),
            dtype=rng.choice(DTYPES),
            mode=rng.choice(["constant", "edge", "reflect", "wrap"]),
        )
        line = f"v{count} = {step}"
        values = [run(define([*lines, line], f"v{count}"), arguments) for arguments in calls]
        if all(isinstance(x, np.ndarray) and x.size < 2000 and x.ndim < 5 for x in values):
            lines, count = [*lines, line], count + 1
    return lines, f"v{count - 1}, v{count - 2}, v{rng.randrange(count)}"


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_random_program(seed):
    rng = random.Random(seed)
    rank, dtypes = rng.randint(2, 3), rng.choices(DTYPES, k=3)
    calls = [make_arguments(seed, rng.choices(range(1, 7), k=rank), dtypes) for _ in range(2)]
    lines, results = make_program(rng, calls)
    print(*lines, results, dtypes, [x[0].shape for x in calls], sep="\n")
    targets = machine.targets()
    f = td.jit(define(lines, results), targets[-1] if seed % 4 == 0 else targets[0])
    for arguments in calls:
        check(f, *arguments)
