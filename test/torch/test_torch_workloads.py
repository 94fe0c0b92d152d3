import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, compiled
from workloads import WORKLOADS

KERNELS = {"kv_append_repeat": 2, "bert_unpad": 5, "repetition_penalty": 2}
# Their exponentials and roots differ in the last place.
INEXACT = {"score_threshold_decode", "add_rms_norm", "channels_last_norm", "masked_softmax"}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.sweep
def test_results(name, dynamic, target):
    workload = WORKLOADS[name]
    exact = name not in INEXACT
    ours = compiled(workload.fn, target, dynamic)
    assert_same(ours, workload.fn, workload.make(False), target, exact)


@pytest.mark.parametrize("name", WORKLOADS)
def test_kernels_and_waits_at_full_size(name):
    workload = WORKLOADS[name]
    with torch.device("meta"):
        shapes = workload.make(True)
    # Pages that nobody touches cost nothing.
    arguments = [torch.empty_like(x, device="cpu") for x in shapes]
    selects = workload.group == "select" or name in ("nonzero_small", "box_filter")
    for dynamic in (False, True):
        found = td.torch.explain(workload.fn, *arguments, target="cuda", dynamic=dynamic)
        assert (len(found.regions), found.fallbacks) == (1, [])
        assert 1 <= found.kernels <= KERNELS.get(name, 4 if selects else 1)
        assert found.host_waits == int(selects and name != "image_token_merge")
