"""Results in PyTorch's own memory. On a GPU that is the default; here the CPU is made to do it."""

import machine
import pytest
import tensor_dialect as td
import torch
from tensor_dialect import _arrays

pytestmark = machine.needs_target("cpu")

SELECT = """func.func @main(%x: tensor<?xi8>) -> (tensor<?xi8>, tensor<?x1xi64>) {
  %values = td.masked_select %x, %x : tensor<?xi8>, tensor<?xi8> -> tensor<?xi8>
  %places = td.nonzero %x : tensor<?xi8> -> tensor<?x1xi64>
  return %values, %places : tensor<?xi8>, tensor<?x1xi64>
}"""
VIEWS = """!x = tensor<?x4xf32>
func.func @main(%x: !x) -> (!x, tensor<4x?xf32>, !x) {
  %y = arith.negf %x : !x
  %turned = td.permute %y [1, 0] : !x -> tensor<4x?xf32>
  return %y, %turned, %x : !x, tensor<4x?xf32>, !x
}"""
EITHER = """!x = tensor<?xf32>
func.func @main(%x: !x, %negates: i1) -> !x {
  %r = scf.if %negates -> !x {
    %y = arith.negf %x : !x
    scf.yield %y : !x
  } else {
    %y = arith.addf %x, %x : !x
    scf.yield %y : !x
  }
  return %r : !x
}"""


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(_arrays, "find_pool", lambda like, stream: "torch")


def is_pytorchs_own(tensor):
    """Memory that came through DLPack cannot be resized."""
    return tensor.untyped_storage().resizable()


def allocated_bytes(work):
    """What PyTorch's allocator has handed out and not got back, and the most of that."""
    with torch.profiler.profile(profile_memory=True) as profiler:
        work()
    events = profiler.profiler.kineto_results.events()
    changes = [e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]
    return sum(changes), int(torch.tensor([0, *changes]).cumsum(0).max())


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize("mode", ["fresh", "preallocated", "reused"])
def test_results_come_from_the_pool(pool, dtype, mode):
    function = td.compile(SELECT)
    for length in (1, 5, 5, 5, 100_000):
        x = (torch.arange(length) % 3).to(dtype)
        with td.outputs(mode):
            values, places = function(x)
        torch.testing.assert_close((values, places), (x[x != 0], x.nonzero()))
        assert length == 1 or (is_pytorchs_own(values) and is_pytorchs_own(places))


def test_results_share_memory_as_ever(pool):
    x = torch.randn(3, 4)
    y, turned, same = td.compile(VIEWS)(x)
    torch.testing.assert_close((y, turned), (-x, -x.T))
    assert (turned.data_ptr(), same.data_ptr()) == (y.data_ptr(), x.data_ptr())
    assert is_pytorchs_own(turned)


@pytest.mark.parametrize("length", [10, 300_000])
def test_a_result_that_began_as_a_temporary(pool, length):
    x, function = torch.randn(length), td.compile(EITHER)
    result = function(x, True)
    torch.testing.assert_close(result, -x)
    assert is_pytorchs_own(result)
    assert allocated_bytes(lambda: function(x, False)) == (0, x.nbytes)


def test_a_users_allocator_comes_first(pool):
    given = []

    def allocate(request):
        given.append(torch.empty(request.nbytes, dtype=torch.uint8))
        return given[-1]

    with td.allocator(allocate):
        results = td.compile(SELECT)(torch.ones(3, dtype=torch.int8))
    assert {result.data_ptr() for result in results} == {array.data_ptr() for array in given}


def test_the_backend_gives_back_all_that_it_takes():
    function = torch.compile(lambda x: x.t().repeat(2, 1) + 1, backend="tensor_dialect")
    x = torch.randn(8, 16)
    assert is_pytorchs_own(function(x))
    assert allocated_bytes(lambda: function(x)) == (0, 2 * x.nbytes)
