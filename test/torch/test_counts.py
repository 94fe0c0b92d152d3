"""What tracing has assumed of a count is checked, and where it was wrong, eager answers."""

import pytest
import tensor_dialect as td
import torch
from machine import fast_targets
from oracle import assert_same, compiled, device_of, duplicate
from torch import arange, tensor

MASKS = [tensor(flags).bool() for flags in ([1, 1, 1], [0, 1, 0], [0, 0, 0], [1, 0, 1])]


def write_and_broadcast(x, m):
    x[0] += 1
    x.mul_(2)
    return x + x[m]


def write_and_squeeze(x, m):
    x.add_(1)
    found = m.nonzero().squeeze()
    x[1] = 5
    return found


def assign(x, m):
    x[x > 0] = x[m] * 2


def size_of_an_argument(x, m):
    return (x + x[m]).view(len(x), x.shape[0] // 3)


PROGRAMS = {
    "squeeze": lambda x, m: m.nonzero().squeeze() + 1,
    "squeeze_of_one_dimension": lambda x, m: x[m].squeeze(0).unsqueeze(-1).sum(0),
    "squeeze_as_index": lambda x, m: x[m.nonzero().squeeze()],
    "squeeze_that_pytorch_reads": lambda x, m: x[m].squeeze().erfc().unsqueeze(0).flip(0),
    "squeeze_of_pytorchs_count": lambda x, m: (x * m).unique()[1:].squeeze() * 2 + 1,
    "broadcast": lambda x, m: x + x[m],
    "broadcast_of_two_counts": lambda x, m: x[m] * x[x > 0],
    "broadcast_of_pytorchs_count": lambda x, m: x + m.unique(),
    "broadcast_of_an_item": lambda x, m: x + torch.ones(m.sum().item(), device=x.device),
    "where": lambda x, m: torch.where(m, x[m], -x),
    "expand": lambda x, m: x[m].expand(3) + 1,
    "assign": assign,
    "write_and_broadcast": write_and_broadcast,
    "write_and_squeeze": write_and_squeeze,
    "size_of_an_argument": size_of_an_argument,
    "broadcast_source": lambda x, m: x[:1].masked_select(m),
    "reshape": lambda x, m: x[m].reshape(-1, 2) + 1,
    "select": lambda x, m: x[m][1] + x[m][-2],
    "narrow": lambda x, m: x[m].narrow(0, 1, 1) + 1,
    "crop": lambda x, m: torch.nn.functional.pad(x[m], (3, -2)),
    "reflect": lambda x, m: torch.nn.functional.pad(x[m][None], (1, 1), "reflect"),
    "max": lambda x, m: x[m].max(),
    "scatter": lambda x, m: x.scatter(0, tensor([0, 1], device=x.device), x[m]),
    "gather": lambda x, m: x[m][:, None].gather(1, torch.zeros_like(m[:2, None]).long()),
    "slice_scatter": lambda x, m: x.slice_scatter(x[m], 0, 1),
}


def agree(ours, function, arguments, target):
    """In their results, or in that they raise."""
    try:
        function(*duplicate(arguments, "cpu"))
    except (RuntimeError, IndexError):
        with pytest.raises((RuntimeError, IndexError)):
            ours(*duplicate(arguments, device_of(target)))
    else:
        assert_same(ours, function, arguments, target)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("target", fast_targets())
def test_each_count(name, dynamic, target):
    function, x = PROGRAMS[name], arange(1.0, 4.0)
    examples = duplicate((x, MASKS[0]), device_of(target))
    for ours in (
        compiled(function, target, dynamic, fallback=True),
        td.torch.export(function, examples, dynamic=dynamic, target=target),
    ):
        for mask in MASKS:
            agree(ours, function, (x, mask), target)


def test_a_wrong_guess_on_each_target(target, ran):
    squeeze = compiled(lambda x: x.nonzero().squeeze() + 1, target)
    add = compiled(lambda x, m: x + x[m], target)
    with torch.device(device_of(target)):
        assert squeeze(tensor([0, 1, 0])).tolist() == 2
        assert add(torch.ones(2), tensor([True, False])).tolist() == [2, 2]
    assert len(ran) == 2


def test_the_check_of_a_squeeze_splits_no_region():
    found = td.torch.explain(lambda x: x[x.nonzero().squeeze()] + 1, arange(9), target="cuda")
    assert len(found.regions) == 1


def test_random_numbers_are_drawn_once():
    def function(x, m):
        return torch.rand(3) + x[m], torch.rand(2)

    results = []
    for run in (function, compiled(function, fallback=True)):
        torch.manual_seed(1)
        results.append(run(torch.ones(3), MASKS[1]))
    torch.testing.assert_close(*results)


def test_gradients_after_a_wrong_guess():
    x = arange(3.0, requires_grad=True)
    compiled(lambda x, m: x * x[m], fallback=True)(x, MASKS[1]).sum().backward()
    assert x.grad.tolist() == [1, 4, 1]


@pytest.mark.parametrize("holds", [lambda n: n == 3, lambda n: n > 1], ids=["equal", "above"])
def test_the_programs_own_check_still_fails(holds):
    def function(x, m):
        torch._check(holds(m.sum().item()))
        return x + x[m]

    ours = compiled(function, fallback=True)
    assert ours(torch.ones(3), MASKS[0]).tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match=r"program's check|Expected cond to be True"):
        ours(torch.ones(3), MASKS[1])


def test_a_size_that_dynamo_has_fixed_gives_no_wrong_answer():
    def function(x, m):
        y = x[m]
        return (x + y) / y.shape[0]

    with pytest.raises(td.RunError, match="function reads sizes"):
        compiled(function)(torch.ones(3), MASKS[1])
    exported = td.torch.export(function, (torch.ones(3), MASKS[0]))
    assert exported(torch.ones(3), MASKS[1]).tolist() == [2, 2, 2]


def test_bounded_mode_reports_a_wrong_guess():
    ours = compiled(lambda x: x.nonzero().squeeze() + 1, bounded=True)
    assert td.torch.trim(ours(tensor([0, 1, 1]))).tolist() == [2, 3]
    with pytest.raises(td.RunError, match="squeezed count"):
        ours(tensor([0, 1, 0]))


def test_a_wrong_guess_within_inductors_code():
    ours = compiled(lambda x, m: x + x[m], fallback=True, inductor=True)
    for mask in MASKS[:2]:
        assert ours(torch.ones(3), mask).tolist() == [2, 2, 2]
