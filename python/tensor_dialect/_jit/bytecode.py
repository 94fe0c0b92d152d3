"""The names through which a function's code can reach outer state."""

import dis
import re
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from .._trees import list_leaves

LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
# What follows the load in `count += 1` and in `counts[0] += 1`, in each version of Python.
CONSTANT, ADDITION = r"(LOAD_CONST|LOAD_SMALL_INT) ", r"(INPLACE_ADD|\+=) "
INCREMENT = re.compile(f"{CONSTANT}{ADDITION}STORE_(GLOBAL|DEREF)")
ITEM_INCREMENT = re.compile(
    rf"{CONSTANT}(DUP_TOP_TWO|COPY COPY) (BINARY_SUBSCR|\[\]) {CONSTANT}{ADDITION}"
    "(ROT_THREE|SWAP SWAP) STORE_SUBSCR"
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
    load, *rest = steps[position : position + 10]
    words = " ".join(x.argrepr if x.opname == "BINARY_OP" else x.opname for x in rest)
    if INCREMENT.match(words):
        return bool(rest[2].argval == load.argval)
    is_append = rest[0].opname in ("LOAD_METHOD", "LOAD_ATTR") and rest[0].argval == "append"
    return is_append or bool(ITEM_INCREMENT.match(words))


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
