"""The CMake package, installed and moved, and the example that is built against it."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def succeed(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_outside_compiler(tmp_path):
    succeed("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    for file in prefix.glob("lib*/cmake/TensorDialect/*"):
        assert str(ROOT) not in file.read_text()
    compiler = re.search(
        r"CMAKE_CXX_COMPILER:\w+=(.*)", (ROOT / "build/CMakeCache.txt").read_text()
    )
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={compiler[1]}"]
    succeed(
        "cmake", "-GNinja", "-S", ROOT / "examples/embedding", "-B", tmp_path / "build", *options
    )
    succeed("cmake", "--build", tmp_path / "build")
    assert succeed(tmp_path / "build/mirror") == "3 2 1 3 2 1 6 5 4 6 5 4\n"
    assert "td.tile" in succeed(prefix / "bin/tensor-opt", ROOT / "examples/demo.mlir")


def test_the_dialect_needs_no_gpu_code():
    for library in ("TDDialect", "TDTransforms"):
        needed = succeed("nm", "--undefined-only", "-C", ROOT / f"build/lib/lib{library}.a")
        assert "mlir::arith" in needed
        assert not re.search("mlir::(gpu|NVVM|LLVM)::|td::(cuda|runtime)", needed)
