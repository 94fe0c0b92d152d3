import pytest
import tensor_dialect as td
import torch
from oracle import assert_same, compiled
from workloads import WORKLOADS

KERNELS = {"kv_append_repeat": 2, "bert_unpad": 5}
KERNELS |= {"cat_many": 2, "masked_mean": 2, "upsample_bilinear": 4, "scatter_rows": 2}
SELECTIONS = {"nonzero_small", "box_filter", "nonzero_of_transposed", "select_channels_last"}
# The launches of a pass over digits count once.
ROUTES = {
    "moe_permute": (6, 1),
    "moe_unpermute": (3, 0),
    "moe_router": (3, 0),
    "top_k_logits": (5, 0),
    "page_indices": (5, 1),
    "jagged_to_padded": (2, 0),
    "unique_ids": (9, 1),
    "bucket_counts": (3, 1),
    "edge_softmax": (8, 0),
    "embedding_bags": (1, 0),
    "sort_keys": (3, 0),
}
# Their exponentials and roots differ in the last place.
INEXACT = {"score_threshold_decode", "add_rms_norm", "channels_last_norm", "masked_softmax"}
INEXACT |= {"moe_router", "edge_softmax"}
# These add in another order.
INEXACT |= {"masked_mean", "channel_means", "upsample_bilinear", "scatter_rows"}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.sweep
def test_results(name, dynamic, target):
    workload = WORKLOADS[name]
    exact = name not in INEXACT
    ours = compiled(workload.fn, target, dynamic)
    assert_same(ours, workload.fn, workload.make(False), target, exact)


@pytest.mark.parametrize("name", ROUTES)
def test_kernels_and_waits_of_routes(name):
    workload = WORKLOADS[name]
    arguments = workload.make(True)
    found = td.torch.explain(workload.fn, *arguments, target="cuda", fallback=False)
    assert (len(found.regions), found.kernels, found.host_waits) == (1, *ROUTES[name])
    options = {"target": "cuda", "fallback": False, "bounded": True, "capacity": 2**25}
    assert td.torch.explain(workload.fn, *arguments, **options).host_waits == 0


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name not in ROUTES])
def test_kernels_and_waits_at_full_size(name):
    workload = WORKLOADS[name]
    with torch.device("meta"):
        shapes = workload.make(True)
    # Pages that nobody touches cost nothing.
    arguments = [torch.empty_like(x, device="cpu") for x in shapes]
    selects = workload.group == "select" or name in SELECTIONS
    for dynamic in (False, True):
        found = td.torch.explain(workload.fn, *arguments, target="cuda", dynamic=dynamic)
        assert (len(found.regions), found.fallbacks) == (1, [])
        # A block cannot hold the old values of a row of unknown length.
        known = KERNELS | {"repetition_penalty": 1 + dynamic}
        assert 1 <= found.kernels <= known.get(name, 4 if selects else 1)
        assert found.host_waits == int(selects and name != "image_token_merge")
