"""Gathers and scatters."""

from numpy.lib.array_utils import normalize_axis_index

from ..._ir import Scalar, Tensor, Unsupported, replace_dim
from ..._ir.arrays import moves, sorting
from ..._ir.arrays.builder import ArrayBuilder, widen
from ..._ir.arrays.formulas import divide_down, modulo
from ..._ir.elements import I64
from .._registry import converter
from .._values import Value
from .elementwise import choose_by


@converter("Gather", moves=True)
def gather(b: ArrayBuilder, x: Tensor, indices: Value, *, axis: int) -> Tensor:
    dim, place = normalize_axis_index(axis, x.rank), indices.constant
    if isinstance(place, int) and indices.shape == ():
        for low, high in ((-x.shape[dim], place), (place, x.shape[dim] - 1)):
            b.require_at_most(low, high, f"an index within axis {dim}, but has {place}")
        return moves.select(b, x, dim, moves.wrap(b, place, x.shape[dim]))
    return b.gather(x, {dim: indices.tensor})


def index_elements(b: ArrayBuilder, x: Tensor, indices: Tensor, axis: int) -> dict[int, Tensor]:
    b.require_equal(indices.rank, x.rank, "indices of the data's rank")
    return moves.index_along(b, indices.shape, normalize_axis_index(axis, x.rank), indices)


def index_rows(b: ArrayBuilder, x: Tensor, indices: Tensor, batch_dims: int) -> dict[int, Tensor]:
    """The last dimension of the indices has their coordinates."""
    b.require_at_most(batch_dims + 1, indices.rank, "indices of a higher rank")
    depth = b.sizes.specialize(indices.shape[-1])
    if depth is None:
        raise Unsupported("the last size of its indices is not known")
    b.require_at_most(
        batch_dims + depth, x.rank, "no more coordinates than the data has dimensions"
    )
    batches = [
        moves.along(b, b.iota(indices.shape[d]), d, indices.rank - 1) for d in range(batch_dims)
    ]
    columns = moves.list_columns(b, b.conform(indices, (*indices.shape[:-1], depth)))
    return dict(enumerate(batches + columns))


@converter("GatherElements", moves=True)
def gather_elements(b: ArrayBuilder, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return b.gather(x, index_elements(b, x, indices, axis))


@converter("GatherND", moves=True)
def gather_nd(b: ArrayBuilder, x: Tensor, indices: Tensor, *, batch_dims: int) -> Tensor:
    places = index_rows(b, x, indices, batch_dims)
    return b.gather(x, places) if places else b.expand(x, (*indices.shape[:-1], *x.shape))


def scatter(
    b: ArrayBuilder, x: Tensor, indices: dict[int, Tensor], values: Tensor, reduction: str
) -> Tensor:
    names = {"add": "sum", "mul": "product", "max": "max", "min": "min", "mean": "mean"}
    combiner = choose_by("reduction", reduction, none=None, **names)
    if not indices:
        raise Unsupported("its indices have no coordinates")
    if combiner is None:
        return b.scatter(x, indices, values)
    if combiner != "mean":
        return sorting.combine_at(b, x, indices, values, combiner)
    wide = widen(x.dtype)
    totals = b.scatter(b.cast(x, wide), indices, b.cast(values, wide), "sum")
    counts = b.scatter(b.full(x.shape, 1, I64), indices, b.full([], 1, I64), "sum")
    divide = Scalar.__truediv__ if wide.is_float else divide_down
    return b.map(lambda total, count: divide(total, total.like(count)).to(x.dtype), totals, counts)


@converter("ScatterElements", moves=True)
def scatter_elements(
    b: ArrayBuilder,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int,
    reduction: str = "none",
) -> Tensor:
    values = b.require_shape(updates, indices.shape, "updates")
    return scatter(b, x, index_elements(b, x, indices, axis), values, reduction)


@converter("ScatterND", moves=True)
def scatter_nd(
    b: ArrayBuilder, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    places = index_rows(b, x, indices, 0)
    values = b.require_shape(updates, (*indices.shape[:-1], *x.shape[len(places) :]), "updates")
    return scatter(b, x, places, values, reduction)


@converter("TensorScatter", moves=True)
def tensor_scatter(
    b: ArrayBuilder,
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int,
    mode: str,
) -> Tensor:
    is_circular, dim = (
        choose_by("mode", mode, linear=False, circular=True),
        normalize_axis_index(axis, cache.rank),
    )
    b.require_at_most(1, dim, "an axis after the batch's")
    update = b.require_shape(
        update, replace_dim(cache.shape, dim, *update.shape[dim : dim + 1]), "an update"
    )
    firsts = b.require_shape(
        starts or b.full(cache.shape[:1], 0, I64), cache.shape[:1], "write indices"
    )

    def find_place(first: Scalar, step: Scalar) -> Scalar:
        return (
            modulo(first + step, b.number(cache.shape[dim], I64)) if is_circular else first + step
        )

    steps = moves.along(b, b.iota(update.shape[dim]), dim, dim + 1)
    places = b.map(find_place, moves.along(b, firsts, 0, dim + 1), steps)
    indices = moves.index_along(b, update.shape[: dim + 1], dim, places)
    return b.scatter(cache, indices, update, wraps=False)


@converter("ReverseSequence", moves=True)
def reverse_sequence(
    b: ArrayBuilder, x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int
) -> Tensor:
    if {batch_axis, time_axis} != {0, 1} or x.rank < 2:
        raise ValueError("its batch_axis and time_axis must be 0 and 1, in some order")

    def find_source(length: Scalar) -> Scalar:
        b.require(
            (length >= 0) & (length <= b.number(x.shape[time_axis], I64)),
            "lengths within the time axis",
        )
        step = b.index(time_axis)
        return (step < length).choose(length - 1 - step, step)

    lengths = b.require_shape(lengths, (x.shape[batch_axis],), "lengths")
    sources = b.map(find_source, moves.along(b, lengths, batch_axis, 2), shape=x.shape[:2])
    return b.gather(x, moves.index_along(b, x.shape[:2], time_axis, sources), wraps=False)


@converter("OneHot", moves=True)
def one_hot(b: ArrayBuilder, indices: Tensor, depth: Value, values: Tensor, *, axis: int) -> Tensor:
    dim, count = normalize_axis_index(axis, indices.rank + 1), depth.size
    b.require_at_most(1, count, "a positive depth")
    pair = b.require_shape(moves.flatten(b, values), (2,), "values")

    def choose(index: Scalar, off: Scalar, on: Scalar) -> Scalar:
        index = index.to(I64)
        place = (index < 0).choose(index + b.number(count, I64), index)
        return place.compare("eq", b.index(dim)).choose(on, off)

    spread = b.reshape(indices, (*indices.shape[:dim], 1, *indices.shape[dim:]))
    return b.map(
        choose, spread, *moves.list_columns(b, pair), shape=replace_dim(spread.shape, dim, count)
    )
