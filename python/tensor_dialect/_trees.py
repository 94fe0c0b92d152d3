"""Nested tuples, lists and dicts, as their leaves and a hashable form."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

Form = tuple[Any, ...] | None
MAPPINGS = (dict, OrderedDict)


def flatten(value: Any, leaves: list[Any]) -> Form:
    kind = type(value)
    if kind in MAPPINGS:
        return kind, tuple(value), *[flatten(x, leaves) for x in value.values()]
    if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return kind, None, *[flatten(x, leaves) for x in value]
    leaves.append(value)
    return None


def unflatten(form: Form, leaves: Iterator[Any]) -> Any:
    if form is None:
        return next(leaves)
    kind, keys, *forms = form
    items = [unflatten(x, leaves) for x in forms]
    if keys is not None:
        return kind(zip(keys, items, strict=True))
    return kind._make(items) if hasattr(kind, "_make") else kind(items)


def list_leaves(value: Any) -> list[Any]:
    leaves: list[Any] = []
    flatten(value, leaves)
    return leaves


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    leaves: list[Any] = []
    form = flatten(value, leaves)
    return unflatten(form, map(convert, leaves))
