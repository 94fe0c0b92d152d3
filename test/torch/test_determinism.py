"""Where eager PyTorch gives the same bits in each run, so do we."""

from contextlib import contextmanager

import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, compiled, device_of, duplicate
from tensor_dialect.torch._launch.call import FUNCTIONS


@contextmanager
def deterministic(enabled=True, warn_only=False):
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def make_arguments():
    """Many rows go to each place, and their magnitudes differ, so that any other order shows."""
    rows = torch.randn(3000, 4) * 10.0 ** torch.randint(-3, 4, (3000, 1))
    return torch.randn(5, 4), torch.randint(0, 5, (3000,)), rows


def accumulate(x, i, rows):
    return x.index_put((i,), rows, accumulate=True)


def index_add(x, i, rows):
    return x.index_add(0, i, rows)


def in_columns(i):
    return i[:, None].expand(-1, 4)


RACES = {
    "index_put": lambda x, i, rows: x.index_put((i,), rows),
    "index_copy": lambda x, i, rows: x.index_copy(0, i, rows),
    "index_add": index_add,
    "scatter": lambda x, i, rows: x.scatter(0, in_columns(i), rows),
    "scatter_add": lambda x, i, rows: x.scatter_add(0, in_columns(i), rows),
}
IN_ANY_ORDER = {
    "integers": lambda x, i, rows: accumulate(x.long(), i, rows.long()),
    "one_index": lambda x, i, rows: accumulate(x, i[:1], rows[:1]),
    "one_for_each_row": lambda x, i, rows: rows.scatter_add(1, i[:, None] % 4, rows),
    "a_mask": lambda x, i, rows: rows.index_put((i > 2,), x[0], accumulate=True),
    "one_value": lambda x, i, rows: x.index_fill(0, i, 7).scatter(0, in_columns(i), 3),
    "steps": lambda x, i, rows: rows.slice_scatter(x, 0, 0, 10, 2),
    "sums": lambda x, i, rows: (rows.sum(0), rows.cumsum(0)),
}


def sorts(function, target):
    found = td.torch.explain(function, *make_arguments(), target=target, fallback=False)
    return any("td.sort" in region.mlir for region in found.regions)


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_sorted_on_request(name):
    assert not sorts(RACES[name], "cuda")
    for warn_only in (False, True):
        with deterministic(warn_only=warn_only):
            assert sorts(RACES[name], "cuda")
            assert not sorts(RACES[name], "cpu")


@pytest.mark.usefixtures("without_replay")
@pytest.mark.parametrize("name", RACES)
def test_a_sorted_scatter_keeps_the_order_of_the_rows(name, gpu):
    """A sum of its rows is added to an element once."""
    x, i, rows = make_arguments()
    arguments = duplicate((x * 0, i, rows), device_of(gpu))
    with deterministic():
        found = td.torch.export(RACES[name], arguments, target=gpu, fallback=False)(*arguments)
    assert torch.equal(found.cpu(), RACES[name](x * 0, i, rows))


def test_an_accumulating_index_put_is_always_sorted(gpu):
    def function(x, i, rows):
        return x.T.index_put((i % 4 - 2, i), rows[:, 0].sign(), accumulate=True).round()

    assert not sorts(accumulate, "cpu")
    assert sorts(accumulate, gpu)
    assert_same(compiled(function, gpu), function, make_arguments(), gpu)


@pytest.mark.parametrize("name", IN_ANY_ORDER)
def test_what_has_no_race_is_not_sorted(name):
    with deterministic():
        assert not sorts(IN_ANY_ORDER[name], "cuda")


@pytest.mark.usefixtures("own_table")
def test_a_users_converter_is_held_to_the_rule():
    @td.torch.converter(torch.ops.aten.put, moves=True)
    def put(b, x, index, values):
        return b.scatter(x, {0: index}, values)

    def function(x, i, rows):
        return x[:, 0].put(i, rows[:, 0])

    assert not sorts(function, "cuda")
    with deterministic():
        assert sorts(function, "cuda")


def test_code_from_before_the_request_is_not_reused(gpu, ran):
    arguments = make_arguments()
    examples = duplicate(arguments, device_of(gpu))
    exported = td.torch.export(index_add, examples, target=gpu)

    def by_name(x, i, rows):
        return exported(x, i, rows=rows)

    for ours in (compiled(index_add, gpu, fallback=True), exported, by_name):
        for _ in range(2):
            ran.clear()
            ours(*examples)
            with deterministic():
                ours(*examples)
            assert ["td.sort" in call.source.text for call in ran] == [False, True]


def test_a_backward_pass_follows_its_forward_pass(gpu, ran):
    """PyTorch itself refuses the other order: a request only for the backward pass."""
    i = torch.randint(0, 5, (100,), device=device_of(gpu))
    x = torch.randn(5, 4, device=i.device, requires_grad=True)
    ours = compiled(lambda x: x.index_select(0, i), gpu, fallback=True)
    scatters = []
    for enabled in (False, True):
        ran.clear()
        with deterministic(enabled):
            result = ours(x)
        result.backward(torch.ones_like(result))
        scatters.append(sum("td.sort" in call.source.text for call in ran))
    assert scatters == [0, 1]


def test_sums_keep_their_order_after_many_calls(target):
    def count_variants(x):
        before = set(FUNCTIONS)
        ours = td.torch.export(torch.sum, (x,), dynamic=True, **options)
        sums = {float(ours(x)) for _ in range(4)}
        (key,) = set(FUNCTIONS) - before
        return FUNCTIONS[key].statistics.variants, len(sums)

    options = {"target": target, "singleton": True, "specialize_after": 2}
    x = torch.randn(777, device=device_of(target))
    assert count_variants(x)[0] == 2
    with deterministic():
        assert count_variants(x) == (1, 1)
