"""The errors of a call. Each is both a `td.RunError` and the kind of error that PyTorch raises.

Stored pickles name this module and its classes, so those names stay.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import ErrorCode, RunError
from .._ir.errors import CheckKind

# A check on the host. It may be stricter than eager PyTorch's, so after it fails, eager decides the
# outcome.
NEEDS = CheckKind("the traced op needs ", ErrorCode.FIRST_CUSTOM)
# As `NEEDS`, for a check that later nodes of the graph rely on.
ASSUMES = CheckKind("tracing assumed ", ErrorCode.FIRST_CUSTOM + 1)


class RunIndexError(RunError, IndexError):
    pass


class RunValueError(RunError, ValueError):
    pass


class RunRuntimeError(RunError, RuntimeError):
    pass


class Misprediction(RunRuntimeError):
    """A count is not what tracing assumed. No input is written yet, so eager can take over."""


KINDS: dict[type[Exception], type[RunError]] = {
    IndexError: RunIndexError,
    ValueError: RunValueError,
    RuntimeError: RunRuntimeError,
}


@contextmanager
def adopting(failure: Exception) -> Iterator[None]:
    """While eager reruns what has failed, turns its error into a `RunError` of the same kind."""
    try:
        yield
    except tuple(KINDS) as eager:
        kind = next(kind for kind in KINDS if isinstance(eager, kind))
        adopted = KINDS[kind](f"{eager}\n{failure}")
        adopted.code = getattr(failure, "code", ErrorCode.CHECK)
        raise adopted from None
