import machine
import pytest
from machine import private_cache as private_cache
from machine import pytest_cmdline_main as pytest_cmdline_main
from machine import pytest_collection_modifyitems as pytest_collection_modifyitems


@pytest.fixture(params=machine.targets())
def target(request):
    return request.param


@pytest.fixture(params=machine.among(*machine.GPUS))
def gpu(request):
    return request.param
