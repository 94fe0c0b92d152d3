"""Each folder of C++ includes only itself and the folders below it."""

import re
from collections import Counter

from machine import ROOT

# The lowest first. A public header counts for the folder of the same name under lib/.
ORDER = """
    Support ABI Symbolic
    Dialect/IR Dialect/Analysis Dialect/Canonicalize Dialect/Registration Dialect/Transforms
    Dialect/Fusion
    Target Kernel Conversion
    Codegen/Builder Codegen/Linalg Codegen/Loops Codegen/Patterns Codegen/Rows Codegen/Sorts
    Codegen/Schedule
    Codegen/CPU/Builder Codegen/CPU/Loops Codegen/CPU/Reductions Codegen/CPU/Selection
    Codegen/CPU/Routing Codegen/CPU
    Codegen/GPU/Builder Codegen/GPU/Loops Codegen/GPU/Selection Codegen/GPU/Sorts
    Codegen/GPU/Waits Codegen/GPU
    Conversion/ToTD Conversion/ToTD/Structured
    Conversion/TDToLinalg/Fusion Conversion/TDToLinalg/Families
    Conversion/TDToLinalg Conversion/Bufferize Conversion/SCFToCF Conversion/Checks
    Conversion/Expand Conversion/GPUToNVVM Conversion/HostToLLVM Pipelines
    include/Runtime Runtime/Memory Runtime/Sort Runtime Runtime/Cpu Runtime/Cuda
    Execution/Cache Execution Execution/Manifest Simulator/Interpreter Simulator
    CAPI CAPI/Compiler CAPI/RuntimeOnly TensorDialect-c CAPI/Dialect
"""
LAYERS = ORDER.split()
SOURCES = [
    path
    for folder in ("include", "lib")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".h", ".cpp")
]


def find_layer(name):
    """`name` is a path as an `#include` has it."""
    folder = name.rpartition("/")[0]
    if folder == "TensorDialect/Runtime":
        return "include/Runtime"
    return folder.removeprefix("TensorDialect/")


def find_includes(path):
    return re.findall(r'^#include "(.*)"', path.read_text(), re.M)


def test_includes_point_downward():
    upward = []
    for path in SOURCES:
        own = LAYERS.index(find_layer("/".join(path.relative_to(ROOT).parts[1:])))
        for name in find_includes(path):
            if not name.startswith(("mlir", "llvm")) and LAYERS.index(find_layer(name)) > own:
                upward.append(f"{path.relative_to(ROOT)} includes {name}")
    assert SOURCES
    assert upward == []


def test_the_runtime_includes_nothing_of_llvm():
    runtime = [path for path in SOURCES if {"Runtime", "ABI"} & set(path.relative_to(ROOT).parts)]
    assert runtime
    for path in runtime:
        for name in find_includes(path):
            assert re.match("(TensorDialect/)?(ABI|Runtime|Support)/", name), path


def test_folders_are_small():
    ((folder, count),) = Counter(path.parent for path in SOURCES).most_common(1)
    assert count <= 16, folder
