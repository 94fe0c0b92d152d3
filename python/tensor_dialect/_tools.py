"""The tools as commands, and the C API's files."""

import os
import signal
import sys
from pathlib import Path

from . import _native


def include_dir() -> Path:
    return Path(__file__).parent / "include"


def library_dir() -> Path:
    """It holds libTensorDialect and libTensorDialectRuntime."""
    return Path(_native.__file__).parent


def main() -> int:
    """Runs the tool that the command is named after."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_tool([os.fsencode(word) for word in sys.argv])


def import_model() -> int:
    """`tensor-import`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        from .onnx._text import main as run
    except ModuleNotFoundError as error:
        sys.exit(f"tensor-import: {error}")
    return run()
