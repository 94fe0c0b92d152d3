"""The names through which a function's code can reach outer state."""

import dis
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from .._trees import list_leaves

LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
# What `count += 1` and `counts[0] += 1` are made of, between the load and the store.
INCREMENTS = (
    "LOAD_CONST",
    "LOAD_SMALL",
    "LOAD_ATTR",
    "BINARY",
    "INPLACE",
    "COPY",
    "SWAP",
    "DUP",
    "ROT",
)


@dataclass(frozen=True)
class Names:
    # The variables that it reads, and those that it only appends to or increments.
    read: frozenset[str]
    written: frozenset[str]
    # All that it may use as the name of an attribute.
    attributes: frozenset[str]
    imports: frozenset[str]


def is_only_written(steps: list[dis.Instruction], position: int) -> bool:
    if steps[position + 1].argval == "append":
        return True
    is_augmented = False
    for step in steps[position + 1 :]:
        if not step.opname.startswith(INCREMENTS):
            is_own = step.argval == steps[position].argval and step.opname.startswith("STORE")
            return is_augmented and (is_own or step.opname in ("STORE_SUBSCR", "STORE_ATTR"))
        is_augmented |= step.opname.startswith("INPLACE") or step.argrepr == "+="
    return False


@lru_cache(1024)
def read_names(code: CodeType) -> Names:
    """With those of the functions and comprehensions within it."""
    steps = list(dis.get_instructions(code))
    loads = [
        (x.argval, is_only_written(steps, n)) for n, x in enumerate(steps) if x.opname in LOADS
    ]
    own = Names(
        frozenset(name for name, is_written in loads if not is_written),
        frozenset(name for name, is_written in loads if is_written),
        frozenset(
            [*code.co_names, *(x for x in list_leaves(code.co_consts) if isinstance(x, str))]
        ),
        frozenset(x.argval for x in steps if x.opname == "IMPORT_NAME"),
    )
    parts = [own, *(read_names(x) for x in code.co_consts if isinstance(x, CodeType))]
    return Names(
        *(frozenset().union(*sets) for sets in zip(*(vars(x).values() for x in parts), strict=True))
    )
