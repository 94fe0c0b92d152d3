import dataclasses

import machine
import pytest
from machine import pytest_cmdline_main as pytest_cmdline_main
from machine import pytest_collection_modifyitems as pytest_collection_modifyitems

pytest.register_assert_rewrite("oracle")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def fresh_dynamo():
    import torch

    torch.compiler.reset()
    torch.manual_seed(0)
    # The test processes share the cores.
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def torch_reaches_the_target(request):
    import torch

    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    if "cuda" in map(parameters.get, ("target", "gpu")):
        machine.require_cuda(torch.cuda.is_available(), "a PyTorch that finds the GPU")


@pytest.fixture(params=machine.targets())
def target(request):
    return request.param


@pytest.fixture(params=machine.among(*machine.GPUS))
def gpu(request):
    return request.param


@pytest.fixture
def own_table():
    """Forgets the converters that a test registers."""
    from tensor_dialect.torch._core.registry import CONVERTERS

    before = dict(CONVERTERS)
    yield
    CONVERTERS.clear()
    CONVERTERS.update(before)


@pytest.fixture
def without_replay(monkeypatch):
    """A region that fails raises its error. PyTorch's answer would pass for ours."""

    def refuse(call, error, *rest):
        raise error

    monkeypatch.setattr("tensor_dialect.torch._launch.call.answer", refuse)


@pytest.fixture
def ran(monkeypatch):
    """The regions that have been called. Without fallbacks, a graph may still have none."""
    from tensor_dialect.torch._launch import assemble, whole

    calls, compile_call = [], assemble.compile_call

    def compile_and_record(call, options):
        region = compile_call(call, options)

        def record(*arguments):
            calls.append(call)
            return region.run(*arguments)

        return dataclasses.replace(region, run=record)

    monkeypatch.setattr(assemble, "compile_call", compile_and_record)
    # A whole region is launched without its `run`.
    monkeypatch.setattr(whole.WholeRegion, "find", lambda plan, regions: None)
    return calls
