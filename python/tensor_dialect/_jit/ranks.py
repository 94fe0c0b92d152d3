"""Turns a short slice of a sort, such as `np.argsort(x)[-5:]`, into a selection of those ranks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .._ir import Size, Tensor
from .._ir.arrays import moves, sorting
from .._ir.arrays.builder import ArrayBuilder
from .tracing import get_trace

# The whole sort may be needed too, so what is selected beside it must cost little.
MOST_RANKS, MOST_SELECTIONS = 256, 2


@dataclass(frozen=True)
class Sorted:
    dim: int
    # From the first rank and their number.
    select: Callable[[Size, Size], Tensor]
    is_reversed: bool = False
    taken: list[moves.Range] = field(default_factory=list)


def sort(b: ArrayBuilder, x: Tensor, dim: int, gives_order: bool) -> Tensor:
    def select(skip: Size, take: Size) -> Tensor:
        later = x.shape[dim] - skip - take
        if b.sizes.is_at_most(skip, MOST_RANKS) or not b.sizes.is_at_most(later, MOST_RANKS):
            return sorting.sort(b, x, dim, skip=skip or None, take=take)[gives_order]
        # The last ranks are the first of the other order, in which ties are reversed.
        source = b.flip(x, dim) if gives_order else x
        found = sorting.sort(b, source, dim, descending=True, take=later + take)[gives_order]
        found = b.flip(b.narrow_unchecked(found, dim, later, take), dim)
        if gives_order:
            return b.map(lambda place: b.number(x.shape[dim] - 1, place.dtype) - place, found)
        return found

    result = sorting.sort(b, x, dim)[gives_order]
    get_trace().memo["sorted", result.name] = Sorted(dim, select)
    return result


def take_range(b: ArrayBuilder, x: Tensor, dim: int, places: moves.Range) -> Tensor:
    memo, size = get_trace().memo, x.shape[dim]
    known: Sorted | None = memo.get(("sorted", x.name))
    if known is None or known.dim != dim or places.step not in (1, -1):
        return moves.take_range(b, x, dim, places)
    is_reversed = known.is_reversed != (places.step == -1)
    if places.length == size:
        result = moves.take_range(b, x, dim, places)
        memo["sorted", result.name] = replace(known, is_reversed=is_reversed)
        return result
    is_short = b.sizes.is_at_most(1, places.length) and b.sizes.is_at_most(
        places.length, MOST_RANKS
    )
    if len(known.taken) == MOST_SELECTIONS or not is_short:
        return moves.take_range(b, x, dim, places)
    known.taken.append(places)
    first = size - 1 - places.first if known.is_reversed else places.first
    ranks = known.select(first - (places.length - 1) * is_reversed, places.length)
    return b.flip(ranks, dim) if is_reversed else ranks
