"""`torch.compile(backend="tensor_dialect")`: its options, its errors and dynamic shapes."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensor_dialect as td
import torch
from machine import among, fast_targets
from oracle import assert_same, check, compiled, device_of, duplicate
from torch._dynamo.utils import counters

aten = torch.ops.aten


def mixed(x, w):
    y = (x.t().contiguous() + 1) @ w
    return torch.cat([y, y.flip(0)]).logcumsumexp(1).repeat(1, 2)


def test_it_needs_no_import_and_changes_no_setting(tmp_path):
    script = """
        import sys, torch
        before = torch._dynamo.config.get_config_copy()
        assert "tensor_dialect" not in sys.modules
        f = torch.compile(lambda x: x.tile(2)[x.tile(2) > 0], backend="tensor_dialect")
        assert f(torch.arange(3)).tolist() == [1, 2, 1, 2]
        assert sys.modules["tensor_dialect.torch._launch.call"].FUNCTIONS
        assert torch._dynamo.config.get_config_copy() == before
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, cwd=tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"singleton": True},
        {"horizontal": False},
        {"skip": ["aten.add", aten.flip.default, "td.tile"]},
        {"graphs": True, "guards": False},
        {"outputs": "reused", "cache": False},
    ],
    ids=str,
)
def test_options_keep_the_results(options, target):
    check(mixed, torch.rand(5, 4), torch.rand(5, 3), target=target, fallback=True, **options)


def test_options_take_effect():
    def explain(function, **options):
        return td.torch.explain(function, torch.rand(9, 9), **options)

    assert [x.reason for x in explain(torch.neg).fallbacks] == ["it has nothing to fuse with"]
    assert explain(torch.neg, singleton=True).fallbacks == []
    skipped = explain(lambda x: (x + 1).tile(2), skip=["aten.add"]).fallbacks
    assert [(x.op, x.reason) for x in skipped] == [("aten.add.Tensor", "it is on the skip list")]
    assert explain(lambda x: (x + 1).tile(2), skip=["td.tile"]).kernels == 2
    assert explain(lambda x: (x.flip(0), x.flip(1))).kernels == 1
    assert explain(lambda x: (x.flip(0), x.flip(1)), horizontal=False).kernels == 2


def test_reused_outputs():
    ours = compiled(lambda x: x.tile(2), outputs="reused")
    first = ours(torch.zeros(2))
    assert ours(torch.ones(2)).data_ptr() == first.data_ptr()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taget": "cpu"}, "unknown option 'taget'"),
        ({"target": "tpu"}, "unknown target"),
        ({"skip": ["aten.no_such_op"]}, "no such op"),
        ({"skip": ["td.no_such_op"], "fallback": False}, "td.no_such_op"),
        ({"fallback": "no"}, "True or False"),
        ({"capacity": -1}, "number of rows"),
        ({"outputs": "new"}, "unknown mode"),
        ({"inductor": True, "bounded": True}, "with inductor"),
        ({"fallback": False}, r"aten.mm.default \(mm\): it has no converter"),
    ],
    ids=str,
)
def test_errors_are_ours(options, message):
    function = torch.flipud if "td.no_such_op" in message else mixed
    arguments = [torch.rand(5, 4), torch.rand(5, 3)][: 1 + (function is mixed)]
    with pytest.raises(td.Error, match=message):
        torch.compile(lambda *x: function(*x), backend="tensor_dialect", options=options)(
            *arguments
        )


@pytest.mark.parametrize(
    ("function", "index"),
    [
        (lambda x, i: x[i] * 2, 4),
        (lambda x, i: x[i] * 2, -5),
        (lambda x, i: x.index_select(0, i), -1),
        (lambda x, i: x.gather(0, i[None]), -1),
        (lambda x, i: torch.nn.functional.embedding(i, x), 4),
        (lambda x, i: x.index_put((i,), x[0]), 9),
        (lambda x, i: x[x[:, 0] > i].max(), 1),
        (lambda x, i: x.masked_scatter(x > i, x[0]), -1),
    ],
)
@pytest.mark.parametrize("target", among("cpu", "gpu-sim"))
def test_failures_are_eagers(function, index, target):
    """On CUDA tensors, eager's own check would end the process's use of the GPU."""
    x, i = torch.rand(4, 3), torch.tensor([index])
    with pytest.raises((IndexError, RuntimeError)) as eager:
        function(x, i)
    with pytest.raises(eager.type) as ours:
        compiled(function, target)(x, i)
    assert str(eager.value) in str(ours.value)
    assert isinstance(ours.value, td.RunError)


def test_dynamic_shapes_compile_once(target):
    def function(x, scale):
        rows = x.tile(x.shape[1], 2).roll(1, 0)
        return rows[rows[:, 0] > 0.5] * scale + x.shape[0]

    ours, before = compiled(function, target, dynamic=True), counters["stats"]["unique_graphs"]
    for shape, scale in [((3, 5), 0.5), ((7, 2), 2.5), ((40, 33), 0.25)]:
        assert_same(ours, function, (torch.rand(shape), scale), target)
    assert counters["stats"]["unique_graphs"] == before + 1


def test_counts_reach_pytorch(target):
    def function(x, w):
        kept = x[x[:, 0] > 0]
        return (kept @ w).flip(0), torch.ones(kept.shape[0] + 1, device=x.device).tile(2)

    for x in (torch.randn(9, 4), -torch.ones(9, 4)):
        check(function, x, torch.eye(4), target=target, fallback=True)


def test_item(target):
    def function(x, lengths):
        longest = lengths.max().item()
        torch._check(longest >= 0)
        torch._check(longest <= x.shape[1])
        return x[:, :longest].flip(1) * lengths.sum().item()

    check(function, torch.rand(3, 9), torch.tensor([2, 5, 3]), target=target)


@pytest.mark.parametrize("condition", [lambda n: n >= 3, lambda n: n <= 3, lambda n: n == 3])
@pytest.mark.parametrize("target", fast_targets())
def test_assertions_on_counts_stay(condition, target):
    def function(x):
        kept = x[x > 0]
        torch._check(condition(kept.shape[0]))
        return kept * 2

    x = torch.arange(6.0, device=device_of(target))
    for ours in (compiled(function, target), td.torch.export(function, (x,), target=target)):
        for count in (2, 3, 4):
            given = x - 5 + count
            if condition(count):
                assert torch.equal(ours(given), function(given))
            else:
                with pytest.raises(RuntimeError):
                    ours(given)


def test_dead_nodes_go_and_effects_stay():
    def function(x):
        x.tile(50)
        torch.rand(3)
        torch._assert_async((x >= 0).all(), "negative")
        return (x + torch.rand(4)).flip(0) * torch.rand(4)

    x = torch.rand(4)
    ops = [op for region in td.torch.explain(function, x).regions for op in region.ops]
    assert "aten.repeat.default" not in ops
    ours = td.torch.export(function, (x,))
    results = [(torch.manual_seed(1), f(x))[1] for f in (ours, function)]
    assert torch.equal(*results)
    for f in (ours, compiled(function, fallback=True)):
        with pytest.raises(RuntimeError, match="negative"):
            f(-x)


@pytest.mark.parametrize(
    "x",
    [
        torch.rand(4, 3, dtype=torch.complex64),
        torch.rand(4, 3, dtype=torch.complex64).conj(),
        torch.arange(12).view(4, 3).to(torch.uint16),
        torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last),
        torch.rand(3).expand(4, 3),
        torch.rand(9).unfold(0, 4, 2),
        torch.rand(600, 700),
    ],
    ids=["complex", "conjugate", "uint16", "channels_last", "broadcast", "overlapping", "pooled"],
)
@pytest.mark.parametrize("target", fast_targets())
def test_kinds_of_tensors(x, target):
    def function(x):
        return torch.cat([x, x], 1), x.transpose(0, 1).clone(), x.repeat(2, *[1] * x.ndim)

    (placed,) = duplicate((x,), device_of(target))
    x, ours = placed.conj() if x.is_conj() else placed, compiled(function, target, fallback=True)
    for actual, expected in zip(ours(x), function(x), strict=True):
        assert (actual.dtype, actual.stride()) == (expected.dtype, expected.stride())
        assert torch.equal(actual, expected)


def test_tensors_of_other_devices_are_left_alone():
    assert compiled(lambda x: x.tile(2), fallback=True)(torch.ones(3, device="meta")).shape == (6,)


def test_integer_division(target):
    def function(x):
        return x // 7, x % 7, x.fmod(7), x.div(7, rounding_mode="trunc")

    check(function, torch.arange(-20, 20), target=target)
    check(function, torch.arange(0, 250, dtype=torch.uint8), target=target)
    with pytest.raises(RuntimeError, match="ZeroDivision"):
        compiled(lambda x: (x // x).tile(2), fallback=True)(torch.arange(3))


def test_threads():
    torch.set_num_threads(2)
    exported = td.torch.export(lambda x: x.t().tile(2), (torch.rand(500, 600),))
    inputs = [torch.rand(500, 600) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs, pool.map(exported, inputs), strict=True):
            assert torch.equal(result, x.t().tile(2))


@pytest.mark.usefixtures("own_table")
def test_a_users_converters():
    @torch.library.custom_op("tests::mirror", mutates_args=())
    def mirror(x: torch.Tensor, dim: int) -> torch.Tensor:
        return torch.cat([x, x.flip(dim)], dim)

    mirror.register_fake(lambda x, dim: torch.cat([x, x], dim))

    @td.torch.converter(torch.ops.tests.mirror, moves=True)
    def convert_mirror(b, x, dim):
        if dim < 0:
            raise td.torch.Unsupported("it counts from the end")
        return b.concat([x, b.flip(x, dim)], dim)

    @td.torch.converter(aten.frac)
    def frac(b, x):
        return b.map(lambda element: element - element.apply("math.trunc"), x)

    x = torch.randn(3, 4)
    check(lambda x: mirror(x, 1).frac(), x)
    (fallback,) = td.torch.explain(lambda x: mirror(x, -1), x).fallbacks
    assert fallback.reason == "it counts from the end"


@pytest.mark.usefixtures("own_table")
def test_a_region_that_does_not_compile_is_left_to_pytorch():
    @td.torch.converter(aten.flip, moves=True)
    def flip(b, x, dims):
        return b.op(f"td.nothing {x.name} : $type", x.dtype, x.shape)

    with pytest.warns(UserWarning, match="left to PyTorch"):
        assert td.torch.export(torch.flipud, (torch.arange(3),))(torch.arange(3)).tolist() == [
            2,
            1,
            0,
        ]
    with pytest.raises(td.CompileError, match=r"td\.nothing"):
        td.torch.export(torch.flipud, (torch.arange(3),), fallback=False)
