import gc

import libraries
import pytest
from machine import private_cache as private_cache
from machine import pytest_cmdline_main as pytest_cmdline_main


@pytest.fixture
def library(request):
    name, target = request.param
    if target == "cuda":
        # The arrays of earlier tests must not go while this one counts bytes.
        gc.collect()
    return libraries.load(name, target)
