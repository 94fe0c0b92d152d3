"""A `dense_resource` constant keeps its data through every tool and API."""

import pickle

import numpy as np
import pytest
import tensor_dialect as td
from harness import BIN, succeed

WEIGHTS = np.int32([7, -8, 900])
SOURCE = f"""func.func @main(%x: tensor<3xi32>) -> tensor<6xi32> {{
  %w = arith.constant dense_resource<weights> : tensor<3xi32>
  %sum = arith.addi %x, %w : tensor<3xi32>
  %r = td.tile %sum [2] : tensor<3xi32> -> tensor<6xi32>
  return %r : tensor<6xi32>
}}
{{-# dialect_resources: {{ builtin: {{ weights: "0x04000000{WEIGHTS.tobytes().hex()}" }} }} #-}}"""


def assert_has_weights(function):
    assert function(np.ones(3, np.int32)).tolist() == [8, -7, 901] * 2


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("passes", ["td-optimize", "convert-td-to-linalg"])
def test_opt(target, passes, generic):
    assert_has_weights(td.compile(td.opt(SOURCE, passes, generic=generic), target))


def test_the_cache_and_a_pickle(target):
    td.compile(SOURCE, target)
    assert_has_weights(pickle.loads(pickle.dumps(td.compile(SOURCE, target))))


@pytest.mark.parametrize(
    "command",
    [
        ["tensor-opt", "--td-optimize"],
        ["tensor-opt", "--emit-bytecode"],
        ["tensor-opt", "--td-to-cpu"],
        ["tensor-compile", "--emit=linalg"],
    ],
    ids=" ".join,
)
def test_tools(tmp_path, command):
    succeed(BIN / command[0], "-", *command[1:], "-o", tmp_path / "out", input=SOURCE)
    assert_has_weights(td.compile(tmp_path / "out"))


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", np.bool_),
        ("ui8", np.uint8),
        ("index", np.int64),
        ("f16", np.float16),
        ("f8E5M2", np.uint8),
        ("complex<f32>", np.complex64),
    ],
)
def test_each_kind_of_element(target, element, dtype):
    data = np.array([1, 0, 0, 60]).astype(dtype)
    is_narrow = element == "f8E5M2"
    result = "i8" if is_narrow else element
    last = "arith.bitcast %t : !t to !r" if is_narrow else "td.clone %t : !t"
    source = f"""!w = tensor<4x{element}>
    !t = tensor<8x{element}>
    !r = tensor<8x{result}>
    func.func @main() -> !r {{
      %w = arith.constant dense_resource<w> : !w
      %t = td.tile %w [2] : !w -> !t
      %r = {last}
      return %r : !r
    }}
    {{-# dialect_resources: {{ builtin: {{ w: "0x08000000{data.tobytes().hex()}" }} }} #-}}"""
    assert td.compile(source, target)().tolist() == data.tolist() * 2


def test_a_resource_without_its_data(target):
    with pytest.raises(td.CompileError, match="resource"):
        td.compile(SOURCE[: SOURCE.index("{-#")], target)
