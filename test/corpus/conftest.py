import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402
from machine import pytest_collection_modifyitems as pytest_collection_modifyitems  # noqa: E402
from program import Program  # noqa: E402


def pytest_report_header():
    ptxas = "each program" if harness.assembles() else "only its own tests"
    return f"targets: {', '.join(harness.targets())}; ptxas: {ptxas}"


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


@pytest.fixture(params=[[], ["--no-optimize"]], ids=["optimized", "as-written"])
def run(request, target, tmp_path):
    """Runs MLIR text, and gives the results and their layouts."""

    def run(text, inputs, count=1):
        source = tmp_path / "program.mlir"
        source.write_text(text)
        if target == "gpu-sim" and not request.param and harness.assembles():
            harness.assert_assembles(source, tmp_path)
        return harness.execute(source, inputs, count, tmp_path, target, *request.param)

    return run
