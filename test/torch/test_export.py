"""`td.torch.export` and `td.torch.explain`."""

import sys
from xml.etree import ElementTree

import machine
import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, device_of, duplicate


def pick(x, limit):
    kept = x[x[:, 0] > limit]
    return kept.t(), kept.flip(0)[:, 1]


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.dropout = torch.nn.Linear(4, 6), torch.nn.Dropout().eval()

    def forward(self, x, *, repeats=1):
        y = self.linear(self.dropout(x).t().contiguous().tile(repeats, 1))
        return {"pairs": y.view(-1, 3, 2).transpose(1, 2).reshape(-1, 6) + 1, "size": y.shape[1]}


def test_no_dynamo_in_the_call_path():
    exported, x, files = td.torch.export(pick, (torch.rand(5, 3), 0.5)), torch.rand(5, 3), set()
    sys.setprofile(lambda frame, event, argument: files.add(frame.f_code.co_filename))
    try:
        exported(x, 0.5)
    finally:
        sys.setprofile(None)
    assert any("_export" in name for name in files)
    assert not any("_dynamo" in name or "_functorch" in name for name in files)


def test_the_function_is_not_run():
    x = torch.zeros(3)
    td.torch.export(lambda x: x.add_(1), (x,))
    td.torch.explain(lambda x: x.add_(1), x)
    assert x.tolist() == [0, 0, 0]


def test_other_arguments_are_traced_anew():
    exported = td.torch.export(pick, (torch.rand(5, 3), 0.5))
    for x, limit in [
        (torch.rand(5, 3), 0.5),
        (torch.rand(6, 3), 0.5),
        (torch.rand(3, 5).t(), 0.5),
        (torch.rand(5, 3).double(), 0.5),
        (torch.rand(5, 3), 0.1),
    ]:
        assert_same(exported, pick, (x, limit))
    assert exported.traces == 5


def test_dynamic_sizes_share_a_trace_within_its_guards():
    def function(x, y):
        return x.tile(2) if x.shape[0] > 10 else torch.cat([x, y])

    exported = td.torch.export(function, (torch.rand(4), torch.rand(4)), dynamic=True)
    for sizes, traces in [((5, 9), 1), ((10, 2), 1), ((11, 2), 2), ((30, 3), 2), ((1, 0), 3)]:
        assert_same(exported, function, tuple(map(torch.rand, sizes)))
        assert exported.traces == traces


def test_one_example_for_two_arguments():
    x = torch.rand(3)
    exported = td.torch.export(lambda a, b: torch.cat([a, b]), (x, x))
    assert exported(x, -x).tolist() == [*x.tolist(), *(-x).tolist()]


def test_modules_keywords_and_structures():
    block, x = Block(), torch.rand(4, 5)
    exported = td.torch.export(block, (x,), {"repeats": 2})
    with torch.no_grad():
        block.linear.weight.mul_(2)
    for keywords in ({"repeats": 2}, {}):
        result = exported(x, **keywords)
        torch.testing.assert_close(result, block(x, **keywords))
        assert not result["pairs"].requires_grad


def test_autocast():
    block, x = Block(), torch.rand(4, 5)
    exported = td.torch.export(block, (x,))
    for enabled in (True, False, True):
        with torch.autocast("cpu", enabled=enabled), torch.no_grad():
            torch.testing.assert_close(exported(x), block(x))


def test_what_export_refuses():
    exported, x = td.torch.export(torch.flipud, (torch.rand(3),)), torch.rand(3, requires_grad=True)
    with torch.no_grad():
        exported(x)
    with pytest.raises(td.ArgumentError, match="no gradient"):
        exported(x)
    with pytest.raises(td.CompileError, match="cannot trace"):
        td.torch.export(lambda x: x if x.sum() > 0 else -x, (torch.rand(3),))
    with pytest.raises(td.CompileError, match="cannot trace"):
        td.torch.export(lambda x: x * x.item(), (torch.tensor(1j),))


@pytest.mark.parametrize("dynamic", [False, True])
def test_saved_mlir_is_the_function(tmp_path, dynamic):
    x, path = torch.rand(9, 3), tmp_path / "pick.mlir"
    td.torch.export(pick, (x, 0.5), dynamic=dynamic).save(path)
    x = torch.rand(20, 3) if dynamic else x
    torch.testing.assert_close(td.compile(path)(x), pick(x, 0.5))


def test_saved_regions(tmp_path):
    exported = td.torch.export(Block(), (torch.rand(4, 5),))
    assert td.opt(exported.mlir, "td-optimize").count("func.func @region_") == 2
    with pytest.raises(td.Error, match="cannot write"):
        exported.save(tmp_path / "missing" / "f.mlir")


def test_explanation():
    found = td.torch.explain(Block(), torch.rand(4, 5), target="cuda")
    assert (found.kernels, found.host_waits, len(found.regions)) == (2, 0, 2)
    assert found.copies_removed >= 2
    assert [x.op for x in found.fallbacks] == ["aten.addmm.default"]
    assert "region 1: kernels 1, host waits 0" in str(found)
    assert "aten.addmm.default: it has no converter" in str(found)


def test_explanation_of_code_that_branches_on_the_data():
    def function(x):
        x.add_(1)
        y = x.tile(2)
        return y.flip(0) if y.sum() > 0 else y

    x = torch.zeros(3)
    found = td.torch.explain(function, x, target="cuda")
    assert (found.graphs, len(found.regions), x.tolist()) == (2, 2, [0, 0, 0])


def test_picture(tmp_path):
    found = td.torch.explain(Block(), torch.rand(4, 5))
    machine.command("dot")
    found.draw(tmp_path / "block.svg")
    texts = " ".join(ElementTree.parse(tmp_path / "block.svg").getroot().itertext())
    assert all(text in texts for text in ("region 0", "region 1", "it has no converter", "->"))
    with pytest.raises(td.ArgumentError, match=r"\.svg"):
        found.draw(tmp_path / "block.bmp")


def test_plain_functions_take_tensors(target):
    source = """func.func @main(%x: tensor<?x?xbf16>) -> (tensor<?x?xbf16>, tensor<?x?xbf16>) {
      %view = td.permute %x [1, 0] : tensor<?x?xbf16> -> tensor<?x?xbf16>
      %tiled = td.tile %view [1, 2] : tensor<?x?xbf16> -> tensor<?x?xbf16>
      return %view, %tiled : tensor<?x?xbf16>, tensor<?x?xbf16>
    }"""
    function, x = td.compile(source, target), torch.rand(5, 8).bfloat16()[1:, ::2]
    assert_same(function, lambda x: (x.t(), x.t().tile(1, 2)), (x,), target)
    (x,) = duplicate((x,), device_of(target))
    out = x.new_empty(4, 8)
    assert function(x, out=(None, out))[1] is out
    with pytest.raises(td.ArgumentError, match="gradient"):
        function(x.requires_grad_())


def test_a_guard_with_alternatives_does_not_hide_the_others():
    def function(x):
        factor = 2 if x.shape[1] % 3 == 2 else 3
        return x.flip(0) * (factor if (x.shape[0] == 3) | (x.shape[0] % 2 == 0) else 0)

    exported = td.torch.export(function, (torch.ones(8, 4),), dynamic=True)
    assert exported(torch.ones(6, 8)).unique().tolist() == [2]


def count_python_calls(function, *arguments):
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return calls.count("call")


@pytest.mark.parametrize(
    "function",
    [lambda x, y: x + y, lambda x, y: (x[y > 0], x.sum()), lambda x, y: x.add_(y)],
    ids=["lone", "several", "update"],
)
def test_a_known_call_runs_no_python(function):
    x, y = torch.arange(9.0), torch.arange(9.0) % 2
    ours = td.torch.export(function, (x, y))
    for _ in range(3):
        assert_same(ours, function, (x, y))
    assert count_python_calls(ours, x, y) == 0
    # Other calls still find their own traces.
    assert_same(ours, function, (x[::2], y[:5]))
    assert_same(ours, function, (x.double(), y))


def test_a_known_call_advances_the_version_and_refuses_gradients():
    x, ours = torch.zeros(9), td.torch.export(lambda x: x.add_(1), [torch.zeros(9)])
    for _ in range(4):
        version = x._version
        assert ours(x) is x
        assert x._version > version
    assert x.tolist() == [4] * 9
    with pytest.raises(td.ArgumentError, match="records no gradient"):
        ours(x.requires_grad_())


@pytest.mark.parametrize("sizes", [None, ({0: torch.export.Dim("rows")},)])
def test_an_exported_program(sizes):
    class Model(torch.nn.Linear):
        def forward(self, x):
            y = super().forward(x).float()
            return {"kept": y[y > 0]}

    model, x = Model(4, 4), torch.randn(5, 4)
    ours = td.torch.export(torch.export.export(model, (x,), dynamic_shapes=sizes))
    for given in (x, torch.randn(9, 4))[: 2 if sizes else 1]:
        torch.testing.assert_close(ours(given), model(given))
    assert (ours.traces, "td.masked_select" in ours.mlir) == (1, True)


def test_a_tracing_error_names_the_users_line():
    def branch(x):
        return x if x.sum() > 0 else -x

    line = branch.__code__.co_firstlineno + 1
    with pytest.raises(td.CompileError, match=rf"test_export\.py:{line}, `return x if x\.sum"):
        td.torch.export(branch, (torch.ones(3),))
