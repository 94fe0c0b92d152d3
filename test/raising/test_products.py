"""Matrix products and convolutions, against NumPy."""

import harness
import machine
import numpy as np
import profiles
import pytest
import tensor_dialect as td
from numpy.lib.stride_tricks import sliding_window_view

DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "i8": "i1", "i32": "i4", "i64": "i8"}


def spell(shape, element, is_dynamic):
    return f"tensor<{''.join('?x' if is_dynamic else f'{size}x' for size in shape)}{element}>"


def write(op, arrays, elements, is_dynamic=False):
    a, b, c = (spell(x.shape, kind, is_dynamic) for x, kind in zip(arrays, elements, strict=True))
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
        %r = {op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
        return %r : {c}
    }}"""


def make(shapes, elements=("f32",) * 3):
    """Small integers, whose sums are exact in any order."""
    random = np.random.default_rng(0)
    return [
        random.integers(-2, 3, shape).astype(DTYPES[element])
        for shape, element in zip(shapes, elements, strict=True)
    ]


def contraction(subscripts):
    inputs, output = subscripts.split("->")
    loops = ", ".join(sorted(set(inputs) - {","}))
    maps = [f"affine_map<({loops}) -> ({', '.join(x)})>" for x in [*inputs.split(","), output]]
    return f"linalg.contract indexing_maps = [{', '.join(maps)}]"


def check(text, arrays, expected, target):
    result = td.compile(text, target, schedule="product")(*arrays)
    np.testing.assert_array_equal(np.asarray(result), expected, strict=True)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("subscripts", "sizes"),
    [
        ("ik,kj->ij", {"i": 200, "j": 70, "k": 17}),
        ("ik,jk->ij", {"i": 7, "j": 65, "k": 300}),
        ("ki,kj->ji", {"i": 33, "j": 5, "k": 40}),
        ("bik,bjk->bij", {"b": 3, "i": 9, "j": 20, "k": 24}),
        ("ikb,kjb->ijb", {"b": 3, "i": 9, "j": 20, "k": 24}),
        ("aikl,lcjk->aicj", {"a": 2, "i": 5, "c": 3, "j": 11, "k": 4, "l": 7}),
    ],
)
def test_layouts(subscripts, sizes, is_dynamic, target):
    names = subscripts.replace("->", ",").split(",")
    a, b, c = arrays = make([[sizes[letter] for letter in name] for name in names])
    text = write(contraction(subscripts), arrays, ["f32"] * 3, is_dynamic)
    check(text, arrays, np.einsum(subscripts, a, b) + c, target)


@pytest.mark.parametrize(
    "elements",
    [["f16"] * 3, ["f16", "f16", "f32"], ["f64"] * 3, ["i8", "i8", "i32"], ["i8"] * 3, ["i64"] * 3],
    ids="_".join,
)
def test_elements(elements, target):
    a, b, c = arrays = make([(13, 40), (40, 37), (13, 37)], elements)
    expected = a.astype(c.dtype) @ b.astype(c.dtype) + c
    check(write("linalg.matmul", arrays, elements), arrays, expected, target)


@pytest.mark.parametrize("sizes", [(0, 5, 5), (5, 0, 5), (5, 5, 0), (1, 70, 1), (2, 70, 90)])
def test_few_elements(sizes, target):
    m, k, n = sizes
    a, b, c = arrays = make([(m, k), (k, n), (m, n)])
    text = write("linalg.matmul", arrays, ["f32"] * 3, is_dynamic=True)
    check(text, arrays, a @ b + c, target)
    np.testing.assert_array_equal(np.asarray(td.compile(text, target)(*arrays)), a @ b + c)


def test_an_infinity_stays_in_its_row_and_column(target):
    a, b, c = arrays = [x + 3 for x in make([(9, 21), (21, 10), (9, 10)])]
    a[-1, -1] = b[-1, -1] = np.inf
    expected = (a[:, :, None] * b).sum(1) + c
    check(write("linalg.matmul", arrays, ["f32"] * 3), arrays, expected, target)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2)])
@pytest.mark.parametrize("layout", ["nchw_fchw", "nhwc_hwcf"])
def test_convolution(layout, stride, dilation, is_dynamic, target):
    image, weights = make([(2, 4, 9, 25), (7, 4, 3, 3)], ["f32"] * 2)
    windows = sliding_window_view(image, (2 * dilation + 1,) * 2, (2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    expected = np.einsum("nchwij,fcij->nfhw", windows, weights)
    if layout == "nhwc_hwcf":
        image, expected = image.transpose(0, 2, 3, 1).copy(), expected.transpose(0, 2, 3, 1)
        weights = weights.transpose(2, 3, 1, 0).copy()
    op = f"""linalg.conv_2d_{layout} {{strides = dense<{stride}> : vector<2xi64>,
                                       dilations = dense<{dilation}> : vector<2xi64>}}"""
    arrays = [image, weights, np.ones(expected.shape, "f4")]
    check(write(op, arrays, ["f32"] * 3, is_dynamic), arrays, expected + 1, target)


@machine.needs_target("cpu")
@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_each_width_of_register(vector_bytes):
    a, b, c = arrays = make([(20, 30), (30, 75), (20, 75)], ["f64"] * 3)
    function = write("linalg.matmul", arrays, ["f64"] * 3)
    text = f"module attributes {{td.cpu = {{vector_bytes = {vector_bytes}}}}} {{ {function} }}"
    check(text, arrays, a @ b + c, "cpu")


@machine.needs_target("gpu-sim")
def test_a_tile_assembles_and_shares_its_loads(tmp_path):
    size = 128
    arrays = make([(size, size)] * 3)
    source = tmp_path / "f.mlir"
    source.write_text(write("linalg.matmul", arrays, ["f32"] * 3))
    harness.assert_assembles(source, tmp_path)
    (product,) = [x for x in profiles.profile_source(source, arrays) if x["kernel"] == "product"]
    # Each of two rows of tiles reads one factor, and each of two columns the other. The sums are
    # read and written.
    assert int(product["requested"]) <= 6 * arrays[0].nbytes // 32
