"""A result of any size is a tensor like any other."""

import functools
import io

import machine
import pytest
import tensor_dialect as td
import torch
from test_pool import allocated_bytes

pytestmark = machine.needs_target("cpu")

NEGATE = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.negf %x : tensor<?xf32>
  return %r : tensor<?xf32>
}"""


@pytest.fixture(params=["td.compile", "torch.compile"])
def negate(request):
    if request.param == "td.compile":
        return td.compile(NEGATE)
    return torch.compile(lambda x: -x.flip(0).flip(0), backend="tensor_dialect")


@pytest.mark.parametrize("length", [5, 1 << 20])
def test_a_result_is_ordinary(negate, length):
    x = torch.arange(float(length))
    result, check = functools.partial(negate, x), torch.testing.assert_close

    check(result().resize_(2 * length)[:length], -x)
    check(torch.cat([x, x], out=result().resize_(0)), x.repeat(2))
    emptied = result()
    emptied.untyped_storage().resize_(0)
    emptied.untyped_storage().resize_(x.nbytes)
    check(emptied.copy_(x), x)
    check(result().share_memory_(), -x)
    check(torch.from_numpy(result().numpy()), -x)

    original = result()
    lazy = torch._lazy_clone(original)
    original.zero_()
    check(lazy, -x)

    file = io.BytesIO()
    torch.save(result(), file)
    check(torch.load(io.BytesIO(file.getvalue())), -x)
    assert (result().untyped_storage().nbytes(), result()._base) == (x.nbytes, None)
    assert allocated_bytes(result) == (0, x.nbytes)


def test_pages_are_reused_only_once_nobody_holds_them(negate):
    x = torch.ones(1 << 20)
    negate(x)
    storage = negate(x).untyped_storage()
    address = storage.data_ptr()
    other = negate(x)
    assert other.data_ptr() != address
    del storage
    assert negate(x).data_ptr() == address
