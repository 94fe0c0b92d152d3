"""td.metadata, on layouts that are known only at run time."""

import numpy as np
import pytest
import tensor_dialect as td


def describe(x, steps, rank, mode="", max_variants=0):
    """The allocation's sizes and strides, which have this `rank`."""
    kind, count = f"tensor<{'?x' * x.ndim}f32>", 2 * (x.ndim + rank)
    results = ", ".join(f"%m#{n}" for n in range(count))
    types = ", ".join(["index"] * count)
    source = f"""func.func @main(%x: {kind}) -> ({types}) {{
      %m:{count} = td.metadata {mode} %x [{steps}] : {kind}
      return {results} : {types}
    }}"""
    numbers = td.compile(source, max_variants=max_variants)(x)
    assert numbers[: 2 * x.ndim] == (*x.shape, *(stride // 4 for stride in x.strides))
    return numbers[2 * x.ndim :]


@pytest.mark.parametrize("max_variants", [0, 1])
def test_layouts(max_variants):
    stepped = np.zeros(105, np.float32)[::7]
    assert describe(stepped, "split 0 inner 5", 2, "", max_variants) == (3, 5, 35, 7)
    nhwc = np.zeros((2, 3, 5, 8), np.float32).transpose(0, 3, 1, 2)
    blocked = describe(
        nhwc, "split 1 inner 4, permute [0, 1, 3, 4, 2], merge 2", 4, "", max_variants
    )
    assert blocked == (2, 2, 15, 4, 120, 4, 8, 1)
    assert describe(nhwc, "permute [0, 2, 3, 1]", 4, "contiguous", max_variants)[4:] == (
        120,
        40,
        8,
        1,
    )


@pytest.mark.parametrize(
    ("shape", "steps", "mode", "message"),
    [
        (
            [7],
            "split 0 inner 2, merge 0",
            "",
            "cannot split dimension 0: 2 does not divide its size, 7",
        ),
        (
            [6],
            "split 0 inner 2, permute [1, 0], merge 0",
            "",
            "cannot merge dimension 0 with the next",
        ),
        (
            [2, 8, 3, 5],
            "permute [0, 2, 3, 1]",
            "contiguous",
            "dimension 3 of the allocation is not contiguous",
        ),
    ],
)
def test_errors_name_the_dimension(shape, steps, mode, message):
    with pytest.raises(td.Error, match=message):
        describe(np.zeros(shape, np.float32), steps, len(shape), mode)
