"""What an export reads from its module, and what becomes of it in copies, threads and forks."""

import copy
import io
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensor_dialect as td
import torch
from tensor_dialect.torch._capture import lock
from torch.nn import functional


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 3)
        self.register_buffer("shift", torch.rand(3))

    def forward(self, x):
        return (self.linear(x) + self.shift).flip(0) * (1 if self.training else 2)


def assert_follows(ours, module, x):
    with torch.no_grad():
        torch.testing.assert_close(ours(x), module(x))


CHANGES = [
    lambda m: m.load_state_dict(Scale().state_dict(), assign=True),
    lambda m: m.load_state_dict(Scale().state_dict()),
    lambda m: setattr(m, "shift", torch.rand(3)),
    lambda m: setattr(m.linear.bias, "data", torch.rand(3)),
    lambda m: setattr(m.linear.weight, "data", torch.rand(3, 3).t()),
    lambda m: setattr(m, "shift", torch.rand(2, 1)),
    lambda m: setattr(m.linear, "bias", None),
    lambda m: setattr(m, "linear", torch.nn.Linear(3, 4)),
    lambda m: m.eval(),
    lambda m: m.double(),
]


@pytest.mark.parametrize(
    "wrap",
    [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)],
    ids=["module", "method", "closure"],
)
def test_an_export_sees_new_weights(wrap):
    module, x = Scale(), torch.rand(2, 3)
    exported = td.torch.export(wrap(module), (x,))
    for change in CHANGES:
        change(module)
        assert_follows(exported, module, x.to(module.shift.dtype))


def test_new_weights_need_no_new_trace():
    module, x = Scale(), torch.rand(2, 3)
    exported = td.torch.export(module, (x,))
    for change in CHANGES[:4]:
        change(module)
        assert_follows(exported, module, x)
    assert exported.traces == 1


def test_a_module_that_assigns_its_buffer():
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            self.total = self.total + x
            return self.total.flip(0)

    exported = td.torch.export(Total(), (torch.ones(2),))
    assert [exported(torch.arange(2.0)).tolist() for _ in range(2)] == [[1, 0], [2, 0]]


def save_and_load(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


DUPLICATES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "save": save_and_load,
}


@pytest.mark.parametrize("way", DUPLICATES)
def test_copies_of_an_exported_module(way):
    module, x = Scale(), torch.rand(2, 3)
    exported = td.torch.export(module, (x,), dynamic=True)
    duplicate, before = DUPLICATES[way](exported), copy.deepcopy(module)
    assert duplicate.mlir == exported.mlir
    CHANGES[1](module)
    assert_follows(duplicate, module if way == "copy" else before, torch.rand(5, 3))


@pytest.mark.parametrize("way", ["deepcopy", "pickle"])
def test_copies_of_a_compiled_module(way):
    module, x = Scale(), torch.rand(2, 3)
    ours = torch.compile(module, backend="tensor_dialect", options={"singleton": True})
    assert_follows(ours, module, x)
    assert_follows(DUPLICATES[way](ours), module, x)


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("_export", ["Exported", "Example"]),
        ("_options", ["Options"]),
        ("_pickling", ["make_function", "fill"]),
        ("_failures", ["RunIndexError", "RunValueError", "RunRuntimeError", "Misprediction"]),
    ],
)
def test_the_names_in_stored_pickles_stay(module, names):
    for name in names:
        assert pickle.loads(f"ctensor_dialect.torch.{module}\n{name}\n.".encode()).__name__ == name


def test_a_module_that_holds_its_export():
    module, x = Scale(), torch.rand(2, 3)
    module.fast = td.torch.export(module, (x,))
    for way in ("deepcopy", "pickle"):
        duplicate = DUPLICATES[way](module)
        CHANGES[0](duplicate)
        assert_follows(duplicate.fast, duplicate, x)


def test_copies_of_an_exported_lambda():
    offset = torch.arange(4.0)

    def pad(x, times=2):
        return pad(functional.pad(x, (1, 0)), times - 1) if times else x

    exported = td.torch.export(lambda x: torch.flipud(pad(x) + offset), (torch.ones(2),))
    for duplicate in DUPLICATES.values():
        assert duplicate(exported)(torch.ones(2)).tolist() == [4, 3, 1, 0]


def test_exports_trace_in_four_threads():
    methods = dict(vars(torch.nn.Module))
    module = Scale()
    shared = td.torch.export(module, (torch.rand(1, 3),))
    dynamo = torch.compile(Scale(), backend="tensor_dialect")

    def work(rows):
        x = torch.rand(rows, 3)
        assert_follows(shared, module, x)
        assert_follows(td.torch.export(module, (x,)), module, x)
        assert_follows(dynamo, dynamo._orig_mod, x[:2])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [2, 3, 4, 5, 2, 3]))
    assert all(vars(torch.nn.Module)[x] is methods[x] for x in ("__call__", "__getattr__"))
    assert shared.traces == 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("trace_ends", [True, False])
def test_a_fork_while_another_thread_traces(trace_ends, monkeypatch):
    has_begun, has_forked, call = threading.Event(), threading.Event(), torch.nn.Module.__call__
    if not trace_ends:
        monkeypatch.setattr(lock, "SECONDS_BEFORE_A_FORK", 0.1)

    def slow(x):
        has_begun.set()
        has_forked.wait(0.1 if trace_ends else 60)
        return x.flip(0)

    def work_in_child():
        module, x = Scale(), torch.rand(2, 3)
        assert torch.nn.Module.__call__ is call
        assert_follows(td.torch.export(module, (x,), cache=False), module, x)

    child = multiprocessing.get_context("fork").Process(target=work_in_child)
    with ThreadPoolExecutor(1) as pool:
        traced = pool.submit(td.torch.export, slow, (torch.arange(2),))
        assert has_begun.wait(60)
        child.start()
        has_forked.set()
        assert traced.result()(torch.arange(2)).tolist() == [1, 0]
    child.join(120)
    child.kill()
    assert child.exitcode == 0
