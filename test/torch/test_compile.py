"""`td.torch.compile` on code that nobody has adapted."""

import copy
import logging
import pickle
import threading
import warnings

import pytest
import tensor_dialect as td
import torch
from oracle import assert_same
from tensor_dialect.torch._between import skips
from tensor_dialect.torch._between.dispatch import never_trace
from tensor_dialect.torch._capture import breaks, refusals

LARGE = 40_000


def double_positives(x):
    return x[x > 0] * 2


def list_ops(calls):
    return {str(node.target) for call in calls for node in call.region.nodes}


def test_a_selection_is_captured(target, ran):
    ours = td.torch.compile(double_positives, target=target)
    assert_same(ours, double_positives, (torch.randn(50),), target)
    assert [len(call.region.nodes) for call in ran] == [3]


def test_as_a_decorator(ran):
    @td.torch.compile
    def plain(x):
        """Kept."""
        return x[x > 0]

    @td.torch.compile(dynamic=True)
    def with_options(x):
        return x[x < 0]

    x = torch.tensor([1, -2, 3])
    assert (plain(x).tolist(), with_options(x).tolist()) == ([1, 3], [-2])
    assert (len(ran), plain.__doc__) == (2, "Kept.")


class Filter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        return x[x > 0] * self.scale


def test_a_module_stays_one_and_trains(ran):
    model, x = Filter(), torch.tensor([1.0, -2, 3])
    ours = td.torch.compile(model)
    ours(x).sum().backward()
    assert (model.scale.grad.item(), list(ours.parameters())) == (4, [model.scale])
    assert ran
    for twin in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), td.torch.compile(ours)):
        assert twin(x).tolist() == [2, 6]


def test_the_settings_hold_for_no_other_code():
    seen = []

    def read():
        config = torch._dynamo.config
        seen.append((config.capture_dynamic_output_shape_ops, config.capture_scalar_outputs))

    def function(x):
        torch.compiler.disable(read)()
        return double_positives(x)

    keys = torch._C._dispatch_tls_local_include_set()
    td.torch.compile(function)(torch.randn(9))
    read()
    assert seen == [(False, False)] * 2
    assert torch._C._dispatch_tls_local_include_set() == keys


def keep_the_best(x, k):
    """The branch in its loop makes Dynamo give it up."""
    parts = []
    for level in x:
        kept = level[level > 0]
        if len(kept) > 0:
            parts.append(kept.topk(min(k, len(kept))).values)
    return parts


def test_ops_between_graphs_are_compiled_once_for_any_size(ran, caplog):
    ours = td.torch.compile(keep_the_best, specialize_after=0)
    assert_same(ours, keep_the_best, (torch.randn(2, LARGE), 50))
    assert list_ops(ran) == {"aten.index.Tensor", "aten.topk.default"}
    ran.clear()
    with caplog.at_level(logging.INFO, "tensor_dialect"):
        for size, k in ((LARGE + 1, 70), (2 * LARGE, 3 * LARGE)):
            assert_same(ours, keep_the_best, (torch.randn(2, size), k))
    assert len(ran) == 8
    assert "compiling" not in caplog.text


def in_python(op):
    def function(x, index):
        for _ in range(1):
            torch._dynamo.graph_break()
        return op(x, index)

    # Dynamo would compile the callee.
    never_trace(op, with_callees=False)
    return function


LONE_OPS = {
    "nonzero": lambda x, i: torch.where(x > 3),
    "masked_select": lambda x, i: x.masked_select(x > 3),
    "rows": lambda x, i: x[x[:, 0] > 3],
    "index": lambda x, i: x[i],
    "index_select": lambda x, i: x.index_select(0, i.repeat(2)),
    "gather": lambda x, i: x.gather(0, i[:, None].expand_as(x)),
    "sort": lambda x, i: x.sort(dim=0, descending=True, stable=True),
    "kthvalue": lambda x, i: x.kthvalue(7).values,
    "unique": lambda x, i: x.unique(return_inverse=True, return_counts=True),
    "unique_consecutive": lambda x, i: x.unique_consecutive(),
    "repeat_interleave": lambda x, i: torch.repeat_interleave(x.flatten() % 3),
    "contiguous": lambda x, i: x.t().contiguous(),
    "repeat": lambda x, i: x.repeat(2, 1),
    "cat": lambda x, i: torch.cat([x, x[:, :5]], 1),
    "flip": lambda x, i: x.flip(1),
    "roll": lambda x, i: x.roll(3, 1),
}


@pytest.mark.parametrize("name", LONE_OPS)
def test_each_op_between_graphs(name, ran):
    function = in_python(LONE_OPS[name])
    ours = td.torch.compile(function)
    assert_same(ours, function, (torch.randint(9, (6, 8)), torch.randint(6, (6,))))
    assert not ran
    ours = td.torch.compile(function)
    assert_same(ours, function, (torch.randint(9, (600, 500)), torch.randint(600, (600,))))
    assert ran


def test_an_op_that_has_grown_is_taken_again(ran):
    function = in_python(LONE_OPS["nonzero"])
    ours = td.torch.compile(function)
    for size in [9] * 3 + [LARGE] * 65:
        ours(torch.randint(9, (size,)), None)
    assert ran


def test_errors_and_gradients_between_graphs_are_eagers():
    function = in_python(LONE_OPS["index"])
    ours, x, index = td.torch.compile(function), torch.randn(600, 500), torch.arange(600)
    with pytest.raises(IndexError, match="600 is out of bounds"):
        ours(x, index + 1)
    ours(x.requires_grad_(), index).sum().backward()
    assert torch.equal(x.grad, torch.ones(600, 500))
    assert torch.equal(torch.vmap(ours, (0, None))(x.detach()[None], index)[0], x)


def test_threads_that_call_at_once():
    ours, x, wrong = td.torch.compile(keep_the_best), torch.randn(2, LARGE), []
    expected, finished = keep_the_best(x, 9), []

    def call(small):
        for _ in range(70):
            td.torch.compile(keep_the_best)(x[:, :9], 2) if small else None
            wrong.extend(a for a, b in zip(ours(x, 9), expected, strict=True) if not a.equal(b))
        finished.append(small)

    threads = [threading.Thread(target=call, args=(n,)) for n in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert (wrong, len(finished)) == ([], 3)


def test_an_operator_of_higher_order_between_graphs():
    def function(x, index):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    x = torch.ones(3)
    assert torch.equal(td.torch.compile(in_python(function))(x, None), x.sin())


def broadcast_a_count(x, y):
    total = x[x > 0] + y
    return total, total.shape[0]


def squeeze_a_count(x, y):
    found = x.nonzero().squeeze()
    return found, found.ndim


def write_and_broadcast(x, y):
    y.mul_(2)
    return x[x > 0] + y


def fill_and_cut(x, y):
    """PyTorch cannot functionalize it with the number captured."""
    size = int(x.max()) * int(y.max())
    flags = torch.zeros(size + 1)
    flags[x] = 1
    return flags[:size].view(int(x.max()), -1)


@pytest.mark.parametrize(
    "function", [broadcast_a_count, squeeze_a_count, write_and_broadcast, fill_and_cut]
)
def test_it_works_where_eager_does(function):
    ours = td.torch.compile(function)
    for values in ([1, 2, 3, 0], [0, 0, 2, 0]):
        assert_same(ours, function, (torch.tensor(values), torch.tensor([4, 5, 6])))


def by_identity(x):
    return x + 1 if (x > 0).any().item() is True else x - 1


def by_match(x):
    match len(x[x > 0]) == 0:
        case False:
            return x + 1
    return x - 1


def by_nan(x):
    number = (x.sum() / x.sum()).item()
    return x * 0 if number != number else x + number * 0


def write_through_reshape(x):
    y = x.repeat(2, 1).t()[x > 0].t()
    y.reshape(-1).add_(10)
    return y


def return_a_reshape(x):
    y = x.repeat(2, 1).t()[x > 0].t()
    return y, y.flatten()


def catch(x):
    try:
        return x[x > 0].max()
    except RuntimeError:
        return x.sum()


def catch_an_assertion(x):
    kept = x[x > 0]
    try:
        assert len(kept) > 0
    except AssertionError:
        return x
    return kept


@pytest.mark.parametrize(
    "function",
    [
        by_identity,
        by_match,
        by_nan,
        write_through_reshape,
        return_a_reshape,
        catch,
        catch_an_assertion,
    ],
)
def test_python_sees_what_it_would_without_capturing(function):
    ours = td.torch.compile(function)
    for values in ([1.0, 2, 3], [0.0, 2, 0], [0.0, 0, 0]):
        assert_same(ours, function, (torch.tensor(values),))


def test_errors_of_an_empty_selection_are_eagers():
    def insist(x):
        assert len(x[x > 0]) > 0, "nothing found"

    with pytest.raises(AssertionError, match="nothing found"):
        td.torch.compile(insist)(torch.zeros(3))
    with pytest.raises(IndexError, match="out of bounds"):
        td.torch.compile(lambda x: x[x > 0][0])(torch.zeros(3))


def test_explain_takes_a_compiled_module_and_leaves_it_as_it_was():
    class Model(torch.nn.BatchNorm1d):
        def forward(self, x):
            return keep_the_best(super().forward(x) + torch.rand(1), 3)

    model, x = Model(LARGE), torch.randn(2, LARGE)
    before = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    assert td.torch.explain(td.torch.compile(model), x).regions
    torch.testing.assert_close((model.state_dict(), torch.get_rng_state()), before)


def test_a_failure_of_the_compiler_leaves_the_function_to_python(monkeypatch, caplog):
    def fail(*arguments):
        raise KeyError("broken")

    monkeypatch.setattr("tensor_dialect.torch._backend.Plan", fail)
    with caplog.at_level(logging.INFO, "tensor_dialect"):
        assert_same(td.torch.compile(double_positives), double_positives, (torch.randn(9),))
    assert "broken" in caplog.text


@pytest.mark.skipif(not skips.ISOLATES, reason="this PyTorch has one mark for all backends")
@pytest.mark.parametrize("is_first", [False, True])
def test_a_function_that_another_backend_gives_up(is_first, ran):
    def function(x):
        parts = []
        for row in x:
            parts.append(row[row > 0])
        return parts

    x, ours, other = (
        torch.randn(2, 9),
        td.torch.compile(function),
        torch.compile(function, backend="eager"),
    )
    for run in (ours, other) if is_first else (other, ours):
        run(x)
    frames = torch._dynamo.utils.counters["frames"]["total"]
    for _ in range(2):
        ran.clear()
        other(x)
        assert not ran
        ours(x)
        assert ran
    assert torch._dynamo.utils.counters["frames"]["total"] == frames


def test_a_long_loop_of_selections_is_not_unrolled(monkeypatch):
    def function(x):
        return [x[x > n] for n in range(9)]

    monkeypatch.setattr(refusals, "MOST_COUNTS", 4)
    assert not td.torch.explain(function, torch.randn(9)).regions
    assert_same(td.torch.compile(function), function, (torch.randn(9),))


def test_wrong_settings_are_refused_at_once():
    with pytest.raises(td.ArgumentError, match="unknown option 'backend'"):
        td.torch.compile(double_positives, backend="inductor")
    with pytest.raises(td.ArgumentError, match="no mode 'fast'; expected one of default, reduce"):
        td.torch.compile(double_positives, mode="fast")
    with pytest.raises(td.ArgumentError, match="expected a module or a function"):
        td.torch.compile(3)
    with pytest.raises(td.CompileError, match=r"aten\.mm"):
        td.torch.compile(lambda x: x @ x, fallback=False)(torch.ones(2, 2))


def test_the_backend_warns_once_of_a_selection_that_escapes(monkeypatch):
    monkeypatch.setattr(breaks, "has_warned", False)
    x = torch.randn(9)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.compile(lambda x: x[x > 1], backend="eager")(x)
        torch.compile(lambda x: x[x > 2], backend="tensor_dialect", fullgraph=True)(x)
        td.torch.compile(keep_the_best)(x[None], 2)
        for function in (double_positives, lambda x: x.nonzero()):
            torch.compile(function, backend="tensor_dialect")(x)
    (ours,) = (x for x in caught if "tensor_dialect.torch.compile" in str(x.message))
    assert (ours.filename, ours.lineno) == (__file__, double_positives.__code__.co_firstlineno + 1)


def test_explain_shows_breaks_and_eager_ops():
    found = td.torch.explain(keep_the_best, torch.randn(2, LARGE), 5, target="cuda")
    (place,) = found.graph_breaks
    assert (place.filename, place.source) == (__file__, "if len(kept) > 0:")
    assert found.eager_ops == {"aten.gt": 2}
    assert [x.ops for x in found.regions] == [["aten.index.Tensor"], ["aten.topk.default"]]
    assert f"{__file__}:{place.line}: if len(kept) > 0:" in str(found)
    assert "2 x aten.gt" in str(found)
    assert td.torch.explain(keep_the_best, torch.randn(2, 9), 5).eager_ops["aten.index"] == 2


def test_explain_times_each_step():
    def function(x):
        y = double_positives(x @ x)
        print(end="")
        return y.tolist()

    found = td.torch.explain(function, torch.randn(64, 64), time=True)
    steps = {(x.kind, x.name): x for x in found.times}
    assert steps["fallback", "aten.mm"].calls == steps["region", found.regions[0].name].calls == 1
    assert all(x.seconds > 0 for x in found.times)
