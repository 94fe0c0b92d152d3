"""`x[key]`, `x[key] = values` and `ufunc.at`."""

import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._errors import ErrorCode
from ..._ir import Shape, Size, Tensor, Unsupported, invert_permutation
from ..._ir.arrays import moves, sorting
from ..._ir.arrays.builder import ArrayBuilder
from ..._ir.elements import BOOL, I64
from ..._ir.errors import CheckKind
from ..._ir.ordering import find_common_dim
from ..array import Array, as_array, as_destination, as_size, get_weak_type, promote
from ..layouts import Layout, keep_order, make_dense
from ..numbers import Symbolic
from ..storage import View
from ..tracing import implements
from .ufuncs import call, choose, convert, store
from .views import regroup, take_ranges

INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean"
    " arrays are valid indices"
)
INDEX_CHECKS = CheckKind("the program needs ", ErrorCode.INDEX)
COMBINERS = {np.add: "sum", np.multiply: "product", np.maximum: "max", np.minimum: "min"}


@dataclass
class Selection:
    """A key, as a view and the index arrays and masks that then apply to its dimensions."""

    view: Array
    indices: dict[int, Tensor] = field(default_factory=dict)
    # Whether the key's arrays and integers are apart, so that their dimensions come first.
    is_apart: bool = False
    is_element: bool = False

    @property
    def lone_mask(self) -> Tensor | None:
        """The only index, if it is a mask of the leading dimensions."""
        mask = self.indices.get(0)
        return mask if len(self.indices) == 1 and mask and mask.dtype == BOOL else None


def read_index(item: Any) -> Any:
    """None, the ellipsis, a slice, a size or an array."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer | Symbolic) and not isinstance(item, bool):
        if get_weak_type(item) is float:
            raise IndexError(INVALID)
        return as_size(item)
    if isinstance(item, str | float | dict | set):
        raise IndexError(INVALID)
    x = as_array(item, np.intp if isinstance(item, list | tuple) and not item else None)
    if x.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return x.symbolic.size if x.symbolic is not None else x


def read_bound(bound: Any) -> Size | None:
    if type(bound) is int:
        return max(min(bound, moves.FAR), -moves.FAR)
    return None if bound is None else as_size(bound)


def count_dims(item: Any) -> int:
    if isinstance(item, Array) and item.dtype == bool:
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def check_position(b: ArrayBuilder, position: Size, size: Size, dim: int) -> Size:
    if False in (b.sizes.is_at_most(-size, position), b.sizes.is_at_most(position, size - 1)):
        hints = (b.describe([x]).strip("(,)") for x in (position, size))
        raise IndexError(
            "index {} is out of bounds for axis {dim} with size {}".format(*hints, dim=dim)
        )
    for low, high in ((-size, position), (position, size - 1)):
        if b.sizes.is_at_most(low, high) is None:
            holds = b.relate("sle", b.sizes.emit(low), b.sizes.emit(high))
            b.require(holds, f"an index within axis {dim}", INDEX_CHECKS)
    return moves.wrap(b, position, size)


def check_mask(b: ArrayBuilder, mask: Tensor, shape: Shape) -> Tensor:
    if False in map(b.sizes.is_equal, mask.shape, shape):
        raise IndexError(
            f"boolean index of shape {b.describe(mask.shape)} did not match the indexed axes,"
            f" which have {b.describe(shape)}"
        )
    return b.require_shape(mask, shape, "a boolean index")


def select(b: ArrayBuilder, x: Array, key: Any) -> Selection:
    items = [read_index(item) for item in (key if isinstance(key, tuple) else [key])]
    used, ellipses = sum(map(count_dims, items)), sum(item is Ellipsis for item in items)
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > x.ndim:
        raise IndexError(
            f"too many indices for array: array is {x.ndim}-dimensional, but {used} were indexed"
        )
    shape, ranges = x.tensor.shape, list[moves.Range]()
    sources, indices, advanced = list[int | None](), dict[int, Tensor](), list[int]()
    for number, item in enumerate(items if ellipses else [*items, Ellipsis]):
        dim, count = len(ranges), x.ndim - used if item is Ellipsis else count_dims(item)
        if isinstance(item, slice):
            start, stop = read_bound(item.start), read_bound(item.stop)
            step = 1 if item.step is None else as_size(item.step)
            ranges.append(moves.resolve_slice(b, shape[dim], start, stop, step))
            sources.append(dim)
            continue
        if item is not None and item is not Ellipsis:
            advanced.append(number)
            if not isinstance(item, Array):
                ranges.append(moves.Range(check_position(b, item, shape[dim], dim), 1))
                continue
            index = item.tensor
            if index.dtype == BOOL:
                index = (
                    check_mask(b, index, shape[dim : dim + count])
                    if count
                    else b.reshape(index, [1])
                )
            indices[len(sources)] = index
        ranges += [moves.Range(0, size) for size in shape[dim : dim + count]]
        sources += range(dim, dim + count) if count or item is Ellipsis else [None]
    view = regroup(b, take_ranges(b, x, ranges), sources)
    is_apart = bool(indices) and advanced[-1] - advanced[0] >= len(advanced)
    return Selection(view, indices, is_apart, not ellipses)


def list_indices(b: ArrayBuilder, selection: Selection) -> tuple[dict[int, Tensor], list[int]]:
    """Integers for each indexed dimension, and how NumPy orders the dimensions of their gather."""
    indices: dict[int, Tensor] = {}
    for dim, index in selection.indices.items():
        is_mask = index.dtype == BOOL
        columns = moves.list_columns(b, b.nonzero(index)) if is_mask else [moves.as_index(b, index)]
        indices.update(enumerate(columns, dim))
    try:
        common = b.broadcast_shapes(*(index.shape for index in indices.values()))
    except ValueError as error:
        raise IndexError(f"shape mismatch: indexing {error}") from None
    indices = {dim: b.align(index, common) for dim, index in indices.items()}
    order = list(range(selection.view.ndim - len(indices) + len(common)))
    if selection.is_apart:
        place = find_common_dim(sorted(indices))
        order = order[place : place + len(common)] + order[:place] + order[place + len(common) :]
    return indices, order


def lay_out_gather(selection: Selection, dims: list[int], shape: Shape) -> Layout:
    """NumPy puts the indices' dimensions outermost, and the others as they were."""
    view = selection.view
    others = [dim for dim in range(view.ndim) if dim not in dims]
    place, count = 0 if selection.is_apart else find_common_dim(dims), len(shape) - len(others)
    kept = keep_order(view.ndim, [(view.tensor.shape, view.layout)])
    inner = [n + count * (n >= place) for n in (others.index(dim) for dim in kept if dim in others)]
    return make_dense(shape, [*range(place, place + count), *inner], is_nominal=True)


def view_by_data(b: ArrayBuilder, x: Array, indices: dict[int, Tensor]) -> Array:
    """Integer scalars give a view. Only a result needs the host to wait for them."""

    def alias(tensor: Tensor) -> Tensor:
        for dim in sorted(indices, reverse=True):
            position = b.read_size(b.extract(b.cast(indices[dim], I64)))
            tensor = moves.select(
                b, tensor, dim, check_position(b, position, tensor.shape[dim], dim)
            )
        return tensor

    view = View(
        lambda tensor: b.gather(tensor, indices),
        lambda old, new: b.scatter(old, indices, new, distinct=True),
        alias=alias,
        narrows=True,
    )
    return x.make_view(view, x.layout.rearrange([d for d in range(x.ndim) if d not in indices]))


@implements(operator.getitem)
def getitem(b: ArrayBuilder, a: Any, key: Any) -> Array:
    selection = select(b, as_array(a), key)
    result = selection.view
    if mask := selection.lone_mask:
        rows = b.masked_select_rows(result.tensor, mask)
        return Array(rows, lay_out_gather(selection, list(range(mask.rank)), rows.shape))
    if selection.indices:
        indices, order = list_indices(b, selection)
        items = key if isinstance(key, tuple) else [key]
        has_array = any(
            isinstance(x, Array | np.ndarray) and not getattr(x, "is_scalar", False) for x in items
        )
        if has_array or any(index.rank for index in indices.values()):
            gathered = b.permute(b.gather(result.tensor, indices), order)
            result = Array(gathered, lay_out_gather(selection, sorted(indices), gathered.shape))
        else:
            result = view_by_data(b, result, indices)
    return Array.computed(result.tensor) if selection.is_element and not result.ndim else result


def read_values(values: Any, x: Array) -> Tensor:
    if get_weak_type(values):
        return convert(values, x.dtype)
    return as_array(values, x.dtype).tensor


def fit_values(b: ArrayBuilder, values: Tensor, shape: Shape) -> Tensor:
    for size in values.shape[: max(values.rank - len(shape), 0)]:
        b.require_equal(size, 1, f"values that broadcast to the shape {b.describe(shape)}")
    return b.align(moves.drop(b, values, range(values.rank - len(shape))), shape)


def prepare_scatter(
    b: ArrayBuilder, selection: Selection, values: Tensor
) -> tuple[dict[int, Tensor], Tensor]:
    indices, order = list_indices(b, selection)
    shape = b.permute(b.gather(selection.view.tensor, indices), order).shape
    values = fit_values(b, values, shape)
    if order != sorted(order):
        values = b.reshape(values, (1,) * (len(shape) - values.rank) + values.shape)
        values = b.permute(values, invert_permutation(order))
    return indices, values


@implements(operator.setitem)
def setitem(b: ArrayBuilder, a: Any, key: Any, value: Any) -> None:
    selection = select(b, as_destination(a), key)
    view, values = selection.view, read_values(value, a)
    old, mask = view.tensor, selection.lone_mask
    if not selection.indices:
        return store(b, view, values)
    if mask is None:
        is_distinct = all(index.dtype == BOOL for index in selection.indices.values())
        return view.assign(
            b.scatter(old, *prepare_scatter(b, selection, values), distinct=is_distinct)
        )
    row = old.shape[mask.rank :]
    spread = b.reshape(mask, mask.shape + (1,) * len(row))
    if values.rank <= len(row) or b.sizes.is_equal(values.shape[-len(row) - 1], 1):
        return view.assign(choose(b, spread, fit_values(b, values, row), old))
    shape = (b.nonzero(mask).shape[0], *row)
    if values.shape == shape and not row:
        return view.assign(b.masked_scatter(old, mask, values))
    if b.sizes.is_equal(values.shape[-len(row) - 1], 1) is False:
        b.require_equal(
            values.shape[-len(row) - 1], shape[0], "a value for each set element of the mask"
        )
        shape = (values.shape[-len(row) - 1], *row)
    view.assign(b.masked_scatter(old, spread, b.expand(fit_values(b, values, shape), shape)))


@implements((np.ufunc, "at"))
def at(b: ArrayBuilder, ufunc: np.ufunc, a: Any, key: Any, values: Any) -> None:
    x = as_destination(a)
    wide, operand = promote(x, values)
    if ufunc is np.subtract:
        ufunc, operand = np.add, b.map(operator.neg, operand)
    combiners = COMBINERS | (
        {np.logical_or: "max", np.logical_and: "min"} if x.dtype == bool else {}
    )
    if ufunc not in combiners:
        raise Unsupported("td.jit does not have this function")
    if wide.element.is_float != x.tensor.element.is_float or (
        wide.dtype != x.tensor.dtype
        and not wide.element.is_float
        and ufunc in (np.maximum, np.minimum)
    ):
        raise Unsupported(f"it combines {wide.dtype} into {x.dtype}; convert the values first")
    selection, operand = select(b, x, key), b.cast(operand, x.tensor.dtype)
    view = selection.view
    if not selection.indices:
        return store(b, view, call(b, ufunc, view, Array.new(operand)).tensor)
    indices, operand = prepare_scatter(b, selection, operand)
    view.assign(sorting.combine_at(b, view.tensor, indices, operand, combiners[ufunc]))
