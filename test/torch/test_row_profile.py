"""What the GPU kernels of the rows and the updates cost, as `tensor-run --profile` counts it."""

import machine
import pytest
import tensor_dialect as td
import torch
from profiles import ENOUGH_IN_FLIGHT, in_flight, profile_source
from workloads import WORKLOADS

pytestmark = machine.needs_target("gpu-sim")
CHIP = 'td.gpu = {name = "sm_90", multiprocessors = 1}'


def normal(*shape):
    return torch.randn(shape)


def bf16(*shape):
    return normal(*shape).bfloat16()


# The rows have the benchmark's lengths.
INPUTS = {
    "add_rms_norm": lambda: (bf16(64, 4096), bf16(64, 4096), bf16(4096)),
    "channels_last_norm": lambda: (normal(1, 96, 56, 56), normal(96), normal(96)),
    "masked_softmax": lambda: (normal(2, 1, 256, 512), torch.rand(2, 1, 1, 512) < 0.1),
    "group_quantize_fp8": lambda: (bf16(64, 7168),),
    "cast_transpose_fp8": lambda: (bf16(512, 1024),),
    "paged_cache_write": lambda: (
        bf16(64, 16, 8, 128),
        bf16(256, 3, 8, 128),
        torch.randperm(1024)[:256],
    ),
    "repetition_penalty": lambda: (normal(8, 151936), torch.randint(151936, (8, 2048))),
}


@pytest.mark.parametrize("name", INPUTS)
def test_workloads(name, tmp_path):
    inputs, source = INPUTS[name](), tmp_path / "kernels.mlir"
    text = td.torch.export(WORKLOADS[name].fn, inputs, target="gpu-sim", fallback=False).mlir
    source.write_text(f"module attributes {{{CHIP}}} {{\n{text}}}")
    arrays = [(x.view(torch.uint16) if x.dtype is torch.bfloat16 else x).numpy() for x in inputs]
    for launch in profile_source(source, arrays):
        assert int(launch["requested"]) <= 1.15 * int(launch["needed"])
        assert int(launch["spilled"]) == 0
        assert in_flight(launch) >= ENOUGH_IN_FLIGHT
