"""What the GPU kernels of the workloads cost, as `tensor-run --profile` counts it."""

import functools

import machine
import numpy as np
import pytest
from profiles import ENOUGH_IN_FLIGHT, in_flight, profile_source, total

pytestmark = machine.needs_target("gpu-sim")

# Small, but with enough blocks that their edges count little.
MOVES = {
    "tile_2d": [((256, 1024), "f4")],
    "tile_narrow_rows": [((20_003, 3), "f2")],
    "transpose_f32": [((512, 512), "f4")],
    "transpose_u8": [((1024, 1024), "u1")],
    "transpose_odd_f16": [((4095, 2049), "f2")],
    "nchw_to_nhwc": [((1, 256, 56, 56), "f2")],
    "image_to_planar": [((3, 224, 224, 3), "u1")],
    "merge_heads": [((2, 32, 128, 64), "u2")],
    "kv_append_repeat": [((1, 8, 512, 128), "u2"), ((1, 8, 1, 128), "u2")],
    "rope": [((1, 256, 32, 128), "u2"), ((256, 64), "u2"), ((256, 64), "u2")],
    "qkv_split": [((1, 1024, 3, 12, 64), "f2")],
    "swin_shift_partition": [((2, 56, 56, 96), "f2")],
    "pixel_shuffle_u8": [((2, 48, 9, 960), "f4")],
}


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def flags(density, *shape):
    return np.random.default_rng(0).random(shape) < density


def bf16(*shape):
    return np.zeros(shape, np.uint16)


# They keep as much as those of the benchmark do.
SELECTIONS = {
    "nonzero_sparse": lambda: [flags(0.01, 96 * 8192)],
    "nonzero_dense": lambda: [flags(0.5, 96 * 8192)],
    "nonzero_threshold_2d": lambda: [normal(96, 8192)],
    "nonzero_4d": lambda: [flags(0.05, 2, 96, 16, 250)],
    "select_positive": lambda: [normal(96 * 8192)],
    "score_threshold_decode": lambda: [normal(5000, 91) - 6.03, normal(5000, 4), normal(5000, 4)],
    "bert_unpad": lambda: [bf16(2, 512, 1024), np.int64(np.arange(512) < [[100], [400]])],
    "moe_dispatch": lambda: [bf16(64, 4096), np.arange(128).reshape(64, 2) % 8, bf16(64, 2)],
    "image_token_merge": lambda: [
        bf16(2, 32, 4096),
        np.where(flags(0.3, 2, 32), 32000, 5),
        bf16(64, 4096),
    ],
    "point_range_filter": lambda: [
        normal(100_000, 5) * 40,
        np.full(3, -51.2, "f4"),
        np.full(3, 51.2, "f4"),
    ],
}


@functools.cache
def profile(name, *options):
    inputs = [np.zeros(*pair) for pair in MOVES[name]] if name in MOVES else SELECTIONS[name]()
    stem = "nonzero_mask" if name in ("nonzero_sparse", "nonzero_dense") else name
    return profile_source(machine.project_file(f"examples/workloads/{stem}.mlir"), inputs, *options)


@pytest.mark.parametrize("name", MOVES)
def test_move_workloads(name):
    for launch in profile(name):
        assert int(launch["requested"]) <= 1.15 * int(launch["needed"])
        assert int(launch["conflict"]) <= 2
        assert int(launch["spilled"]) == 0
        # An H200 issues 0.2 instructions in the time in which it moves a byte.
        assert float(launch["instr/byte"]) < 0.2
    check_loads_in_flight(name)


@pytest.mark.parametrize("name", SELECTIONS)
def test_select_workloads(name):
    assert total(profile(name), "spilled") == 0
    check_loads_in_flight(name)


def check_loads_in_flight(name):
    """A kernel is large if it moves a tenth of its workload's bytes."""
    launches = profile(name)
    for launch in launches:
        if 10 * int(launch["needed"]) >= total(launches, "needed"):
            assert in_flight(launch) >= ENOUGH_IN_FLIGHT


@pytest.mark.parametrize("name", ["bert_unpad", "image_token_merge"])
def test_gathered_rows_move_in_wide_accesses(name):
    launch = profile(name)[-1]
    assert int(launch["requested"]) <= 1.15 * int(launch["needed"])


@pytest.mark.parametrize("name", ["nonzero_sparse", "nonzero_threshold_2d", "select_positive"])
def test_a_selection_fills_the_multiprocessors_in_whole_waves(name):
    for launch in profile(name):
        assert (launch["occupancy"], launch["waves"]) in [("100%", "3.00"), ("75%", "4.00")]


def test_a_dense_selection_with_known_room_needs_its_values_once():
    sectors = SELECTIONS["select_positive"]()[0].nbytes / 32
    assert total(profile("select_positive"), "needed") > 2.5 * sectors
    launches = profile("select_positive", "--bounded")
    assert total(launches, "needed") < 1.52 * sectors
    assert in_flight(max(launches, key=lambda x: int(x["needed"]))) >= ENOUGH_IN_FLIGHT


CHASE = """module attributes {gpu.container_module} {
  gpu.module @own {
    gpu.func @chase(%x: memref<1024xindex>, %out: memref<256xindex>) kernel {
      %c256 = arith.constant 256 : index
      %thread = gpu.thread_id x
      %a = memref.load %x[%thread] : memref<1024xindex>
      %next = arith.addi %START, %c256 : index
      %b = memref.load %x[%next] : memref<1024xindex>
      %sum = arith.addi %a, %b : index
      memref.store %sum, %out[%thread] : memref<256xindex>
      gpu.return
    }
  }
  func.func @main(%x: memref<1024xindex>) -> memref<256xindex> {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c256 = arith.constant 256 : index
    %out = memref.alloc() : memref<256xindex>
    gpu.launch_func @own::@chase blocks in (%c4, %c1, %c1) threads in (%c256, %c1, %c1)
      args(%x : memref<1024xindex>, %out : memref<256xindex>)
    return %out : memref<256xindex>
  }
}"""


@pytest.mark.parametrize(("start", "loads"), [("thread", 2), ("a", 1)])
def test_only_independent_loads_are_in_flight_together(start, loads, tmp_path):
    source = tmp_path / "chase.mlir"
    source.write_text(CHASE.replace("START", start))
    (launch,) = profile_source(source, [np.arange(1024)])
    # A multiprocessor holds 2,048 threads, in 8 of these blocks.
    assert (in_flight(launch), launch["waves"]) == (loads * 8 * 2048, "0.50")
