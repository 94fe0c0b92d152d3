"""Each shape of pixel is a shuffle of its own, which LLVM lowers in its own way on each CPU."""

import itertools

import numpy as np
import pytest
import tensor_dialect as td
from machine import needs_target

SWAP = """
!x = tensor<{0}x{1}x{2}xi{bits}>
!r = tensor<{1}x{0}x{2}xi{bits}>
func.func @main(%x: !x) -> !r {{
  %swapped = td.permute %x [1, 0, 2] : !x -> !r
  %r = td.contiguous %swapped : !r
  return %r : !r
}}"""


@needs_target("cpu")
@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.sweep
def test_every_small_pixel_is_interleaved_and_taken_apart(bits):
    rng = np.random.default_rng(bits)
    for rows, width in itertools.product(range(2, 9), range(1, 9)):
        for shape in [(rows, 131, width), (131, rows, width)]:
            x = rng.integers(-128, 128, shape).astype(f"int{bits}")
            swap = td.compile(SWAP.format(*shape, bits=bits), "cpu", cache=False)
            np.testing.assert_array_equal(swap(x), x.swapaxes(0, 1), str(shape))
