"""An error's code says what has failed, so that no caller needs to read its text."""

import pickle

import numpy as np
import pytest
import tensor_dialect as td

GATHER = """func.func @main(%x: tensor<4xf32>, %i: tensor<?xi64>) -> tensor<?xf32> {
  %r = td.gather %x[%i] dims [0] : tensor<4xf32>, tensor<?xi64> -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""
ON_THE_HOST = """func.func @main(%x: tensor<2xi1>, %holds: i1) -> tensor<2xi1> {
  cf.assert %holds, "the index is out of range" ATTRIBUTES
  return %x : tensor<2xi1>
}"""
IN_A_KERNEL = """func.func @main(%x: tensor<2xi1>, %unused: i1) -> tensor<2xi1> {
  %r = linalg.map ins(%x : tensor<2xi1>) outs(%x : tensor<2xi1>) (%holds: i1, %old: i1) {
    cf.assert %holds, "the index is out of range" ATTRIBUTES
    linalg.yield %holds : i1
  }
  return %r : tensor<2xi1>
}"""


def find_error(source, target, *arguments):
    with pytest.raises(td.Error) as caught:
        td.compile(source, target)(*arguments)
    return caught.value


def test_a_bad_index(target):
    error = find_error(GATHER, target, np.ones(4, np.float32), np.array([4]))
    assert error.code == pickle.loads(pickle.dumps(error)).code == td.ErrorCode.INDEX


@pytest.mark.parametrize("source", [ON_THE_HOST, IN_A_KERNEL], ids=["host", "kernel"])
@pytest.mark.parametrize(
    ("attributes", "code"), [("", td.ErrorCode.CHECK), ("{abi.code = 1234 : i32}", 1234)]
)
def test_an_assertion(target, source, attributes, code):
    text = source.replace("ATTRIBUTES", attributes)
    error = find_error(text, target, np.array([True, False]), False)
    assert error.code == code
    assert str(error).endswith("error: the index is out of range")


def test_a_bad_source():
    assert find_error("func.func {", "cpu").code is td.ErrorCode.SOURCE


def test_a_bad_argument():
    assert (
        find_error(GATHER, "cpu", np.ones(3, np.float32), np.array([0])).code == td.ErrorCode.MISUSE
    )


def test_a_missing_device():
    assert find_error(GATHER, "cuda:99").code == td.ErrorCode.SYSTEM


@pytest.mark.parametrize(
    ("schedule", "code"), [("fastest", td.ErrorCode.SOURCE), ("a\0b", td.ErrorCode.MISUSE)]
)
def test_a_bad_schedule(schedule, code):
    with pytest.raises(td.Error, match="schedule") as caught:
        td.compile(GATHER, schedule=schedule)
    assert caught.value.code == code
