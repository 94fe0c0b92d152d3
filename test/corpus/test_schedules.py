"""Each schedule can be asked for, is then taken, and gives the right result."""

import re

import numpy as np
import pytest
from harness import assert_same_bits, execute, run, targets
from machine import BIN, project_file
from program import Program, random_array
from routing import random_boxes


def whole_numbers(p, shape):
    return p.argument(np.random.default_rng(0).integers(9, size=shape).astype(np.int32))


def tile(p):
    return p.tile(p.random([5, 64]), [3, 1])


def odd_rows(p):
    return p.clone(p.slice(p.random([5, 21]), 1, 1, 20, 1))


def narrow_parts(p):
    x = p.random([9, 3, 7])
    return p.concat([x, p.random([9, 3, 2]), p.slice(x, 2, 6, 0, -2)], 2)


def add_bias(p):
    x = whole_numbers(p, [7, 64])
    return p.elementwise("arith.addi", np.add, x, p.expand(whole_numbers(p, [64]), [7, 64]))


def transpose(p):
    return p.contiguous(p.permute(p.random([136, 152], "f16"), [1, 0]))


def pixels(p):
    return p.contiguous(p.permute(p.random([3, 64]), [1, 0]))


def reduce(p):
    return p.reduce("arith.addi", np.add, whole_numbers(p, [3, 500]), 1, 0)


def product(p):
    x, y = whole_numbers(p, [20, 40]), whole_numbers(p, [40, 50])
    start = whole_numbers(p, [20, 50])
    text = (
        f"linalg.matmul ins({x.name}, {y.name} : {x.type}, {y.type}) outs({start.name} : {{type}})"
    )
    return p.emit(text + " -> {type}", x.array @ y.array + start.array, x.element)


def center(p):
    x = whole_numbers(p, [3, 500])
    return p.add_broadcast(x, p.reduce("arith.addi", np.add, x, 1, 0), [0], 1)


def center_groups(p):
    x = whole_numbers(p, [40, 5, 3])
    return p.add_broadcast(x, p.reduce("arith.addi", np.add, x, (0, 2), 0), [1], 2)


def turn_and_reduce(p):
    x = whole_numbers(p, [32, 48])
    flat = p.reshape(x, [-1])
    turned = p.contiguous(p.permute(x, [1, 0]))
    p.output(turned)
    return p.reduce("arith.addi", np.add, flat, 0, 0)


def scan(p):
    return p.cumsum(whole_numbers(p, [3, 500]), 1)


def scan_columns(p):
    """Enough for several blocks to share them, and for some columns of a block to be idle."""
    return p.cumsum(whole_numbers(p, [700, 37]), 0)


def short_sums(p):
    return p.scatter(
        whole_numbers(p, [9]), [whole_numbers(p, [30])], [0], whole_numbers(p, [30]), True
    )


def scatter_rows(p):
    rows = whole_numbers(p, [30, 40])
    return p.scatter(whole_numbers(p, [9, 40]), [whole_numbers(p, [30])], [0], rows, True)


def select(p):
    return p.masked_select(p.random([9000]), p.argument(random_array([9000], "i1", 0.5)))


def top_k(p):
    values, order = p.sort(whole_numbers(p, [5, 70]), 1, descending=True, skip=2, take=9)
    p.output(order)
    return values


def suppress(p):
    groups = np.repeat([4, 2, 4, 1], [700, 1, 40, 90])
    return p.suppress(p.argument(random_boxes(len(groups), "f32")), p.argument(groups), 0.2)


def repeat(p):
    return p.gather(p.random([40]), [p.repeat_interleave(whole_numbers(p, [40]))], [0])


CASES = [
    *(("gpu-sim", name, tile) for name in ("stream", "stream_repeating", "stream_scalar")),
    ("gpu-sim", "stream_elements:loads=16", tile),
    ("gpu-sim", "stream_reusing:steps=2", add_bias),
    ("gpu-sim", "stream_realigned", odd_rows),
    ("gpu-sim", "interleaved:shared_bytes=2000", pixels),
    *(("gpu-sim", name, transpose) for name in ("staged", "staged_skewed", "staged_narrow")),
    ("gpu-sim", "staged_narrow", pixels),
    ("gpu-sim", "reduce:loads=1", reduce),
    *(("gpu-sim", name, center) for name in ("rows", "rows_elements", "rows_long:loads=1")),
    ("gpu-sim", "rows_long_elements", center),
    *((target, "rows_turning", turn_and_reduce) for target in ("gpu-sim", "cpu")),
    ("cpu", "rows_grouped:part_elements=1", center_groups),
    *(("cpu", name, center) for name in ("rows:stack_bytes=2048", "rows_long:part_elements=1")),
    *(("gpu-sim", name, scan) for name in ("scan", "scan_by_thread")),
    *((target, "scan", scan_columns) for target in ("gpu-sim", "cpu")),
    *(("gpu-sim", name, select) for name in ("select", "select_one_block", "select_single_pass")),
    *(("cpu", name, tile) for name in ("stream:piece_bytes=1024", "stream_strided")),
    ("cpu", "interleaved:vector_bytes=64", pixels),
    *(("cpu", "stream_shuffled", build) for build in (pixels, odd_rows, tile)),
    ("cpu", "stream_packed", odd_rows),
    ("cpu", "stream_planes", narrow_parts),
    ("cpu", "staged:run_bytes=64:rows=16", transpose),
    ("cpu", "reduce:part_elements=1", reduce),
    ("gpu-sim", "product", product),
    ("cpu", "product:rows=6:column_bytes=64:depth=16", product),
    ("cpu", "scan:part_elements=1", scan),
    ("cpu", "scatter:piece_bytes=64", scatter_rows),
    *(("cpu", "in_order", build) for build in (scatter_rows, short_sums)),
    ("cpu", "select:ranks=8", select),
    *(("gpu-sim", name, top_k) for name in ("rank_in_warp", "sort_in_block", "rank_by_digits")),
    *((target, "sort", top_k) for target in ("gpu-sim", "cpu")),
    *((target, "scatter_private", short_sums) for target in ("gpu-sim", "cpu")),
    *(("gpu-sim", "scatter_runs:steps=2", build) for build in (scatter_rows, short_sums)),
    *(("cpu", "scatter_owned", build) for build in (scatter_rows, short_sums)),
    ("cpu", "stream_runs", repeat),
    *((target, "suppress", suppress) for target in ("gpu-sim", "cpu")),
]


def compile_with(source, target, *flags):
    emit = "--emit=llvm" if target == "cpu" else "--emit=gpu"
    return run(BIN / "tensor-compile", source, emit, "--remarks-filter=td-schedule", *flags)


@pytest.mark.parametrize(("simulated", "schedule", "build"), CASES)
def test_requested_schedule(tmp_path, simulated, schedule, build):
    p = Program()
    p.output(build(p))
    source = tmp_path / "program.mlir"
    source.write_text(p.text())
    name = schedule.partition(":")[0]
    flags = [f"--schedule={schedule}", *["--bounded"] * (name == "select_single_pass")]
    remarks = compile_with(source, simulated, *flags).stderr
    assert re.search(rf'Chosen="{name}( \([^)]*\))? as requested', remarks), remarks
    for target in targets():
        for count in {1, len(flags)}:
            arrays, _ = execute(source, p.inputs, len(p.results), tmp_path, target, *flags[:count])
            for array, result in zip(arrays, p.results, strict=True):
                assert_same_bits(array, result.array)


def test_each_schedule_is_documented_and_has_a_case(tmp_path):
    source = tmp_path / "empty.mlir"
    source.touch()
    error = compile_with(source, "cpu", "--schedule=none").stderr
    names = set(re.search("the schedules are (.*)", error)[1].split(", "))
    assert names == {schedule.partition(":")[0] for _, schedule, _ in CASES}
    table = project_file("docs/schedules.md").read_text().partition("| schedule |")[2]
    assert names == set(re.findall(r"^\| `(\w+)` \|", table.partition("\n\n")[0], re.M))
