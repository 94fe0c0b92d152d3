"""The programs of examples/workloads, and others of their kinds: results and kernel counts."""

import re

import harness
import machine
import numpy as np
import pytest
from program import Program

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def pixels(*shape):
    return RNG.integers(0, 256, shape, dtype=np.uint8)


def to_bf16(x):
    """Rounds to nearest, ties to even, and gives the bits."""
    bits = x.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bf16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def bf16(*shape):
    return to_bf16(normal(*shape))


def kv_append_repeat(cache, new):
    kv = np.concatenate([cache, new], 2)
    return kv, np.repeat(kv, 4, 1)


def rope(q, cos, sin):
    def times(x, y):
        return from_bf16(to_bf16(from_bf16(x) * from_bf16(y)))

    a, b = np.split(q.transpose(0, 2, 1, 3), 2, -1)
    return to_bf16(
        np.concatenate([times(a, cos) - times(b, sin), times(b, cos) + times(a, sin)], -1)
    )


def swin_shift_partition(x):
    grid = np.roll(x, (-3, -3), (1, 2)).reshape(-1, 8, 7, 8, 7, 96)
    return grid.swapaxes(2, 3).reshape(-1, 49, 96)


def pixel_shuffle_u8(x):
    batch, _, rows, columns = x.shape
    split = x.reshape(batch, 3, 4, 4, rows, columns).transpose(0, 4, 2, 5, 3, 1)
    return (split.reshape(batch, 4 * rows, 4 * columns, 3).clip(0, 1) * 255).astype(np.uint8)


def anchor_grid(xs, ys, base):
    points = np.stack([np.tile(xs, len(ys)), np.repeat(ys, len(xs))], 1)
    return (np.tile(points, (1, 2))[:, None] + base).reshape(-1, 4)


def score_threshold_decode(logits, deltas, anchors):
    p = 1 / (1 + np.exp(-logits))
    hit = np.argwhere(p > 0.05)
    d, a = deltas[hit[:, 0]], anchors[hit[:, 0]]
    centre = a[:, :2] + d[:, :2] * a[:, 2:]
    half = np.exp(d[:, 2:].clip(max=4)) * a[:, 2:] / 2
    return hit, p[p > 0.05], np.concatenate([centre - half, centre + half], 1)


def bert_unpad(x, valid):
    return x[valid != 0], np.flatnonzero(valid), valid.sum(1).cumsum().astype(np.int32)


def moe_dispatch(x, experts, weights):
    hits = [np.nonzero(experts == e) for e in range(8)]
    return tuple(part for hit in hits for part in (x[hit[0]], hit[0], weights[hit]))


def image_token_merge(text, ids, image):
    merged = text.copy()
    merged[ids == 32000] = image[: (ids == 32000).sum()]
    return merged


def point_range_filter(points, lo, hi):
    kept = points[((points[:, :3] >= lo) & (points[:, :3] < hi)).all(1)]
    return kept, np.floor((kept[:, :3] - lo) * 5).astype(np.int32)


MOVE, SELECT = (1, 0), (2, 1)
# These results need exp, whose last bits differ between libraries.
INEXACT = {"score_threshold_decode": [1, 2]}
# The inputs, the reference, and the kernels and host waits.
WORKLOADS = {
    "tile_2d": ([normal(5, 1024)], lambda x: np.tile(x, (4, 4)), MOVE),
    "tile_narrow_rows": ([normal(111, 3, dtype="f2")], lambda x: np.tile(x, (1, 11)), MOVE),
    "transpose_f32": ([normal(37, 45)], np.transpose, MOVE),
    "transpose_u8": ([pixels(67, 131)], np.transpose, MOVE),
    "transpose_odd_f16": ([normal(33, 35, dtype="f2")], np.transpose, MOVE),
    "nchw_to_nhwc": ([normal(1, 256, 56, 56, dtype="f2")], lambda x: x.transpose(0, 2, 3, 1), MOVE),
    "image_to_planar": (
        [pixels(1, 224, 224, 3)],
        lambda x: (x.transpose(0, 3, 1, 2) / np.float32(255)).astype("f2"),
        MOVE,
    ),
    "merge_heads": ([bf16(2, 32, 5, 64)], lambda x: x.swapaxes(1, 2).reshape(2, 5, -1), MOVE),
    "kv_append_repeat": ([bf16(2, 8, 5, 128), bf16(2, 8, 1, 128)], kv_append_repeat, (2, 0)),
    "rope": ([bf16(2, 5, 32, 128), bf16(5, 64), bf16(5, 64)], rope, MOVE),
    "qkv_split": (
        [normal(1, 1024, 3, 12, 64, dtype="f2")],
        lambda x: tuple(x.transpose(2, 0, 3, 1, 4)),
        MOVE,
    ),
    "swin_shift_partition": ([normal(2, 56, 56, 96, dtype="f2")], swin_shift_partition, MOVE),
    "pixel_shuffle_u8": ([normal(2, 48, 2, 960)], pixel_shuffle_u8, MOVE),
    "anchor_grid": ([normal(168), normal(100), normal(9, 4)], anchor_grid, MOVE),
    "nonzero_mask": ([normal(10_001) > 0], np.argwhere, SELECT),
    "nonzero_4d": ([normal(2, 96, 3, 250) > 1.6], np.argwhere, SELECT),
    "nonzero_threshold_2d": ([normal(5, 8192)], lambda x: np.argwhere(x > 1.2816), SELECT),
    "select_positive": ([normal(40_001)], lambda x: x[x > 0], SELECT),
    "box_filter": ([normal(8400), normal(8400, 4)], lambda s, b: (s[s > 0.9], b[s > 0.9]), SELECT),
    "score_threshold_decode": (
        [normal(300, 91) - 4, normal(300, 4) / 5, normal(300, 4) + 9],
        score_threshold_decode,
        SELECT,
    ),
    "bert_unpad": (
        [bf16(3, 21, 1024), np.int64(np.arange(21) < [[4], [21], [9]])],
        bert_unpad,
        (5, 1),
    ),
    "moe_dispatch": (
        [bf16(20, 4096), RNG.integers(0, 7, (20, 2)), bf16(20, 2)],
        moe_dispatch,
        (3, 1),
    ),
    "image_token_merge": (
        [bf16(2, 9, 4096), RNG.choice([5, 32000], (2, 9)), bf16(18, 4096)],
        image_token_merge,
        (2, 0),
    ),
    "point_range_filter": (
        [normal(20_000, 5) * 40, np.full(3, -51.2, "f4"), np.full(3, 51.2, "f4")],
        point_range_filter,
        SELECT,
    ),
}


def count(source, *passes):
    done = harness.run(harness.BIN / "tensor-opt", source, "--td-optimize", *passes, "--td-report")
    return tuple(map(int, re.search(r"kernels (\d+), host waits (\d+)", done.stderr).groups()))


def find_source(name):
    return machine.project_file("examples/workloads") / f"{name}.mlir"


def test_every_example_is_tested():
    assert {path.stem for path in find_source("any").parent.iterdir()} == set(WORKLOADS)


@pytest.mark.parametrize("name", WORKLOADS)
def test_results(name, target, tmp_path):
    inputs, reference, _ = WORKLOADS[name]
    expected = reference(*inputs)
    expected = expected if isinstance(expected, tuple) else (expected,)
    waits = WORKLOADS[name][2][1]
    for flags in [[], ["--no-optimize"]] + [["--bounded"], ["--bounded", "--no-optimize"]] * waits:
        arrays, _ = harness.execute(
            find_source(name), inputs, len(expected), tmp_path, target, *flags
        )
        for number, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
            if number in INEXACT.get(name, []):
                np.testing.assert_allclose(array, wanted, rtol=1e-6, atol=1e-5, strict=True)
                continue
            # Bytes that no input has a type for come back signed.
            harness.assert_same_bits(
                array.view(np.uint8) if array.dtype == np.int8 else array, wanted
            )


@pytest.mark.parametrize("name", WORKLOADS)
def test_kernels(name, tmp_path):
    assert count(find_source(name)) == WORKLOADS[name][2]
    assert count(find_source(name), "--td-bound", "--td-fuse")[1] == 0
    bounded = WORKLOADS[name][2][1] > 0
    harness.assert_assembles(find_source(name), tmp_path, bounded, on_each_chip=True)


def channel_shuffle(p):
    x = p.random([2, 12, 5, 8], "f16")
    joined = p.concat([x, p.slice(x, 3, -1, -9, -1)], 1)
    groups = p.permute(p.reshape(joined, [-1, 2, 12, 5, 8]), [0, 2, 1, 3, 4])
    p.output(p.reshape(groups, [-1, 24, 5, 8], "copy"))


def pad_into_patches(p):
    padded = p.pad(p.random([2, 30, 29, 16], "i16"), [0, 1, 2, 0], [0, 1, 1, 0], 0)
    p.output(p.clone(p.permute(p.reshape(padded, [-1, 4, 8, 4, 8, 16]), [0, 1, 3, 2, 4, 5])))


def cache_update_and_flip(p):
    updated = p.insert(p.random([4, 1, 32], "i32"), p.random([4, 9, 32], "i32"), [0, p.index(5), 0])
    p.output(p.convert("arith.trunci", p.slice(updated, 1, -1, -99, -1), "i16"))


def differences_of_a_roll(p):
    x = p.random([40, 70], "i32")
    p.output(p.elementwise("arith.subi", np.subtract, x, p.roll(p.roll(x, 1, 0), 1, 1)))


def two_casts_of_one_transposition(p):
    turned = p.permute(p.random([64, 48], "i32"), [1, 0])
    p.output(p.convert("arith.trunci", turned, "i8"), p.convert("arith.extsi", turned, "i64"))


def any_coordinate_is_set(p):
    points = p.permute(p.argument(np.int32(normal(3, 9000) > 1)), [1, 0])
    columns = [p.slice(points, 1, d, d + 1, 1) for d in range(3)]
    either = p.elementwise("arith.ori", np.bitwise_or, *columns[:2])
    p.output(p.nonzero(p.elementwise("arith.ori", np.bitwise_or, either, columns[2])))


def embedding_plus_positions(p):
    table, ids = p.random([50, 64], "i32"), p.argument(RNG.integers(0, 50, (3, 20)))
    rows = p.gather(table, [ids], [0])
    p.output(p.convert("arith.trunci", p.elementwise("arith.addi", np.add, rows, rows), "i16"))


def edges_of_a_graph(p):
    adjacency, features = p.random([150, 150], "i8", 0.05), p.random([150, 2], "i32")
    ends = [p.gather(features, [side], [0]) for side in p.columns(p.nonzero(adjacency))]
    p.output(p.elementwise("arith.subi", np.subtract, *ends), p.masked_select(adjacency, adjacency))


def labelled_tokens(p):
    labels, logits = p.random([4, 50], "i64", 0.2), p.random([4, 50, 512], "f16")
    p.output(p.select_rows(logits, labels), p.masked_select(labels, labels))


def two_filters_joined(p):
    parts = [p.random([n, 3], "i16") for n in (30_000, 700)]
    kept = [p.select_rows(x, p.random(x.array.shape[:1], "i1", 0.3)) for x in parts]
    p.output(p.concat(kept, 0))


def offsets_of_a_histogram(p):
    bins, ids = p.argument(np.zeros(40, np.int64)), p.argument(RNG.integers(0, 40, 999))
    counts = p.scatter(bins, [ids], [0], p.argument(np.array(1)), accumulate=True)
    p.output(p.convert("arith.trunci", p.cumsum(counts, 0), "i32"))


@pytest.mark.parametrize(
    ("build", "counts"),
    [
        (channel_shuffle, MOVE),
        (pad_into_patches, MOVE),
        (cache_update_and_flip, MOVE),
        (differences_of_a_roll, MOVE),
        (two_casts_of_one_transposition, MOVE),
        (any_coordinate_is_set, SELECT),
        (embedding_plus_positions, MOVE),
        (edges_of_a_graph, SELECT),
        (labelled_tokens, (3, 1)),
        (two_filters_joined, SELECT),
        (offsets_of_a_histogram, (3, 0)),
    ],
)
@pytest.mark.parametrize("dynamic", [False, "batch", True])
@pytest.mark.sweep
def test_other_programs(check, tmp_path, build, counts, dynamic):
    # Static types would state the count of a selection.
    p = Program(dynamic or ("batch" if build in (edges_of_a_graph, two_filters_joined) else False))
    build(p)
    # Constants in a reshape say nothing of how it divides sizes that are all unknown.
    if dynamic is True and build in (channel_shuffle, pad_into_patches):
        counts = (2, 0)
    check(p)
    kernels, waits = count(tmp_path / "program.mlir")
    # A mask that is known to be small saves a kernel; rows of unknown width cost one.
    if (build, dynamic) in [
        (any_coordinate_is_set, False),
        (any_coordinate_is_set, "batch"),
        (labelled_tokens, False),
    ]:
        kernels += 1
    if build in (edges_of_a_graph, two_filters_joined) and dynamic is True:
        kernels -= 1
    assert (kernels, waits) == counts


def test_nonzero_used_for_its_size_only_counts(check, tmp_path):
    p = Program(dynamic=True)
    found = p.size_of(p.nonzero(p.random([100, 90], density=0.01)), 0)
    p.output(p.expand(p.random([]), [found]))
    check(p)
    assert count(tmp_path / "program.mlir") == (1, 1)


def test_short_reduction_joins_a_predicate(check, tmp_path):
    p = Program()
    largest = p.reduce("arith.maxsi", np.maximum, p.argument(np.int32(normal(9000, 5))), 1, 0)
    p.output(p.nonzero(largest))
    check(p)
    assert count(tmp_path / "program.mlir") == (1, 1)
