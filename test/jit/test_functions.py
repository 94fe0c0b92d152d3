"""Each of NumPy's functions that td.jit has, against NumPy. A line is a function's body."""
# ruff: noqa: E501

import inspect
import re

import numpy as np
import pytest
import tensor_dialect as td
from numpy_oracle import check

CASES = """
x[1], x[-1, 2], x[:, 1], x[..., None, 1], x[()], x[...], t[1, ..., 0], x[None]
x[1:], x[:-2, ::2], x[::-1], x[3:0:-2, -100:100], x[5:2], x[k:], x[::k], x[-k::-k]
x[i], x[:, i], x[i, i], x[i[:, None], i], x[[0, -1]], x[[]], x[1, i]
t[i, :, 0], t[0, :, i], t[:, i, 0], t[i, ..., i], t[:, i, ..., i], t[:, i, None, i], t[None, 0, i]
x[m], x[m[:, 0]], x[:, m[0]], t[m], t[m, 1], x[m[:, 0], 1:], x[True], x[False]
x[m] + y[m], x[x > 0] * y[x > 0], x[m][1:], x[m][:3], x[m][::-2], x[m][-1], t[m][:, None]
x[v.argmax() % 2], x[i[0], i[1]], x[: m[0].sum()], x[np.array(1)], x[u[0, :2] % 2]
x[m].reshape(-1, 1), len(x[m]), x[m].size / 2, x[m].mean(), np.zeros(x[m].shape[0] + 1)
x.T, t.transpose(1, 0, 2), t.swapaxes(0, -1), np.moveaxis(t, 0, -1), np.rollaxis(t, 2), t.mT
x.reshape(-1), x.T.reshape(-1), x.reshape(x.shape[1], -1), x.reshape(-1, order="F"), t[:, :, :2].reshape(-1, 2)
x.ravel(), x[:, 0].ravel(), x.T.ravel("K"), x.T.ravel("F"), x.flatten(), x.flat[3], x.flat[i]
np.expand_dims(x, (0, 2)), x[:1].squeeze(), np.squeeze(x[:, :1], 1), np.atleast_3d(v), np.atleast_2d(v, x)
np.flip(t), np.flip(t, 1), np.fliplr(x), np.flipud(x), np.rot90(x), np.rot90(t, 3, (1, 2)), np.rot90(x, 2)
np.broadcast_to(v, x.shape), np.broadcast_arrays(x[:, :1], v), np.lib.stride_tricks.sliding_window_view(x, 3, 1)
x.diagonal(), np.diagonal(t, 1, 2, 0), np.diag(x, -1), np.diag(v, 1), np.diagflat(v, -1), np.trace(x), x.diagonal() * 2
np.split(x, [1, 3], 1), np.array_split(x, 3), np.split(t, 2, 2), np.hsplit(v, [2]), np.vsplit(x, [1]), np.dsplit(t, 4)
np.asarray(x), np.array(x), np.ascontiguousarray(x), np.ascontiguousarray(x.T), np.asfortranarray(x), x.copy(), +x
x.astype(np.float32, copy=False), x.astype(np.float32), x.astype(int), x.view(np.int32), x.view(), x.real, x.imag
x.diagonal()[1:], np.diagonal(t)[None, ::-1].T, x.view(np.int32)[1:, ::-2].reshape(-1), np.sort(n).view(np.uint32)[:, :2]
z = x * 2; return z, z.T, z[0], z, z.reshape(-1), z.copy()
np.concatenate([x, y]), np.concatenate([x, n], 1), np.concatenate([x, v], None), np.concatenate([x]), np.append(v, 1)
np.stack([x, y], -1), np.hstack([v, v]), np.vstack([x, v]), np.dstack([x, y]), np.column_stack([v, x.T])
np.block([[x, y], [y, x]]), np.r_[0, v, 1:3], np.c_[v, v], np.array([v[0], v[1], 2]), np.concatenate([x[m], [1]])
np.tile(x, 2), np.tile(v, (2, k)), np.tile(x, 1), np.resize(x, (3, 20)), np.outer(v, x), np.meshgrid(v, i)
np.repeat(x, 2, 0), np.repeat(x, k), np.repeat(v, n[0] % 3), np.repeat(x, n[0] % 3, 1), np.repeat(v, [2])
np.roll(x, 1), np.roll(x, (-2, 30), (0, 1)), np.roll(t, k, 1), np.roll(x[m], 3), np.roll(v, i[0])
np.pad(x, 1), np.pad(x, ((1, 0), (2, k)), constant_values=7), np.pad(n, (1, 2), constant_values=((1, 2), (3, 4)))
[np.pad(x, ((1, 2), (3, 0)), mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
[np.pad(v, (20, 31), mode) for mode in ("edge", "reflect", "symmetric", "wrap")], np.pad(x[m], 2, "reflect")
[np.pad(n, 1, mode) for mode in ("maximum", "minimum", "mean")], np.pad(x, (0, 1), "median")
np.nonzero(m), np.argwhere(t > 0), np.flatnonzero(n), np.where(x > 0), np.count_nonzero(m, 0), m.nonzero()[0]
np.where(m, x, 0), np.where(m, 1, 2.5), np.where(n, u, x), np.select([x > 1, m], [x, y], -1), np.choose(n % 2, [x, y])
np.take(x, i), x.take(i, 1), np.take(v, n * 3, mode="wrap"), np.take(v, n * 3, mode="clip"), np.take(v, 1)
np.take_along_axis(x, x.argsort(1)[:, :2], 1), np.take_along_axis(x, i[None], 1), np.compress(m[0], x, 1), np.extract(m, x)
np.delete(x, 1, 0), np.delete(v, i), np.delete(x, slice(None, None, 2), 1), np.delete(v, m[0]), np.trim_zeros(n[0] % 2)
np.insert(x, 1, 5, 1), np.insert(v, i, 0), np.insert(x, [1], x[:2], 0), np.insert(v, -1, [1, 2])
np.unravel_index(x.argmax(), x.shape), np.ravel_multi_index((i % 2, i % 3), (2, 3)), x[np.ix_(m[:, 0], i)]
np.zeros(x.shape), np.ones((k, len(x)), np.uint8), np.full(v.shape, v[0]), np.full_like(n, 2.5), np.zeros_like(x.T)
np.arange(len(v)), np.arange(2, x.size, k), np.arange(len(v), 0, -2, dtype=np.int8), np.arange(0, len(v), 0.3), np.arange(m.sum())
np.linspace(0, 1, len(v)), np.linspace(v[0], v[1], 4, endpoint=False), np.eye(len(v), k=1), np.identity(k), np.tri(3, len(v))
np.triu(t, 1), np.tril(n), x[:3, :3][np.triu_indices(3)], np.indices(x.shape), np.mgrid[: len(v), 1:3], np.ogrid[: len(v), :2]
x.sum(), x.sum(0), t.sum((0, 2), keepdims=True), u.sum(1), m.sum(), n.prod(0), x.sum(1, where=m), x.sum(initial=2), h.sum(0)
x.max(), x.min(1), u.max(0), m.max(1), m.all(0), n.any(), np.ptp(x, 0), x.max(0, where=m, initial=-1), h.min()
x.mean(), n.mean(1), h.mean(0), x.var(0), x.std(ddof=1), u.std(1, keepdims=True), np.average(x, 1, abs(v)), x.mean(0, where=y > -9)
x.argmax(), x.argmin(0), n.argmax(1, keepdims=True), m.argmax(0), u.argmin(1), w.argmax(1), (n - 1).astype(np.uint32).argmax(0)
x.cumsum(), n.cumsum(0), u.cumprod(1), m.cumsum(1), np.maximum.accumulate(w, 1), np.minimum.accumulate(x.ravel()), np.logical_or.accumulate(m)
np.add.reduce(x), np.bitwise_or.reduce(u, 1), np.logical_xor.reduce(m), np.add.outer(v, x), np.add.reduceat(x, [0, 2, 2, 3], 1), np.maximum.reduceat(u, [0, 2])
np.nansum(w), np.nanmax(w, 1), np.nanmin(w), np.nanmean(w, 0), np.nanstd(w, 1), np.nanargmax(w, 1), np.nancumsum(w), w.max(0)
np.linalg.norm(x), np.linalg.norm(x, axis=1, keepdims=True), np.linalg.norm(n[0], 1), np.linalg.norm(v, np.inf), np.linalg.norm(x, 3, 0)
np.sort(x), np.sort(u, 0), np.sort(w, None), np.sort(m), np.argsort(n, kind="stable"), np.argsort(-x, 0)[:2], np.lexsort((v, n[0] % 2))
np.partition(x, 2)[:, 2], np.sort(np.argpartition(v, -3)[-3:]), np.median(x), np.median(n, 0), np.median(w, 1, keepdims=True)
np.quantile(x, 0.3), np.quantile(n, [0, 0.5, 1], 1), np.percentile(w, 75, 0), np.percentile(x, [10, 90], method="nearest")
np.searchsorted(np.sort(v), x), np.searchsorted(np.sort(w[0]), w, "right"), np.searchsorted(np.sort(u[0]), 200), np.digitize(x, [-1, 0, 1]), np.digitize(x, [1, 0], True)
np.unique(n, True, True, True), np.unique(w), np.unique(u, return_counts=True), np.unique(m), np.unique_counts(n)
np.unique(n % 2, True, True, True, axis=0), np.unique(m, axis=1), np.unique(x[:, :1].round(), axis=0)
np.isin(n, [1, 2]), np.isin(n, u % 7, invert=True), np.union1d(n, i), np.intersect1d(n, u % 9, return_indices=True), np.setdiff1d(n, i), np.setxor1d(n, i)
np.bincount(u[0]), np.bincount(n[0] % 3, v, 5), np.histogram(x, 4), np.histogram(n, [-2, 0, 3], weights=x), np.histogram(x, 3, (-1, 1), True)
np.clip(x, -1, v), x.clip(min=0), np.clip(u, -5, 100), x.round(1), np.round(n * 17, -1), np.nan_to_num(w), np.isclose(x, y, 0.5), np.fix(x)
np.diff(x), np.diff(n, 2, 0), np.diff(m), np.diff(v, prepend=0), np.ediff1d(x, 1), np.interp(x, np.sort(v), v), np.isposinf(w)
np.packbits(m), np.packbits(n, 0, "little"), np.unpackbits(u, 1), np.nanmedian(w, 1), np.fmax.reduce(w), np.allclose(x, y), np.array_equal(x, x)
x * s, u + k, n / k, h * s, x > s, u > 300, u == -1, k * s + x, x * np.float64(2), x ** k, x**2, abs(x) ** 0.5, n**3, 2**u
x.shape, x.ndim, x.size, x.dtype, np.shape(v), np.size(x, 1), k + 1, s / k, x.max().item(), isinstance(k, int), x[0, 0] * 2
x[1] = 0; x[:, -1] = v[0]; x[2:, ::2] = y[2:, ::2]; x[::-1, 1] = y[:, 0]; x[0, 0] = 9
x[m] = 0; y[m] = x[m] + 1; y[y > 1] *= 2; t[m] = t[0, 0]; n[m[:, 0]] = n[m[:, 0]] * 2; return x
x[i] = v; y[i, i] = i; t[i, :, 0] = v; n[:, m[0]] = 5; u[[0, 0], [1, 1]] = [3, 4]
x += y; x.T[0] *= 2; n //= 2; np.add(x, 1, out=y, where=m); return x[0], y
x[1:] = x[:-1]; y[:, ::-1] += y; return x + y
z = x.copy(); row = z[0]; z += 1; row *= 2; flat = z.reshape(-1); flat[1] = 7; return z, row
z = x.T * 2; flat = z.reshape(-1); flat[:] = 0; other = x.T.reshape(-1); x[0] = 1; return z, other
x.ravel()[::2] = 0; y.T.ravel()[0] = 5; t[:, :, :2].reshape(-1, 2)[1] = 3; n.flat[i] = 8
z = np.zeros(x.shape, x.dtype); z[m] = x[m]; z[0] += 1; table = np.arange(10) ** 2; return z, table[n % 10]
z = np.zeros((3, len(v))); np.add.at(z, n[:, 0] % 3, x); np.maximum.at(u, (i, i), 200); np.subtract.at(v, i, 1); return z
np.put(x, i, [1, 2]); np.putmask(y, m, v); np.place(n, m, [1, 2, 3]); np.fill_diagonal(u, 3); np.copyto(t, 1, where=t > 0)
np.put_along_axis(x, x.argmax(1)[:, None], 0, 1); y.sort(0); n.fill(3); v.view(np.int32)[0] = 0; np.sum(y, 0, out=x[0])
total = x.sum(); other = total; total += 1; row = x[v.argmax() % 2]; row[0] = total; return total, other
"""
LINES = CASES.strip().splitlines()


def make_arguments(rows, columns):
    rng = np.random.default_rng(rows)
    x, y, w = (rng.normal(size=(rows, columns)).astype(np.float32) for _ in range(3))
    w[0, 1], w[2, 2], w[3, 0] = np.nan, np.nan, np.inf
    return {
        **{"x": x, "y": y, "w": w.astype(np.float64), "h": y.astype(np.float16), "m": y < 0.3},
        "v": rng.normal(size=columns).astype(np.float32),
        "t": rng.normal(size=(rows, columns, 4)),
        "n": rng.integers(-3, 6, (rows, columns)).astype(np.int32),
        "u": rng.integers(0, 256, (rows, columns)).astype(np.uint8),
        "i": np.array([2, -1, 0]),
        **{"k": rows // 2, "s": 1 / rows},
    }


def define(line):
    names = [name for name in make_arguments(5, 7) if re.search(rf"(?<![.\w]){name}\b", line)]
    body, scope = line if ";" in line else f"return {line}", {"np": np}
    exec(f"def function({', '.join(names)}): {body}", scope)
    return scope["function"]


def check_line(line, target, sizes):
    jitted = td.jit(define(line), target)
    for rows, columns in sizes:
        arguments = make_arguments(rows, columns)
        check(jitted, *map(arguments.get, inspect.signature(jitted).parameters))
    return jitted


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:30])
def test_on_the_cpu(line):
    assert check_line(line, "cpu", [(6, 9), (7, 8)]).traces <= 2


@pytest.mark.sweep
@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:30])
def test_on_a_gpu(line, gpu):
    check_line(line, gpu, [(5, 7)])
