"""What the tests have here: the targets, the tools, and a checkout or only copies of the tests."""

import collections
import ctypes
import functools
import importlib.util
import itertools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
IS_CHECKOUT = (ROOT / "CMakeLists.txt").exists()
TARGETS = ("cpu", "gpu-sim", "cuda")
GPUS = ("gpu-sim", "cuda")
IS_THINNED = pytest.StashKey()


def find_commands():
    """The folder of the wheel's commands: beside this Python, or else on the PATH."""
    beside = Path(sys.executable).parent
    found = shutil.which("tensor-run", path=os.pathsep.join([str(beside), *os.get_exec_path()]))
    return Path(found).parent if found else beside


BIN = Path(os.environ.get("TD_BIN") or (ROOT / "build/bin" if IS_CHECKOUT else find_commands()))


@functools.cache
def has_gpu():
    """It asks the driver, so that a fault of ours cannot pass for a missing GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.byref(count)) == 0 < count.value


def read_targets(text):
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in TARGETS:
            raise pytest.UsageError(f"unknown target {name!r}; expected {', '.join(TARGETS)}")
    if "cuda" in names and not has_gpu():
        raise pytest.UsageError("cuda is among the targets, but NVIDIA's driver finds no GPU")
    return list(dict.fromkeys(names))


def targets():
    """Those of `TD_TARGETS`, or else all that this machine has."""
    if text := os.environ.get("TD_TARGETS"):
        return read_targets(text)
    return [name for name in TARGETS if name != "cuda" or has_gpu()]


def fast_targets():
    """For long suites: the simulator only where nothing else is chosen."""
    return [name for name in targets() if name != "gpu-sim"] or ["gpu-sim"]


def needs_target(*names):
    """A mark that skips a test unless one of them is chosen."""
    reason = f"it runs on {' or '.join(names)}"
    return pytest.mark.skipif(not set(names) & set(targets()), reason=reason)


def among(*names):
    """The chosen ones, as parameters."""
    chosen = [name for name in targets() if name in names]
    return chosen or [pytest.param(names[0], marks=needs_target(*names))]


def require_cuda(is_there, what):
    """A GPU that is merely there may go unused, but not one that `TD_TARGETS` asks for."""
    if not is_there:
        assert not os.environ.get("TD_TARGETS"), f"cuda is among the targets, but needs {what}"
        pytest.skip(f"it needs {what}")


def cuda_wrapper():
    """The command of `TD_CUDA_WRAPPER`, such as compute-sanitizer."""
    words = shlex.split(os.environ.get("TD_CUDA_WRAPPER", ""))
    is_sanitizer = words and Path(words[0]).name == "compute-sanitizer"
    # Some tests make the driver refuse, and the runtime checks each of its calls anyway.
    if is_sanitizer and not any(word.startswith("--report-api-errors") for word in words):
        words.insert(1, "--report-api-errors=no")
    return words


def pytest_cmdline_main(config):
    """The hook of the suites that run kernels in their own process: it starts pytest again, under
    the wrapper. That follows the children too, so they are not wrapped a second time."""
    if not (cuda_wrapper() and "cuda" in targets()):
        return None
    arguments = ["-m", "not uninstrumented", *config.invocation_params.args]
    return subprocess.call(
        [*cuda_wrapper(), sys.executable, "-m", "pytest", *arguments],
        env=os.environ | {"TD_CUDA_WRAPPER": ""},
    )


def is_thorough():
    """A copy of the tests is on a machine with time for all of them."""
    return os.environ.get("TD_SWEEPS") == "all" or not IS_CHECKOUT


def pytest_collection_modifyitems(config, items):
    """Keeps a third of the cases of each sweep, by a stride that varies with the case.
    Several suites have this hook, and the first one does it for all."""
    if is_thorough() or config.stash.get(IS_THINNED, False):
        return
    config.stash[IS_THINNED] = True
    numbers, kept, dropped = collections.defaultdict(itertools.count), [], []
    for item in items:
        number = next(numbers[item.function]) if item.get_closest_marker("sweep") else 0
        (dropped if (number + number // 3) % 3 else kept).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def require(is_there, what):
    """A checkout is set up with all that the tests need, so only a copy of them may skip."""
    if not is_there:
        assert not IS_CHECKOUT, f"{what} is missing; scripts/test installs what the tests need"
        pytest.skip(f"it needs {what}", allow_module_level=True)


def project_file(path):
    require((ROOT / path).exists(), f"the project's {path}")
    return ROOT / path


def include_dir():
    if IS_CHECKOUT:
        return ROOT / "include"
    return importlib.import_module("tensor_dialect").include_dir()


def require_modules(*names):
    for name in names:
        require(importlib.util.find_spec(name), f"the module {name}")


def command(name):
    require(shutil.which(name), f"the command {name}")
    return name


@functools.cache
def find_ptxas():
    """In the CUDA Toolkit, or in one of NVIDIA's wheels. None if there is none."""
    roots = [os.environ.get(name) for name in ("CUDA_ROOT", "CUDA_HOME", "CUDA_PATH")]
    roots += [f"{folder}/nvidia/{wheel}" for folder in sys.path for wheel in ("cuda_nvcc", "cu13")]
    places = [f"{root}/bin" for root in roots if root] + os.get_exec_path()
    places.append("/usr/local/cuda/bin")
    return shutil.which("ptxas", path=os.pathsep.join(places))


def ptxas():
    require(find_ptxas(), "ptxas")
    return find_ptxas()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
