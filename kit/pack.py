"""Writes the kit from wheels and from this checkout."""

import argparse
import importlib.metadata
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAX_BYTES = 58 << 20
PROJECT = (
    "benchmarks",
    "docs",
    "examples",
    "kit",
    "test/corpus",
    "test/fuzz",
    "test/gpu",
    "test/jit",
    "test/onnx_models",
    "test/python",
    "test/support",
    "test/torch",
    "LICENSE",
    "README.md",
    "pyproject.toml",
)
# pytest and what it needs. All of them are pure Python.
PACKAGES = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")
# For PyTorch's operator samples, and for pytest under Python 3.10.
OPTIONAL_PACKAGES = ("expecttest", "exceptiongroup", "tomli")
MODULE = "tensor_dialect/_native."


class PackError(Exception):
    pass


def read_modules(wheels: list[Path]) -> dict[str, bytes]:
    """The extension modules that the first wheel lacks. They all load its library."""
    modules: dict[str, bytes] = {}
    with zipfile.ZipFile(wheels[0]) as first:
        sums = {entry.filename: entry.CRC for entry in first.infolist()}
    for path in wheels:
        with zipfile.ZipFile(path) as wheel:
            own = [x for x in wheel.namelist() if x.startswith(MODULE) and x.endswith(".so")]
            if not own:
                raise PackError(f"{path} is no wheel of TensorDialect")
            modules |= {name: wheel.read(name) for name in own if name not in sums}
            for entry in wheel.infolist():
                is_shared = entry.filename not in own and ".dist-info/" not in entry.filename
                if is_shared and sums.get(entry.filename) != entry.CRC:
                    raise PackError(
                        f"{entry.filename} differs between {wheels[0].name} and {path.name}; "
                        "take the wheels of one build"
                    )
    return modules


def read_package(name: str) -> dict[str, bytes]:
    """As it is installed for this Python, with its licence."""
    files = importlib.metadata.distribution(name).files or []
    return {
        str(file): file.read_binary()
        for file in files
        if ".." not in file.parts and file.suffix not in (".pyc", ".so")
    }


def read_packages() -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name in PACKAGES + OPTIONAL_PACKAGES:
        try:
            files |= read_package(name)
        except importlib.metadata.PackageNotFoundError:
            if name in PACKAGES:
                raise PackError(f"{name} is not installed for {sys.executable}") from None
    return files


def fill(kit: Path, wheels: list[Path]) -> None:
    archives = kit / "archives"
    archives.mkdir(parents=True)
    with zipfile.ZipFile(archives / "more.zip", "w", zipfile.ZIP_DEFLATED) as more:
        for name, data in (read_modules(wheels) | read_packages()).items():
            more.writestr(name, data)
    shutil.copyfile(wheels[0], archives / "wheel.zip")
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    for name in PROJECT:
        source, copy = ROOT / name, kit / "project" / name
        if source.is_dir():
            shutil.copytree(source, copy, ignore=ignored)
        else:
            shutil.copyfile(source, copy)
    (kit / "project/kit/run").rename(kit / "run")
    shutil.copyfile(ROOT / "docs/gpu-kit.md", kit / "README.md")


def pack(wheels: list[Path], folder: Path) -> int:
    """Gives its size. It replaces only an earlier kit, and only once the new one is whole."""
    if folder.exists() and any(folder.iterdir()) and not (folder / "archives/wheel.zip").exists():
        raise PackError(f"{folder} holds something else than a kit")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        kit = Path(scratch, "kit")
        fill(kit, wheels)
        size = sum(file.stat().st_size for file in kit.rglob("*") if file.is_file())
        if size > MAX_BYTES:
            raise PackError(f"the kit has {size / 2**20:.1f} MiB, and may have {MAX_BYTES >> 20}")
        if folder.exists():
            shutil.rmtree(folder)
        kit.rename(folder)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-kit", description=__doc__)
    parser.add_argument("wheels", nargs="*", type=Path, help="by default, those in build/dist")
    parser.add_argument("--out", type=Path, default=ROOT / "build/gpu-kit")
    arguments = parser.parse_args()
    wheels = arguments.wheels or sorted(ROOT.glob("build/dist/*.whl"))
    if not wheels:
        parser.error("there is no wheel in build/dist")
    try:
        size = pack(wheels, arguments.out)
    except (PackError, OSError, zipfile.BadZipFile) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {arguments.out}: {size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
