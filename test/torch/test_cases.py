"""Inputs on which compilers of these ops are known to go wrong."""

import math
import mmap

import pytest
import tensor_dialect as td
import torch
from machine import fast_targets, needs_target
from oracle import assert_same, check, compiled, device_of
from torch import arange, ones, tensor, zeros


def swap_columns_of_a_copy(x):
    y = x.clone().reshape(2, 3)
    y[:, [0, 1]] = y[:, [1, 0]]
    return x, y


def shift_onto_itself(x):
    x[2:] = x[:3].clone()
    return x


def write_through_a_dead_view(x):
    x.t()[0].add_(7)
    return x


def reinterpret(x):
    return x.t().contiguous().view(torch.int16)


def split_coordinates(x):
    z = x.nonzero()
    return z[:, 0], z[:, 1], z


def fill_a_transpose(x):
    y = x.clone().masked_fill_(x > 2, 0)
    return y, x.triu_() * 2


def use_flags(flags, x):
    return x[flags], flags.sum(), flags.int(), ~flags, torch.where(flags, x, -x)


def change_the_mask(x, mask):
    before = x[mask]
    mask[0] = True
    return before, x[mask]


def find_in_two_ways(x):
    return x.nonzero(), torch.nonzero_static(x, size=4)


ODD_FLAGS = tensor([0, 2, 255, 1, 128] * 20, dtype=torch.uint8).view(torch.bool)
CASES = {
    "strides_after_an_update": (fill_a_transpose, arange(6).view(2, 3).t()),
    "nothing_to_select": (torch.nonzero, zeros(5, 0, 5)),
    "write_to_a_copy": (swap_columns_of_a_copy, arange(6)),
    "overlapping_write": (shift_onto_itself, arange(5)),
    "offsets": (lambda v: (v, v.clone(), v.contiguous()), arange(9)[3:]),
    "identities_are_fresh": (lambda x: (x.tile(1), x.clone(), x + 0, torch.cat([x])), arange(4)),
    "constants_are_fresh": (lambda x: (zeros(3), zeros(3), x.new_ones(3), x * 0), arange(3.0)),
    "equal_results_are_apart": (lambda x: (x.repeat(2), x.repeat(2)), arange(3)),
    "views_of_one_result": (lambda x: ((y := x.repeat(2, 2)).t(), y[1], y), arange(3)),
    "dead_view": (write_through_a_dead_view, zeros(2, 2, dtype=torch.long)),
    "other_dtype": (reinterpret, ones(2, 4, dtype=torch.int32)),
    "column_major": (split_coordinates, tensor([[0, 0, 5], [7, 8, 0]])),
    "static_is_row_major": (find_in_two_ways, tensor([[0, 0, 5], [7, 8, 0]])),
    "stride_of_zero": (lambda x: x.expand(4, 3).reshape(12), arange(3)),
    "logical_order": (lambda x: x.t().nonzero(), tensor([[0, 1, 1], [1, 0, 0]])),
    "reshape_copies": (lambda x: x.view(2, 2, 2).permute(1, 0, 2).reshape(2, 4), arange(8)),
    "sizes_of_one": (lambda x: ((y := x.permute(2, 0, 1).contiguous()), y + 1), zeros(1, 5, 1)),
    "offset_of_an_input": (lambda x: (x[0], x[0] + 1), arange(10, 16)[4:]),
    "inferred_size": (lambda x: (x + 1).view(-1, 4).flip(0), torch.rand(2, 3, 4)),
    "leading_one": (lambda x: x.view(1, *x.shape).clone(), torch.rand(3, 5)),
    "repeat_by_a_size": (lambda x, h: x.repeat(h.size(0), 1), tensor([[4, 5]]), zeros(3, 7)),
    "clamped_slices": (lambda x: (x[:10] + 1, x[5:8] + 1, x[-9:2] + 1), arange(3)),
    "padded_repeats": (lambda x: (x.tile((2,)), x.tile((4, 1, 2))), torch.rand(2, 3)),
    "what_is_zero": (torch.nonzero, tensor([-0.0, math.nan, 1e-45, 0.0])),
    "any_byte_is_true": (torch.nonzero, ODD_FLAGS),
    "any_byte_is_one": (use_flags, ODD_FLAGS, arange(100)),
    "mask_that_changes": (change_the_mask, arange(3), tensor([False, False, True])),
    "write_to_an_unaligned_input": (lambda x, y: x.add_(y), arange(65.0)[1:], arange(64.0)),
    "rank_zero": (lambda x, y: (x.nonzero(), y.nonzero()), tensor(2.5), tensor(0.0)),
    "no_repeats": (lambda x: x.tile((0, 2)), ones(2, 3)),
    "empty": (lambda e: (e.reshape(1, 3, 0) + 1, e.reshape(-1, 5) + 1), zeros(3, 0)),
    "unaligned": (lambda x: (x[:8] + x[1:9])[:4], arange(16.0)),
    "no_padding_in_a_sum": (lambda x: x[(x == 30).nonzero()[:, 0]].sum(), tensor([10, 20, 30, 40])),
    "empty_rank_one_in_cat": (lambda e, k: torch.cat([e, k], -2), zeros(0), torch.rand(2, 2, 3, 4)),
    "pad_by_nothing": (lambda x: torch.nn.functional.pad(x, (0, 0, 0, 0)), torch.rand(2, 3)),
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, dynamic, target, ran):
    check(*CASES[name], target=target, dynamic=dynamic)
    # A region's graph is its own, so these are those of torch.compile and of export.
    assert len({call.region.nodes[0].graph for call in ran}) == 2


def test_contiguous_gives_the_same_tensor():
    def function(x):
        return x.contiguous(), x.clone()

    x = zeros(1, 5, 1).permute(2, 0, 1)
    for ours in (compiled(function), td.torch.export(function, (x,))):
        assert [result is x for result in ours(x)] == [True, False]


def test_overlapping_write_of_millions(target, ran):
    def shift(x):
        x[2:] = x[:-2].clone()

    check(shift, arange(3_000_000, dtype=torch.int32), target=target)
    assert [call.results[0].is_update for call in ran] == [False, True] * 2


def test_sizes_that_come_as_numbers(target, ran):
    def function(x, a, b):
        return x.view(a, b).t().contiguous()

    ours = compiled(function, target, dynamic=True)
    for sizes in [(3, 2), (2, 3), (1, 6), (6, 1)]:
        assert_same(ours, function, (arange(6), *sizes), target)
    # With a size of 1 there is nothing to copy.
    assert len(ran) == 2


@pytest.mark.parametrize("target", fast_targets())
def test_sizes_that_differ_and_are_zero_or_one(target, ran):
    def function(x, h):
        return x.view(-1, 4).flip(0), h.view(1, *h.shape).clone(), h.repeat(x.size(1), 1)

    ours = compiled(function, target, dynamic=True)
    for a, b in [(2, 3), (5, 5), (5, 2), (1, 3), (3, 0)]:
        assert_same(ours, function, (torch.rand(a, b, 4), torch.rand(b, a)), target)
    assert len(ran) == 5


def test_expand_of_one_and_of_three(target, ran):
    def function(x):
        return x.expand(3).clone()

    ours = compiled(function, target, dynamic=True)
    for x in (tensor([9]), tensor([1, 2, 3])):
        assert_same(ours, function, (x,), target)
    assert len(ran) == 2
    with pytest.raises(RuntimeError, match="expand"):
        ours(tensor([1, 2]))


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (lambda x: x.repeat(2), zeros(2, 3), "dimensions of repeat"),
        (lambda x: x.tile((-1,)), zeros(2), "negative"),
        (lambda x: x.reshape(-1, 0), zeros(3, 0), "cannot reshape"),
        (lambda x: x[tensor([False, True, True])], arange(5), "shape of the mask"),
        (lambda x: torch.nn.functional.interpolate(x, 4), zeros(2, 0, 2, 5), "Non-empty"),
    ],
)
def test_what_eager_refuses(function, x, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        torch.compile(function, backend="tensor_dialect")(x)
    with pytest.raises((RuntimeError, IndexError), match=message):
        td.torch.export(function, (x,))(x)


def test_a_mask_whose_length_only_the_region_knows(target, ran):
    def function(x, flags, kept):
        return x[flags[kept]]

    ours, flags = compiled(function, target), arange(6) % 2 == 1
    assert_same(ours, function, (arange(5), flags, arange(6) < 5), target)
    device = device_of(target)
    # Only on CPU tensors does PyTorch run the region again, and name the error.
    with pytest.raises(IndexError if device == "cpu" else td.RunError):
        ours(*(x.to(device) for x in (arange(5), flags, arange(6) < 3)))
    assert len(ran) == 2


def test_a_mask_of_another_length_is_an_index_error():
    ours = torch.compile(lambda x, mask: x[mask], backend="tensor_dialect", dynamic=True)
    with pytest.raises(IndexError, match="shape of the mask"):
        ours(arange(5), tensor([False, True, True]))


def test_two_uses_of_a_mask_share_a_count():
    def function(x, mask):
        return x[mask], mask.nonzero(), (x + 1)[mask]

    found = td.torch.explain(function, arange(99_999), arange(99_999) > 5, target="cuda")
    assert (found.kernels, found.host_waits, found.fallbacks) == (2, 1, [])


def test_each_offset_is_aligned_anew(target, ran):
    def function(x):
        return x.tile(2) + 1, x[0] + 1, x[3:]

    ours, base = compiled(function, target), arange(80.0)
    for offset in (0, 1, 2, 4):
        assert_same(ours, function, (base[offset : offset + 64],), target)
    assert len(ran) == 4


def test_counts_of_none_one_and_all(target, ran):
    def function(x, k):
        return x[x > k].reshape(-1, 1).tile(1, 2)

    ours = compiled(function, target)
    for k in (2, -1, 9):
        assert_same(ours, function, (arange(4), tensor(k)), target)
    assert len(ran) == 3


@pytest.mark.parametrize("flipped", [False, True])
def test_more_tiles_than_a_grid_has_rows(flipped, target, ran):
    n = 65537 * 32
    x = arange(2 * n, dtype=torch.int32).view((n, 2) if flipped else (2, n))
    x = x.to(device_of(target))
    result = compiled(lambda x: x.t().contiguous(), target)(x)
    assert torch.equal(result, x.t())
    assert result.is_contiguous()
    assert ran


@needs_target("cpu")
def test_broadcast_past_32_bits(ran):
    x, mask = (arange(2**16) % 251).byte()[:, None], arange(2**15 + 1) == 0
    assert torch.equal(compiled(torch.masked_select)(x, mask), x.flatten())
    assert ran


def test_a_write_to_part_of_an_empty_tensor(target):
    check(lambda x: x.select_scatter(x[0] + 1, 0, 1), ones(2, 0), target=target)
    index = tensor([0])
    check(lambda x, i: x.index_add(0, i, x.new_ones(1, 0)), ones(0, 0), index, fallback=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_sums_of_transposed_rows(dtype, target):
    def function(x, index, rows):
        return x.index_add(0, index, rows.t())

    rows = (arange(64 * 96) % 5).view(64, 96).to(dtype)
    check(function, zeros(7, 64, dtype=dtype), arange(96) % 7, rows, target=target, dynamic=True)


def test_sums_of_a_dtype_that_is_only_moved():
    def function(x, index):
        return x.index_put((index,), x[0], accumulate=True).flip(0)

    found = td.torch.explain(function, ones(2, 2).to(torch.float8_e4m3fn), tensor([1, 1]))
    assert "it computes with torch.float8_e4m3fn" in str(found)


def test_a_capacity_that_is_an_argument(target):
    def function(x, size):
        return x.nonzero_static(size=size)

    check(function, arange(6).view(2, 3), 4, target=target, dynamic=True)


@needs_target("cpu")
def test_coordinates_past_32_bits(ran):
    # Pages that are only read are not stored.
    mask = torch.from_numpy(pytest.importorskip("numpy").zeros(2**31 + 4, bool))
    mask[-1] = True
    assert compiled(torch.nonzero)(mask).tolist() == [[2**31 + 3]]
    assert ran


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_small_view_with_huge_strides(dynamic, ran):
    def function(x):
        return x.tile(2, 1), x.t().contiguous(), x.nonzero(), x[x > 3]

    memory = torch.frombuffer(mmap.mmap(-1, 2**32 + 99, flags=mmap.MAP_PRIVATE), dtype=torch.uint8)
    x = memory.as_strided((3, 20), (2**31 + 1, 1)).copy_(arange(60).view(3, 20) % 7)
    torch.testing.assert_close(compiled(function, dynamic=dynamic)(x), function(x))
    assert ran


@pytest.mark.parametrize("options", [{}, {"graphs": True}, {"outputs": "preallocated"}])
def test_results_outlive_the_next_call(options, target, ran):
    ours = compiled(lambda x: x.tile((2,)), target, **options)
    device = device_of(target)
    results = [ours(tensor([n], device=device)).detach() for n in (1, 2, 3)]
    assert [x.tolist() for x in results] == [[1, 1], [2, 2], [3, 3]]
    assert len(ran) == 3


def test_a_reflection_of_bools_is_refused_as_in_eager():
    ours = compiled(lambda x: torch.nn.functional.pad(x, (1, 1), "reflect"), fallback=True)
    with pytest.raises(NotImplementedError, match="'Bool'"):
        ours(ones(2, 4, dtype=torch.bool))
