"""Bad input: a located message, exit status 1, and no output file."""

import resource

import harness
import numpy as np
import pytest
from harness import BIN

X = np.arange(24, dtype=np.float32).reshape(4, 6)
CLONE = "%r = td.clone %x : !x"


def fail(directory, body, inputs, *flags, result="?x?xf32", marks="", target="cpu", **options):
    """Runs a function whose body starts at line 4, and returns its error."""
    source = directory / "bad.mlir"
    source.write_text(
        f"!x = tensor<?x?xf32>\n!r = tensor<{result}>\n"
        f"func.func @main(%x: !x, %n: index) -> (!r {marks}) {{\n{body}\nreturn %r : !r\n}}\n"
    )
    arguments = harness.save_inputs(inputs, directory)
    before = set(directory.iterdir())
    output = f"--output={directory / 'r.npy'}"
    done = harness.run_on(target, source, *arguments, output, *flags, **options)
    assert done.returncode == 1, done.stderr
    assert set(directory.iterdir()) == before
    return done.stderr


@pytest.mark.parametrize(
    ("op", "n", "message"),
    [
        # tile.C1
        ("td.tile %x [2, %n]", -1, "tile: the repeat -1 is negative"),
        # tile.C2
        ("td.tile %x [%n, %n]", 2**31, "tile: the result's size overflows"),
        ("td.tile %x [%n, 1]", 2**62, "tile: the result's size overflows"),
        ("td.tile %x [%n, 1]", 2**45, "out of memory: cannot allocate 3377699720527872 bytes"),
        # reshape.C7
        ("td.reshape auto %x [-1, %n]", 5, "[4, 6] to [-1, 5]: 5 does not divide the 24 elements"),
        # reshape.C8
        ("td.reshape auto %x [3, %n]", 2, "[4, 6] to [3, 2]: the element counts 24 and 6 differ"),
        ("td.reshape auto %x [3, %n]", 0, "the element counts 24 and 0 differ"),
        # reshape.C6
        ("td.reshape auto %x [-1, %n]", 0, "the -1 in [-1, 0] is ambiguous"),
        # reshape.C4
        ("td.reshape auto %x [%n, %n]", -1, "the shape [-1, -1] has more than one -1"),
        # reshape.C3
        ("td.reshape auto %x [%n, 12]", -2, "the shape [-2, 12] has a negative size"),
        # reshape.C5: the product wraps around to 24.
        ("td.reshape auto %x [%n, 8]", 2**61 + 3, "reshape: the result's size overflows"),
        # slice.C3
        ("td.slice %x dim 0 [0, 4, %n]", 0, "slice: the step must not be 0"),
        # expand.C4
        ("td.expand %x [%n, -1]", 3, "cannot expand dimension 0 from size 4 to 3"),
    ],
)
def test_checks_at_run_time(tmp_path, target, op, n, message):
    error = fail(tmp_path, f"%r = {op} : !x -> !r", [X, n], f"--target={target}")
    assert "bad.mlir:4:6: error: " in error
    assert message in error


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]])
@pytest.mark.parametrize(
    ("body", "result", "message"),
    [
        # reshape.C9
        (
            "%p = td.permute %x [1, 0] : !x -> !x\n%r = td.reshape view %p [-1] : !x -> !r",
            "?xf32",
            "bad.mlir:5:6: error: reshape: cannot view sizes [6, 4] with strides [1, 6] as [24]",
        ),
        # common.C6
        (
            "%r = td.tile %x [2, 1] : !x -> !r",
            "10x?xf32",
            "bad.mlir:4:6: error: tile: dimension 0 of the result has size 8, but its type says 10",
        ),
        # nonzero_static.C2
        (
            "%r, %c = td.nonzero_static %x size %n : !x -> !r, tensor<i64>",
            "?x2xi64",
            "bad.mlir:4:10: error: nonzero_static: the size -3 is negative",
        ),
        (
            "%t = td.tile %x [%n, 1] : !x -> !x\n%r = td.tile %t [%n, 1] : !x -> !r",
            "?x?xf32",
            "the repeat -3 is negative",
        ),
        (
            "%p = td.permute %x [1, 0] : !x -> !x\n%r = arith.addf %x, %p : !x",
            "?x?xf32",
            "bad.mlir:5:6: error: addf: the operands of this op differ in size: [4, 6] and",
        ),
    ],
)
def test_checks_survive_optimization(tmp_path, target, flags, body, result, message):
    assert message in fail(tmp_path, body, [X, -3], f"--target={target}", *flags, result=result)


@pytest.mark.parametrize(
    ("op", "n", "result", "message"),
    [
        # expand.C2
        ("td.expand %x [%n, -1, -1]", -1, "?x?x?xf32", "the size -1 of a new dimension is"),
        # expand.C3
        ("td.expand %x [%n, -1]", -2, "?x?xf32", "the size -2 is negative, and not -1"),
        # expand.C5
        ("td.expand %x [%n, -1, -1]", 2**60, "?x?x?xf32", "the result's size overflows"),
        # unfold.C3
        ("td.unfold %x dim 1 [2, %n]", 0, "?x?x?xf32", "unfold: the step 0 is not positive"),
        # unfold.C4
        ("td.unfold %x dim 0 [%n, 1]", 5, "?x?x?xf32", "size 5 does not fit in a dimension of"),
        # reshape.C2
        ("td.reshape auto %x [4, 6, %n] {zero_keeps_dim}", 0, "?x?x?xf32", "the 0 at position 2"),
    ],
)
def test_shapes_from_operands(tmp_path, op, n, result, message):
    assert message in fail(tmp_path, f"%r = {op} : !x -> !r", [X, n], result=result)


def test_too_many_windows(tmp_path):
    # unfold.C5
    body = """%row = td.slice %x dim 0 [0, 1, 1] : !x -> tensor<?x?xf32>
    %rows = td.expand %row [%n, -1] : tensor<?x?xf32> -> tensor<?x?xf32>
    %r = td.unfold %rows dim 0 [1073741824, 1] : tensor<?x?xf32> -> !r"""
    error = fail(tmp_path, body, [X, 2**40], result="?x?x?xf32")
    assert "unfold: the result's size overflows" in error


def test_too_many_coordinates(tmp_path):
    # nonzero_static.C3
    body = "%r, %c = td.nonzero_static %x size %n : !x -> !r, tensor<i64>"
    error = fail(tmp_path, body, [X, 2**59], result="?x2xi64")
    assert "nonzero_static: the result's size overflows" in error


def test_negative_capacity(tmp_path):
    # count.C2
    body = "%c, %r = td.count %x capacity %n : !x -> !r"
    assert "count: the capacity -1 is negative" in fail(tmp_path, body, [X, -1], result="?x?xi1")


# %y is the first n rows of %x, and %i has n indices. %j has two, and %v is one value.
OPERANDS = """%y = td.slice %x dim 0 [0, %n, 1] : !x -> !x
%zero = arith.constant dense<0> : tensor<1xi8>
%i = td.expand %zero [%n] : tensor<1xi8> -> tensor<?xi8>
%j = arith.constant dense<[[0, 1]]> : tensor<1x2xi8>
%v = arith.constant dense<1.0> : tensor<f32>
"""
BY_I = "%x[%i] dims [0] : {}!x, tensor<?xi8> -> !r"
BY_I_AND_J = "%x[%i, %j] dims [0, 1] : {}!x, tensor<?xi8>, tensor<1x2xi8> -> !r"
Y_BY_J = "%y[%j] dims [0] : {}!x, tensor<1x2xi8> -> !r"


def gather(place):
    return "td.gather " + place.format("")


def scatter(place):
    return "td.scatter %v into " + place.format("tensor<f32> into ")


@pytest.mark.parametrize(
    ("op", "n", "rank", "message"),
    [
        # masked_select.C1
        ("td.masked_select %x, %y : !x, !x -> !r", 3, 1, "dimension 0 from size 3 to 4"),
        # masked_scatter.C2
        ("td.masked_scatter %x, %y, %x : !x, !x, !x -> !r", 3, 2, "[3, 6] of the mask cannot be"),
        # gather.C4
        (gather(BY_I_AND_J), 3, 2, "gather: the sizes [3] and [1, 2] cannot be broadcast"),
        # gather.C5
        (gather(Y_BY_J), 0, 3, "gather: every index is out of range for dimension 0"),
        # gather.C6
        (gather(BY_I), 2**60, 2, "gather: the result's size overflows"),
        # scatter.C4
        (scatter(BY_I_AND_J), 3, 2, "scatter: the sizes [3] and [1, 2] cannot be broadcast"),
        # scatter.C5
        (scatter(Y_BY_J), 0, 2, "scatter: every index is out of range for dimension 0"),
        # scatter.C6
        (scatter(BY_I), 2**62, 2, "scatter: the result's size overflows"),
        # scatter.C9
        ("td.scatter %x into " + BY_I.format("!x into "), 3, 2, "[4, 6] of the values cannot be"),
    ],
)
def test_sizes_of_masks_and_indices(tmp_path, op, n, rank, message):
    body = f"{OPERANDS}%r = {op}"
    assert message in fail(tmp_path, body, [X, n], result="?x" * rank + "f32")


def test_broadcast_that_overflows(tmp_path):
    # masked_select.C4
    body = f"""{OPERANDS}%column = td.expand %v [%n, 1] : tensor<f32> -> !x
%r = td.masked_select %column, %i : !x, tensor<?xi8> -> !r"""
    error = fail(tmp_path, body, [X, 2**32], result="?xf32")
    assert "bad.mlir:10:6: error: " in error
    assert "the result's size overflows" in error


@pytest.mark.parametrize(
    ("op", "message"),
    [
        # metadata.C3
        ("%m:10 = td.metadata %x [split 1 inner 4]", "4 does not divide its size, 6"),
        # metadata.C4
        ("%m:6 = td.metadata %x [merge 0 outer 3]", "dimension 0 has the size 4, not 3"),
        # metadata.C5
        ("%m:6 = td.metadata %x [permute [1, 0], merge 0]", "strides [1, 6] are not contiguous"),
        # metadata.C6
        ("%m:8 = td.metadata contiguous %x [permute [1, 0]]", "its stride is 6, not 1"),
    ],
)
def test_steps_that_do_not_fit(tmp_path, op, message):
    assert message in fail(tmp_path, f"{op} : !x\n%r = td.tile %x [%m#4] : !x -> !r", [X, 0])


@pytest.mark.parametrize(
    ("stride", "message"),
    [
        # layout.C5
        (2**60, "the result's size overflows"),
        # layout.C6
        (2, "cannot copy sizes [4, 6] to strides [2, 1], under which elements overlap"),
    ],
)
def test_result_layouts_that_cannot_be_written(tmp_path, stride, message):
    marks = f"{{td.layout = #td.layout<strides = [{stride}, 1]>}}"
    assert message in fail(tmp_path, CLONE, [X, 0], marks=marks)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X.astype(np.float64), 1], "in0.npy' holds float64; expected float32"),
        ([X.view(np.int32), 1], "holds int32; expected float32"),
        ([X.ravel(), 1], "but the array has the shape [24]"),
        ([X, "1.5"], "'1.5' is neither such a number nor a file"),
        ([X, 2**63], "is neither such a number nor a file"),
        (["missing.npy", 1], "cannot read 'missing.npy' for argument 0: No such file"),
        ([X], "the function has 2 arguments, but --input is given 1 time"),
        ([np.array([None, 1]), 1], "it holds pickled Python objects"),
        ([np.zeros(2, "f4,f4"), 1], "it holds records"),
        ([np.array(["text"]), 1], "it has the unsupported type '<U4'"),
    ],
)
def test_wrong_inputs(tmp_path, inputs, message):
    error = fail(tmp_path, CLONE, inputs)
    assert "bad.mlir:3:" in error
    assert message in error


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "it is cut off: its shape needs 96 bytes of data, but it has 95"),
        (lambda data: data + b"x", "it is too long"),
        (lambda data: data[:40], "it is cut off within its header"),
        (lambda data: data[:7], "it is cut off within its header"),
        (lambda data: b"", "it is not a .npy file"),
        (lambda data: b"PK\x03\x04", "it is a zip or .npz archive"),
        (lambda data: data.replace(b"NUMPY\x01", b"NUMPY\x09"), "unknown .npy version 9"),
        (lambda data: data.replace(b"(4, 6)", b"(4,-6)"), "its header is malformed"),
        (lambda data: data.replace(b"6), }" + b" " * 18, b"6" * 19 + b"), }"), "shape overflows"),
    ],
)
def test_damaged_files(tmp_path, damage, message):
    path = tmp_path / "damaged.npy"
    np.save(path, X)
    path.write_bytes(damage(path.read_bytes()))
    assert message in fail(tmp_path, CLONE, [path, 1])


def test_missing_entry(tmp_path):
    error = fail(tmp_path, CLONE, [X, 1], "--entry=other")
    assert "the module defines no function @other" in error
    assert "it defines @main" in error


def test_write_that_fails_halfway(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    body = "%r = td.tile %x [%n, %n] : !x -> !r"
    assert "File too large" in fail(tmp_path, body, [X, 50], preexec_fn=limit_file_size)


def test_one_bad_output_keeps_the_others_as_they_were(tmp_path):
    kept = tmp_path / "kept.npy"
    kept.write_text("old")
    done = harness.run(
        *(
            BIN / "tensor-run",
            "-",
            "--input=1",
            "--output",
            kept,
            "--output",
            tmp_path / "no/r.npy",
        ),
        input="func.func @main(%n: index) -> (index, index) { return %n, %n : index, index }",
    )
    assert (done.returncode, kept.read_text(), list(tmp_path.iterdir())) == (1, "old", [kept])
    assert "cannot write" in done.stderr


def test_values_that_a_layout_cannot_hold(tmp_path):
    done = harness.run(
        *(BIN / "tensor-run", "-", *harness.save_inputs([X], tmp_path)),
        input="func.func @main(%x: tensor<4x6xf32> {td.layout = #td.layout<strides = [0, 1]>}) "
        "{ return }",
    )
    assert done.returncode == 1
    assert "elements share memory, but the array has different values" in done.stderr


SMALLER = "%s = td.slice %x dim 0 [0, %n, 1] : !x -> !x\n"
WINDOW = "%r = tensor.extract_slice %x[%n, 0][2, 6][{}, 1] : !x to !r"
EXPANSION = """%s = tensor.cast %x : !x to tensor<?x6xf32>
    %r = tensor.expand_shape %s [[0, 1], [2]] output_shape [%n, %n, 6] : tensor<?x6xf32> into !r"""
RESHAPE = """%s = tensor.from_elements %n, %n : tensor<2xindex>
    %r = tensor.reshape %x(%s) : (!x, tensor<2xindex>) -> !r"""


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]])
@pytest.mark.parametrize(
    ("body", "n", "result", "message"),
    [
        (SMALLER + "%r = arith.addf %x, %s : !x", 3, "?x?", "differ in size: [4, 6] and [3, 6]"),
        (SMALLER + "%r = tensor.concat dim(1) %x, %s : (!x, !x) -> !r", 3, "?x?", "differ in size"),
        (
            SMALLER + "%r = linalg.matmul ins(%x, %s : !x, !x) outs(%x : !x) -> !r",
            4,
            "?x?",
            "differ",
        ),
        (WINDOW.format(1), 3, "2x6", "2 elements from 3 on do not fit in 4"),
        (WINDOW.format(1), -1, "2x6", "2 elements from -1 on do not fit in 4"),
        (WINDOW.format(3), 1, "2x6", "2 elements from 1 on do not fit in 4"),
        (EXPANSION, 3, "?x?x6", "cannot reshape [4] to [3, 3]"),
        (EXPANSION, -2, "?x?x6", "the size -2 is negative"),
        (EXPANSION, 2**63 - 2, "?x?x6", "overflows"),
        (RESHAPE, 5, "?x?", "cannot reshape [4, 6] to [5, 5]"),
        (
            "%e = tensor.extract %x[%n, %n] : !x\n%r = tensor.splat %e : !r",
            4,
            "",
            "the index 4 is out of range for dimension 0, of size 4",
        ),
        (
            "%s = td.slice %x dim 0 [0, 2, 1] : !x -> tensor<2x6xf32>\n"
            "%r = tensor.insert_slice %s into %x[%n, 0][2, 6][1, 1] : tensor<2x6xf32> into !x",
            3,
            "?x?",
            "2 elements from 3 on do not fit in 4",
        ),
    ],
)
def test_upstream_ops_are_checked_too(tmp_path, flags, body, n, result, message):
    assert message in fail(tmp_path, body, [X, n], *flags, result=f"{result}xf32".lstrip("x"))


def test_a_constant_that_has_no_sizes():
    text = "func.func @main(%x: !x) -> !r { %r = arith.cmpi slt, %x, %x : !x return %r : !r }"
    done = harness.run(
        BIN / "tensor-opt",
        "--canonicalize",
        "--td-to-cpu",
        input="!x = tensor<?xi8>\n!r = tensor<?xi1>\n" + text,
    )
    assert (done.returncode, "'arith.constant' op has dynamic sizes" in done.stderr) == (1, True)


def test_an_update_of_other_sizes(tmp_path):
    # updates.C1
    body = "%r = td.tile %x [%n, 1] : !x -> !r"
    assert "differs in size" in fail(tmp_path, body, [X, 2], marks="{td.updates = 0}")
