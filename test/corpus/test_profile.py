"""What the GPU kernels of the move workloads cost, as `tensor-run --profile` counts it."""

import harness
import numpy as np
import pytest

# Small, but with enough blocks that their edges count little.
SIZES = {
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


def profile(source, inputs, directory):
    """A row for each launch."""
    printed = harness.succeed(
        harness.BIN / "tensor-run",
        source,
        "--profile",
        *harness.save_inputs(inputs, directory),
        *(
            f"--output={directory}/{n}.npy"
            for n in range(source.read_text().rpartition("return")[2].count("%"))
        ),
    )

    titles, *rows = map(str.split, printed.splitlines())
    return [dict(zip(titles, row, strict=True)) for row in rows]


@pytest.mark.parametrize("name", SIZES)
def test_move_workloads(name, tmp_path):
    inputs = [np.zeros(shape, dtype) for shape, dtype in SIZES[name]]
    launches = profile(harness.ROOT / f"examples/workloads/{name}.mlir", inputs, tmp_path)
    assert launches
    for launch in launches:
        assert int(launch["requested"]) <= 1.15 * int(launch["needed"])
        assert int(launch["conflict"]) <= 2
        assert int(launch["spilled"]) == 0
        # An H200 issues 0.2 instructions in the time in which it moves a byte.
        assert float(launch["instr/byte"]) < 0.2


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("bert_unpad", [np.zeros((2, 64, 1024), "u2"), np.ones((2, 64), "i8")]),
        (
            "image_token_merge",
            [np.zeros((2, 32, 4096), "u2"), np.full((2, 32), 32000), np.zeros((64, 4096), "u2")],
        ),
    ],
)
def test_gathered_rows_move_in_wide_accesses(name, inputs, tmp_path):
    launch = profile(harness.ROOT / f"examples/workloads/{name}.mlir", inputs, tmp_path)[-1]
    assert int(launch["requested"]) <= 1.15 * int(launch["needed"])
