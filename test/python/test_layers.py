"""Each part of the package imports only the parts below it. This reads the installed sources."""

import ast
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import tensor_dialect as td

ROOT = Path(td.__file__).parent
SOURCES = sorted(ROOT.rglob("*.py"))
# The parts of `tensor_dialect.torch`, lowest first. The subpackages are in the order of the data.
TORCH_LAYERS = [
    *("_failures", "_options", "_pickling"),
    *("_core", "_capture", "_passes", "_lowering", "converters", "_partition", "_launch"),
    *(
        "_picture",
        "_inductor",
        "_backend",
        "_export",
        "_between",
        "_compile",
        "_observe",
        "_explain",
        "__init__",
    ),
]


def find_imports(path):
    """The absolute names that a file imports, in functions too, each split at its dots."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def find_sources(folder):
    found = [path for path in SOURCES if ROOT / folder in path.parents]
    assert found
    return found


def test_the_ir_builder_needs_only_the_standard_library():
    for path in find_sources("_ir"):
        for name in find_imports(path):
            assert name[0] in sys.stdlib_module_names or name[:2] == ["tensor_dialect", "_ir"], path


def test_only_the_backend_imports_pytorch():
    for path in set(SOURCES) - set(find_sources("torch")):
        for name in find_imports(path):
            assert name[0] not in ("torch", "sympy"), path
            assert name[:2] != ["tensor_dialect", "torch"], path


def test_the_backend_imports_downward():
    for path in find_sources("torch"):
        layer = path.relative_to(ROOT / "torch").parts[0].removesuffix(".py")
        allowed = TORCH_LAYERS[: TORCH_LAYERS.index(layer) + 1]
        for name in find_imports(path):
            if name[:2] == ["tensor_dialect", "torch"]:
                assert name[2] in allowed, f"{path} imports {'.'.join(name)}, which is above it"


def test_the_array_front_ends_are_apart():
    for folder, other in (("_jit", "onnx"), ("onnx", "_jit")):
        for path in find_sources(folder):
            assert all(other not in name[:2] for name in find_imports(path)), path


def test_folders_are_small():
    ((folder, count),) = Counter(path.parent for path in SOURCES).most_common(1)
    assert count <= 15, folder
