"""PyTorch's own samples and error inputs for each op that has a converter.

By default a few of each op run. `TD_OPINFO=all` takes every one of every dtype, with static and
with dynamic sizes, and a tenth of them on `gpu-sim`.
"""

import itertools
import os

import machine
import pytest
from oracle import device_of

machine.require_modules("expecttest")

from opinfo import DTYPES, INFOS, NAMES, Case  # noqa: E402

IS_FULL = os.environ.get("TD_OPINFO") == "all"
SAMPLES = 4 if machine.is_thorough() else 2

pytestmark = pytest.mark.filterwarnings("ignore")
on_each_target = pytest.mark.parametrize(
    "target", machine.targets() if IS_FULL else machine.fast_targets()
)


def test_every_converter_has_samples():
    assert NAMES - {info.name for info in INFOS} == set()


def choose_samples(info, dtype, device):
    samples = list(info.sample_inputs(device, dtype))
    if IS_FULL:
        return samples
    # Each dtype takes others.
    step = max(len(samples) // SAMPLES, 1)
    return samples[DTYPES.index(dtype) % step :: step][: SAMPLES if dtype == DTYPES[0] else 1]


def choose_runs(samples, target):
    """Each sample with whether its sizes are dynamic."""
    if not IS_FULL:
        return zip(samples, itertools.cycle([False, False, True]))
    if target == "gpu-sim":
        return zip(samples[::10], itertools.cycle([False, True]))
    return itertools.product(samples, [False, True])


def check_all(info, samples, check, target, record_property):
    """Returns what `check` gives for each run."""
    outcomes, failures = [], []
    for sample, dynamic in choose_runs(samples, target):
        try:
            outcomes.append(check(Case(info, sample), target, dynamic))
        except Exception as error:
            dtype = getattr(sample.input, "dtype", "")
            failures.append(f"{dtype} {dynamic=} {sample.summary()}: {error!r:.400}")
    record_property("runs", len(outcomes) + len(failures))
    assert not failures, "\n".join([f"{len(failures)} failures", *failures[:10]])
    return outcomes


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.formatted_name)
@on_each_target
def test_samples(info, target, record_property):
    device = device_of(target)
    wanted = DTYPES if IS_FULL else DTYPES[: 5 if machine.is_thorough() else 3]
    dtypes = filter(info.supported_dtypes(device).__contains__, wanted)
    # PyTorch cannot trace this.
    dtypes = (x for x in dtypes if not (info.name == "item" and x.is_complex))
    samples = [sample for dtype in dtypes for sample in choose_samples(info, dtype, device)]
    converted = check_all(info, samples, Case.check_results, target, record_property)
    assert any(converted) or (IS_FULL and target == "gpu-sim")


def fails_in_eager(info, sample):
    """Some error inputs are for another device, or for a reference implementation."""
    try:
        info.op(sample.input, *sample.args, **sample.kwargs)
    except Exception:
        return True
    return False


@pytest.mark.parametrize(
    "info", [x for x in INFOS if x.error_inputs_func], ids=lambda info: info.formatted_name
)
@pytest.mark.parametrize("target", [x for x in on_each_target.args[1] if x != "cuda"])
def test_error_inputs(info, target, record_property):
    """A bad index would leave a GPU of no more use to eager."""
    samples = [x.sample_input for x in info.error_inputs("cpu")]
    samples = [x for x in samples if fails_in_eager(info, x)]
    check_all(info, samples, Case.check_error, target, record_property)
