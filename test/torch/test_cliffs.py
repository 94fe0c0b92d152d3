"""The kinds of program that are easy to get slow, at sizes where their own schedules apply."""

import re

import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from cliffs import check as check_roughly
from one_liners import generate
from oracle import check
from tensor_dialect import _native


def whole(*shape, dtype=torch.float32):
    """Their sums are exact in any order."""
    return torch.randint(-4, 5, shape).to(dtype)


def turned(*shape, dtype=torch.float32):
    return whole(*shape[:-2], shape[-1], shape[-2], dtype=dtype).mT


def list_schedules(function, *arguments, dynamic=False):
    text = td.torch.export(function, arguments, fallback=False, dynamic=dynamic).mlir
    choices = _native.report_cpu_schedules(text.encode(), "")
    return [re.match(r"\w+", chosen)[0] for chosen, _ in choices]


STAGED = {
    "second_transposed_input": (
        lambda x, y, z: x + y * z,
        lambda: (whole(200, 170), turned(200, 170), turned(200, 170)),
        ["staged", "staged"],
    ),
    "many_transposed_inputs": (
        lambda x, y, z: (x + y * z).contiguous(),
        lambda: (turned(200, 170), turned(200, 170), turned(200, 170)),
        ["stream", "staged"],
    ),
    "transposed_totals": (lambda x: x.sum(0), lambda: (turned(50, 30, 40),), ["reduce", "staged"]),
    "short_repeat": (
        lambda x: x.repeat_interleave(3, 1),
        lambda: (turned(200, 170),),
        ["staged", "interleaved"],
    ),
    "gathered_rows": (
        lambda x, i: x.index_select(0, i),
        lambda: (turned(200, 170), torch.randint(200, (300,))),
        ["staged", "stream"],
    ),
    "scan": (lambda x: x.cumsum(1), lambda: (turned(200, 170),), ["staged", "scan"]),
    "mask_of_a_scatter": (
        torch.masked_scatter,
        lambda: (whole(200, 170), turned(200, 170) > 0, whole(34000)),
        ["staged", "scan"],
    ),
    "long_rows": (
        lambda x: (y := x.contiguous() * 2) - y.amax(1, keepdim=True),
        lambda: (turned(40, 900),),
        ["staged", "rows"],
    ),
    "short_runs_of_rows": (
        lambda x: (y := x.repeat_interleave(2, 1)) - y.amax(0, keepdim=True),
        lambda: (whole(70, 300),),
        ["interleaved", "rows"],
    ),
}


@pytest.mark.parametrize("name", STAGED)
def test_an_input_that_lies_across_is_staged(name, target):
    function, make, schedules = STAGED[name]
    assert list_schedules(function, *make()) == schedules
    check(function, *make(), target=target)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("step", [1, 2])
def test_the_pad_of_large_windows_is_stored(step, layout, target):
    def pool(x):
        return F.max_pool2d(x, 5, step, 2) + F.avg_pool2d(x, 5, step, 2, divisor_override=1)

    x = whole(2, 19, 9, 37).contiguous(memory_format=layout)
    assert list_schedules(pool, x)[0].startswith("stream")
    check(pool, x, target=target)


def test_few_rows_of_a_large_table_are_not_staged():
    table, rows = turned(5000, 170), torch.randint(5000, (300,))
    assert list_schedules(lambda x, i: x.index_select(0, i), table, rows) == ["stream_strided"]


def test_an_updated_input_is_read_where_it_is(target):
    def update(x, y, z):
        x.mul_(y).add_(z)

    check(update, turned(200, 170), whole(200, 170), whole(200, 170), target=target)


PLANES = {
    "reflection": lambda x: F.pad(x, (2, 1, 3, 2), mode="reflect"),
    "constant": lambda x: F.pad(x, (1, 1, 0, 2), value=3),
    "roll": lambda x: x.roll((2, 3), (2, 3)),
    "parts": lambda x: torch.cat([x, x[..., :3].flip(2), x[..., 1::2]], 3),
}


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float64], ids=str)
@pytest.mark.parametrize("name", PLANES)
def test_small_planes(name, dtype):
    for planes in (3, 16):
        check(PLANES[name], whole(2, planes, 5, 7, dtype=dtype), schedule="stream_planes")


def test_small_planes_take_one_task():
    assert list_schedules(PLANES["constant"], whole(8, 8, 7, 7)) == ["stream_planes"]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_many_parts_take_no_branch_for_each_element(dynamic):
    def join(*parts):
        return torch.cat(parts, 1) * 2

    parts = [whole(200, 16 + number % 2) for number in range(26)]
    schedules = list_schedules(join, *parts, dynamic=dynamic)
    assert len(schedules) >= 26
    assert "stream_strided" not in schedules
    check(join, *parts, dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.permute(2, 0, 1).contiguous(),
        lambda x: x.flip(1),
        lambda x: x.flip(2),
        lambda x: x.repeat(1, 1, 11),
    ],
    ids=["planes", "mirror", "channels", "tile"],
)
def test_pixels_of_unknown_size_are_shuffled(function, dtype):
    assert list_schedules(function, whole(9, 8, 3), dynamic=True) == ["stream_shuffled"]
    ours = td.torch.export(
        function, [whole(9, 8, 3, dtype=dtype)], dynamic=True, specialize_after=0
    )
    for channels in (2, 3, 4, 7, 40):
        x = whole(37, 300, channels, dtype=dtype)
        assert torch.equal(ours(x), function(x))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x, scale_factor=3.0),
        lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
        lambda x: F.interpolate(x, (20, 14), mode="bilinear"),
        lambda x: F.max_pool2d(x, 2),
        lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
    ],
    ids=["nearest", "linear", "linear_to_sizes", "max", "max_padded", "mean_padded"],
)
def test_images(function, layout, target):
    x = torch.randn(2, 3, 5, 7).contiguous(memory_format=layout)
    check(function, x, target=target, exact=False)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("scale", [1.0, 1.2, 2.0, (2.0, 1.1), (1.0, 2.0), 3.0, 3.3, 4.0], ids=str)
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
def test_interpolation_is_eagers_beside_numbers_that_are_not_finite(mode, scale, dynamic):
    x = torch.randn(2, 3, 6, 4)
    x[0, 0, 1, 1], x[0, 1, 0, 3], x[1, 2, 5, 0] = torch.nan, -torch.inf, torch.inf

    def resize(x):
        return F.interpolate(x * 2, scale_factor=scale, mode=mode)

    check(resize, x, exact=False, dynamic=dynamic, fallback=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32, torch.complex64], ids=str)
@pytest.mark.parametrize("shape", [(2, 30, 4), (2, 4, 30), (30, 0)], ids=str)
def test_triangles_of_long_matrices(shape, dtype):
    def cut(x):
        return [f(x, diagonal) for f in (torch.tril, torch.triu) for diagonal in (-5, -2, 0, 3, 9)]

    check(cut, whole(*shape, dtype=dtype), fallback=True)


def test_a_broadcast_mask_does_not_order_a_reduction():
    def least(mask, x):
        return torch.where(mask, x, 9).min()

    arguments = whole(1, 500) > 0, whole(300, 500)
    text = td.opt(td.torch.export(least, arguments).mlir, "td-optimize,td-to-cpu")
    # Its neighbours in memory are loaded together.
    assert re.search(r"llvm\.load .* -> vector<\d+xi32>", text)
    check(least, *arguments)


def test_a_large_lone_op_is_taken_unless_it_costs_more():
    def list_reasons(function, *arguments):
        return [x.reason for x in td.torch.explain(function, *arguments).fallbacks]

    x = whole(600, 600)
    assert list_reasons(lambda x: x.t() + x, x) == []
    assert list_reasons(torch.neg, x) == []
    # Its elements are computed one by one.
    (reason,) = list_reasons(torch.remainder, x.int(), x.int().abs() + 1)
    assert re.fullmatch(r"it would cost \d+, and costs 1536 in PyTorch", reason)


@pytest.mark.parametrize("seed", range(24))
def test_the_random_programs_of_the_benchmark(seed):
    program = generate(seed, 2e5, 4e5)
    function, inputs = program.define(), program.make()
    found = td.torch.export(function, inputs, singleton=True)(*inputs)
    check_roughly(program, found, inputs, function(*inputs))
