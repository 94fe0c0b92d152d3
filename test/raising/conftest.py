import machine
import pytest
from machine import pytest_cmdline_main as pytest_cmdline_main
from machine import pytest_collection_modifyitems as pytest_collection_modifyitems


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=machine.targets())
def target(request):
    return request.param
