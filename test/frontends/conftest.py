import machine
import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_report_header():
    return f"targets: {', '.join(machine.targets())}"
