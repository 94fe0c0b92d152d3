"""What the routes cost on a GPU, as the simulator counts it."""

import machine
import pytest
import tensor_dialect as td
import torch
from profiles import profile_source, total
from workloads import WORKLOADS, as_tuple
from workloads.routes import moe_permute, moe_unpermute

pytestmark = machine.needs_target("gpu-sim")
CHIP = 'td.gpu = {name = "sm_90", multiprocessors = 1}'


def bf16(*shape):
    return torch.randn(shape).bfloat16()


def make_bags():
    sizes = torch.randint(41, (256,))
    return torch.randn(5000, 64), torch.randint(5000, (int(sizes.sum()),)), sizes.cumsum(0) - sizes


def make_ragged():
    lengths = torch.randint(201, (64,))
    return torch.randn(int(lengths.sum()), 64).half(), lengths


# The rows have the benchmark's lengths. Each has the most passes over its least bytes.
INPUTS = {
    "moe_permute": (lambda: (bf16(128, 2048), torch.randint(64, (128, 4))), 1.02),
    "moe_unpermute": (lambda: (bf16(512, 2048), torch.randperm(512), torch.rand(128, 4)), 1.02),
    "moe_router": (lambda: (torch.randn(512, 256),), 2),
    "top_k_logits": (lambda: (torch.randn(2, 128256),), 2.05),
    "page_indices": (
        lambda: (torch.randint(99, (32, 8192), dtype=torch.int32), torch.randint(8193, (32,))),
        1.05,
    ),
    "jagged_to_padded": (make_ragged, 1.02),
    "unique_ids": (lambda: (7919 * torch.randint(2_000_000, (50_000,)),), 7),
    "bucket_counts": (
        lambda: (torch.randint(10**9, (100_000,)), torch.randint(10**9, (1023,)).msort()),
        1.52,
    ),
    # Most of this is its two tables of 100,000 nodes.
    "edge_softmax": (
        lambda: (torch.randn(20_000, 8), torch.randint(1000, (20_000,)).msort()),
        12.3,
    ),
    "embedding_bags": (make_bags, 0.7),
}


@pytest.mark.parametrize("name", INPUTS)
def test_passes_over_memory(name, tmp_path):
    torch.manual_seed(0)
    (make, most), workload, source = INPUTS[name], WORKLOADS[name], tmp_path / "kernels.mlir"
    inputs = make()
    text = td.torch.export(workload.fn, inputs, target="gpu-sim", fallback=False).mlir
    source.write_text(f"module attributes {{{CHIP}}} {{\n{text}}}")
    arrays = [(x.view(torch.uint16) if x.dtype is torch.bfloat16 else x).numpy() for x in inputs]
    launches = profile_source(source, arrays)
    least = workload.min_bytes(inputs, as_tuple(workload.fn(*inputs)))
    assert 32 * total(launches, "needed") <= most * least
    assert total(launches, "spilled") == 0


def test_a_dispatch_and_its_inverse_are_one_graph():
    def round_trip(tokens, experts, gates):
        grouped, order, sizes = moe_permute(tokens, experts)
        return moe_unpermute(grouped * 2, order, gates), sizes

    def make():
        return torch.randn(300, 16), torch.randint(64, (300, 4)), torch.rand(300, 4)

    text = td.torch.export(round_trip, make(), target="gpu-sim", fallback=False).mlir
    function = td.compile(text, "gpu-sim")
    with td.bounded(), td.graphs():
        for inputs in (make(), make(), make()):
            torch.testing.assert_close(tuple(function(*inputs)[:2]), round_trip(*inputs))
    assert (function.statistics.graphs_built, function.statistics.graph_launches) == (1, 3)
