"""What converters write MLIR with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy
import torch

from ._dtypes import check_computes, spell
from ._scalars import NEEDS, Code, Scalar, find_dtype, fits
from ._sizes import Shape, Size, Sizes, are_same, plain, product, read_shape
from ._table import Unsupported

MAX_RANK = 32
LAST = 2**63 - 1
# As `NEEDS`, for a check that later nodes of the graph rely on.
ASSUMES = "tracing assumed "


@dataclass(frozen=True)
class Tensor:
    """A value of the compiled program. It has no strides and no storage."""

    name: str
    dtype: torch.dtype
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> str:
        return spell_type(self.dtype, self.shape)

    def wrap(self, dim: int) -> int:
        """A negative dimension counts from the end."""
        return dim % max(self.rank, 1)


def spell_type(dtype: torch.dtype, shape: Sequence[Size]) -> str:
    if len(shape) > MAX_RANK:
        raise Unsupported(f"it needs a rank above {MAX_RANK}")
    sizes = "".join(f"{s}x" if isinstance(plain(s), int) else "?x" for s in shape)
    return f"tensor<{sizes}{spell(dtype)}>"


def spell_operands(tensors: Sequence[Tensor]) -> tuple[str, str]:
    return ", ".join(x.name for x in tensors), ", ".join(x.type for x in tensors)


def find_indexed(x: Tensor, indices: dict[int, Tensor]) -> list[int]:
    """Whether an empty dimension may be indexed differs from op to op."""
    if any(x.shape[dim] == 0 and 0 not in index.shape for dim, index in indices.items()):
        raise Unsupported("it indexes a dimension of size 0")
    return sorted(indices)


def spell_dims(dims: list[int], wraps: bool) -> str:
    return f"dims {dims}" if wraps else f"dims {dims} nonnegative"


def replaced(shape: Shape, dim: int, *sizes: Size) -> Shape:
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def broadcast(*shapes: Shape) -> Shape:
    """Sizes that differ in form are taken to be equal, which the compiled code checks."""
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(min(sizes, key=lambda s: (s == 1, not isinstance(s, int))) for sizes in columns)


class Builder:
    """Each method writes ops, and returns their result. Sizes are ints or sympy expressions."""

    def __init__(self, shape_env: Any, request: Callable[[Any], str]) -> None:
        self.code = Code()
        self.sizes = Sizes(self.code, shape_env, request)
        # What PyTorch's tracer gave for the node that is being converted.
        self.result: Any = None
        self.location = ""
        # The kinds of scatter, "adds" and "stores", whose result depends on a GPU's order.
        self.races: set[str] = set()

    @property
    def shape(self) -> Shape:
        """That of the node's result."""
        return read_shape(self.result.shape)

    @property
    def dtype(self) -> torch.dtype:
        """That of the node's result."""
        return self.result.dtype

    def op(self, text: str, dtype: torch.dtype, shape: Sequence[Size | None]) -> Tensor:
        """Any op with one tensor result. `$type` stands for its type, and None for a size that is
        known only once it has run."""
        name = self.code.emit(text.replace("$type", spell_type(dtype, shape)) + self.location)
        return self.declare(name, dtype, shape)

    def declare(self, name: str, dtype: torch.dtype, shape: Sequence[Size | None]) -> Tensor:
        raw = Tensor(name, dtype, tuple(map(plain, shape)))
        sizes = (self.sizes.define(s, partial(self.dim, raw, d)) for d, s in enumerate(raw.shape))
        return Tensor(name, dtype, tuple(sizes))

    def dim(self, x: Tensor, dim: int) -> str:
        return self.sizes.op(f"tensor.dim {x.name}, {self.sizes.emit(dim)} : {x.type}")

    def conform(self, x: Tensor, shape: Shape) -> Tensor:
        """The same tensor, whose sizes are known to be `shape`."""
        if spell_type(x.dtype, shape) != x.type:
            return self.op(f"tensor.cast {x.name} : {x.type} to $type", x.dtype, shape)
        return self.declare(x.name, x.dtype, shape)

    # Numbers: a Python number, a size or a `Scalar`, such as the element of a tensor of rank 0.

    def number(self, value: Any, dtype: torch.dtype) -> Scalar:
        """As eager converts the value of a fill: one that `dtype` cannot hold is an error."""
        return self.coerce(self.check(value, dtype), dtype)

    def coerce(self, value: Any, dtype: torch.dtype) -> Scalar:
        """As eager converts an operand of arithmetic: integers wrap, and floats overflow."""
        if isinstance(plain(value), sympy.Expr):
            cast = f"arith.index_cast {self.sizes.emit(value)} : index to i64"
            value = Scalar(self.code, self.code.emit(cast), torch.int64)
        if isinstance(value, Scalar):
            return value.to(dtype)
        return self.code.coerce(plain(value), dtype)

    def check(self, value: Any, dtype: torch.dtype) -> Any:
        """Only the check of `number`. Returns `value`, which may be a tensor of rank 0 too."""
        if isinstance(value, Tensor):
            return value if value.dtype == dtype else self.map(self.number, value, dtype)
        check_computes(dtype)
        source = find_dtype(value)
        self.require_of(value, lambda x: fits(x, source, dtype), f"a number that fits {dtype}")
        return value

    def require_of(self, value: Any, test: Callable[[Any], Any], need: str) -> None:
        """`test` takes a Python number or a `Scalar`, and gives a bool or a `Scalar`."""
        if not isinstance(plain(value), sympy.Expr):
            return self.require(test(plain(value)), need)
        with self.code.at_top():
            self.require(test(self.coerce(value, torch.int64)), need)

    def require(self, holds: bool | Scalar, need: str, start: str = NEEDS) -> None:
        """What is known to fail is left to PyTorch."""
        if isinstance(holds, Scalar):
            start = start if self.code.lines is self.code.top else "a kernel needs "
            self.code.lines.append(f'cf.assert {holds.name}, "{start}{need}"{self.location}')
        elif not holds:
            raise Unsupported(f"it needs {need}")

    def relate(self, relation: str, a: str, b: str) -> Scalar:
        """Compares two `index` values."""
        name = self.code.emit(f"arith.cmpi {relation}, {a}, {b} : index")
        return Scalar(self.code, name, torch.bool)

    def require_equal(self, a: Size, b: Size, need: str) -> None:
        if not are_same(a, b):
            is_known = isinstance(plain(a - b), int)
            self.require(not is_known and self.relate("eq", *map(self.sizes.emit, (a, b))), need)

    def require_at_most(self, a: Size, b: Size, need: str) -> None:
        room = plain(sympy.expand(b - a))
        if self.sizes.least(room) < 0:
            is_known = isinstance(room, int)
            self.require(not is_known and self.relate("sle", *map(self.sizes.emit, (a, b))), need)

    # Views and copies. The optimizer decides which is which.

    def permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        order = [x.wrap(dim) for dim in order]
        if order == sorted(order):
            return x
        text = f"td.permute {x.name} {order} : {x.type} -> $type"
        return self.op(text, x.dtype, [x.shape[dim] for dim in order])

    def reshape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if tuple(shape) == x.shape:
            return x
        text = f"td.reshape auto {x.name} [{self.sizes.spell(shape)}] : {x.type} -> $type"
        return self.op(text, x.dtype, shape)

    def expand(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if tuple(shape) == x.shape:
            return x
        own = (None,) * (len(shape) - x.rank) + x.shape
        sizes = [-1 if old == new != 1 else new for old, new in zip(own, shape, strict=True)]
        text = f"td.expand {x.name} [{self.sizes.spell(sizes)}] : {x.type} -> $type"
        return self.op(text, x.dtype, shape)

    def slice(self, x: Tensor, dim: int, start: Size, stop: Size, step: Size = 1) -> Tensor:
        """As in Python."""
        numbers, size = [plain(n) for n in (start, stop, step)], x.shape[dim]
        if all(isinstance(number, int) for number in (size, *numbers)):
            size = len(range(size)[slice(*numbers)])
        elif (start, stop, step) not in ((0, LAST, 1), (-1, -LAST, -1)):
            size = None
        text = f"td.slice {x.name} dim {dim} [{self.sizes.spell(numbers)}] : {x.type} -> $type"
        return self.op(text, x.dtype, replaced(x.shape, dim, size))

    def narrow(self, x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
        """A slice that must be within bounds."""
        for low, high in ((0, start), (0, length), (start + length, x.shape[dim])):
            self.require_at_most(low, high, f"a place within dimension {dim}")
        return self.cut(x, dim, start, length)

    def cut(self, x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
        """A slice that is known to be within bounds."""
        if start == 0 and are_same(length, x.shape[dim]):
            return x
        stop = LAST if are_same(start + length, x.shape[dim]) else start + length
        return self.conform(self.slice(x, dim, start, stop), replaced(x.shape, dim, length))

    def flip(self, x: Tensor, dim: int) -> Tensor:
        return self.slice(x, dim, -1, -LAST, -1)

    def tile(self, x: Tensor, repeats: Sequence[Size]) -> Tensor:
        rank = max(x.rank, len(repeats))
        padded = ((1,) * (rank - len(sizes)) + tuple(sizes) for sizes in (x.shape, repeats))
        text = f"td.tile {x.name} [{self.sizes.spell(repeats)}] : {x.type} -> $type"
        return self.op(text, x.dtype, list(map(product, zip(*padded, strict=True))))

    def concat(self, parts: Sequence[Tensor], dim: int) -> Tensor:
        parts = [part for part in parts if part.shape[dim] != 0] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        others = broadcast(*(replaced(part.shape, dim, 1) for part in parts))
        shape = replaced(others, dim, sum(part.shape[dim] for part in parts))
        names, types = spell_operands(parts)
        text = f"tensor.concat dim({dim}) {names} : ({types}) -> $type"
        return self.op(text, parts[0].dtype, shape)

    def pad(self, x: Tensor, low: Sequence[Size], high: Sequence[Size], value: Any) -> Tensor:
        filler = self.number(value, x.dtype)
        point = ", ".join(f"{self.code.name()}: index" for _ in x.shape)
        text = (
            f"tensor.pad {x.name} low[{self.sizes.spell(low)}] high[{self.sizes.spell(high)}] {{\n"
            f"^bb0({point}):\n  tensor.yield {filler.name} : {spell(x.dtype)}\n"
            f"}} : {x.type} to $type"
        )
        return self.op(text, x.dtype, list(map(sum, zip(x.shape, low, high, strict=True))))

    def insert(self, x: Tensor, part: Tensor, dim: int, start: Size) -> Tensor:
        """`x` with `part` at `start` along `dim`."""
        if 0 in part.shape:
            # Upstream's verifier finds no offset within a size of 0.
            return x
        offsets = self.sizes.spell(replaced((0,) * x.rank, dim, start))
        place = f"[{offsets}] [{self.sizes.spell(part.shape)}] {[1] * x.rank}"
        text = f"tensor.insert_slice {part.name} into {x.name}{place} : {part.type} into $type"
        return self.op(text, x.dtype, x.shape)

    # Computing.

    def full(self, shape: Sequence[Size], value: Any, dtype: torch.dtype) -> Tensor:
        filler, dynamic = self.number(value, dtype), self.sizes.spell_dynamic(shape)
        sizes = f"[{dynamic}]" if dynamic else ""
        return self.op(f"tensor.splat {filler.name}{sizes} : $type", dtype, shape)

    def empty(self, shape: Sequence[Size], dtype: torch.dtype) -> Tensor:
        return self.op(f"tensor.empty({self.sizes.spell_dynamic(shape)}) : $type", dtype, shape)

    def index(self, dim: int) -> Scalar:
        """Within `map`: the element's coordinate."""
        value = self.code.emit(f"linalg.index {dim} : index")
        value = self.code.emit(f"arith.index_cast {value} : index to i64")
        return Scalar(self.code, value, torch.int64)

    def map(
        self, compute: Callable[..., Scalar], *operands: Any, shape: Sequence[Size] | None = None
    ) -> Tensor:
        """Calls `compute` with an element of each tensor, and the other operands as they are. The
        tensors are broadcast together, or to `shape`."""
        tensors = [x for x in operands if isinstance(x, Tensor)]
        sizes = broadcast(*(x.shape for x in tensors)) if shape is None else tuple(shape)
        loops = [f"d{dim}" for dim in range(len(sizes))]
        maps = [
            [
                "0" if own == 1 != size else loop
                for own, size, loop in zip(x.shape[::-1], sizes[::-1], loops[::-1], strict=False)
            ][::-1]
            for x in tensors
        ]
        elements = [Scalar(self.code, self.code.name(), x.dtype) for x in tensors]
        given = iter(elements)
        with self.code.block() as body:
            value = compute(*(next(given) if isinstance(x, Tensor) else x for x in operands))
        old = Scalar(self.code, self.code.name(), value.dtype)
        operands = (*tensors, self.empty(sizes, value.dtype))
        return self.generic(operands, loops, [*maps, loops], [*elements, old], body, value)

    def cast(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return x if x.dtype == dtype else self.map(lambda element: element.to(dtype), x)

    def iota(self, size: Size) -> Tensor:
        return self.map(lambda: self.index(0), shape=[size])

    def reduce(
        self, x: Tensor, dims: Sequence[int], start: Any, combine: Callable[..., Scalar]
    ) -> Tensor:
        """Drops `dims`. `combine` may take the elements in any order."""
        kept = [dim for dim in range(x.rank) if dim not in dims]
        totals = self.full([x.shape[dim] for dim in kept], start, x.dtype)
        elements = [Scalar(self.code, self.code.name(), x.dtype) for _ in range(2)]
        with self.code.block() as body:
            value = combine(*elements)
        loops = [f"d{dim}" for dim in range(x.rank)]
        maps = [loops, [loops[dim] for dim in kept]]
        return self.generic([x, totals], loops, maps, elements, body, value)

    def generic(
        self,
        operands: Sequence[Tensor],
        loops: list[str],
        maps: list[list[str]],
        elements: list[Scalar],
        body: list[str],
        value: Scalar,
    ) -> Tensor:
        *inputs, output = operands
        spelled = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(m)})>" for m in maps)
        kinds = ", ".join('"parallel"' if loop in maps[-1] else '"reduction"' for loop in loops)
        ins = "ins({} : {}) ".format(*spell_operands(inputs)) if inputs else ""
        arguments = ", ".join(f"{element.name}: {spell(element.dtype)}" for element in elements)
        lines = [
            f"linalg.generic {{indexing_maps = [{spelled}], iterator_types = [{kinds}]}}",
            f"    {ins}outs({output.name} : $type) {{",
            f"^bb0({arguments}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield {value.name} : {spell(value.dtype)}",
            "} -> $type",
        ]
        return self.op("\n".join(lines), output.dtype, output.shape)

    # Indexing.

    def nonzero(self, x: Tensor) -> Tensor:
        return self.op(f"td.nonzero {x.name} : {x.type} -> $type", torch.int64, [None, x.rank])

    def gather(self, x: Tensor, indices: dict[int, Tensor], wraps: bool = True) -> Tensor:
        """PyTorch's advanced indexing, with an index tensor for each of some dimensions. Without
        `wraps`, a negative index is out of range."""
        dims = find_indexed(x, indices)
        names, types = spell_operands([indices[dim] for dim in dims])
        common = broadcast(*(index.shape for index in indices.values()))
        others = [size for dim, size in enumerate(x.shape) if dim not in dims]
        place = dims[0] if dims[-1] - dims[0] < len(dims) else 0
        text = f"td.gather {x.name}[{names}] {spell_dims(dims, wraps)} : {x.type}, {types} -> $type"
        return self.op(text, x.dtype, [*others[:place], *common, *others[place:]])

    def scatter(
        self,
        x: Tensor,
        indices: dict[int, Tensor],
        values: Tensor,
        accumulate: bool = False,
        distinct: bool = False,
        wraps: bool = True,
    ) -> Tensor:
        """PyTorch's `index_put`. `distinct` promises that no element is indexed twice."""
        if values.dtype != x.dtype:
            raise Unsupported("its values are of another dtype")
        if accumulate:
            check_computes(x.dtype)
            if x.dtype == torch.bool:
                raise Unsupported(f"it accumulates {x.dtype}")
        may_repeat = not distinct and any(product(i.shape) != 1 for i in indices.values())
        # Order does not matter to sums of integers, nor to stores of one value.
        if may_repeat and (x.dtype.is_floating_point if accumulate else product(values.shape) != 1):
            self.races.add("adds" if accumulate else "stores")
        dims = find_indexed(x, indices)
        names, types = spell_operands([indices[dim] for dim in dims])
        text = (
            f"td.scatter {'accumulate ' * accumulate}{values.name} into {x.name}[{names}] "
            f"{spell_dims(dims, wraps)} : {values.type} into {x.type}, {types} -> $type"
        )
        return self.op(text, x.dtype, x.shape)
