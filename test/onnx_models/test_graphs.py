"""Whole models: the split with ONNX Runtime, sizes, files and errors."""

import subprocess
import sys

import machine
import numpy as np
import pytest
import tensor_dialect as td

machine.require_modules("onnx", "onnxruntime")
import onnx  # noqa: E402
import onnx.parser  # noqa: E402
import onnxruntime  # noqa: E402
from onnx import numpy_helper  # noqa: E402

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
W = np.arange(16, dtype=np.float32).reshape(4, 4) / 8


def parse(text, opset=21, **constants):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} model {text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    return model


def check(model, *calls, target="cpu", **options):
    session, loaded = (
        onnxruntime.InferenceSession(model.SerializeToString()),
        td.onnx.load(model, target, **options),
    )
    for inputs in calls:
        feed = dict(zip(loaded.inputs, inputs, strict=True))
        for result, wanted in zip(loaded.run(None, feed), session.run(None, feed), strict=True):
            np.testing.assert_allclose(result, wanted, 1e-5, 1e-6, strict=True)
    return loaded


HEADS = parse(
    """(float[B, S, 4] x) => (float[] y) {
        shape = Shape(x)
        batch = Gather(shape, zero)
        length = Gather(shape, one)
        rows = Mul(batch, length)
        listed = Unsqueeze(rows, axes)
        target = Concat<axis = 0>(listed, rest)
        y = Reshape(x, target)
    }""",
    zero=0, one=1, axes=[0], rest=[2, -1],
)  # fmt: skip
BRANCHES = parse(
    """(float[N, 4] x) => (float[] y) {
        a = MatMul(x, w)
        r = Relu(x)
        t = Transpose(w)
        b = MatMul(r, t)
        c = MatMul(a, w)
        y = Sum(b, c, r)
    }""",
    w=W,
)
SELECT = parse(
    """(float[N, 4] x) => (float[] y, int64[] count) {
        mask = Greater(x, zero)
        found = NonZero(mask)
        places = Transpose(found)
        kept = GatherND(x, places)
        count = Shape(kept)
        target = Concat<axis = 0>(count, two)
        column = Unsqueeze(kept, one)
        y = Expand(column, target)
    }""",
    zero=np.float32(0), one=[1], two=[2],
)  # fmt: skip


def test_shape_arithmetic_is_no_kernel(target):
    model = check(HEADS, [X.reshape(1, 3, 4)], [np.ones((5, 2, 4), np.float32)], target=target)
    assert model.explain().kernels == 1
    text = td.onnx.to_mlir(HEADS)
    assert not {"linalg.generic", "tensor.extract", "td.gather"} & set(text.split())
    np.testing.assert_array_equal(td.compile(text, target)(X[None]), X.reshape(3, 2, 2))


def test_sizes_that_follow_from_nonzero(target):
    check(SELECT, [X], [-abs(X)], [X[:1]], target=target, fallback=False)
    with td.bounded():
        assert check(SELECT, [X], [X[2:]], target=target).explain(X).host_waits == 0


def test_symbolic_sizes_of_1_are_broadcast():
    model = parse("(float[A, B] x, float[C, B] y) => (float[] z) { z = Add(x, y) }")
    check(model, [X, X], [X[:1], X], [X, X[:1]])
    function = td.compile(td.onnx.to_mlir(model))
    np.testing.assert_array_equal(function(X[:1], X), X[:1] + X)
    with pytest.raises(td.RunError, match="the size B"):
        function(X, X[:, :2])


def test_sizes_wrap_at_64_bits():
    text = "s = Shape(x) a = Mul(s, k) y = Mod(a, z) b = Add(s, top) less = Less(b, z)"
    model = parse(
        f"(float[N] x) => (int64[] y, bool[] less) {{ {text} }}",
        k=[6364136223846793005],
        z=[1000],
        top=[2**63 - 1],
    )
    check(model, [X[0, :3]], [X[0]])


def test_a_symbolic_size_of_0_copies_a_dimension():
    text = "s = Shape(w) t = Concat<axis = 0>(s, rest) y = Reshape(x, t)"
    model = parse(f"(float[A, B] x, float[C] w) => (float[] y) {{ {text} }}", rest=[-1])
    check(model, [X, X[0, :0]], [X, X[0, :2]])
    function = td.compile(td.onnx.to_mlir(model))
    assert [function(X, X[0, :n]).shape for n in (0, 2)] == [(3, 4), (2, 6)]


def test_the_fewest_pieces(target, tmp_path):
    report = check(BRANCHES, [X], [X[:1]], target=target).explain()
    assert report.pieces == [["MatMul", "Transpose", "MatMul", "MatMul"]]
    assert [region.ops for region in report.regions] == [["Relu"], ["Sum"]]
    assert "3 x MatMul: we have no converter for it" in str(td.onnx.explain(BRANCHES, X))
    report.draw(tmp_path / "split.dot")
    assert (tmp_path / "split.dot").read_text().count("->") == 4


def test_nothing_is_copied_between_the_parts(monkeypatch):
    model = parse(
        "(float[N, 4] x) => (float[] y)"
" { a = Relu(x) b = MatMul(a, w) c = Reshape(b, s) y = MatMul(c, w) }",
        w=W, s=[1, -1, 4],
    )  # fmt: skip
    loaded, addresses = td.onnx.load(model), []
    bind, get = onnxruntime.IOBinding.bind_ortvalue_input, onnxruntime.IOBinding.get_outputs
    monkeypatch.setattr(
        onnxruntime.IOBinding,
        "bind_ortvalue_input",
        lambda self, name, x: (addresses.append(x.data_ptr()), bind(self, name, x)),
    )
    monkeypatch.setattr(
        onnxruntime.IOBinding,
        "get_outputs",
        lambda self: (addresses.append(get(self)[0].data_ptr()), get(self))[1],
    )
    result = loaded(X)
    _, first_output, second_input, second_output = addresses
    assert (first_output, second_output) == (second_input, result.ctypes.data)


def test_subgraphs_other_domains_and_large_weights():
    model = parse(
        """(float[N, 4] x, bool flag) => (float[] y) {
            r = Relu(x)
            chosen = If(flag) <
                then_branch = a () => (float[] p) { p = Neg(r) },
                else_branch = b () => (float[] q) { q = Add(r, x) }
            >
            smooth = com.microsoft.Gelu(chosen)
            wide = Cast<to = 1>(smooth)
            bent = Tanh(wide)
            y = MatMul(bent, w)
        }""",
        w=np.ones((4, 70_000), np.float32),
    )
    check(model, [X, np.array(True)], [X, np.array(False)])


def test_sequences(target):
    model = parse(
        """(float[N, 4] x) => (float[] y, int64 n) {
            parts = SplitToSequence<axis = 1>(x, one)
            fewer = SequenceErase(parts, one)
            last = SequenceAt(fewer, back)
            none = SequenceEmpty()
            lone = SequenceInsert(none, last)
            first = SequenceAt(lone, back)
            pair = SequenceConstruct(first, x)
            y = ConcatFromSequence<axis = 1>(pair)
            n = SequenceLength(fewer)
        }""",
        one=1, back=-1,
    )  # fmt: skip
    check(model, [X], [X[:2]], target=target, fallback=False)


def test_a_node_that_turns_out_not_to_be_ours():
    model = parse(
        "(float[N, 4] x, int64[M] n) => (float[] y)"
        " { axis = ArgMax<keepdims = 0>(n) y = CumSum(x, axis) }"
    )
    assert check(model, [X, np.array([0, 1])], [X, np.array([1, 0])]).explain().pieces == [
        ["CumSum"]
    ]
    with pytest.raises(td.CompileError, match=r"CumSum node 'y'.*not a constant"):
        td.onnx.load(model, fallback=False)(X, np.array([0, 1]))


def test_without_a_fallback(monkeypatch):
    for attempt in (
        lambda: td.onnx.load(BRANCHES, fallback=False),
        lambda: td.onnx.to_mlir(BRANCHES),
    ):
        with pytest.raises(td.CompileError, match="the MatMul node 'a' cannot be compiled"):
            attempt()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(td.CompileError, match=r"MatMul node 'a'.*Install ONNX Runtime"):
        td.onnx.load(BRANCHES)
    assert td.onnx.load(HEADS)(X[None]).shape == (3, 2, 2)


def test_outputs_share_no_memory():
    model = parse(
        "(float[N, 4] x) => (float[] a, float[] x, float[] w, float[] t)"
        " { a = Identity(x) t = Transpose(w) }",
        w=W,
    )
    loaded = td.onnx.load(model)
    for result in loaded(X):
        result.fill(0)
    for result, wanted in zip(loaded(X), (X, X, W, W.T), strict=True):
        assert result.any()
        np.testing.assert_array_equal(result, wanted)


def test_an_input_with_a_default():
    loaded = td.onnx.load(
        parse("(float[N, 4] x, float[] s) => (float[] y) { y = Mul(x, s) }", s=np.float32(2))
    )
    assert (loaded.inputs, loaded(X)[0, 0], loaded(X, s=3.0)[0, 0], loaded({"x": X})[0, 0]) == (
        ("x",),
        -10,
        -15,
        -10,
    )


def test_local_functions():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        model (float[N, 4] x) => (float[] y) { y = local.Twice(x) }
        <domain: "local", opset_import: ["" : 21]>
        Twice (a) => (b) { two = Constant<value_float = 2.0>() b = Mul(a, two) }
    """)
    check(model, [X], fallback=False)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ([], {"z": X}, r"no input 'z'; it takes \['x'\]"),
        ([], {}, "the input 'x' is missing"),
        ([X, X], {}, "got 2 inputs"),
        ([X], {"x": X}, "given twice"),
        ([X.astype(float)], {}, "'x' must have the type float32, but has float64"),
        ([X.T], {}, r"'x' must have the shape \[N, 4\], but has \[4, 3\]"),
        ([X[0]], {}, r"must have the shape \[N, 4\], but has \[4\]"),
    ],
)
def test_wrong_inputs(args, kwargs, message):
    with pytest.raises(td.ArgumentError, match=message):
        td.onnx.load(SELECT)(*args, **kwargs)


def test_errors_of_a_call_name_the_node():
    model = td.onnx.load(
        parse(
            "(float[N] x, float[M] y, int64[K] i) => (float[] g) { s = Add(x, y) g = Gather(s, i) }"
        )
    )
    with pytest.raises(td.ArgumentError, match=r"Add node 's'.*shapes \(4,\) \(2,\)"):
        model(X[0], X[0, :2], [0])
    with pytest.raises(td.RunError, match="Gather node 'g': gather: the index 9"):
        model(X[0], X[0], [9])


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y = Relu(x)", 99, "unknown opset 99"),
        ("y = Nonsense(x)", 21, "Nonsense node 'y' has no op of opset 21"),
        ("y = Relu(z)", 21, "reads 'z', which nothing defines"),
        ("y = Relu(z) z = Relu(y)", 21, "depends on its own result"),
        ("y = Relu(x) y = Neg(x)", 21, "'y' is defined twice"),
        ("y = Add(x)", 21, "input size 1"),
        ("y = Concat(x, x)", 21, "Concat node 'y' is invalid.*'axis' is missing"),
        ("n = Shape(x) y = Add(x, n)", 21, "mixes float and int64"),
        ("y = Cast<to = 99>(x)", 21, "99 is not the number of a type"),
        ("y = Not(x)", 21, "does not take a float"),
    ],
)
def test_invalid_models(body, opset, message):
    with pytest.raises(td.CompileError, match=message):
        td.onnx.load(parse(f"(float[N] x) => (float[] y) {{ {body} }}", opset))


def test_cut_and_damaged_files(tmp_path):
    data = parse("(float[N, 4] x) => (float[] y) { y = Mul(x, w) }", w=W[0]).SerializeToString()
    for length in range(len(data) - len("com.microsoft") - 6):
        with pytest.raises(td.CompileError, match="cut off"):
            td.onnx.load(data[:length])
    outcomes = set()
    for place in range(len(data)):
        try:
            td.onnx.to_mlir(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
            outcomes.add("read")
        except td.CompileError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
    with pytest.raises(td.CompileError, match=r"missing.onnx.*No such file"):
        td.onnx.load(tmp_path / "missing.onnx")


def test_external_data(tmp_path):
    folder, model = (
        tmp_path / "model",
        parse("(float[4, 4] x) => (float[] y) { y = Add(x, w) }", w=W),
    )
    folder.mkdir()
    onnx.save(
        model, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    np.testing.assert_array_equal(td.onnx.load(folder / "m.onnx")(W), 2 * W)
    with pytest.raises(td.CompileError, match="pass the model's path"):
        td.onnx.load((folder / "m.onnx").read_bytes())
    (tmp_path / "outside.bin").write_bytes(W.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    (folder / "short.bin").write_bytes(W.tobytes()[:9])
    for location in (
        "../outside.bin",
        str(tmp_path / "outside.bin"),
        "link.bin",
        "short.bin",
        "no.bin",
    ):
        model.graph.initializer[0].external_data[0].value = location
        (folder / "bad.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(td.CompileError, match="the external data of 'w' is refused"):
            td.onnx.load(folder / "bad.onnx")


def test_names_stay_text():
    model = parse("(float[N] x) => (float[] y) { y = Relu(x) }")
    model.graph.node[0].name = 'a") \\ \n\r\0 %0 = é'
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = '"\r'
    assert td.compile(td.onnx.to_mlir(model))(X[1]).tolist() == [0, 0, 1, 2]


def test_the_command(tmp_path):
    def run(*words):
        command = [machine.find_commands() / "tensor-import", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    onnx.save(SELECT, tmp_path / "good.onnx")
    onnx.save(BRANCHES, tmp_path / "bad.onnx")
    assert run("good.onnx", "-o", "m.mlir").returncode == 0
    assert td.compile(tmp_path / "m.mlir")(X)[1].tolist() == [6]
    failure = run("bad.onnx", "-o", "m.mlir")
    assert (failure.returncode, "MatMul" in failure.stderr, "Traceback" in failure.stderr) == (
        1,
        True,
        False,
    )
    assert (tmp_path / "m.mlir").read_text() == run("good.onnx").stdout


def test_it_imports_no_pytorch(tmp_path):
    script = "import sys, tensor_dialect as td; td.onnx.load('m.onnx')"
    script += "; assert 'torch' not in sys.modules"
    onnx.save(BRANCHES, tmp_path / "m.onnx")
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_the_backend():
    prepared = td.onnx.Backend.prepare(SELECT)
    assert prepared.run([X])["count"].tolist() == prepared.run({"x": X})[1].tolist() == [6]
    devices = {name: td.onnx.Backend.supports_device(name) for name in ("CPU", "CUDA", "TPU")}
    assert devices == {"CPU": True, "CUDA": machine.has_gpu(), "TPU": False}
