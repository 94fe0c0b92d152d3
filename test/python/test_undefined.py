"""What MLIR leaves undefined is an error, after which the function still works."""

import numpy as np
import pytest
import tensor_dialect as td

X = np.arange(100, dtype=np.int32) * 3
DIVISIONS = ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"]


def compile_body(target, arguments, result, body, **options):
    text = f"""!v = tensor<?xi32>
    #id = affine_map<(d) -> (d)>
    func.func @main({arguments}) -> {result} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return %r : {result}
    }}"""
    return td.compile(text, target, **options)


def over_i(body):
    """A kernel that has `%x` at hand, and turns each `%k` of `%i` into an `%e`."""
    return f"""%n = tensor.dim %i, %c0 : !v
    %empty = tensor.empty(%n) : !v
    %r = linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel"]}}
        ins(%i : !v) outs(%empty : !v) {{
    ^bb0(%k: i32, %old: i32):
      {body}
      linalg.yield %e : i32
    }} -> !v"""


def assert_fails(function, arguments, message):
    with pytest.raises(td.RunError, match=message):
        function(*arguments)


@pytest.mark.parametrize("op", DIVISIONS)
def test_a_zero_divisor(target, op):
    f = compile_body(target, "%x: !v, %y: !v", "!v", f"%r = arith.{op} %x, %y : !v")
    # In a whole vector, and in the rest.
    for place in (0, 99):
        assert_fails(f, [X, np.int32(np.arange(100) != place) * 3], "division by zero")
    assert f(X, np.full(100, 3, np.int32)).tolist() == [n * ("div" in op) for n in range(100)]


@pytest.mark.parametrize("op", ["arith.divsi %a, %b : index", "index.remu %a, %b"])
def test_a_zero_divisor_on_the_host(target, op):
    f = compile_body(target, "%a: index, %b: index", "index", f"%r = {op}")
    assert_fails(f, [7, 0], "division by zero")
    assert f(7, 4) == (1 if "div" in op else 3)


def test_a_division_that_is_not_reached(target):
    body = """%zero = arith.constant 0 : i32
    %hundred = arith.constant 100 : i32
    %safe = arith.cmpi ne, %k, %zero : i32
    %e = scf.if %safe -> i32 {
      %q = arith.divsi %hundred, %k : i32
      scf.yield %q : i32
    } else {
      scf.yield %zero : i32
    }"""
    f = compile_body(target, "%i: !v", "!v", over_i(body))
    assert f(X).tolist() == [100 // k if k else 0 for k in X.tolist()]


@pytest.mark.parametrize("optimize", [True, False])
def test_an_extract_in_a_kernel(target, optimize):
    body = "%j = arith.index_cast %k : i32 to index\n%e = tensor.extract %x[%j] : !v"
    f = compile_body(target, "%x: !v, %i: !v", "!v", over_i(body), optimize=optimize)
    for index in (100, -1, 2**31 - 1):
        message = f"the index {index} is out of range for dimension 0, of size 100"
        assert_fails(f, [X, np.int32([5] * 70 + [index])], message)
    assert_fails(f, [X[:0], np.int32([0])], "of size 0")
    assert f(X, np.int32([99, 0])).tolist() == [297, 0]


def test_an_extract_that_follows_the_loop(target):
    body = """%d = linalg.index 0 : index
    %j = arith.muli %d, %step : index
    %e = tensor.extract %x[%j] : !v"""
    f = compile_body(target, "%x: !v, %i: !v, %step: index", "!v", over_i(body))
    for step in (12, -1, 2**62):
        assert_fails(f, [X, X[:10], step], "is out of range for dimension 0, of size 100")
    assert f(X, X[:10], 11).tolist() == X[::11].tolist()
    assert f(X, X[:0], 2**62).size == 0


@pytest.mark.parametrize(
    "body",
    [
        "%e = tensor.extract %x[%at] : !v\n%r = tensor.splat %e[%c1] : !v",
        "%e = arith.constant 1 : i32\n%r = tensor.insert %e into %x[%at] : !v",
    ],
    ids=["extract", "insert"],
)
def test_an_element_on_the_host(target, body):
    f = compile_body(target, "%x: !v, %at: index", "!v", body)
    assert_fails(f, [X, 100], "the index 100 is out of range")
    assert f(X, 99)[-1] == (297 if "extract" in body else 1)


def test_tosa_gather(target):
    text = """func.func @main(%x: tensor<1x4x2xf32>, %i: tensor<1x3xi32>) -> tensor<1x3x2xf32> {
      %r = tosa.gather %x, %i : (tensor<1x4x2xf32>, tensor<1x3xi32>) -> tensor<1x3x2xf32>
      return %r : tensor<1x3x2xf32>
    }"""
    f = td.compile(td.opt(text, "td-from-tosa"), target)
    x = np.arange(8, dtype=np.float32).reshape(1, 4, 2)
    for index in (4, -1, 2**30):
        assert_fails(f, [x, np.int32([[0, index, 1]])], f"the index {index} is out of range")
    np.testing.assert_array_equal(f(x, np.int32([[3, 0, 3]])), x[:, [3, 0, 3]])


def test_a_window_past_its_input(target):
    body = "%r = linalg.conv_1d ins(%x, %w : !v, !v) outs(%sums : !v) -> !v"
    f = compile_body(target, "%x: !v, %w: !v, %sums: !v", "!v", body)
    weights = np.int32([1, 2, 3])
    assert_fails(f, [X, weights, np.zeros(99, np.int32)], "the index 100 is out of range")
    np.testing.assert_array_equal(f(X, weights, np.zeros(98, np.int32)), np.correlate(X, weights))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("is_used", [True, False])
def test_an_assertion_in_a_kernel(target, optimize, is_used):
    body = over_i(
        """%zero = arith.constant 0 : i32
        %fine = arith.cmpi sge, %k, %zero : i32
        cf.assert %fine, "no {} below \\22zero\\22"
        %e = arith.addi %k, %k : i32"""
    )
    if not is_used:
        body = body.replace("%r =", "%unused =") + "\n%r = arith.addi %i, %i : !v"
    f = compile_body(target, "%i: !v", "!v", body, optimize=optimize)
    assert_fails(f, [X - 1], 'no {} below "zero"')
    np.testing.assert_array_equal(f(X), 2 * X)


def test_a_loop_that_does_not_advance(target):
    body = """%r = scf.for %j = %c0 to %end step %step iter_args(%last = %c0) -> index {
      scf.yield %j : index
    }"""
    f = compile_body(target, "%end: index, %step: index", "index", body)
    assert_fails(f, [5, 0], "the step of this loop is not positive")
    assert f(5, 2) == 4


PARALLEL_LOOPS = {
    "parallel": "scf.parallel (%j) = (%c0) to (%end) step (%step) {{ {} }}",
    "forall": "scf.forall (%j) = (%c0) to (%end) step (%step) {{ {} }}",
}


@pytest.mark.parametrize("loop", PARALLEL_LOOPS.values(), ids=PARALLEL_LOOPS)
def test_a_parallel_loop_that_does_not_advance(target, loop):
    body = f"""%last = memref.alloca() : memref<index>
    {loop.format("memref.store %j, %last[] : memref<index>")}
    %r = memref.load %last[] : memref<index>"""
    f = compile_body(target, "%end: index, %step: index", "index", body)
    assert_fails(f, [5, 0], "the step of this loop is not positive")
    assert f(2**63 - 1, 2**62) == 2**62


@pytest.mark.parametrize(("kind", "bits"), [("i8", 8), ("i32", 32), ("index", 64)])
def test_a_counter_that_would_wrap(target, kind, bits):
    """On the host, and in a kernel."""
    loop = f"""%zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %e, %last = scf.for %j = %first to %end step %step iter_args(%turns = %zero, %before = %first)
        -> (i32, {kind}) : {kind} {{
      %more = arith.addi %turns, %one : i32
      scf.yield %more, %j : i32, {kind}
    }}"""
    arguments, most = f"%first: {kind}, %end: {kind}, %step: {kind}", 2 ** (bits - 1) - 1
    last = compile_body(target, arguments, kind, f"{loop}\n%r = arith.addi %last, %first : {kind}")
    count = compile_body(target, f"%i: !v, {arguments}", "!v", over_i(loop))
    for bounds in [(0, most, most // 2 + 1), (1, 10, most), (-most, most, most), (5, 5, most)]:
        turns = range(*bounds)
        assert count(X[:3], *bounds).tolist() == [len(turns)] * 3
        assert last(*bounds) == (turns or bounds[:1])[-1] + bounds[0]


def test_negative_sizes_whose_product_is_not(target):
    body = "%r = tensor.reshape %x(%s) : (!v, tensor<2xi32>) -> tensor<?x?xi32>"
    f = compile_body(target, "%x: !v, %s: tensor<2xi32>", "tensor<?x?xi32>", body)
    assert_fails(f, [X, np.int32([-2, -50])], "negative")
    assert f(X, np.int32([2, 50])).shape == (2, 50)
    body = "%r = tensor.splat %e[%m, %n] : tensor<?x?xi32>"
    f = compile_body(target, "%e: i32, %m: index, %n: index", "tensor<?x?xi32>", body)
    assert_fails(f, [1, 0, -1], "negative")


def test_padding_whose_sum_wraps(target):
    body = """%r = tensor.pad %x low[%n] high[%n] {
    ^bb0(%j: index):
      tensor.yield %e : i32
    } : !v to !v"""
    f = compile_body(target, "%x: !v, %n: index, %e: i32", "!v", body)
    assert_fails(f, [X, 2**63 - 1, 0], "size overflows")
    assert f(X[:1], 1, 7).tolist() == [7, 0, 7]


def test_a_dimension_that_is_not_there(target):
    f = compile_body(target, "%x: !v, %d: index", "index", "%r = tensor.dim %x, %d : !v")
    assert_fails(f, [X, 1], "there is no dimension 1 in a rank of 1")
    assert f(X, 0) == 100


def test_a_cast_through_an_unranked_tensor(target):
    body = """%any = scf.if %same -> tensor<*xi32> {
      %u = tensor.cast %x : !v to tensor<*xi32>
      scf.yield %u : tensor<*xi32>
    } else {
      %u = tensor.cast %y : tensor<?x?xi32> to tensor<*xi32>
      scf.yield %u : tensor<*xi32>
    }
    %back = tensor.cast %any : tensor<*xi32> to tensor<100xi32>
    %r = arith.addi %back, %back : tensor<100xi32>"""
    f = compile_body(target, "%x: !v, %y: tensor<?x?xi32>, %same: i1", "tensor<100xi32>", body)
    assert_fails(f, [X, X[None], False], "rank")
    assert_fails(f, [X[:50], X[None], True], "size mismatch of dim 0")
    np.testing.assert_array_equal(f(X, X[None], True), 2 * X)


def test_a_store_to_a_memref(target):
    body = """%buffer = memref.alloc() : memref<4xindex>
    memref.store %at, %buffer[%at] : memref<4xindex>
    %r = memref.load %buffer[%from] : memref<4xindex>"""
    f = compile_body(target, "%at: index, %from: index", "index", body)
    assert_fails(f, [2**40, 0], f"the index {2**40} is out of range")
    assert_fails(f, [0, -1], "the index -1 is out of range")
    assert f(3, 3) == 3


@pytest.mark.parametrize(
    "op",
    [
        "td.gather %x[%i] dims [0] nonnegative : !v, !v -> !v",
        "td.scatter %i into %x[%i] dims [0] nonnegative : !v into !v, !v -> !v",
    ],
    ids=["gather", "scatter"],
)
def test_indices_that_may_not_be_negative(target, op):
    f = compile_body(target, "%x: !v, %i: !v", "!v", f"%r = {op}")
    assert_fails(f, [X, np.int32([1, -100])], "the index -100 is out of range")
    assert f(X, np.int32([0, 99]))[-1] == (297 if "gather" in op else 99)
