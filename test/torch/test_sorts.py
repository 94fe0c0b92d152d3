"""Sorts, ranks, searches and distinct elements, against eager's bits."""

import math

import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, check, device_of

pytestmark = pytest.mark.usefixtures("without_replay")
INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
SPECIALS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1e-40, -1e-40]


def bits(x):
    return x.view(INTEGERS[x.itemsize]).cpu()


def make_keys(kind, shape, dtype):
    count = math.prod(shape)
    if dtype.is_floating_point:
        x = torch.randn(count, dtype=torch.float64).to(dtype)
    else:
        x = torch.randint(-(2**63), 2**63 - 1, (count,))
        x = x > 0 if dtype == torch.bool else x.to(dtype)
    if kind == "few":
        x = x[torch.randint(min(count, 5), (count,))]
    elif kind == "small":
        x = torch.randint(-3, 200, (count,)).to(dtype)
    elif kind in ("ascending", "descending"):
        x = x.sort(descending=kind == "descending").values
    elif kind == "outliers":
        x = torch.where(torch.rand(count) < 0.001, x, torch.randint(3, (count,)).to(dtype))
    elif kind == "special" and dtype.is_floating_point:
        specials = torch.tensor(SPECIALS, dtype=dtype)[torch.randint(len(SPECIALS), (count,))]
        x = torch.where(torch.rand(count) < 0.3, specials, x)
    return x.view(shape)


KINDS = ["random", "few", "small", "ascending", "descending", "outliers", "special"]
# Each length reaches another method of the CPU, or of a GPU.
SHAPES = [(70, 2), (37, 7), (9, 50), (5, 256), (3, 1500), (2, 5000)]
LONG_SHAPES = [(1, 40_000), (2, 300_000), (3, 70_000)]


def find_shapes(target):
    return SHAPES + (LONG_SHAPES if target != "gpu-sim" else [(1, 20_000)])


def export_for_all_sizes(function, dtype, target):
    example = torch.zeros(3, 4000, dtype=dtype, device=device_of(target))
    options = {"target": target, "fallback": False, "specialize_after": 0}
    return td.torch.export(function, (example,), dynamic=True, **options)


def assert_ranks(ours, x, target, ranks=slice(None), descending=False):
    found = ours(x.to(device_of(target)))
    expected = x.sort(stable=True, descending=descending)
    for result, wanted in zip(found, expected, strict=False):
        assert torch.equal(bits(result), bits(wanted[:, ranks].contiguous()))


@pytest.mark.parametrize(
    ("dtype", "descending", "results"),
    [
        (torch.float32, False, 1),
        (torch.float32, True, 2),
        (torch.int64, False, 2),
        (torch.float64, True, 1),
        (torch.bfloat16, False, 2),
        (torch.uint8, True, 2),
        (torch.bool, False, 2),
    ],
    ids=str,
)
def test_sort(dtype, descending, results, target):
    def function(x):
        return x.sort(stable=True, descending=descending)[:results]

    torch.set_num_threads(3)
    ours = export_for_all_sizes(function, dtype, target)
    for number, shape in enumerate(find_shapes(target)):
        for kind in KINDS if target != "gpu-sim" else [KINDS[number], "special"]:
            x = make_keys(kind, (max(shape[0], 2), shape[1]), dtype)
            assert_ranks(ours, x, target, descending=descending)


@pytest.mark.parametrize(
    ("dtype", "k"),
    [
        (torch.float32, 2),
        (torch.float16, 20),
        (torch.int64, 50),
        (torch.float32, 200),
        (torch.float32, 1200),
    ],
    ids=str,
)
def test_top_k_and_kth_value_give_ties_to_the_lower_index(dtype, k, target):
    torch.set_num_threads(3)
    best = export_for_all_sizes(lambda x: x.topk(k), dtype, target)
    kth = export_for_all_sizes(lambda x: x.kthvalue(x.size(1) // 2, keepdim=True), dtype, target)
    for number, shape in enumerate(find_shapes(target)):
        for kind in KINDS if target != "gpu-sim" else [KINDS[number], "few"]:
            x = make_keys(kind, (max(shape[0], 2), max(shape[1], k, 4)), dtype)
            assert_ranks(best, x, target, slice(k), descending=True)
            assert_ranks(kth, x, target, slice(x.size(1) // 2 - 1, x.size(1) // 2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_every_length_of_a_network(dtype):
    values = export_for_all_sizes(lambda x: x.sort()[:1], dtype, "cpu")
    both = export_for_all_sizes(lambda x: x.sort(stable=True), dtype, "cpu")
    best = export_for_all_sizes(lambda x: x.topk(40), dtype, "cpu")
    for length in [*range(40, 2200, 31), 2048, 2049, 4097, 8191, 8192, 8193]:
        for kind in ("random", "descending", "special"):
            x = make_keys(kind, (2, length), dtype)
            assert_ranks(values, x, "cpu")
            assert_ranks(both, x, "cpu")
            assert_ranks(best, x, "cpu", slice(40), descending=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_temporaries_are_at_most_the_results_once_more(dtype, target):
    def function(x):
        return x.sort(stable=True)

    count = 30_000 if target == "gpu-sim" else 2_000_000
    # All but a few are in one bin, and not in order there.
    x = (torch.rand(count, dtype=torch.float64) * 1000 + 2**20).to(dtype)
    x[[0, -1]] = torch.tensor([-(2**60), 2**60], dtype=dtype)
    given = x.to(device_of(target))
    ours = td.compile(td.torch.export(function, (given,), target=target).mlir, target)
    for found, wanted in zip(ours(given), function(x), strict=True):
        assert torch.equal(torch.from_dlpack(found).cpu(), wanted)
    assert ours.statistics.peak_bytes <= 2 * (x.nbytes + 8 * count)


def stable_order(x, dim=-1):
    return x.argsort(dim=dim, stable=True)


PROGRAMS = {
    "first_dim": lambda x: x.sort(0),
    "turned": lambda x: x.T.sort(descending=True),
    "computed_keys": lambda x: (x.abs() * 2).sort().values + 1,
    "gather_by_order": lambda x: (x * 3).gather(1, stable_order(x)),
    "own_values": lambda x: x.gather(1, stable_order(x)),
    "ranks": lambda x: stable_order(stable_order(x)),
    "one_element": lambda x: (x[0, 0].sort(), x[:, :1].topk(1), x[0, 0].kthvalue(1)),
    "none": lambda x: (x[:0].sort(), x.topk(0)),
    "smallest": lambda x: x.topk(3, 0, largest=False),
    "selected": lambda x: x[x > 0].sort(),
    "in_place": lambda x: x.copy_(x.sort().values),
    "bucketize": lambda x: torch.bucketize(x, x[0].sort().values, right=True, out_int32=True),
    "search_rows": lambda x: torch.searchsorted(x.sort().values, x[:, :5].contiguous()),
    "search_by_sorter": lambda x: torch.searchsorted(x[0], x[1], sorter=x[0].argsort()),
    "search_number": lambda x: torch.searchsorted(x[0].sort().values.int(), 0.5),
    "search_nothing": lambda x: torch.bucketize(x, x[0, :0]),
    "unique": lambda x: x.round().unique(return_inverse=True, return_counts=True),
    "unique_rows": lambda x: x[:, :3].int().unique(dim=0, return_inverse=True, return_counts=True),
    "unique_columns": lambda x: x[:2].round().unique(dim=-1),
    "runs_of_rows": lambda x: (x > 2).unique_consecutive(True, True, dim=0),
    "unique_values": lambda x: x.int().unique(),
    "runs": lambda x: (x > 0).unique_consecutive(return_inverse=True, return_counts=True),
    "bincount": lambda x: x[0].abs().int().bincount(),
    "bincount_of_sorted": lambda x: (stable_order(y := x[0].abs().long()), y.bincount(minlength=9)),
    "bincount_of_nothing": lambda x: x[0, :0].long().bincount(minlength=3),
    "weights": lambda x: x[0].abs().long().bincount(x[1].round()),
    "histc": lambda x: (x.histc(7, -1, 2), x.histc(10)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, target):
    x = torch.randn(6, 45) * 2
    dynamic = (list(PROGRAMS).index(name) + (target != "cpu")) % 2 == 0
    example = x.to(device_of(target))
    ours = td.torch.export(
        PROGRAMS[name], (example,), target=target, dynamic=dynamic, fallback=False
    )
    assert_same(ours, PROGRAMS[name], [x], target)


def test_nans_in_searches_and_among_distinct_values(target):
    def function(x):
        edges = x.sort().values
        return (
            torch.bucketize(x, edges),
            torch.bucketize(x, x, right=True),
            x.unique(return_counts=True),
        )

    check(function, torch.tensor([3, math.nan, 0, 1, math.nan, 3, -math.inf]), target=target)


@pytest.mark.parametrize(
    ("name", "kernels"),
    [("computed_keys", 1), ("gather_by_order", 1), ("own_values", 1), ("ranks", 2)],
)
def test_what_fuses(name, kernels):
    found = td.torch.explain(PROGRAMS[name], torch.randn(6, 45), target="cuda", fallback=False)
    assert found.kernels == kernels


def test_a_negative_bin(target):
    x = torch.tensor([1, -2, 0], device=device_of(target))
    with pytest.raises(td.Error, match="negative"):
        td.torch.export(torch.bincount, (x,), target=target, fallback=False)(x)
