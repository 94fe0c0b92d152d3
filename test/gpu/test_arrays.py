"""`td.compile` on the arrays of PyTorch, CuPy and JAX."""

import gc
import subprocess
import sys
import textwrap
from contextlib import suppress

import numpy as np
import pytest
import tensor_dialect as td
from libraries import choose
from numpy.testing import assert_array_equal
from sources import FIND, GATHER, TILE, VIEWS

X = np.arange(60, dtype=np.int32).reshape(6, 10)
# JAX has no 64-bit integers unless it is told to.
GATHER_32 = GATHER.replace("i64", "i32")
each_library = choose("torch", "cupy", "jax")
with_views = choose("torch", "cupy")


@each_library
def test_results_are_of_the_arguments_kind(library):
    f = td.compile(TILE, library.target)
    for x in (X, X[:1], X[:0], np.arange(70 * 999, dtype=np.int32).reshape(70, 999)):
        result = f(library.put(x))
        assert library.owns(result)
        assert_array_equal(library.get(result), np.tile(x, (2, 1)), strict=True)


@choose("cupy")
def test_jit(library):
    def function(x, limit):
        x[0] += 1
        return np.repeat(x[x > limit], 2).astype(np.uint8), x.T[1:]

    x, host = library.put(X), X.copy()
    # CuPy's arrays choose their GPU themselves.
    results = td.jit(function, None if library.target == "cuda" else library.target)(x, 40)
    for result, wanted in zip((*results, x), (*function(host, 40), host), strict=True):
        assert library.owns(result)
        assert_array_equal(library.get(result), wanted, strict=True)
    assert library.address(results[1]) == library.address(x) + X.itemsize


@each_library
def test_sizes_that_depend_on_the_data(library):
    f = td.compile(FIND, library.target)
    for length, step in [(5, 2), (50_000, 7), (50_000, 1), (50_000, 99_999)]:
        x = np.int32(np.arange(1, length + 1) % step == 0)
        found, copy = f(library.put(x))
        assert_array_equal(library.get(found), np.argwhere(x))
        assert_array_equal(library.get(copy), x)


@each_library
def test_views_share_the_arguments_memory(library):
    x = library.put(X)
    results = td.compile(VIEWS, library.target)(x)
    assert library.address(results[1]) == library.address(x) != library.address(results[2])
    del x
    gc.collect()
    library.put(-X)
    for result, expected in zip(results, (X.T, X, X, X[::-1]), strict=True):
        assert_array_equal(library.get(result), expected, strict=True)


@with_views
def test_strided_arguments(library):
    f, x = td.compile(VIEWS, library.target), library.put(X)
    for view in (lambda x: x.T, lambda x: x[1:, 3:], lambda x: x[::2, ::3], lambda x: x[:1, 1::2]):
        turned, dense, _, flipped = f(view(x))
        assert library.address(turned) == library.address(view(x))
        assert_array_equal(library.get(dense), view(X))
        assert_array_equal(library.get(flipped), view(X)[::-1])


@choose("cupy")
def test_negative_strides(library):
    result = td.compile(TILE, library.target)(library.put(X)[::-1, ::-2])
    assert_array_equal(library.get(result), np.tile(X[::-1, ::-2], (2, 1)))


@with_views
def test_supplied_outputs_and_an_allocator(library):
    f, x = td.compile(FIND, library.target), library.put(np.int32([0, 5, 0, 7, 9]))
    room, copy = library.put(np.full((5, 1), -1)), library.put(np.zeros(5, np.int32))
    assert f(x, out=(room, copy))[1] is copy
    assert library.get(room).ravel().tolist() == [1, 3, 4, -1, -1]
    assert library.get(copy).tolist() == [0, 5, 0, 7, 9]

    block = library.put(np.zeros(24, np.uint8))
    with td.allocator(lambda request: block):
        found, _ = f(x)
    assert library.address(found) == library.address(block)
    assert library.get(found).ravel().tolist() == [1, 3, 4]


@with_views
@pytest.mark.parametrize("outputs", ["fresh", "preallocated", "reused"])
@pytest.mark.parametrize("graphs", [False, True], ids=["launches", "graphs"])
def test_modes(library, outputs, graphs):
    f = td.compile(FIND, library.target)
    with td.graphs(graphs), td.outputs(outputs):
        for step in (2, 3, 1000):
            x = np.int32(np.arange(20_000) % step == 0)
            found, copy = f(library.put(x))
            assert_array_equal(library.get(found), np.argwhere(x))
            assert_array_equal(library.get(copy), x)


@each_library
def test_a_bad_index_is_reported_and_the_device_stays_usable(library):
    f, x = td.compile(GATHER_32, library.target), library.put(X[0])

    def gather(index):
        result = f(x, library.put(np.int32([index])))
        if library.target == "cuda":
            td.synchronize()
        return library.get(result).tolist()

    for index in (10, -11, 2**31 - 1):
        with pytest.raises(td.RunError, match=f"the index {index} is out of range"):
            gather(index)
        assert gather(-1) == [9]


@with_views
def test_a_message_that_no_wait_precedes_has_its_own_numbers(library):
    """The next call may see the error while the kernel still runs."""
    f, x = (
        td.compile(GATHER, library.target, specialize_after=0),
        library.put(np.arange(400, dtype=np.int32)),
    )
    good = library.put(np.array([0]))

    def fail(size, indices):
        f(x[:size], indices)
        for _ in range(100):
            f(x, good)
        td.synchronize()

    for size in range(300, 400 if library.target == "cuda" else 303):
        indices = library.put(np.full(4096, 1000 * size))
        with pytest.raises(td.RunError, match=f"index {1000 * size} is out .* size {size}$"):
            fail(size, indices)
        # The kernel's other blocks may have reported it again.
        library.wait()
        with suppress(td.RunError):
            f(x, good)
    assert library.get(f(x, good)).tolist() == [0]


@choose("torch", on_host=False)
def test_cuda_is_the_current_device(library):
    if library.cuda.device_count() < 2:
        pytest.skip("it needs two GPUs")
    script = f"""
        import numpy as np, tensor_dialect as td, torch
        torch.cuda.set_device(1)
        x = torch.ones(2, 3, dtype=torch.int32, device="cuda")
        f = td.compile({TILE!r}, "cuda")
        assert f(np.ones((2, 3), np.int32)).sum() == f(x).sum().item() == 12
        assert f(x).device == x.device
        td.synchronize()
        td.empty_cache()
        assert not torch._C._cuda_hasPrimaryContext(0)
        assert f(x.to("cuda:0")).device == torch.device("cuda:0")
        assert torch.cuda.current_device() == 1
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, timeout=300)
