"""The errors that the package raises."""

from enum import IntEnum


class ErrorCode(IntEnum):
    """What kind of failure an error is. The values are those of the C API's `tdErrorCode`."""

    __module__ = "tensor_dialect"

    # Memory, a device or a file has failed.
    SYSTEM = 1
    SOURCE = 2
    MISUSE = 3
    INTERRUPTED = 4
    INDEX = 5
    # Any other check of the program.
    CHECK = 6
    # Programs can use the codes from here on, as `abi.code` on a `cf.assert`.
    FIRST_CUSTOM = 1000


def name_code(code: int) -> int:
    """A program's own codes stay plain numbers."""
    return ErrorCode(code) if code in list(ErrorCode) else code


class Error(Exception):
    """Its text holds the diagnostics, with their places in the source."""

    __module__ = "tensor_dialect"
    code: int = ErrorCode.SYSTEM


class CompileError(Error):
    """The source cannot be read, parsed or compiled, or its target cannot be opened."""

    __module__ = "tensor_dialect"
    code = ErrorCode.SOURCE


class ArgumentError(Error, ValueError):
    """An argument, an output or an option does not fit."""

    __module__ = "tensor_dialect"
    code = ErrorCode.MISUSE


class RunError(Error):
    """A check failed at run time, or memory or the device did."""

    __module__ = "tensor_dialect"


class OutOfRangeError(RunError, IndexError):
    """A bad index, under `td.jit` or `td.onnx`. NumPy's own is an `IndexError`."""


class FailedCheckError(RunError, ValueError):
    """Their other failed checks."""
