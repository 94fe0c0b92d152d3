"""ONNX's own node tests, from the installed package, for every op that we take."""

import functools
import warnings

import machine
import numpy as np
import pytest
import tensor_dialect as td

machine.require_modules("onnx")
import onnx  # noqa: E402
from onnx import helper, numpy_helper  # noqa: E402
from onnx.backend.test.case.node import collect_testcases  # noqa: E402
from onnx.reference import ReferenceEvaluator  # noqa: E402
from tensor_dialect.onnx._registry import CONVERTERS  # noqa: E402

# These are left to ONNX Runtime, by the start of their names.
NOT_OURS = {
    "test_equal_string": "elements of string",
    "test_identity_opt": "not known to be a tensor",
    "test_dropout_default_old": "opset 11 defines it otherwise",
    "test_dropout_random_old": "opset 11 defines it otherwise",
    "test_training_dropout_default": "draws random numbers",
    "test_training_dropout_mask": "draws random numbers",
}
DEPEND_ON_DATA = ("NonZero", "Compress", "Unique", "TopK", "NonMaxSuppression")
# The inputs that a model usually has as constants.
SHAPING = {
    *("shape", "axes", "axis", "starts", "ends", "steps", "repeats", "pads", "split", "K", "k"),
    *("depth", "roi", "scales", "sizes", "image_shape", "block_shape", "output_shape", "size"),
    *("ratio", "training_mode", "count", "x_scale", "y_scale", "x_zero_point", "y_zero_point"),
}


@functools.cache
def list_cases():
    """By their first op. Those whose ops are spelled out count for none, as `None`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    found = {}
    for case in cases:
        ops = [x.op_type for x in case.model.graph.node if x.op_type != "Constant"]
        # As ops of their own these lose the digits that they test for, in ONNX's reference too.
        is_lossy = "small_log_probability" in case.name and "expanded" in case.name
        if ops and set(ops) <= CONVERTERS.keys() and not is_lossy:
            found.setdefault(ops[0] if len(ops) == 1 else None, []).append(case)
    return found


def to_array(x):
    if isinstance(x, list):
        return list(map(to_array, x))
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def compare(result, wanted, rtol=1e-3, atol=1e-7):
    if isinstance(wanted, list):
        for pair in zip(result, wanted, strict=True):
            compare(*pair, rtol, atol)
        return
    assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(result, wanted)
    else:
        # ONNX's runner allows a bfloat16 two units in its last place.
        rtol = max(rtol, 2**-6 * (wanted.dtype.name == "bfloat16"))
        wide = complex if wanted.dtype.kind == "c" else float
        np.testing.assert_allclose(result.astype(wide), wanted.astype(wide), rtol, atol)


def run_all(cases, run):
    failures = []
    for case in cases:
        refusal = next((x for name, x in NOT_OURS.items() if case.name.startswith(name)), None)
        refusal = "draws random" if case.name == "test_training_dropout" else refusal
        try:
            for inputs, outputs in case.data_sets:
                if refusal:
                    with pytest.raises(td.CompileError, match=refusal):
                        run(case.model, to_array(list(inputs)))
                elif (results := run(case.model, to_array(list(inputs)))) is not None:
                    compare(list(results), to_array(list(outputs)), case.rtol, case.atol)
        except (AssertionError, td.Error) as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n".join(failures)


def run_on(target):
    return lambda model, inputs: td.onnx.Backend.prepare(model, target, False).run(inputs)


def thin(cases):
    """Three of an op's cases, unless `TD_SWEEPS=all`."""
    return cases if machine.is_thorough() else cases[:: max(len(cases) // 2, 1)]


TESTED = sorted(set(CONVERTERS) & list_cases().keys())


def test_all_but_some_ops_on_sequences_have_cases():
    assert all("Sequence" in op for op in CONVERTERS.keys() - TESTED)


@pytest.mark.parametrize("op", TESTED)
def test_op(op, target):
    cases = list_cases()[op]
    run_all(cases if target == "cpu" else thin(cases), run_on(target))


@pytest.mark.parametrize("part", range(8))
def test_functions_spelled_out(part, target):
    run_all(list_cases()[None][part :: 8 if machine.is_thorough() else 160], run_on(target))


@pytest.mark.parametrize("op", DEPEND_ON_DATA)
def test_bounded_mode(op, target):
    with td.bounded():
        run_all(thin(list_cases()[op]), run_on(target))


def make_symbolic(model, inputs):
    """Its data gets symbolic sizes, and what shapes it becomes constant. Gives the data."""
    node, data = model.graph.node[0], []
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version)
    formal = dict(zip(node.input, (x.name for x in schema.inputs), strict=False))
    for info, value in zip(list(model.graph.input), inputs, strict=True):
        if formal.get(info.name) in SHAPING or node.op_type == "ConstantOfShape":
            model.graph.initializer.append(numpy_helper.from_array(value, info.name))
            model.graph.input.remove(info)
        else:
            data.append(value)
            for dim in info.type.tensor_type.shape.dim[
                : -1 if node.op_type.endswith("ND") else None
            ]:
                dim.Clear()
    return data


@pytest.mark.sweep
@pytest.mark.parametrize("op", [op for op in TESTED if "Sequence" not in op and op != "Dropout"])
def test_text_with_symbolic_sizes(op):
    def run(original, inputs):
        model = onnx.ModelProto.FromString(original.SerializeToString())
        data = make_symbolic(model, inputs)
        try:
            function = td.compile(td.onnx.to_mlir(model))
        except td.CompileError as error:
            if not str(error).endswith("to ONNX Runtime.") or op not in NEED_SIZES:
                raise
            return None
        results = function(
            *(x.view("u1") if x.dtype.kind not in "biufc" and x.itemsize == 1 else x for x in data)
        )
        types = (
            helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type)
            for x in model.graph.output
        )
        return [x.view(next(types)) for x in (results if isinstance(results, tuple) else [results])]

    plain = [x for x in list_cases()[op] if not x.name.startswith((*NOT_OURS, "test_identity_seq"))]
    run_all(thin(plain), run)


# Some of their cases need a size as a number, which only a call has.
NEED_SIZES = {"Unique", "Resize", "LogCumSumExp", "Pack", "Unpack"}
TYPED = """
    Add ArgMax Clip Compress Concat CumSum DepthToSpace Equal Expand Gather GatherND Max MaxPool
    NonZero Pad ReduceMax ReduceSum ScatterElements Slice Split Tile TopK Transpose Trilu Unique
    Where
"""


@pytest.mark.sweep
@pytest.mark.parametrize("op", TYPED.split())
def test_each_numeric_type(op, target):
    """An op's first case, on small whole numbers of each type, against ONNX's reference."""
    case = next(x for x in list_cases()[op] if "mean" not in x.name)
    opset = case.model.opset_import[0].version
    node, inputs = case.model.graph.node[0], to_array(list(case.data_sets[0][0]))
    schema = onnx.defs.get_schema(op, opset)
    formals = [schema.inputs[min(n, len(schema.inputs) - 1)] for n, x in enumerate(node.input) if x]
    data = formals[op == "Where"]
    for name in sorted(data.types - {"tensor(string)"}):
        code = onnx.TensorProto.DataType.Value(name[7:-1].upper())
        dtype, rng = helper.tensor_dtype_to_np_dtype(code), np.random.default_rng(0)
        if (dtype.itemsize == 1 and dtype.kind not in "biu") or (
            dtype.kind == "c" and op in ("Unique", "Trilu")
        ):
            continue
        given = [
            rng.integers(0, 4, x.shape).astype(dtype) if formal.type_str == data.type_str else x
            for x, formal in zip(inputs, formals, strict=True)
        ]
        exact = {
            name: x.astype(float) if x.dtype.name == "bfloat16" or op == "MaxPool" else x
            for name, x in zip(filter(None, node.input), given, strict=True)
        }
        wanted = ReferenceEvaluator(node, {"": opset}).run(None, exact)
        results = td.onnx.Backend.run_node(node, given, target, None, opset, fallback=False)
        for result, formal, expected in zip(
            results, [*schema.outputs, *schema.outputs[-1:] * 9], wanted, strict=False
        ):
            compare(
                result, np.asarray(expected, dtype if formal.type_str == data.type_str else None)
            )
