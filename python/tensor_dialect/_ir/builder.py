"""Ops on tensors. Each method takes typed values, writes MLIR, and returns the typed result."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .body import Body, Index, format_location
from .elements import BOOL, I64, DType
from .errors import CheckKind, Unsupported
from .ordering import find_common_dim, settle_collisions
from .polynomials import PolynomialSizeWriter
from .scalars import Number, Scalar, ScalarWriter
from .sizes import Shape, Size, SizeWriter, to_int_if_constant
from .tensors import Tensor, broadcast, format_tensor_type, invert_permutation, replace_dim

# The `stop` of a slice that runs to the end; negated, of one that runs backward to the beginning.
SLICE_END = 2**63 - 1


class Builder:
    """Nothing is promoted: a front end converts operands by its framework's rules. What is known
    not to work raises `Unsupported`, and the rest is checked when the program runs."""

    # The kinds of `require`, outside and inside an element-wise function.
    host_checks = CheckKind("the program needs ")
    kernel_checks = CheckKind("a kernel needs ")

    def __init__(self, sizes: SizeWriter | None = None) -> None:
        """A front end passes its own `SizeWriter`, which holds its `ScalarWriter`."""
        self.sizes = sizes or PolynomialSizeWriter(ScalarWriter(Body()))
        self.scalars = self.sizes.scalars
        self.body = self.sizes.body
        # The source of the next ops in diagnostics. Errors at run time show a file and a line too.
        self.location: str | tuple[str, int] | None = None
        # Whether any tensor so far has a size that is known only at run time.
        self.has_dynamic_sizes = False
        # The kinds of scatter, "adds" and "stores", that are sorted first, so that their results do
        # not depend on a GPU's order.
        self.settled_races: set[str] = set()
        self.index_dtype = self.scalars.get_dtype(I64)

    # Values and their types.

    def format_type(self, dtype: DType, shape: Sequence[Size | None]) -> str:
        return format_tensor_type(self.scalars.get_element(dtype), shape)

    def declare(self, name: str, dtype: DType, shape: Sequence[Size | None]) -> Tensor:
        """The tensor that an SSA name holds. A size of None gets a new symbol."""
        element = self.scalars.get_element(dtype)
        raw = Tensor(name, dtype, tuple(map(to_int_if_constant, shape)), element)
        sizes = [self.sizes.define(s, partial(self.dim, raw, d)) for d, s in enumerate(raw.shape)]
        self.has_dynamic_sizes |= not all(isinstance(size, int) for size in sizes)
        return Tensor(name, dtype, tuple(sizes), element)

    def _located(self, op: str) -> str:
        return op if self.location is None else f"{op} {format_location(self.location)}"

    def _emit(self, op: str, dtype: DType, shape: Sequence[Size | None]) -> Tensor:
        """`op` is the op's text up to the type of its result, which ends it."""
        name = self.body.emit(self._located(f"{op} {self.format_type(dtype, shape)}"))
        return self.declare(name, dtype, shape)

    def _emit_all(self, op: str, *types: tuple[DType, Sequence[Size | None]]) -> list[Tensor]:
        """The same for several results."""
        names = [self.body.new_name() for _ in types]
        formatted = ", ".join(self.format_type(*each) for each in types)
        self.body.append(self._located(f"{', '.join(names)} = {op} {formatted}"))
        return [self.declare(name, *each) for name, each in zip(names, types, strict=True)]

    def dim(self, x: Tensor, dim: int) -> Index:
        """Reads a size from the tensor itself, whatever its shape says."""
        return self.sizes.emit_op(f"tensor.dim {x.name}, {self.sizes.emit(dim)} : {x.type}")

    def conform(self, x: Tensor, shape: Shape) -> Tensor:
        """The same tensor, whose sizes are known to be `shape`."""
        if self.format_type(x.dtype, shape) != x.type:
            return self._emit(f"tensor.cast {x.name} : {x.type} to", x.dtype, shape)
        return self.declare(x.name, x.dtype, shape)

    def number(self, value: Scalar | Number | Size, dtype: DType) -> Scalar:
        """A scalar, a Python number or a size, as a scalar of `dtype`."""
        value = to_int_if_constant(value)
        if isinstance(value, Number):
            return self.scalars.constant(value, dtype)
        if isinstance(value, Scalar):
            return value.to(dtype)
        return self.scalars.from_index(self.sizes.emit(value)).to(dtype)

    def extract(self, x: Tensor) -> Scalar:
        """The element of a tensor of rank 0."""
        return self.scalars.emit(self._located(f"tensor.extract {x.name}[] : {x.type}"), x.dtype)

    # Checks. `need` completes the sentence "the program needs ...".

    def require(self, holds: bool | Scalar, need: str, kind: CheckKind | None = None) -> None:
        """`kind` takes the place of `host_checks`."""
        if isinstance(holds, Scalar):
            kind = (kind or self.host_checks) if self.body.is_in_entry_block else self.kernel_checks
            self.body.append(self._located(kind.format_assert(holds.name, need)))
        elif not holds:
            raise Unsupported(f"it needs {need}")

    def relate(self, predicate: str, a: Index, b: Index) -> Scalar:
        """Compares by a predicate of `arith.cmpi`, such as eq or sle."""
        op = f"arith.cmpi {predicate}, {a.name}, {b.name} : index"
        return self.scalars.emit(op, self.scalars.get_dtype(BOOL))

    def require_equal(self, a: Size, b: Size, need: str) -> None:
        if not self.sizes.are_equal(a, b):
            is_false = isinstance(to_int_if_constant(a - b), int)
            self.require(not is_false and self.relate("eq", *map(self.sizes.emit, (a, b))), need)

    def require_at_most(self, a: Size, b: Size, need: str) -> None:
        slack = self.sizes.normalize(b - a)
        if self.sizes.lower_bound(slack) < 0:
            is_false = isinstance(slack, int)
            self.require(not is_false and self.relate("sle", *map(self.sizes.emit, (a, b))), need)

    # Views and copies. Unless a method says otherwise, the optimizer decides which is which.

    def permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        order = [x.wrap(dim) for dim in order]
        if order == sorted(order):
            return x
        op = f"td.permute {x.name} {order} : {x.type} ->"
        return self._emit(op, x.dtype, [x.shape[dim] for dim in order])

    def move_dim(self, x: Tensor, dim: int, place: int) -> Tensor:
        order = [other for other in range(x.rank) if other != dim]
        return self.permute(x, [*order[:place], dim, *order[place:]])

    def reshape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if tuple(shape) == x.shape:
            return x
        op = f"td.reshape auto {x.name} [{self.sizes.format(shape)}] : {x.type} ->"
        return self._emit(op, x.dtype, shape)

    def view(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        """A reshape that never copies. It is written even if `x` has that shape already."""
        op = f"td.reshape view {x.name} [{self.sizes.format(shape)}] : {x.type} ->"
        return self._emit(op, x.dtype, shape)

    def clone(self, x: Tensor, order: Sequence[int] | None = None) -> Tensor:
        """A copy with storage of its own. `order` has its dimensions in memory, outermost first."""
        order = range(x.rank) if order is None else order
        x = self.permute(x, order)
        copy = self._emit(f"td.clone {x.name} :", x.dtype, x.shape)
        return self.permute(copy, invert_permutation(order))

    def expand(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if tuple(shape) == x.shape:
            return x
        old_shape = (None,) * (len(shape) - x.rank) + x.shape
        sizes = [-1 if old == new != 1 else new for old, new in zip(old_shape, shape, strict=True)]
        op = f"td.expand {x.name} [{self.sizes.format(sizes)}] : {x.type} ->"
        return self._emit(op, x.dtype, shape)

    def slice(self, x: Tensor, dim: int, start: Size, stop: Size, step: Size = 1) -> Tensor:
        """As in Python: a negative bound counts from the end, and bounds are clamped."""
        numbers, size = [to_int_if_constant(n) for n in (start, stop, step)], x.shape[dim]
        if all(isinstance(number, int) for number in (size, *numbers)):
            size = len(range(size)[slice(*numbers)])
        elif (start, stop, step) not in ((0, SLICE_END, 1), (-1, -SLICE_END, -1)):
            size = None
        op = f"td.slice {x.name} dim {dim} [{self.sizes.format(numbers)}] : {x.type} ->"
        return self._emit(op, x.dtype, replace_dim(x.shape, dim, size))

    def unfold(self, x: Tensor, dim: int, size: Size, step: Size) -> Tensor:
        """Windows of `size` elements, `step` apart, along a new last dimension."""
        for low, high in ((0, size), (size, x.shape[dim]), (1, step)):
            self.require_at_most(low, high, f"windows within dimension {dim}, and a positive step")
        length, size, step = map(to_int_if_constant, (x.shape[dim], size, step))
        is_static = all(isinstance(number, int) for number in (length, size, step))
        windows = (length - size) // step + 1 if is_static else None
        op = f"td.unfold {x.name} dim {dim} [{self.sizes.format([size, step])}] : {x.type} ->"
        return self._emit(op, x.dtype, (*replace_dim(x.shape, dim, windows), size))

    def narrow(self, x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
        """A slice that is checked to be within bounds."""
        for low, high in ((0, start), (0, length), (start + length, x.shape[dim])):
            self.require_at_most(low, high, f"a place within dimension {dim}")
        return self.narrow_unchecked(x, dim, start, length)

    def narrow_unchecked(self, x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
        """A slice that is known to be within bounds."""
        if start == 0 and self.sizes.are_equal(length, x.shape[dim]):
            return x
        stop = SLICE_END if self.sizes.are_equal(start + length, x.shape[dim]) else start + length
        return self.conform(self.slice(x, dim, start, stop), replace_dim(x.shape, dim, length))

    def flip(self, x: Tensor, dim: int) -> Tensor:
        return self.slice(x, dim, -1, -SLICE_END, -1)

    def tile(self, x: Tensor, repeats: Sequence[Size]) -> Tensor:
        rank = max(x.rank, len(repeats))
        padded = ((1,) * (rank - len(sizes)) + tuple(sizes) for sizes in (x.shape, repeats))
        op = f"td.tile {x.name} [{self.sizes.format(repeats)}] : {x.type} ->"
        return self._emit(op, x.dtype, [size * n for size, n in zip(*padded, strict=True)])

    def concat(self, parts: Sequence[Tensor], dim: int) -> Tensor:
        parts = [part for part in parts if part.shape[dim] != 0] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        others = broadcast(*(replace_dim(part.shape, dim, 1) for part in parts))
        shape = replace_dim(others, dim, sum(part.shape[dim] for part in parts))
        names, types = format_operands(parts)
        return self._emit(f"tensor.concat dim({dim}) {names} : ({types}) ->", parts[0].dtype, shape)

    def pad(
        self, x: Tensor, low: Sequence[Size], high: Sequence[Size], value: Scalar | Number | Size
    ) -> Tensor:
        filler = self.number(value, x.dtype)
        point = ", ".join(f"{self.body.new_name()}: index" for _ in x.shape)
        op = (
            f"tensor.pad {x.name} low[{self.sizes.format(low)}] high[{self.sizes.format(high)}]"
            f" {{\n^bb0({point}):\n  tensor.yield {filler.name} : {filler.type}\n}} : {x.type} to"
        )
        return self._emit(op, x.dtype, list(map(sum, zip(x.shape, low, high, strict=True))))

    def insert(self, x: Tensor, part: Tensor, dim: int, start: Size) -> Tensor:
        """`x` with `part` at `start` along `dim`."""
        if 0 in part.shape:
            # Upstream's verifier rejects every offset into a dimension of size 0.
            return x
        offsets = self.sizes.format(replace_dim((0,) * x.rank, dim, start))
        place = f"[{offsets}] [{self.sizes.format(part.shape)}] {[1] * x.rank}"
        op = f"tensor.insert_slice {part.name} into {x.name}{place} : {part.type} into"
        return self._emit(op, x.dtype, x.shape)

    # Creation, element-wise functions and reductions.

    def full(self, shape: Sequence[Size], value: Scalar | Number | Size, dtype: DType) -> Tensor:
        filler, dynamic = self.number(value, dtype), self.sizes.format_dynamic(shape)
        sizes = f"[{dynamic}]" if dynamic else ""
        return self._emit(f"tensor.splat {filler.name}{sizes} :", dtype, shape)

    def empty(self, shape: Sequence[Size], dtype: DType) -> Tensor:
        return self._emit(f"tensor.empty({self.sizes.format_dynamic(shape)}) :", dtype, shape)

    def iota(self, size: Size) -> Tensor:
        return self.map(lambda: self.index(0), shape=[size])

    def index(self, dim: int) -> Scalar:
        """Within `map`: the element's coordinate, as a 64-bit integer."""
        return self.scalars.from_index(Index(self.body.emit(f"linalg.index {dim} : index")))

    def map(
        self, compute: Callable[..., Scalar], *operands: Any, shape: Sequence[Size] | None = None
    ) -> Tensor:
        """Calls `compute` with an element of each tensor, and the other operands as they are. The
        tensors are broadcast together, or to `shape`."""
        tensors = [x for x in operands if isinstance(x, Tensor)]
        sizes = broadcast(*(x.shape for x in tensors)) if shape is None else tuple(shape)
        elements = [self.scalars.new_block_argument(x.dtype) for x in tensors]
        remaining = iter(elements)
        with self.body.new_block() as block:
            value = compute(*(next(remaining) if isinstance(x, Tensor) else x for x in operands))
        elements.append(self.scalars.new_block_argument(value.dtype))
        tensors.append(self.empty(sizes, value.dtype))
        maps = [find_broadcast_map(x.shape, sizes) for x in tensors[:-1]]
        return self._generic(
            tensors, len(sizes), [*maps, range(len(sizes))], elements, block, value
        )

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype == dtype else self.map(lambda element: element.to(dtype), x)

    def reduce(
        self,
        x: Tensor,
        dims: Sequence[int],
        start: Scalar | Number,
        combine: Callable[[Scalar, Scalar], Scalar],
    ) -> Tensor:
        """Drops `dims`. `combine` may take the elements in any order."""
        kept = [dim for dim in range(x.rank) if dim not in dims]
        totals = self.full([x.shape[dim] for dim in kept], start, x.dtype)
        elements = [self.scalars.new_block_argument(x.dtype) for _ in range(2)]
        with self.body.new_block() as block:
            value = combine(*elements)
        return self._generic([x, totals], x.rank, [range(x.rank), kept], elements, block, value)

    def _generic(
        self,
        operands: Sequence[Tensor],
        loop_count: int,
        maps: Sequence[Sequence[int | None]],
        block_arguments: Sequence[Scalar],
        block: Sequence[str],
        yielded: Scalar,
    ) -> Tensor:
        """The last operand is the output. The loops that do not index it are reductions."""
        *inputs, output = operands
        loops = range(loop_count)
        indexing = ", ".join(
            f"affine_map<({format_loops(loops)}) -> ({format_loops(x)})>" for x in maps
        )
        kinds = ", ".join('"parallel"' if loop in maps[-1] else '"reduction"' for loop in loops)
        ins = "ins({} : {}) ".format(*format_operands(inputs)) if inputs else ""
        lines = [
            f"linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{kinds}]}}",
            f"    {ins}outs({output.name} : {output.type}) {{",
            f"^bb0({', '.join(f'{x.name}: {x.type}' for x in block_arguments)}):",
            *(f"  {line}" for line in block),
            f"  linalg.yield {yielded.name} : {yielded.type}",
            "} ->",
        ]
        return self._emit("\n".join(lines), output.dtype, output.shape)

    def cumsum(self, x: Tensor, dim: int) -> Tensor:
        return self._emit(f"td.cumsum {x.name} dim {x.wrap(dim)} :", x.dtype, x.shape)

    def cumprod(self, x: Tensor, dim: int) -> Tensor:
        return self._emit(f"td.cumprod {x.name} dim {x.wrap(dim)} :", x.dtype, x.shape)

    # Selection and indexing.

    def nonzero(self, x: Tensor) -> Tensor:
        """A row of coordinates for each element that is not zero."""
        op = f"td.nonzero {x.name} : {x.type} ->"
        return self._emit(op, self.scalars.get_dtype(I64), [None, x.rank])

    def nonzero_static(self, x: Tensor, size: Size, fill: int) -> Tensor:
        """`nonzero`, truncated or padded with `fill` to `size` rows."""
        name, count, capacity = (
            self.body.new_name(),
            self.body.new_name(),
            self.sizes.format([size]),
        )
        rows = self.declare(name, self.scalars.get_dtype(I64), (size, x.rank))
        op = f"td.nonzero_static {x.name} size {capacity} fill {fill} : {x.type} -> {rows.type}"
        self.body.append(self._located(f"{name}, {count} = {op}, tensor<i64>"))
        return rows

    def masked_select(self, x: Tensor, mask: Tensor) -> Tensor:
        """The elements where the mask is set. The two are broadcast together."""
        op = f"td.masked_select {x.name}, {mask.name} : {x.type}, {mask.type} ->"
        return self._emit(op, x.dtype, [None])

    def masked_select_rows(self, x: Tensor, mask: Tensor) -> Tensor:
        """`x[mask]`, for a mask of the leading dimensions."""
        op = f"td.masked_select rows {x.name}, {mask.name} : {x.type}, {mask.type} ->"
        return self._emit(op, x.dtype, [None, *x.shape[mask.rank :]])

    def masked_scatter(self, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        """`x` with the elements of `source`, in order, where the mask is set."""
        names, types = format_operands([x, mask, source])
        return self._emit(f"td.masked_scatter {names} : {types} ->", x.dtype, x.shape)

    def gather(self, x: Tensor, indices: Mapping[int, Tensor], wraps: bool = True) -> Tensor:
        """NumPy's advanced indexing, with an index tensor for each of some dimensions. Without
        `wraps`, a negative index is out of range."""
        dims = find_indexed_dims(x, indices)
        names, types = format_operands([indices[dim] for dim in dims])
        common = broadcast(*(index.shape for index in indices.values()))
        others = [size for dim, size in enumerate(x.shape) if dim not in dims]
        place = find_common_dim(dims)
        op = f"td.gather {x.name}[{names}] {format_dims(dims, wraps)} : {x.type}, {types} ->"
        return self._emit(op, x.dtype, [*others[:place], *common, *others[place:]])

    def scatter(
        self,
        x: Tensor,
        indices: Mapping[int, Tensor],
        values: Tensor,
        accumulate: bool | str = False,
        distinct: bool = False,
        wraps: bool = True,
    ) -> Tensor:
        """`x` with `values` stored in, or added to, the elements that `gather` would read.
        `accumulate` may also be a combiner: "sum", "product", "max" or "min". `distinct` promises
        that no element is indexed twice."""
        if values.dtype != x.dtype:
            raise Unsupported("its values are of another dtype")
        if accumulate:
            self.scalars.check_arithmetic(x.dtype)
            if x.element == BOOL:
                raise Unsupported(f"it accumulates {x.dtype}")
        combiner = "sum" if accumulate is True else accumulate or None
        dims = find_indexed_dims(x, indices)
        # Order does not matter to integers, to extremes, nor to stores of one value.
        race = "adds" if combiner else "stores"
        rounds = x.element.is_float and combiner in ("sum", "product")
        may_repeat = not distinct and not all(map(has_one_element, indices.values()))
        is_racy = may_repeat and (rounds if combiner else not has_one_element(values))
        if is_racy and race in self.settled_races:
            indices, values = settle_collisions(self, x, indices, values, combiner)
        how = {None: "", "sum": "accumulate "}.get(combiner, f"reduce {combiner} ")
        names, types = format_operands([indices[dim] for dim in dims])
        op = (
            f"td.scatter {how}{values.name} into {x.name}[{names}] "
            f"{format_dims(dims, wraps)} : {values.type} into {x.type}, {types} ->"
        )
        return self._emit(op, x.dtype, x.shape)

    # Sorting and ragged rows. Integers are compared as signed ones.

    def _format_sizes(self, **sizes: Size | None) -> str:
        """Each that is given, after its keyword."""
        given = ((word, size) for word, size in sizes.items() if size is not None)
        return "".join(f" {word} {self.sizes.emit(size).name}" for word, size in given)

    def sort(
        self,
        x: Tensor,
        dim: int,
        descending: bool = False,
        skip: Size | None = None,
        take: Size | None = None,
    ) -> list[Tensor]:
        """The values in a stable order, and their places; or `take` of the ranks from `skip` on."""
        dim = x.wrap(dim)
        shape = replace_dim(x.shape, dim, x.shape[dim] - (skip or 0) if take is None else take)
        ranks = " descending" * descending + self._format_sizes(skip=skip, take=take)
        op = f"td.sort {x.name} dim {dim}{ranks} : {x.type} ->"
        return self._emit_all(op, (x.dtype, shape), (self.index_dtype, shape))

    def searchsorted(self, rows: Tensor, values: Tensor, right: bool = False) -> Tensor:
        """How many elements of its ascending row are below each value, or at most that."""
        names, types = format_operands([rows, values])
        op = f"td.searchsorted {'right ' * right}{names} : {types} ->"
        return self._emit(op, self.index_dtype, values.shape)

    def unique(self, x: Tensor, consecutive: bool = False) -> list[Tensor]:
        """The distinct values, the number of each element's among them, and their counts."""
        op = f"td.unique {'consecutive ' * consecutive}{x.name} : {x.type} ->"
        indices = self.index_dtype
        values, inverse, counts = self._emit_all(
            op, (x.dtype, [None]), (indices, x.shape), (indices, [None])
        )
        return [values, inverse, self.conform(counts, values.shape)]

    def bincount(self, x: Tensor, weights: Tensor | None = None, at_least: Size = 0) -> Tensor:
        least = self._format_sizes(at_least=at_least or None)
        if weights is None:
            return self._emit(
                f"td.bincount {x.name}{least} : {x.type} ->", self.index_dtype, [None]
            )
        if "adds" in self.settled_races:
            zeros = self.full(self.bincount(x, at_least=at_least).shape, 0, weights.dtype)
            return self.scatter(zeros, {0: x}, weights, accumulate=True, wraps=False)
        op = f"td.bincount {x.name} weights {weights.name}{least} : {x.type}, {weights.type} ->"
        return self._emit(op, weights.dtype, [None])

    def suppress(self, boxes: Tensor, groups: Tensor, threshold: Scalar) -> Tensor:
        """Which boxes overlap no earlier kept one of their run of groups by more than an f64."""
        op = (
            f"td.suppress {boxes.name} by {groups.name} above {threshold.name}"
            f" : {boxes.type}, {groups.type} ->"
        )
        return self._emit(op, self.scalars.get_dtype(BOOL), groups.shape)

    def repeat_interleave(self, counts: Tensor, size: Size | None = None) -> Tensor:
        """Each count's place, that many times. `size` is their sum, if it is known."""
        if size is None:
            total = self.body.emit(self._located(f"td.total {counts.name} : {counts.type}"))
        else:
            total = self.sizes.emit(size).name
        op = f"td.repeat_interleave {counts.name} size {total} : {counts.type} ->"
        return self._emit(op, self.index_dtype, [size])

    def segment_reduce(self, x: Tensor, offsets: Tensor, combiner: str) -> Tensor:
        """Combines the rows from each offset up to the next."""
        op = (
            f"td.segment_reduce {combiner} {x.name} by {offsets.name} : {x.type}, {offsets.type} ->"
        )
        return self._emit(op, x.dtype, replace_dim(x.shape, 0, offsets.shape[0] - 1))


def has_one_element(x: Tensor) -> bool:
    return all(size == 1 for size in x.shape)


def find_broadcast_map(shape: Shape, loop_sizes: Shape) -> list[int | None]:
    """The loop that indexes each dimension of an operand; None where it is broadcast."""
    loops = range(len(loop_sizes))
    pairs = zip(reversed(shape), reversed(loops), strict=False)
    return [None if size == 1 != loop_sizes[loop] else loop for size, loop in pairs][::-1]


def find_indexed_dims(x: Tensor, indices: Mapping[int, Tensor]) -> list[int]:
    """Frameworks, and their ops, disagree on whether an empty dimension may be indexed."""
    if any(x.shape[dim] == 0 and 0 not in index.shape for dim, index in indices.items()):
        raise Unsupported("it indexes a dimension of size 0")
    return sorted(indices)


def format_loops(loops: Sequence[int | None]) -> str:
    return ", ".join("0" if loop is None else f"d{loop}" for loop in loops)


def format_operands(tensors: Sequence[Tensor]) -> tuple[str, str]:
    """Their names, and their types."""
    return ", ".join(x.name for x in tensors), ", ".join(x.type for x in tensors)


def format_dims(dims: list[int], wraps: bool) -> str:
    return f"dims {dims}" if wraps else f"dims {dims} nonnegative"
