"""Programs for which the tracer's picture of memory is wrong."""

import numpy as np
import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, check, compiled
from torch import arange, tensor
from torch.autograd import forward_ad
from torch.nn import functional


def both(function, *examples, dynamic=False):
    exported = td.torch.export(function, examples, dynamic=dynamic)
    return compiled(function, dynamic=dynamic, fallback=True), exported


def write_through(view):
    def function(x):
        view(x).mul_(2)
        return x.flip(0)

    return function


def write_a_copy_through_a_window(x):
    y = x + 1
    y.unfold(1, 1, 3).mul_(2)
    return y.flip(0)


def write_and_look_beyond(x):
    x[1].add_(1)
    return x[0].as_strided((7,), (1,)).flip(0)


def write_one_of_many(x):
    x[0].fill_(7)
    return x.flip(1)


def look_into_an_update(x):
    return x.select_scatter(tensor(-1.0), 0, 1).as_strided((4,), (1,), 3) + 0


ROWS = arange(1.0, 13).view(2, 6)
HAZARDS = {
    "window": (write_through(lambda x: x.unfold(1, 1, 3)), ROWS),
    "window_with_a_rest": (write_through(lambda x: x.unfold(1, 4, 4)), ROWS),
    "view_of_a_window": (write_through(lambda x: x.t().unfold(0, 2, 3)[1]), ROWS),
    "window_of_a_temporary": (write_a_copy_through_a_window, ROWS),
    "expanded": (write_through(lambda x: x.expand(3, 2, 6)[0]), ROWS),
    "restrided": (write_through(lambda x: x.as_strided((2,), (3,))), arange(9.0)[2:]),
    "other_dtype": (write_through(lambda x: x.view(torch.int16)[:, 1]), ROWS.int()),
    "beyond_a_view": (write_and_look_beyond, ROWS),
    "broadcast_argument": (write_one_of_many, arange(3.0).expand(2, 3)),
    "overlapping_rows": (write_one_of_many, arange(6.0).unfold(0, 3, 1)),
    "storage_of_an_update": (look_into_an_update, arange(12.0)[3:]),
    "storage_offset": (lambda x: x.as_strided((2,), (1,), 1).flip(0), arange(12.0)[3:]),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_a_graph_that_functionalization_gets_wrong_runs_eagerly(name):
    check(*HAZARDS[name], fallback=True, dynamic=len(name) % 3 == 0)


def test_the_rest_of_a_row_is_kept():
    for ours in both(lambda x: x.unfold(1, 1, 3).mul_(2), torch.ones(1, 5)):
        x = tensor([[1.0, 2, 3, 4, 5]])
        ours(x)
        assert x.tolist() == [[2, 2, 3, 8, 5]]


def test_the_storage_of_an_update_is_eagers():
    x = arange(12.0)[3:]
    for ours in both(look_into_an_update, x):
        assert ours(x).tolist() == [3, -1, 5, 6]


def test_a_write_that_eager_refuses():
    for ours in both(lambda x: x[1:].add_(x[:-1]).flip(0), arange(4)):
        with pytest.raises(RuntimeError, match="single memory location"):
            ours(arange(4))


@pytest.mark.parametrize(("dtype", "factor"), [(torch.bool, 3), (torch.int32, 0.5)])
def test_a_write_of_a_dtype_that_eager_refuses(dtype, factor):
    x = torch.ones(3, dtype=dtype)
    with pytest.raises(RuntimeError, match="can't be cast"):
        td.torch.export(lambda x: x[::2].mul_(factor).flip(0), (x,))(x)


def test_a_hazard_is_a_fallback():
    function, x = HAZARDS["window"]
    (fallback,) = td.torch.explain(function, x).fallbacks
    assert fallback.reason == "it writes through aten.unfold.default"
    with pytest.raises(td.CompileError, match=r"fallback is off.*aten\.unfold\.default$"):
        compiled(function)(x.clone())
    with pytest.raises(td.CompileError, match="bounded mode is on"):
        td.torch.export(function, (x,), bounded=True)


def scale_and_add(x, y):
    x.mul_(2)
    return (x + y).flip(0)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("first", [(0, 2), (0, 4), (1, 1)], ids=str)
def test_arguments_that_overlap(first, dynamic, ran):
    """Regions run whenever they do not."""
    b = arange(8.0)
    starts = [first, (3, 1), (4, 0), (0, 3), (2, 2)]
    calls = [(b[m : m + 4], b[n : n + 4]) for m, n in starts] + [(b[:4], b[:4].clone())]
    for ours in both(scale_and_add, *calls[0], dynamic=dynamic):
        ran.clear()
        for arguments in calls:
            assert_same(ours, scale_and_add, arguments)
        assert len(ran) >= 2 + (first == (0, 4))


def test_columns_of_one_tensor_are_apart(ran):
    columns = arange(8.0).view(4, 2).unbind(1)
    check(scale_and_add, *columns, fallback=True)
    assert len({call.region.nodes[0].graph for call in ran}) == 2


def test_two_storages_of_one_array():
    def run(function):
        array = np.arange(6.0)
        result = function(torch.from_numpy(array[:4]), torch.from_numpy(array[2:]))
        return result.tolist(), array.tolist()

    for ours in both(scale_and_add, torch.ones(4).double(), torch.ones(4).double()):
        assert run(ours) == run(scale_and_add)


def test_an_argument_that_overlaps_a_captured_tensor():
    table = torch.zeros(4)

    def function(x):
        x.add_(1)
        return (table + 1).flip(0)

    for ours in both(function, torch.zeros(2)):
        table.zero_()
        assert ours(table[:2]).tolist() == [1, 1, 2, 2]


def update_and_copy(x):
    return x.clone().masked_fill_(x > 9, 0).cumsum_(1) * 2


LAYOUTS = {
    "roll": lambda x: x.roll(1, 2),
    "view_after_a_roll": lambda x: x.roll(1, 2).permute(0, 2, 3, 1).reshape(-1),
    "pad": lambda x: functional.pad(x, (1, 1, 0, 1), "reflect") + 1,
    "shuffle": lambda x: functional.pixel_unshuffle(x[..., :4], 2) + 1,
    "after_pytorchs_op": lambda x: x.sort(2).values.flip(0),
    "update": update_and_copy,
    "interpolation": lambda x: functional.interpolate(x[0], scale_factor=2.0).flip(0),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_strides_are_eagers(name):
    x = arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    check(LAYOUTS[name], x, fallback=True, dynamic=name == "pad")


def test_strides_of_a_roll():
    for shape in [(2, 3, 4, 5), (4, 40, 90, 100)]:
        x = torch.rand(shape).contiguous(memory_format=torch.channels_last)
        assert compiled(LAYOUTS["roll"])(x).stride() == x.stride()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("view", [torch.Tensor.view, torch.ops.aten._unsafe_view])
def test_a_view_chooses_the_stride_of_a_size_of_one(view, dynamic):
    """It decides whether the pad takes its operand for channels-last."""

    def function(x):
        return functional.pad(view(x.clone(), x.shape), (1, 0, 0, 1, 2, 0), "replicate")

    x = arange(8.0).as_strided((2, 2, 1, 2), (4, 1, 2, 2))
    check(function, x, dynamic=dynamic)


@pytest.mark.parametrize("view", [torch.as_strided, torch.ops.aten._reshape_alias])
def test_a_view_from_strides_that_python_has_read(view):
    def function(x, y):
        z = x.roll(1, 2) + y
        return view(z, z.shape, z.stride())

    x = arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert_same(torch.compile(function, backend="tensor_dialect"), function, (x, tensor(1)))
    assert_same(td.torch.export(function, (x, tensor(1))), function, (x, tensor(1)))
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported, match=r"Dynamo has wrong after aten\.roll"):
        compiled(function, fallback=True)(x, tensor(1))


@pytest.mark.parametrize("options", [{}, {"inductor": True}], ids=["alone", "inductor"])
def test_the_gradient_of_a_result_whose_elements_overlap(options):
    x = torch.ones(5, requires_grad=True)
    windows = compiled(lambda x: x.flip(0).unfold(0, 2, 1), fallback=True, **options)(x)
    windows.backward(arange(8.0).view(4, 2))
    assert x.grad.tolist() == [7, 11, 7, 3, 0]


def test_a_write_to_a_leaf_through_an_unsafe_split():
    x = torch.ones(4, requires_grad=True)
    part = compiled(lambda x: x.unsafe_split(2)[0].add_(1), fallback=True)(x)
    assert (x.tolist(), part.data_ptr()) == ([2, 2, 1, 1], x.data_ptr())


UNTRACKED_VIEWS = {
    "none": lambda y: y,
    "detach": lambda y: y.detach(),
    "data": lambda y: y.data,
    "split": lambda y: y.unsafe_split(3)[0],
    "unsafe_view": lambda y: torch.ops.aten._unsafe_view(y, [3, 3]),
    "bits": lambda y: y.view(torch.int32),
}


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("view", UNTRACKED_VIEWS.values(), ids=UNTRACKED_VIEWS)
def test_results_that_are_views_of_a_transposed_result(view, gradients):
    def function(x):
        y = view((x.flip(0) + 1).t())
        return y, y.permute(0, 1), y.detach(), y[1:]

    x = arange(9.0).view(3, 3).clone().requires_grad_(gradients)
    for result, expected in zip(compiled(function)(x), function(x), strict=True):
        assert (result.tolist(), result.stride()) == (expected.tolist(), expected.stride())
        if expected.requires_grad:
            weights = arange(float(expected.numel())).view(expected.shape)
            ours, theirs = (torch.autograd.grad(y, x, weights, True)[0] for y in (result, expected))
            assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("detach", [torch.detach, lambda x: x.data, lambda x: x.detach()[1:]])
def test_values_with_a_gradient_written_through_a_detach(detach):
    def function(x, weight):
        return detach(x).add_(weight.flip(0).sum())

    x, weight = torch.ones(3), torch.ones(2, requires_grad=True)
    result = compiled(function, fallback=True)(x, weight)
    assert (x[-1].item(), x.requires_grad) == (3, False)
    assert torch.autograd.grad(result[-1], weight)[0].tolist() == [1, 1]


@pytest.mark.parametrize("exponent", [False, True])
def test_a_bool_to_the_power_of_a_bool(exponent):
    check(lambda x: (x.flip(0) > 1) ** exponent, arange(4), fallback=True)


def test_a_dynamic_shift_that_moves_nothing():
    def function(x, shift):
        return (x + 1).roll(shift, 2)

    x = arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    ours = compiled(function, dynamic=True)
    for shift in (-3, 0, 2, 4):
        assert_same(ours, function, (x, shift))


def test_tangents():
    def function(x):
        return (x * x).flip(0)

    x = arange(3.0)
    for ours in (torch.compile(function, backend="tensor_dialect"), td.torch.export(function, x)):
        ours(x)
        with forward_ad.dual_level():
            result = ours(forward_ad.make_dual(x, torch.ones(3)))
            assert forward_ad.unpack_dual(result).tangent.tolist() == [4, 2, 0]


def test_transforms_of_an_export():
    exported, x = td.torch.export(lambda x: (x * x).flip(0), (arange(3.0),)), arange(3.0)
    assert torch.func.jvp(exported, (x,), (torch.ones(3),))[1].tolist() == [4, 2, 0]
    assert torch.vmap(exported)(x.expand(2, 3)).tolist() == [[4, 1, 0]] * 2


def test_gradcheck_and_a_second_backward_pass():
    def function(x):
        y = x.tile(2, 1)
        return y[y[:, 0] > 0].sigmoid()

    ours = compiled(function, fallback=True)
    x = tensor([[1.0, 2], [-1, 3], [2, -2]], dtype=torch.float64, requires_grad=True)
    # The backward pass is compiled for a call that does not keep the graph.
    ours(x).sum().backward()
    assert torch.autograd.gradcheck(ours, (x,))
