"""Gathers, scatters, packs, pads, argmax and torch-mlir's ops, against NumPy."""

import numpy as np
import pytest
import tensor_dialect as td

ELEMENTS = {"float32": "f32", "int64": "i64", "int32": "i32", "int8": "i8", "bool": "i1"}
X = np.arange(4 * 6 * 10, dtype=np.float32).reshape(4, 6, 10)


def spell(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype.name]}>"


def compile_body(body, expected, target, **arrays):
    """`!name` is the type of `%name`, and the results are %r and %s."""
    results = dict(zip("rs", expected, strict=False))
    aliases = "".join(f"!{name} = {spell(x)}\n" for name, x in (arrays | results).items())
    types = ", ".join(f"!{name}" for name in results)
    text = f"""{aliases}func.func @main({", ".join(f"%{x}: !{x}" for x in arrays)}) -> ({types}) {{
        {body}
        return {", ".join(f"%{name}" for name in results)} : {types}
    }}"""
    return td.compile(text, target)


@pytest.fixture
def check(target):
    def check(body, *expected, **arrays):
        results = compile_body(body, expected, target, **arrays)(*arrays.values())
        for result, wanted in zip(
            results if len(expected) > 1 else [results], expected, strict=True
        ):
            np.testing.assert_array_equal(np.asarray(result), wanted, strict=True)

    return check


@pytest.mark.parametrize("batch", [1, 4])
def test_tosa_gather_and_scatter(batch, check):
    x, i = X[:batch], np.int32([[5, 0, 2], [1, 3, 4], [0, 1, 2], [4, 2, 0]])[:batch]
    taken = np.take_along_axis(x, i[..., None], 1)
    check("%r = tosa.gather %x, %i : (!x, !i) -> !r", taken, x=x, i=i)
    written = x.copy()
    np.put_along_axis(written, i[..., None], -taken, 1)
    check("%r = tosa.scatter %x, %i, %v : (!x, !i, !v) -> !r", written, x=x, i=i, v=-taken)


@pytest.mark.parametrize("keeps_dims", [False, True])
@pytest.mark.parametrize("dims", [[0], [1], [0, 2], [1, 2]], ids=str)
def test_tensor_gather_and_scatter(dims, keeps_dims, check):
    i = np.array([[[3, 1], [0, 2]], [[1, 0], [2, 3]]])[..., : len(dims)]
    places, written = tuple(np.moveaxis(i, -1, 0)), X.copy()
    moved = np.moveaxis(written, dims, range(len(dims)))
    taken = moved[places]
    moved[places] = -taken
    if keeps_dims:
        taken = np.expand_dims(taken, [2 + dim for dim in dims])
    check(f"%r = tensor.gather %x[%i] gather_dims({dims}) : (!x, !i) -> !r", taken, x=X, i=i)
    scatter = f"%r = tensor.scatter %v into %x[%i] scatter_dims({dims}) unique : (!v, !x, !i) -> !r"
    check(scatter, written, x=X, i=i, v=-taken)


def test_pack_and_unpack(check):
    padded = np.pad(X, [(0, 0), (0, 2), (0, 2)], constant_values=7)
    packed = padded.reshape(4, 2, 4, 4, 3).transpose(3, 0, 1, 4, 2).copy()
    tiles = "outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 1] inner_tiles = [3, 4]"
    pack = f"""%seven = arith.constant 7.0 : f32
        %r = linalg.pack %x padding_value(%seven : f32) {tiles} into %e : !x -> !r"""
    check(pack, packed, x=X, e=packed * 0)
    check(f"%r = linalg.unpack %p {tiles} into %e : !p -> !r", X, p=packed, e=X * 0)


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (2, -3), (-2, -1), (-8, 4), (4, -8)])
def test_a_pad_that_crops(low, high, check):
    wide = np.pad(X, [(1, 0), (9, 9), (0, 0)], constant_values=7)
    body = f"""%seven = arith.constant 7.0 : f32
        %r = tensor.pad %x low[1, {low}, 0] high[0, {high}, 0] {{
        ^bb0(%a: index, %b: index, %c: index):
          tensor.yield %seven : f32
        }} : !x to !r"""
    check(body, wide[:, 9 - low : 15 + high], x=X)


def test_a_chain_of_inserted_slices_takes_code_in_proportion(check):
    count, expected, i = 24, X.reshape(24, 10).copy(), np.arange(24)[::-1].copy()
    lines = []
    for row in range(count):
        expected[row, 3:5] = -1
        place = f"%t{row}[{row}, 3] [1, 2] [1, 1]"
        lines.append(f"%t{row + 1} = tensor.insert_slice %part into {place} : !part into !t0")
    body = "\n".join([*lines, f"%r = td.gather %t{count}[%i] dims [0] : !t0, !i"])
    check(body, expected[i], t0=X.reshape(24, 10), part=np.float32([[-1, -1]]), i=i)


def test_a_result_whose_map_divides(check):
    body = """%r = linalg.generic {iterator_types = ["reduction", "parallel"], indexing_maps = [
            affine_map<(i, j) -> (i, j)>,
            affine_map<(i, j) -> (j mod 5, i floordiv 3, j floordiv 5)>]}
            ins(%x : !x) outs(%e : !r) {
        ^bb0(%a: f32, %sum: f32):
          %next = arith.addf %a, %sum : f32
          linalg.yield %next : f32
        } -> !r"""
    expected = X[0].reshape(2, 3, 2, 5).sum(1).transpose(2, 0, 1) + 1
    check(body, expected, x=X[0], e=np.ones(expected.shape, "f4"))


# How each front end takes an element: the region from %x, %i, %best and %place on, and in Python.
ARGMAX = {
    "torch-mlir": (
        """%value = arith.maximumf %x, %best : f32
           %wins = arith.cmpf ogt, %x, %best : f32""",
        lambda x, best: (np.maximum(x, best), x > best),
    ),
    "first NaN": (
        """%above = arith.cmpf ugt, %x, %best : f32
           %open = arith.cmpf ord, %best, %best : f32
           %wins = arith.andi %above, %open : i1
           %value = arith.select %wins, %x, %best : f32""",
        lambda x, best: (np.maximum(x, best), not x <= best and not np.isnan(best)),
    ),
    "no NaN": (
        """%wins = arith.cmpf ogt, %x, %best : f32
           %value = arith.select %wins, %x, %best : f32""",
        lambda x, best: (np.fmax(x, best), x > best),
    ),
    "last of equals": (
        """%wins = arith.cmpf oge, %x, %best : f32
           %value = arith.select %wins, %x, %best : f32""",
        lambda x, best: (np.fmax(x, best), x >= best),
    ),
}


@pytest.mark.parametrize("start", ["0xFF800000", "0x3F800000"], ids=["-inf", "1"])
@pytest.mark.parametrize("form", ARGMAX)
def test_argmax_keeps_its_own_rule_for_nans_and_ties(form, start, check):
    region, step = ARGMAX[form]
    choices = np.float32([-np.inf, 0, 1, 2, 3, np.inf, np.nan])
    x = np.random.default_rng(0).choice(choices, (60, 20), p=[0.4, 0.3, 0.1, 0.1, 0.04, 0.02, 0.04])
    x[0] = -np.inf
    expected = np.zeros(len(x), np.int64)
    for number, row in enumerate(x):
        best = np.uint32(int(start, 16)).view(np.float32)
        for place, element in enumerate(row):
            best, wins = step(element, best)
            expected[number] = place if wins else expected[number]
    body = f"""%values = arith.constant dense<{start}> : tensor<60xf32>
        %places = arith.constant dense<0> : !r
        %unused, %r = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
            affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>]}}
            ins(%rows : !rows) outs(%values, %places : tensor<60xf32>, !r) {{
        ^bb0(%x: f32, %best: f32, %place: i64):
          %j = linalg.index 1 : index
          %i = arith.index_cast %j : index to i64
          {region}
          %next = arith.select %wins, %i, %place : i64
          linalg.yield %value, %next : f32, i64
        }} -> (tensor<60xf32>, !r)"""
    check(body, expected, rows=x)


@pytest.mark.parametrize("is_inclusive", [True, False])
def test_scan(is_inclusive, check):
    start = X[:, 0] + 100
    terms = X if is_inclusive else np.concatenate([start[:, None], X[:, :-1]], 1)
    body = f"""%r, %s = "tm_tensor.scan"(%x, %x, %a)
            <{{dimension = 1 : i64, inclusive = {str(is_inclusive).lower()}}}> ({{
        ^bb0(%total: f32, %term: f32):
          %next = arith.addf %total, %term : f32
          "tm_tensor.yield"(%next) : (f32) -> ()
        }}) : (!x, !x, !a) -> (!r, !s)"""
    check(body, terms.cumsum(1), terms.sum(1), x=X, a=start)


@pytest.mark.parametrize(("op", "combine"), [("addf", np.add), ("minimumf", np.minimum)])
def test_scatter(op, combine, check):
    i, updates, expected = np.int32([[9, 1], [2, 0], [9, 1]]), -X[:3, :, :1], X.copy()
    combine.at(expected, (i[:, 1], slice(None), i[:, 0]), updates[..., 0])
    body = f"""%r = "tm_tensor.scatter"(%u, %i, %x) <{{dimension_map = array<i64: 2, 0>}}> ({{
        ^bb0(%new: f32, %old: f32):
          %next = arith.{op} %new, %old : f32
          "tm_tensor.yield"(%next) : (f32) -> ()
        }}) : (!u, !i, !x) -> !r"""
    check(body, expected, x=X, i=i, u=updates.copy())


@pytest.mark.parametrize(
    ("comparison", "key"),
    [
        ("sle, %a, %b", lambda keys: keys),
        ("sle, %b, %a", lambda keys: ~keys),
        ("uge, %a, %b", lambda keys: ~keys.view(np.uint8)),
    ],
)
def test_sort(comparison, key, check):
    keys = np.random.default_rng(0).integers(-3, 3, X.shape, np.int8)
    order = np.argsort(key(keys), 1, kind="stable")
    body = f"""%r, %s = "tm_tensor.sort"(%x, %k) <{{dimension = 1 : i64}}> ({{
        ^bb0(%c: f32, %d: f32, %a: i8, %b: i8):
          %ordered = arith.cmpi {comparison} : i8
          "tm_tensor.yield"(%ordered) : (i1) -> ()
        }}) : (!x, !k) -> (!r, !s)"""
    check(body, *(np.take_along_axis(each, order, 1) for each in (X, keys)), x=X, k=keys)


@pytest.mark.parametrize("index", [-1, 4])
def test_a_gather_keeps_the_check_of_its_asserts(index, target):
    body = """%r = tensor.generate {
        ^bb0(%j: index):
          %c0 = arith.constant 0 : index
          %c4 = arith.constant 4 : index
          %read = tensor.extract %i[%j] : !i
          %row = arith.index_cast %read : i64 to index
          %below = arith.cmpi slt, %row, %c4 : index
          cf.assert %below, "too large"
          %above = arith.cmpi sge, %row, %c0 : index
          cf.assert %above, "negative"
          %element = tensor.extract %x[%row] : !x
          tensor.yield %element : f32
        } : !r"""
    x, i = X[:, 0, 0].copy(), np.array([0, index])
    with pytest.raises(td.Error, match=f"index {index} is out of range"):
        np.asarray(compile_body(body, [x[:2]], target, x=x, i=i)(x, i))
