"""Writes to inputs and to temporaries."""

import re

import pytest
import tensor_dialect as td
import torch
from machine import fast_targets
from oracle import check, compiled
from torch.utils._python_dispatch import TorchDispatchMode


def write_row(cache, row):
    cache[3] = row * 2


def write_part_of_a_row(cache, row):
    cache[5, 2:6] = row[:4]
    return cache


def write_two_rows_and_read(cache, row):
    cache[1] = row
    cache[-1] += row
    return cache[:2].flip(0)


def write_through_a_transpose(cache, row):
    cache.t()[:, 4] = row


def write_through_a_flat_view(cache, row):
    cache.view(-1)[8:16] = row


def write_at_an_index(cache, row):
    cache.index_copy_(0, torch.tensor([7], device=cache.device), row[None])
    cache[torch.tensor([2], device=cache.device)] = row
    return cache[2]


def move_a_row(cache, row):
    cache[0] = cache[1]
    cache[1] = row


ROW_WRITES = [
    write_row,
    write_part_of_a_row,
    write_two_rows_and_read,
    write_through_a_transpose,
    write_through_a_flat_view,
    write_at_an_index,
    move_a_row,
]


def read_the_old_value_later(cache, row):
    old = cache.clone()
    cache[0] = row
    return old + cache


def swap_rows(cache, row):
    first = cache[0].clone()
    cache[0] = cache[1]
    cache[1] = first


def swap_between_inputs(cache, row):
    first = cache[0].clone()
    cache[0] = row
    row.copy_(first)


def overwrite_with_a_reversal(cache, row):
    cache.copy_(cache.flip(0) + 1)
    return cache[1:]


def return_the_new_value_apart(cache, row):
    new = cache.select_scatter(row, 0, 2)
    cache.copy_(new)
    return new


def update_everything(cache, row):
    cache.mul_(2).add_(row)
    cache[cache > 2] = 0
    return cache.t()


def fill_a_temporary_in_a_loop(cache, row):
    out = cache @ torch.eye(8)
    before = out[:3] * 1
    for step in range(3):
        out[step] = row = (row + out[step + 1]).sort().values
    return out, before


OTHERS = [
    read_the_old_value_later,
    swap_rows,
    swap_between_inputs,
    overwrite_with_a_reversal,
    return_the_new_value_apart,
    update_everything,
]


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("function", ROW_WRITES + OTHERS)
@pytest.mark.parametrize("target", fast_targets())
def test_state_and_results(function, fallback, target):
    check(function, torch.rand(9, 8), torch.rand(8), target=target, fallback=fallback)


@pytest.mark.parametrize("function", [write_row, write_part_of_a_row, swap_rows, update_everything])
def test_strided_and_dynamic(function, target):
    cache, row = torch.rand(10, 20)[1:, 1:17:2], torch.rand(8)
    check(function, cache, row, target=target)
    check(function, cache.contiguous(), row, target=target, dynamic=True)


class Largest(TorchDispatchMode):
    """The most elements that one of PyTorch's ops has made or copied."""

    elements = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        if not op.is_view and "index_" not in str(op) and isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.parametrize("function", ROW_WRITES)
def test_a_write_to_a_row_touches_a_row(function):
    cache, row = torch.rand(1000, 8), torch.rand(8)
    exported = td.torch.export(function, (cache, row), fallback=False)
    before = cache.clone()
    with Largest() as largest:
        exported(cache, row)
    assert largest.elements <= 16
    assert not torch.equal(cache, before)
    for region in td.torch.explain(function, cache, row, fallback=False).regions:
        buffers = td.opt(region.mlir, "td-optimize,td-to-gpu")
        assert not re.search(r"gpu\.alloc.*<(1000x8|8x1000|8000)x", buffers)


@pytest.mark.parametrize("function", ROW_WRITES)
def test_other_rows_are_not_written_under_dynamo(function, ran):
    cache, row = torch.rand(1000, 8), torch.rand(8)
    ours = compiled(function)
    ours(cache, row)
    with torch.profiler.profile(record_shapes=True) as profile:
        ours(cache, row)
    copies = [x.input_shapes[0] for x in profile.events() if x.name == "aten::copy_"]
    assert not any(shape in ([1000, 8], [8, 1000], [8000]) for shape in copies)
    assert ran or copies


def test_temporaries_are_updated_in_place():
    arguments = torch.rand(9, 8), torch.rand(8)
    check(fill_a_temporary_in_a_loop, *arguments, fallback=True)
    assert "scatter" not in str(td.torch.explain(fill_a_temporary_in_a_loop, *arguments))


def test_buffers_of_a_module():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("history", torch.zeros(3))

        def forward(self, x):
            self.history.copy_(torch.cat([self.history[1:], x]))
            return self.history * 2

    for ours in (compiled(Counter()), td.torch.export(Counter(), (torch.ones(1),))):
        assert [ours(torch.tensor([n])).tolist() for n in (1.0, 2.0)] == [[0, 0, 2], [0, 2, 4]]


def test_inputs_that_share_storage():
    def function(a, b):
        a[0] = 5
        return b.repeat(2)

    x = torch.zeros(4)
    assert compiled(function, fallback=True)(x[1:], x[:2]).tolist() == [0, 5, 0, 5]
    exported = td.torch.export(function, (torch.zeros(3), torch.zeros(2)))
    x = torch.zeros(4)
    assert exported(x[1:], x[:2]).tolist() == [0, 5, 0, 5]


@pytest.mark.parametrize("step", [torch.neg, lambda x: x.index_fill(0, torch.tensor([1]), 9)])
def test_a_result_on_the_way_to_an_inputs_new_value(step):
    def function(x):
        between = step(x)
        torch.add(between, 1, out=x)
        return between

    check(function, torch.arange(8.0), fallback=True)


def write_keys_and_values(pages, new, slots):
    pages[0, slots // 4, slots % 4] = new[:, 0] * 0.5
    return new.sum(1)


def add_rows(pages, new, slots):
    pages.view(-1, 40).index_add_(0, slots, new[:, 1].relu())


def penalize(pages, new, slots):
    rows, tokens = pages.view(-1, 40)[: len(slots)], slots[:, None] * slots // 10
    rows.scatter_(1, tokens, rows.gather(1, tokens) * 2)


def normalize_both(pages, new, slots):
    new.add_(1)
    pages.sub_(pages.amax(-1, keepdim=True))


def write_flat_halves(pages, new, slots):
    keys, values = pages.unbind(0)
    keys.view(-1, 40)[slots] = new[:, 0]
    values.flatten(0, 1).index_copy_(0, slots, new[:, 1] * 2)


def make_pages():
    return torch.randn(2, 5, 4, 40), torch.randn(7, 2, 40), torch.randperm(20)[:7]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    "function", [write_keys_and_values, write_flat_halves, add_rows, penalize, normalize_both]
)
def test_a_region_writes_in_place(function, dynamic, target, ran):
    check(function, *make_pages(), target=target, dynamic=dynamic)
    assert ran[-1].updated
    lowered = td.opt(ran[-1].source.text, "td-optimize,td-to-gpu")
    assert len(re.findall(r"gpu\.alloc.*f32", lowered)) == int(function is write_keys_and_values)


def test_a_write_to_a_reshaped_part_copies_nothing(ran):
    check(write_flat_halves, *make_pages(), target="cpu")
    assert ran
    assert all(call.updated and "td.clone" not in call.source.text for call in ran)


def test_a_write_advances_the_version():
    pages, new, slots = make_pages()
    weight = torch.ones((), requires_grad=True)
    loss = (pages * weight).sum()
    td.torch.export(add_rows, (pages, new, slots))(pages, new, slots)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("target", ["cpu", "gpu-sim"])
def test_a_bad_index_leaves_the_other_rows(target):
    pages, new, _ = make_pages()
    slots, before = torch.tensor([3, 99, 5, -7, 6, 8, 9]), pages.clone()
    with pytest.raises(IndexError):
        compiled(add_rows, target)(pages, new, slots)
    changed = (pages != before).view(-1, 40).any(1).nonzero().flatten()
    assert set(changed.tolist()) <= {3, 5, 6, 8, 9}
    twice = before.view(-1, 40)[3] + 2 * new[0, 1].relu()
    assert not torch.allclose(pages.view(-1, 40)[3], twice)


def test_a_source_within_the_destination():
    def function(rows, source):
        rows[torch.tensor([1, 2])] = source * 2

    exported = td.torch.export(function, (torch.zeros(4, 3), torch.zeros(2, 3)))
    ours, expected = torch.arange(12.0).view(4, 3), torch.arange(12.0).view(4, 3)
    exported(ours, ours[:2])
    function(expected, expected[:2])
    assert torch.equal(ours, expected)


def test_a_scatter_into_overlapping_windows():
    def function(x, row):
        return x.unfold(0, 2, 1).select_scatter(row, 0, 1).flip(0)

    check(function, torch.arange(5.0), torch.tensor([8.0, 9.0]), fallback=True, singleton=True)


def put_heads(cache, values, slots):
    cache[slots] = values * 2


# The last is larger than any cache that the kernels count on.
@pytest.mark.parametrize("shape", [(9, 3, 5), (9, 7, 100), (9, 2, 300), (4200, 8, 128)])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "misaligned"])
def test_the_last_of_equal_indices_wins_in_stacked_rows(shape, dynamic, start):
    values, slots = torch.randn(shape), torch.randint(11, shape[:1])
    cache = torch.zeros(11 * values[0].numel() + start)[start:].view(11, *shape[1:])
    expected = cache.clone()
    for slot, value in zip(slots, values, strict=True):
        expected[slot] = value * 2
    compiled(put_heads, "cpu", dynamic)(cache, values, slots)
    assert torch.equal(cache, expected)


def test_the_text_of_an_update_takes_the_functions_arguments():
    cache, values, slots = torch.zeros(5, 4), torch.ones(2, 4), torch.tensor([3, 0])
    td.compile(td.torch.export(put_heads, (cache, values, slots)).mlir)(cache, values, slots)
    assert cache[:, 0].tolist() == [2, 0, 0, 2, 0]
