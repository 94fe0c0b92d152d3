"""The errors that the package raises."""


class Error(Exception):
    """Its text holds the diagnostics, with their places in the source."""

    __module__ = "tensor_dialect"


class CompileError(Error):
    """The source cannot be read, parsed or compiled, or its target cannot be opened."""

    __module__ = "tensor_dialect"


class ArgumentError(Error, ValueError):
    """An argument, an output or an option does not fit."""

    __module__ = "tensor_dialect"


class RunError(Error):
    """A check failed at run time, or memory or the device did."""

    __module__ = "tensor_dialect"
