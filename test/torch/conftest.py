import pytest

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


@pytest.fixture(params=["cpu", "gpu-sim", "cuda"])
def target(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def own_table():
    """Forgets the converters that a test registers."""
    from tensor_dialect.torch._table import CONVERTERS

    before = dict(CONVERTERS)
    yield
    CONVERTERS.clear()
    CONVERTERS.update(before)
