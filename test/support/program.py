"""Builds a td function and, beside it, what NumPy makes of the same steps.

NumPy's views give the expected strides and sharing too, by rules that owe
nothing to the compiler's.
"""

from dataclasses import dataclass

import numpy as np
from indexing import Indexing, is_set, listed
from numpy.lib.stride_tricks import as_strided
from routing import Routing
from upstream import Upstream

# The types that NumPy lacks travel as their bits.
NUMPY_TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f8E4M3FN": np.uint8,
    "f8E5M2": np.uint8,
    "f8E4M3FNUZ": np.uint8,
    "f16": np.float16,
    "bf16": np.uint16,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
CONSTANT = "constant"
ONE_OF_EACH_WIDTH = ["i8", "f16", "f32", "i64", "complex<f64>"]


def random_array(shape, element="f32", density=1.0, seed=0):
    """Random bits, NaNs included, of which a share of `density` is kept."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(NUMPY_TYPES[element])
    count = int(np.prod(shape, dtype=np.int64))
    if element == "i1":
        return (rng.random(count) < density * 0.9).reshape(shape)
    array = rng.integers(0, 256, count * dtype.itemsize, dtype=np.uint8).view(dtype)
    if density < 1:
        array[rng.random(count) >= density] = 0
    return array.reshape(shape)


def with_strides(values, strides):
    """`values` in fresh memory with these strides; the last write to a place wins."""
    reaches = [max(n - 1, 0) * s for n, s in zip(values.shape, strides, strict=True)]
    memory = np.zeros(sum(map(abs, reaches)) + 1, values.dtype)
    first = -sum(reach for reach in reaches if reach < 0)
    view = as_strided(memory[first:], values.shape, [s * values.itemsize for s in strides])
    view[...] = values
    return view


def in_order(values, order):
    """`values` in fresh dense memory, with the dimensions in this order."""
    return values.transpose(order).copy().transpose(np.argsort(order).astype(int))


@dataclass
class Index:
    """A number that the function gets at run time."""

    name: str
    value: int

    def __int__(self):
        return self.value

    def __str__(self):
        return self.name


@dataclass
class Tensor:
    name: str
    element: str
    array: np.ndarray
    # The type's sizes, with None for `?`.
    sizes: list
    # Equal for tensors that share storage.
    storage: str

    @property
    def shared_storage(self):
        """Of a view of this tensor. Each use of a constant has storage of its own."""
        return None if self.storage == CONSTANT else self.storage

    @property
    def type(self):
        sizes = "".join(f"{'?' if n is None else n}x" for n in self.sizes)
        return f"tensor<{sizes}{self.element}>"


class Program(Indexing, Routing, Upstream):
    """With `dynamic`, every size in a type is `?`; if it is "batch", only the first."""

    def __init__(self, dynamic=False):
        self.dynamic = dynamic
        self.parameters, self.inputs, self.lines = [], [], []
        self.results, self.result_attributes = [], []
        # Of each parameter: its type's sizes, its strides and its order.
        self.declarations = []

    def _sizes(self, array):
        unknown = 1 if self.dynamic == "batch" else array.ndim * self.dynamic
        return [None if dim < unknown else size for dim, size in enumerate(array.shape)]

    def argument(self, values, element=None, strides=None, order=None):
        element = element or next(k for k, v in NUMPY_TYPES.items() if v == values.dtype)
        attribute = ""
        if strides is not None:
            values = values if None in strides else with_strides(values, strides)
            attribute = f" {{td.layout = #td.layout<strides = {listed(strides)}>}}"
        elif order is not None:
            values = in_order(values, order)
            attribute = f" {{td.layout = #td.layout<order = {listed(order)}>}}"
        else:
            values = np.array(values, order="C")
        number = len(self.inputs)
        tensor = Tensor(f"%arg{number}", element, values, self._sizes(values), f"argument {number}")
        self.parameters.append(f"{tensor.name}: {tensor.type}{attribute}")
        self.inputs.append(values)
        self.declarations.append((tensor.sizes, strides, order))
        return tensor

    def random(self, shape, element="f32", density=1.0, **layout):
        values = random_array(shape, element, density, seed=len(self.inputs))
        return self.argument(values, element, **layout)

    def index(self, value):
        index = Index(f"%arg{len(self.inputs)}", value)
        self.parameters.append(f"{index}: index")
        self.inputs.append(value)
        self.declarations.append((None, None, None))
        return index

    def size_of(self, x, dim):
        index = Index(f"%v{len(self.lines)}", x.array.shape[dim])
        self.lines.append(f"{index}_dim = arith.constant {dim} : index")
        self.lines.append(f"{index} = tensor.dim {x.name}, {index}_dim : {x.type}")
        return index

    def product(self, a, b):
        index = Index(f"%v{len(self.lines)}", int(a) * int(b))
        self.lines.append(f"{index} = arith.muli {a}, {b} : index")
        return index

    def stride_of(self, x, dim):
        """As a tensor of rank 0."""
        name, rank = f"%v{len(self.lines)}", x.array.ndim
        self.lines.append(f"{name}:{4 * rank} = td.metadata {x.name} : {x.type}")
        stride = np.array(x.array.strides[dim] // x.array.itemsize)
        return self.emit(f"tensor.splat {name}#{rank + dim} : {{type}}", stride, "index")

    def convert(self, op, x, element):
        array = np.array(x.array, NUMPY_TYPES[element], order="C")
        return self.emit(f"{op} {x.name} : {x.type} to {{type}}", array, element, sizes=x.sizes)

    def emit(self, text, array, element, storage=None, sizes=None):
        """Adds an op; `{type}` in its text stands for the result's type."""
        name = f"%v{len(self.lines)}"
        sizes = self._sizes(array) if sizes is None else sizes
        tensor = Tensor(name, element, array, sizes, storage or name)
        self.lines.append(f"{name} = " + text.replace("{type}", tensor.type))
        return tensor

    def constant(self, values, element):
        text = f'arith.constant dense<"0x{values.tobytes().hex()}"> : {{type}}'
        return self.emit(text, values.copy(), element, CONSTANT, list(values.shape))

    def _move(self, op, x, details, array, shares):
        text = f"td.{op} {x.name} {details} : {x.type} -> {{type}}"
        return self.emit(text, array, x.element, x.shared_storage if shares else None)

    def permute(self, x, order):
        return self._move("permute", x, listed(order), x.array.transpose(order), True)

    def slice(self, x, dim, *bounds):
        index = (slice(None),) * dim + (slice(*map(int, bounds)),)
        return self._move("slice", x, f"dim {dim} {listed(bounds)}", x.array[index], True)

    def expand(self, x, shape):
        old = (None,) * (len(shape) - x.array.ndim) + x.array.shape
        sizes = [kept if int(n) == -1 else int(n) for n, kept in zip(shape, old, strict=True)]
        return self._move("expand", x, listed(shape), np.broadcast_to(x.array, sizes), True)

    def unfold(self, x, dim, size, step):
        windows = np.lib.stride_tricks.sliding_window_view(x.array, int(size), dim)
        array = windows[(slice(None),) * dim + (slice(None, None, int(step)),)]
        return self._move("unfold", x, f"dim {dim} {listed([size, step])}", array, True)

    def tile(self, x, repeats):
        # A negative repeat is legal for an empty dimension only, where it is as 0.
        array = np.array(np.tile(x.array, [max(int(n), 0) for n in repeats]), order="C")
        return self._move("tile", x, listed(repeats), array, False)

    def reshape(self, x, shape, aliasing="auto", zero_keeps_dim=False):
        sizes = [
            x.array.shape[d] if zero_keeps_dim and int(n) == 0 else int(n)
            for d, n in enumerate(shape)
        ]
        array = x.array.reshape(sizes)
        shares = aliasing != "copy" and (array.size == 0 or np.may_share_memory(array, x.array))
        assert shares or aliasing != "view"
        details = listed(shape) + (" {zero_keeps_dim}" if zero_keeps_dim else "")
        return self._move(
            f"reshape {aliasing}", x, details, array if shares else array.copy(), shares
        )

    def contiguous(self, x):
        shares = x.array.flags.c_contiguous
        return self.emit(
            f"td.contiguous {x.name} : {x.type}",
            x.array if shares else x.array.copy(),
            x.element,
            x.shared_storage if shares else None,
            x.sizes,
        )

    def clone(self, x):
        return self.emit(f"td.clone {x.name} : {x.type}", x.array.copy(), x.element, sizes=x.sizes)

    def nonzero(self, x):
        rows = np.asfortranarray(np.argwhere(is_set(x)))
        text = f"td.nonzero {x.name} : {x.type} -> {{type}}"
        return self.emit(text, rows, "i64", sizes=[None, x.array.ndim])

    def nonzero_static(self, x, size, fill=-1):
        found = np.argwhere(is_set(x))
        rows = np.full((int(size), x.array.ndim), fill, np.int64)
        rows[: len(found)] = found[: int(size)]
        name = f"%v{len(self.lines)}"
        result = Tensor(name, "i64", rows, self._sizes(rows), name)
        count = Tensor(f"{name}_count", "i64", np.array(len(found)), [], f"{name}_count")
        self.lines.append(
            f"{name}, {count.name} = td.nonzero_static {x.name} size {size} fill {fill}"
            f" : {x.type} -> {result.type}, tensor<i64>"
        )
        return result, count

    def output(self, *tensors):
        self.results += tensors
        self.result_attributes += [""] * len(tensors)

    def output_in_order(self, x, order):
        if not x.array.transpose(order).flags.c_contiguous:
            storage = f"result {len(self.results)}"
            x = Tensor(x.name, x.element, in_order(x.array, order), x.sizes, storage)
        self.results.append(x)
        self.result_attributes.append(f" {{td.layout = #td.layout<order = {listed(order)}>}}")

    def text(self):
        types = [result.type for result in self.results]
        signature = [t + a for t, a in zip(types, self.result_attributes, strict=True)]
        names = ", ".join(result.name for result in self.results)
        return "\n  ".join(
            [
                f"func.func @main({', '.join(self.parameters)}) -> ({', '.join(signature)}) {{",
                *self.lines,
                f"return {names} : {', '.join(types)}\n}}\n",
            ]
        )
