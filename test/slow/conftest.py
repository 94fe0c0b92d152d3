"""Tests that take minutes and 7 GiB. They run only when named, and in one process."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "support"))
pytest.register_assert_rewrite("harness", "large")

import harness  # noqa: E402
from machine import private_cache as private_cache  # noqa: E402


@pytest.fixture(params=harness.targets())
def target(request):
    return request.param


@pytest.fixture(params=[name for name in harness.targets() if name != "gpu-sim"])
def hardware(request):
    """The simulator would take hours for 2^31 elements."""
    return request.param


@pytest.fixture(params=[False, True], ids=["static", "dynamic"])
def dynamic(request):
    return request.param
