"""Ragged rows, and reductions by an index or by offsets."""

import machine
import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from oracle import assert_same, compiled, device_of, duplicate
from workloads import WORKLOADS

pytestmark = pytest.mark.usefixtures("without_replay")


def exported(function, arguments, target, **options):
    examples = duplicate(arguments, device_of(target))
    return td.torch.export(function, examples, target=target, fallback=False, **options)


def whole(*shape):
    """Their sums and small products are exact in any order."""
    return torch.randint(-2, 3, shape).float()


def repeat_rows(x, counts):
    return x.repeat_interleave(counts, 0) * 2, torch.repeat_interleave(counts.int())


def test_repeats_of_any_skew(target):
    ours = exported(repeat_rows, (whole(5, 8), torch.arange(5)), target, dynamic=True)
    for counts in ([0, 0], [3, 0, 0, 1], [0, 5000, 0], [1] * 300, [0] * 200 + [64, 64, 1, 0]):
        assert_same(ours, repeat_rows, [whole(len(counts), 8), torch.tensor(counts)], target)


@pytest.mark.parametrize(
    ("counts", "size", "cause"),
    [([2, -1], None, "negative"), ([2, 2], 5, "size"), ([2**62, 2**62], None, "too large")],
)
def test_bad_counts(counts, size, cause, target):
    def function(counts):
        return torch.repeat_interleave(counts, output_size=size)

    counts = torch.tensor(counts)
    with pytest.raises(td.Error, match=cause):
        td.compile(exported(function, (counts,), target).mlir, target)(counts)


def test_a_total_shares_its_wait_with_a_count():
    def function(x, counts):
        return x[x > 0], x.repeat_interleave(counts)

    found = td.torch.explain(function, whole(9), torch.arange(9), target="cuda", fallback=False)
    assert found.host_waits == 1


REDUCTIONS = ["sum", "mean", "amax", "amin", "prod"]


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter_reduce(reduce, target):
    def function(x, index, values):
        rows = index[:, :1].expand_as(values)
        return (
            x.scatter_reduce(0, rows, values, reduce, include_self=False),
            x.T.scatter_reduce(1, index.T, values.T, reduce),
            x[:, 0].scatter_reduce(0, index[:, 0].sort().values, values[:, 0], reduce),
        )

    dtype = [torch.float32, torch.int32, torch.float16, torch.uint8, torch.float64][
        (REDUCTIONS.index(reduce) + (target != "cpu")) % 5
    ]
    arguments = (
        whole(30, 5).abs().to(dtype),
        torch.randint(28, (70, 5)),
        whole(70, 5).abs().to(dtype),
    )
    assert_same(exported(function, arguments, target), function, arguments, target, exact=False)


def test_a_nan_wins_a_scattered_extreme(target):
    def function(x, index, values):
        return x.index_reduce(0, index, values, "amax"), x.scatter_reduce_(0, index, values, "amin")

    arguments = whole(3), torch.tensor([0, 0, 0, 1]), torch.tensor([1, torch.nan, 2, 3])
    assert_same(exported(function, arguments, target), function, arguments, target)


@pytest.mark.parametrize("threads", [2, 5])
def test_large_scatters_keep_their_order_on_any_threads(threads):
    def function(index, rows):
        zeros = rows.new_zeros(1000, 8)
        return zeros.index_add(0, index, rows), zeros.index_copy(0, index, rows), index.bincount()

    arguments = torch.randint(1000, (50_000,)), torch.randn(50_000, 8)
    expected = function(*arguments)
    torch.set_num_threads(threads)
    torch.testing.assert_close(
        exported(function, arguments, "cpu")(*arguments), expected, atol=0, rtol=0
    )


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "prod"])
def test_segment_reduce(reduce, target):
    def function(x, lengths):
        offsets = F.pad(lengths.cumsum(0), (1, 0))
        return (
            torch.segment_reduce(x, reduce, lengths=lengths),
            torch.segment_reduce(x[:, 0], reduce, offsets=offsets[1:], initial=2),
        )

    arguments = whole(30, 19), torch.tensor([3, 0, 20, 1, 6, 0])
    ours = exported(function, arguments, target, dynamic=reduce == "sum")
    assert_same(ours, function, arguments, target)


def differentiate(function, arguments):
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in arguments]
    y = function(*leaves)
    y = y[0] if isinstance(y, tuple) else y
    y.backward(torch.linspace(-1, 2, y.numel(), device=y.device).view(y.shape).to(y.dtype))
    return y, [x.grad for x in leaves if x.requires_grad]


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min", "prod"])
def test_gradients_of_segments(reduce, target):
    def function(x, offsets):
        return torch.segment_reduce(x, reduce, offsets=offsets, initial=1.5)

    x = whole(16, 19)
    x[[3, 5, 6], [0, 1, 1]] = torch.nan
    arguments = duplicate((x, torch.tensor([1, 4, 4, 10, 11, 14])), device_of(target))
    found, wanted = (differentiate(f, arguments) for f in (compiled(function, target), function))
    torch.testing.assert_close(found, wanted, equal_nan=True)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "prod"])
def test_segments_of_several_lists(reduce, target):
    def function(x, offsets, lengths):
        return torch.segment_reduce(x, reduce, offsets=offsets, axis=1, initial=1.5) + (
            torch.segment_reduce(x, reduce, lengths=lengths, axis=1, initial=1)
        )

    offsets = torch.tensor([[1, 4, 4, 6], [0, 2, 5, 7], [3, 3, 4, 5]])
    lengths = torch.tensor([[7, 0, 0], [2, 2, 3], [0, 1, 6]])
    arguments = duplicate((whole(3, 7, 5), offsets, lengths), device_of(target))
    found, wanted = (differentiate(f, arguments) for f in (compiled(function, target), function))
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("padding", [None, 0])
def test_only_a_first_nan_is_a_bags_maximum(padding, target):
    def function(table, indices):
        return F.embedding_bag(indices, table, mode="max", padding_idx=padding)

    table = torch.tensor([[1.0], [torch.nan], [2]])
    indices = torch.tensor([[0, 1, 2], [1, 2, 0], [2, 1, 0]])
    arguments = duplicate((table, indices), device_of(target))
    found, wanted = (differentiate(f, arguments) for f in (compiled(function, target), function))
    torch.testing.assert_close(found, wanted, equal_nan=True)


def test_indices_after_the_last_bag_have_no_gradient(target):
    def function(table, indices, offsets):
        return F.embedding_bag(indices, table, offsets, mode="sum", include_last_offset=True)

    arguments = torch.ones(4, 1), torch.arange(4), torch.tensor([0, 1, 3])
    sums, (gradient,) = differentiate(
        compiled(function, target), duplicate(arguments, device_of(target))
    )
    assert (sums.tolist(), gradient.tolist()) == ([[1], [2]], [[-1], [2], [2], [0]])


def test_histograms_of_an_empty_selection(target):
    def function(x):
        return x[x > 0].histc(3), x.long()[x > 0].bincount(x[x > 0], 2)

    found = compiled(function, target)(-torch.ones(4, device=device_of(target)))
    assert [x.tolist() for x in found] == [[0, 0, 0], [0, 0]]


@pytest.mark.parametrize("value", [5.0, 2e7, -(2.0**30), 1e30])
def test_the_histogram_of_a_constant(value, target):
    def function(x):
        return x.histc(9)

    arguments = (torch.full((3,), value),)
    assert_same(exported(function, arguments, target), function, arguments, target)


def test_a_bounded_repeat_of_rows(target):
    ours = compiled(lambda x, counts: x.repeat_interleave(counts, 0), target, capacity=16)
    found = ours(*duplicate((torch.arange(3.0), torch.tensor([1, 0, 2])), device_of(target)))
    assert (len(found), td.torch.trim(found).tolist()) == (16, [0, 2, 2])


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "sum", "padding_idx": 2},
        {"mode": "mean", "padding_idx": 2},
        {"mode": "max"},
        {"mode": "mean", "include_last_offset": True},
    ],
    ids=str,
)
def test_bags_and_their_gradients(options, target):
    def function(table, indices, offsets, weights):
        weights = weights if options["mode"] == "sum" else None
        return F.embedding_bag(indices, table, offsets, per_sample_weights=weights, **options)

    arguments = torch.randn(6, 20), torch.randint(6, (40,)), torch.tensor([0, 0, 9, 10, 40])
    arguments = duplicate((*arguments, torch.randn(40)), device_of(target))
    ours = compiled(function, target)
    torch.testing.assert_close(differentiate(ours, arguments), differentiate(function, arguments))


@pytest.mark.parametrize(
    "name",
    [
        "moe_permute",
        "moe_unpermute",
        "moe_router",
        "top_k_logits",
        "jagged_to_padded",
        "edge_softmax",
        "embedding_bags",
    ],
)
@pytest.mark.parametrize("target", machine.fast_targets())
def test_gradients_of_the_workloads(name, target):
    function = WORKLOADS[name].fn
    arguments = [x.float() if x.is_floating_point() else x for x in WORKLOADS[name].make(False)]
    arguments = duplicate(arguments, device_of(target))
    ours = compiled(function, target)
    torch.testing.assert_close(differentiate(ours, arguments), differentiate(function, arguments))
