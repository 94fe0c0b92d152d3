"""Whether tensors may have memory in common. In doubt, they do."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from .strides import get_hint


class Footprint(NamedTuple):
    """The memory that a tensor covers, in bytes. The numbers may be symbolic."""

    start: Any
    itemsize: int
    # The size and the stride of each dimension.
    dims: list[tuple[Any, Any]]

    @staticmethod
    def read(x: torch.Tensor, start: Any) -> "Footprint":
        pairs = zip(x.shape, x.stride(), strict=True)
        return Footprint(start, x.itemsize, [(size, step * x.itemsize) for size, step in pairs])


def hold_with_guards(conditions: Sequence[Any]) -> bool:
    """Whether all the conditions hold. If their hints say no, this adds no guard."""
    return all(map(get_hint, conditions)) and all(map(guard_or_false, conditions))


def are_disjoint(a: Footprint, b: Footprint) -> bool:
    """Whether one ends before the other starts, or does so modulo a stride, as columns do."""

    def measure(x: Footprint, period: Any = None) -> tuple[Any, list[Any]]:
        """The length of its bytes modulo `period`, and the conditions for that."""
        length, conditions = x.itemsize, []
        for size, stride in x.dims:
            if period is not None and get_hint(stride) % get_hint(period) == 0:
                conditions.append(stride % period == 0)
            else:
                length += (size - 1) * stride
        return length, conditions

    if any(hold_with_guards([size == 0]) for size, _ in (*a.dims, *b.dims)):
        return True
    if hold_with_guards([a.start + measure(a)[0] <= b.start]) or hold_with_guards(
        [b.start + measure(b)[0] <= a.start]
    ):
        return True
    for period in (stride for _, stride in a.dims if get_hint(stride) > 0):
        (first, conditions), (second, more) = measure(a, period), measure(b, period)
        distance = (b.start - a.start) % period
        if hold_with_guards([*conditions, *more, first <= distance, distance + second <= period]):
            return True
    return False


def are_identical(a: Footprint, b: Footprint) -> bool:
    """Whether each element of one is the same element of the other."""
    if (a.itemsize, len(a.dims)) != (b.itemsize, len(b.dims)):
        return False
    pairs = (zip(*dims, strict=True) for dims in zip(a.dims, b.dims, strict=True))
    return hold_with_guards([a.start == b.start, *(x == y for pair in pairs for x, y in pair)])


def overlaps_itself(x: torch.Tensor) -> bool:
    length, conditions = 1, []
    for size, stride in sorted(zip(x.shape, x.stride(), strict=True), key=lambda x: get_hint(x[1])):
        if not hold_with_guards([size <= 1]):
            conditions.append(stride >= length)
            length += (size - 1) * stride
    return not hold_with_guards(conditions) and not hold_with_guards([x.numel() == 0])


def find_memory(x: torch.Tensor) -> list[torch.Tensor]:
    """The strided tensors that hold the elements of `x`."""
    if hasattr(x, "__tensor_flatten__"):
        parts = (getattr(x, name) for name in x.__tensor_flatten__()[0])
        return [y for part in parts if isinstance(part, torch.Tensor) for y in find_memory(part)]
    return [x] if x.layout == torch.strided and torch._C._has_storage(x) else []


def make_overlap_test(
    examples: Sequence[Any], written: Sequence[int]
) -> Callable[[Sequence[Any]], bool]:
    """Tells whether an argument that is written overlaps another. Tensors of two storages can, as
    two of one NumPy array do, so it is addresses that count."""
    places = [n for n, x in enumerate(examples) if isinstance(x, torch.Tensor)]

    def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
        footprints = (Footprint.read(x, x.data_ptr()) for x in (a, b))
        return a.device == b.device and not are_disjoint(*footprints)

    def test_closely(arguments: Sequence[Any], suspects: Sequence[int] = places) -> bool:
        parts = {n: find_memory(arguments[n]) for n in suspects}
        pairs = ((m, n) for m in written if m in parts for n in parts if m != n)
        return any(overlap(a, b) for m, n in pairs for a in parts[m] for b in parts[n])

    def test(arguments: Sequence[Any]) -> bool:
        spans = []
        for place in places:
            storage = arguments[place].untyped_storage()
            spans.append((storage.data_ptr(), storage.nbytes(), place))
        spans.sort()
        suspects, end, last = [], 0, 0
        for start, length, place in spans:
            if start < end:
                suspects += [last, place]
            if start + length > end:
                end, last = start + length, place
        return bool(suspects) and test_closely(arguments, suspects)

    is_plain = all(list(map(id, find_memory(examples[n]))) == [id(examples[n])] for n in places)
    return test if is_plain else test_closely
