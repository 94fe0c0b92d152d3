"""Seeded random programs of one to six ops, as users write them, for cliffs.py.

A program is Python text, so that a slow one can be read and run again.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor
from workloads import BF16, F16, F32, Function, Shape, Tensors, nbytes

T = TypeVar("T")
DTYPES = {
    F32: 10,
    F16: 3,
    BF16: 3,
    torch.float64: 1,
    torch.int64: 1,
    torch.int32: 1,
    torch.uint8: 2,
}
LAYOUTS = {"dense": 10, "transposed": 3, "channels_last": 3, "sliced": 2, "stepped": 1}
SHORT, ODD = (2, 3, 4, 5, 7, 8, 12, 14, 16), (21, 37, 49, 100, 197, 224, 333, 768, 1000)
POWERS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
# No value grows past so many times the first input.
MOST_GROWTH = 6
ALL = slice(None)


@dataclass(frozen=True)
class Input:
    shape: Shape
    dtype: torch.dtype
    layout: str = "dense"
    # An index is below it, and a mask holds with that chance.
    limit: float = 100

    @property
    def order(self) -> list[int]:
        order = list(range(len(self.shape)))
        if self.layout == "transposed" and len(order) > 1:
            order[-2:] = order[-1], order[-2]
        elif self.layout == "channels_last" and len(order) > 2:
            order.append(order.pop(1))
        return order

    def make_storage(self, device: str = "cpu") -> Tensor:
        shape = [self.shape[dim] for dim in self.order]
        shape[-1] += {"sliced": 3, "stepped": shape[-1]}.get(self.layout, 0)
        if self.dtype == torch.bool:
            return torch.rand(shape, device=device) < self.limit
        if self.dtype.is_floating_point:
            return torch.empty(shape, dtype=self.dtype, device=device).uniform_(-1, 1)
        return torch.randint(int(self.limit), shape, dtype=self.dtype, device=device)

    def view(self, storage: Tensor) -> Tensor:
        x = storage.permute([self.order.index(dim) for dim in range(storage.ndim)])
        return x[..., {"sliced": slice(1, -2), "stepped": slice(0, None, 2)}.get(self.layout, ALL)]

    def make(self, device: str = "cpu") -> Tensor:
        return self.view(self.make_storage(device))

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{dtype}{list(self.shape)}" + f" {self.layout}" * (self.layout != "dense")


@dataclass
class Program:
    seed: int
    inputs: list[Input]
    steps: list[str] = field(default_factory=list)
    families: list[str] = field(default_factory=list)
    # The bytes of the inputs that the result depends on.
    read: float = 0

    def define(self) -> Function:
        names = ", ".join(["x", *(f"a{n}" for n in range(1, len(self.inputs)))])
        lines = "".join(f"    x = {step}\n" for step in self.steps)
        scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
        exec(f"def program_{self.seed}({names}):\n{lines}    return x", scope)
        function: Function = scope[f"program_{self.seed}"]
        return function

    def make(self, device: str = "cpu") -> Tensors:
        return tuple(x.make(device) for x in self.inputs)

    def __str__(self) -> str:
        inputs = list(map(str, self.inputs))
        return f"{', '.join(inputs[:3] + ['...'] * (len(inputs) > 3))}: {'; '.join(self.steps)}"


class Draft:
    """The next step. A family gives its text, or None if it does not suit `x`."""

    def __init__(self, rng: random.Random, program: Program, x: Tensor) -> None:
        self.rng, self.x, self.shape, self.rank = rng, x, tuple(x.shape), x.ndim
        self.inputs, self.is_float = list(program.inputs), x.is_floating_point()
        self.dim = rng.choice([*range(x.ndim), x.ndim - 1])
        self.size = self.shape[self.dim]
        # The share of `x` that the step reads, and whether its size depends on the data.
        self.share, self.selects = 1.0, False

    def pick(self, *texts: str) -> str:
        return self.rng.choice(texts)

    def add(self, shape: Shape, dtype: torch.dtype | None = None, limit: float = 100) -> str:
        layout = draw(self.rng, LAYOUTS) if self.rng.random() < 0.4 else "dense"
        self.inputs.append(Input(shape, dtype or self.x.dtype, layout, limit))
        return f"a{len(self.inputs) - 1}"

    def add_mask(self, shape: Shape) -> str:
        self.density = self.rng.choice((0.02, 0.3, 0.5, 0.9))
        return self.add(shape, torch.bool, self.density)

    def broadcast(self) -> Shape:
        return tuple(size if self.rng.random() < 0.65 else 1 for size in self.shape)

    def resized(self, size: int) -> Shape:
        return (*self.shape[: self.dim], size, *self.shape[self.dim + 1 :])

    def at(self, index: str) -> str:
        return f"x[{':, ' * self.dim}{index}]"


def view(d: Draft) -> str | None:
    order = d.rng.sample(range(d.rank), d.rank)
    parts = [n for n in (2, 3, 4, 7, 8, 16) if d.size % n == 0 and d.size > n]
    kind = d.rng.randrange(6)
    if kind < 2 and d.size > 3:
        d.share = (d.size - 2) / d.size if kind else 0.5
        return d.at("1:-1" if kind else d.pick("::2", f":{d.size // 2}"))
    if kind == 2 and parts and d.rank < 5:
        n = d.rng.choice(parts)
        return f"x.unflatten({d.dim}, {d.rng.choice([(n, -1), (-1, n)])})"
    if kind == 3 and d.dim > 0:
        return f"x.flatten({d.dim - 1}, {d.dim})"
    return f"x.permute{(*order,)}{d.pick('', '.contiguous()')}" if order != sorted(order) else None


def copy(d: Draft) -> str | None:
    n = d.rng.choice((2, 2, 3, 4))
    return d.pick(
        f"x.flip({d.dim})",
        f"x.roll({d.rng.randint(1, d.size)}, {d.dim})",
        f"x.repeat{tuple(n if dim == d.dim else 1 for dim in range(d.rank))}",
        f"x.repeat_interleave({n}, {d.dim})",
        f"F.pad(x, {(0, 0) * (d.rank - 1 - d.dim) + (n - 2, n - 1)})",
        f"x.{d.pick('tril', 'triu')}()",
    )


def join(d: Draft) -> str | None:
    count, name = d.rng.choice((1, 1, 2, 3, 5)), d.pick("cat", "cat", "stack")
    shape = d.shape if name == "stack" or d.rng.random() < 0.5 else d.resized(d.size // 3 + 1)
    dim = d.dim + (name == "stack") * d.rng.randrange(2)
    return f"torch.{name}([x, {', '.join(d.add(shape) for _ in range(count))}], {dim})"


def pointwise(d: Draft) -> str | None:
    kind = d.rng.randrange(7)
    if kind == 0:
        return f"x.{d.pick('float', 'float', 'half', 'bfloat16')}()"
    if kind == 1:
        return d.pick("x.masked_fill({}, 0)", "torch.where({}, x, 1)").format(
            d.add_mask(d.broadcast())
        )
    if kind < 4:
        return d.pick("x + {}", "x * {}", "torch.maximum(x, {})").format(d.add(d.broadcast()))
    if kind == 4 and d.is_float:
        return d.pick(
            "x.sigmoid()", "x.tanh()", "F.gelu(x)", "F.silu(x)", "x / 3", "x.abs().sqrt()"
        )
    return d.pick("x.abs()", "x.relu()", "x * 2 + 1", "x.clamp(0, 5)", "x * x")


def reduction(d: Draft) -> str | None:
    is_pair = d.rank > 1 and d.rng.random() < 0.25
    dims = tuple(sorted(d.rng.sample(range(d.rank), 2))) if is_pair else d.dim
    names = ["sum", "sum", "amax", "amin", *(["mean", "var"] if d.is_float else [])]
    kind = d.rng.randrange(8)
    if kind == 0:
        return f"x.{d.pick('sum', 'max', 'min')}()"
    if kind == 1:
        return d.pick(f"x.argmax({d.dim})", f"(x > 0).{d.pick('any', 'sum')}({d.dim})")
    return f"x.{d.pick(*names)}({dims})"


def row(d: Draft) -> str | None:
    plain = (f"x.cumsum({d.dim})", f"x - x.amax({d.dim}, keepdim=True)")
    if not d.is_float:
        return d.pick(*plain)
    return d.pick(
        *plain,
        f"x.{d.pick('softmax', 'softmax', 'log_softmax')}({d.dim})",
        f"F.{d.pick('layer_norm', 'rms_norm')}(x, {d.shape[-1:]})",
        f"F.normalize(x, dim={d.dim})",
    )


def index(d: Draft) -> str | None:
    count, kind = d.rng.choice((d.size // 2 + 1, d.size, 2 * d.size)), d.rng.randrange(6)
    if kind < 4:
        d.share = min(count / d.size, 1)
        if kind == 3:
            return f"x.gather({d.dim}, {d.add(d.resized(count), torch.int64, d.size)})"
        places = d.add((count,), torch.int64, d.size)
        return d.pick(d.at(places), f"x.index_select({d.dim}, {places})")
    places = d.add((d.size,) if kind == 4 else d.shape, torch.int64, count)
    name = "index_add" if kind == 4 else "scatter_add"
    return f"x.new_zeros{d.resized(count)}.{name}({d.dim}, {places}, x)"


def selection(d: Draft) -> str | None:
    kind = d.rng.randrange(5)
    if kind == 0:
        return f"x.masked_scatter({d.add_mask(d.shape)}, {d.add((d.x.numel(),))})"
    d.selects = True
    if kind == 1:
        text = d.at(d.add_mask((d.size,)))
        d.share = d.density if d.dim < d.rank - 1 else 1
        return text
    if kind == 2:
        return f"x[{d.add_mask(d.shape)}]"
    test = f"x > {d.pick('0', '0.9') if d.is_float else d.pick('50', '95')}"
    return f"x[{test}]" if kind == 3 else f"({test}).nonzero()"


def image(d: Draft) -> str | None:
    if d.rank != 4 or not d.is_float or min(d.shape[2:]) < 4:
        return None
    return d.pick(
        f"F.pad(x, {(d.rng.randint(1, 3),) * 4}, mode='{d.pick('reflect', 'replicate')}')",
        f"F.interpolate(x, scale_factor=2.0, mode='{d.pick('nearest', 'bilinear')}')",
        f"F.{d.pick('max', 'avg')}_pool2d(x, 2)",
        f"F.pixel_{d.pick('shuffle', 'unshuffle')}(x, 2)",
    )


def ranking(d: Draft) -> str | None:
    k = min(d.size, d.rng.choice((1, 2, 8, 50)))
    return d.pick(f"x.sort({d.dim}).values", f"x.topk({k}, {d.dim}).values")


FAMILIES: dict[Callable[[Draft], str | None], int] = {
    **{view: 8, copy: 6, join: 3, pointwise: 10, reduction: 4},
    **{row: 3, index: 3, selection: 2, image: 5, ranking: 1},
}


def draw(rng: random.Random, weights: dict[T, int]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def draw_shape(rng: random.Random, count: float) -> Shape:
    while True:
        sizes = [rng.choice(rng.choice((SHORT, ODD, POWERS))) for _ in range(rng.randint(1, 3))]
        if (rest := round(count / math.prod(sizes))) >= 2:
            rest = 1 << rest.bit_length() - 1 if rng.random() < 0.4 else rest
            sizes.insert(rng.choice((0, 0, rng.randint(0, len(sizes)))), rest)
            return tuple(sizes)


def try_step(program: Program, d: Draft, text: str) -> Tensor | None:
    """The step's result, if PyTorch takes it and it does not grow too large."""
    values = {f"a{n}": x.make("meta") for n, x in enumerate(d.inputs)}
    if d.selects:
        return d.x
    try:
        y: Tensor = eval(text, {"torch": torch, "F": torch.nn.functional, "x": d.x, **values})
    except (RuntimeError, IndexError, ValueError, TypeError):
        return None
    most = MOST_GROWTH * nbytes(values["a0"])
    return y if y is not d.x and max(nbytes(y), nbytes(*values.values())) <= most else None


def generate(seed: int, least_bytes: float, most_bytes: float) -> Program:
    """The sizes are those of the first input."""
    rng = random.Random(seed)
    size = least_bytes * (most_bytes / least_bytes) ** rng.random()
    dtype = draw(rng, DTYPES)
    first = Input(draw_shape(rng, size / dtype.itemsize), dtype, draw(rng, LAYOUTS))
    program, x, length = (
        Program(seed, [first]),
        first.make("meta"),
        rng.choice((1, 1, 2, 2, 3, 3, 4, 5, 6)),
    )
    program.read, is_view = nbytes(x), True
    while len(program.steps) < length and x.ndim and x.numel() > 1:
        d, family = Draft(rng, program, x), draw(rng, FAMILIES)
        if (text := family(d)) is None or (y := try_step(program, d, text)) is None:
            continue
        added = d.inputs[len(program.inputs) :]
        program.read = program.read * d.share + nbytes(*(x.make("meta") for x in added))
        program.inputs = d.inputs
        program.steps.append(text)
        program.families.append(family.__name__)
        x, is_view = y, is_view and y._is_view()
        if d.selects:
            return program
    if is_view:
        program.steps.append("x.clone(memory_format=torch.contiguous_format)")
    return program
