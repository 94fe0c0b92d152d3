"""The transform dialect tiles each op that has the TilingInterface, and fuses it into its user."""

import numpy as np
import pytest
import tensor_dialect as td

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 9, (6, 8, 10))
ROWS = RANDOM.permutation(8)[:5]
SORTED = np.sort(X, -1)


def scatter():
    result = X.copy()
    result[:, ROWS] += X[:, :5]
    return result


# From %x and %i to %r, whose first size is that of %x or a constant.
CASES = {
    "permute": ("%x [0, -1, 1] : !x", X.transpose(0, 2, 1)),
    "slice": ("%x dim 1 [::-3] : !x", X[:, ::-3]),
    "expand": ("%thin [-1, 7, -1] : !thin", np.broadcast_to(X[:, :1], (6, 7, 10))),
    "unfold": (
        "%flat dim 1 [5, 25] : !flat",
        X.reshape(6, 80)[:, np.add.outer([0, 25, 50, 75], range(5))],
    ),
    "reshape": ("copy %x [0, 20, 4] {zero_keeps_dim} : !x", X.reshape(6, 20, 4)),
    "tile": ("%x [2, 3] : !x", np.tile(X, (2, 3))),
    "clone": ("%x : !x", X),
    "contiguous": ("%x : !x", X),
    "gather": ("%x[%i] dims [1] : !x, tensor<5xi64>", X[:, ROWS]),
    "scatter": ("accumulate %part into %x[%i] dims [1] : !part into !x, tensor<5xi64>", scatter()),
    "cumsum": ("%x dim 1 : !x", X.cumsum(1)),
    "cumprod": ("%x dim -1 : !x", X.cumprod(-1)),
    "sort": ("%x dim 2 : !x", SORTED),
    "searchsorted": ("%rows, %x : !x, !x", (SORTED[..., None, :] < X[..., None]).sum(-1)),
}
TILE = "%tiled, %loops:3 = transform.structured.tile_using_for %op tile_sizes [4, 2, 3]"
PASSES = "transform-interpreter,resolve-ranked-shaped-type-result-dims,td-optimize{fuse=false}"
FUSE = "%tiled, %loops:3 = transform.structured.fuse %op tile_sizes [4, 2, 3]"


def test_more_threads_than_rows(target):
    text = """module attributes {transform.with_named_sequence} {
      func.func @main(%x: tensor<5x7xi64>) -> tensor<5x7xi64> {
        %r = td.cumsum %x dim 1 : tensor<5x7xi64>
        return %r : tensor<5x7xi64>
      }
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["td.cumsum"]} in %root
            : (!transform.any_op) -> !transform.any_op
        %tiled, %loop = transform.structured.tile_using_forall %op num_threads [4, 3]
            : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
        transform.yield
      }
    }"""
    tiled, x = td.opt(text, "transform-interpreter"), X[0, :5, :7]
    assert "scf.forall" in tiled
    np.testing.assert_array_equal(td.compile(tiled, target)(x), x.cumsum(1))


@pytest.mark.parametrize("batch", ["6", "?"])
@pytest.mark.parametrize("fuses", [False, True], ids=["tiled", "fused"])
@pytest.mark.parametrize("op", CASES)
def test_op(op, fuses, batch):
    operands, expected = CASES[op]
    handle = "!transform.any_op"
    result = f"tensor<{batch}x{expected.shape[1]}x{expected.shape[2]}xi64>"
    text = f"""
    !x = tensor<{batch}x8x10xi64>
    !thin = tensor<{batch}x1x10xi64>
    !part = tensor<{batch}x5x10xi64>
    !flat = tensor<{batch}x80xi64>
    module attributes {{transform.with_named_sequence}} {{
      func.func @main(%x: !x, %i: tensor<5xi64>, %thin: !thin, %part: !part, %flat: !flat,
                      %rows: !x, %out: {result}) -> {result} {{
        %r{", %order" * (op == "sort")} = td.{op} {operands}
        %s = linalg.add ins(%r, %r : {result}, {result}) outs(%out : {result}) -> {result}
        return %s : {result}
      }}
      transform.named_sequence @__transform_main(%root: {handle} {{transform.readonly}}) {{
        %op = transform.structured.match ops{{["{"linalg.add" if fuses else f"td.{op}"}"]}} in %root
            : ({handle}) -> {handle}
        {FUSE if fuses else TILE} : ({handle}) -> ({", ".join([handle] * 4)})
        transform.yield
      }}
    }}"""
    tiled = td.opt(text, PASSES)
    assert tiled.count("scf.for") == 3
    assert f"td.{op}" not in tiled.partition("scf.for")[0]
    arguments = [X, ROWS, X[:, :1], X[:, :5], X.reshape(6, 80), SORTED, np.empty_like(expected)]
    np.testing.assert_array_equal(td.compile(tiled)(*arguments), 2 * expected)
