"""Sizes around 2^31 through torch.compile."""

import large
import pytest
import torch
from large import COLUMNS, LENGTHS, PERIOD, ROWS


def compiled(function, dynamic):
    torch.compiler.reset()
    options = {"fallback": False}
    return torch.compile(
        function, backend="tensor_dialect", fullgraph=True, dynamic=dynamic, options=options
    )


@pytest.mark.parametrize("size", ["under", "over"])
def test_nonzero(hardware, dynamic, size):
    mask, places = large.sparse_mask(LENGTHS[size])
    result = compiled(torch.nonzero, dynamic)(torch.from_numpy(mask).to(hardware))
    assert result.tolist() == [[place] for place in places]


@pytest.mark.parametrize("columns", [2**15 - 1, 2**15 + 1], ids=["under", "over"])
def test_masked_select_of_a_broadcast(hardware, dynamic, columns):
    x = torch.from_numpy(large.periodic(2**16, 1)).to(hardware)
    mask = torch.arange(columns, device=hardware) == 0
    assert torch.equal(compiled(torch.masked_select, dynamic)(x, mask), x[:, 0])


def test_tile(hardware, dynamic):
    """Its result lies in the runtime's pool, or in PyTorch's on a GPU."""
    x = large.periodic(PERIOD, COLUMNS["over"])
    result = compiled(lambda x: x.tile(256, 1), dynamic)(torch.from_numpy(x).to(hardware))
    large.assert_repeats(result.cpu().numpy(), (ROWS, COLUMNS["over"]), x)
