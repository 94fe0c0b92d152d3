import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
from program import Program  # noqa: E402


def pytest_report_header():
    return "targets: " + ", ".join(harness.targets())


@pytest.fixture(params=["static", "dynamic"])
def p(request):
    """A program whose types have every size, and one whose types have none."""
    return Program(dynamic=request.param == "dynamic")


@pytest.fixture
def check(tmp_path):
    return lambda program: harness.check(program, tmp_path)


@pytest.fixture(params=harness.targets())
def target(request):
    return request.param
