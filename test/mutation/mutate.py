"""Breaks one rule at a time, rebuilds, and expects the tests to notice.

    .venv/bin/python test/mutation/mutate.py [name]...

It edits the checkout, and puts each file back.
"""

import functools
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
LIT = ("ctest", "--test-dir", "build", "-R", "lit", "--output-on-failure")
UNIT = ("build/bin/td-unittests",)
FAILURE = re.compile(r"^(?:FAILED|FAIL: TensorDialect ::|\[  FAILED  \]) (\S+)", re.MULTILINE)


def corpus(name, *options):
    pytest = ("env", "TD_SWEEPS=all", sys.executable, "-m", "pytest", "-xq")
    return (*pytest, f"test/corpus/test_{name}.py", *options)


@dataclass
class Mutation:
    name: str
    path: str
    old: str
    new: str
    # The tests that should notice.
    tests: tuple


MUTATIONS = [
    Mutation(
        "view-rule",
        "lib/Dialect/Analysis/Placement.cpp",
        "return share(view, exists);",
        "return share(view);",
        corpus("reshape"),
    ),
    Mutation(
        "contiguous-offset",
        "lib/Dialect/Analysis/Placement.cpp",
        "placement.view.offset = source.offset;",
        "",
        corpus("views"),
    ),
    Mutation(
        "returned-copy",
        "lib/Dialect/Canonicalize/CopyElision.cpp",
        "escapes.get(source.root) == 0;",
        "true;",
        LIT,
    ),
    Mutation(
        "result-in-a-slice",
        "lib/Conversion/TDToLinalg/Bridges.cpp",
        "if (mayBeWritableView(use->get()))",
        "if (mayBeWritableView(use->get()) && tensors.empty())",
        corpus("in_place"),
    ),
    Mutation(
        "negative-repeat",
        "lib/Dialect/Canonicalize/CopyElision.cpp",
        "(size != 1 || !isProved(isAtMost(0, repeat)))",
        "size != 1",
        LIT,
    ),
    Mutation(
        "row-alignment",
        "lib/Codegen/GPU/Builder/RowAccess.cpp",
        "return both(wide, operand.buffer.layout.hasAlignedRows(",
        "return either(wide, wide * operand.buffer.layout.hasAlignedRows(",
        corpus("tile", "-k", "within_a_vector"),
    ),
    Mutation(
        "whole-vectors",
        "lib/Codegen/GPU/Builder/RowAccess.cpp",
        "nest.rank() == 1 ? 1 : isMultipleOf(nest.extents.back(), lanes);",
        "1;",
        corpus("tile", "-k", "within_a_vector"),
    ),
    Mutation(
        "staged-barrier",
        "lib/Codegen/GPU/Loops/Staged.cpp",
        "k.barrier();\n\n    column =",
        "column =",
        corpus("transpose"),
    ),
    Mutation(
        "reduce-barrier",
        "lib/Codegen/GPU/Loops/Reduce.cpp",
        "k.barrier();\n          return {sums.combine",
        "return {sums.combine",
        corpus("indexing", "-k", "reductions"),
    ),
    Mutation(
        "tile-bound",
        "lib/Codegen/GPU/Loops/Staged.cpp",
        "return (across < numAcross) & (along < numAlong);",
        "return across < numAcross;",
        corpus("transpose"),
    ),
    Mutation(
        "index-bound",
        "lib/Conversion/TDToLinalg/Families/Indexing.cpp",
        "CmpIPredicate::ult, wrapped, size",
        "CmpIPredicate::ule, wrapped, size",
        corpus("kernel_errors"),
    ),
    Mutation(
        "nan-is-set",
        "lib/Conversion/TDToLinalg/Fusion/IsNonzero.cpp",
        "CmpFPredicate::UNE",
        "CmpFPredicate::ONE",
        corpus("nonzero"),
    ),
    Mutation(
        "capacity",
        "lib/Conversion/TDToLinalg/Families/Counts.cpp",
        "counts[op] = arith::MinSIOp::create(host, counts[op], op.getCapacity());",
        "",
        UNIT,
    ),
    Mutation(
        "32-bit-index",
        "lib/Codegen/Builder/KernelBuilder.cpp",
        "(int64_t{1} << 31) - (int64_t{1} << 16)",
        "int64_t{1} << 40",
        corpus("kernels", "-k", "32_bit"),
    ),
    Mutation(
        "stride-guard",
        "lib/Runtime/Guard.cpp",
        "tensor.sizes[d] != 1 && expected",
        "tensor.sizes[d] > 2 && expected",
        UNIT,
    ),
    Mutation(
        "wait-in-a-destructor",
        "lib/Runtime/Cuda/Device.cpp",
        "context->bury(std::move(remains), std::move(calls));",
        "context->enterRelaxed()->ctxSynchronize();",
        UNIT,
    ),
    Mutation(
        "early-unload",
        "lib/Runtime/Cuda/Device.cpp",
        "calls.push_back(std::move(last));",
        "last.reset();",
        UNIT,
    ),
    Mutation(
        "result-from-our-pool",
        "lib/Runtime/Outputs.cpp",
        "allocator = options.pool;",
        "allocator = nullptr;",
        UNIT,
    ),
    Mutation(
        "look-back-window",
        "lib/Codegen/GPU/Selection/SinglePass.cpp",
        "k.thread > running.countTrailingZeros()",
        "k.thread > running.countTrailingZeros() + 1",
        corpus("gpu_selection", "-k", "single_pass"),
    ),
]


def run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def build():
    done = run("ninja", "-C", "build", "tensor-opt", "tensor-run", "tensor-compile", "td-unittests")
    if done.returncode != 0:
        raise SystemExit(done.stdout)


@functools.cache
def require_passing(tests):
    build()
    if (done := run(*tests)).returncode != 0:
        raise SystemExit(f"these tests fail without a mutation:\n{done.stdout}")


def find_failure(mutation):
    """The first test that fails, or None."""
    path = ROOT / mutation.path
    original = path.read_text()
    if original.count(mutation.old) != 1:
        raise SystemExit(f"{mutation.name}: its text is not in {mutation.path} exactly once")
    require_passing(mutation.tests)
    try:
        path.write_text(original.replace(mutation.old, mutation.new))
        build()
        done = run(*mutation.tests)
        found = FAILURE.search(done.stdout)
        return found[1] if found and done.returncode != 0 else None
    finally:
        path.write_text(original)


def main():
    missed = 0
    for mutation in MUTATIONS:
        if sys.argv[1:] and mutation.name not in sys.argv[1:]:
            continue
        failure = find_failure(mutation)
        missed += failure is None
        print(f"{mutation.name}:", f"caught by {failure}" if failure else "MISSED", flush=True)
    build()
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
