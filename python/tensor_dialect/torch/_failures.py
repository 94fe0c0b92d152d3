"""The errors of a call. Each is both a `td.RunError` and the kind of error that PyTorch raises.

Stored pickles name this module and its classes, so those names stay.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import RunError

# How the message of a check on the host begins. Such a check may be stricter than eager PyTorch's,
# so after it fails, eager decides the outcome.
NEEDS = "the traced op needs "
# As `NEEDS`, for a check that later nodes of the graph rely on.
ASSUMES = "tracing assumed "


class RunIndexError(RunError, IndexError):
    pass


class RunValueError(RunError, ValueError):
    pass


class RunRuntimeError(RunError, RuntimeError):
    pass


class Misprediction(RunRuntimeError):
    """A count is not what tracing assumed. No input is written yet, so eager can take over."""


KINDS: dict[type[Exception], type[Exception]] = {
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
        raise KINDS[kind](f"{eager}\n{failure}") from None
