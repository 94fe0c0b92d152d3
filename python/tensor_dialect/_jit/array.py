"""The stand-in for `numpy.ndarray`, and the conversions of operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._ir import Size, Tensor, Unsupported
from .._ir.arrays import moves
from .._ir.elements import I64
from .._ir.polynomials import Polynomial
from .._programs import get_dtype, get_element
from .._trees import list_leaves
from .layouts import Layout, is_contiguous, keep_order, make_dense
from .numbers import ARITHMETIC, OTHER_OPERATORS, Symbolic, from_size
from .storage import Stored, View
from .tracing import Traced, are_constant, defer_call, dispatch, get_trace

# The methods that are NumPy's function of the same name.
METHODS = """
    all any argmax argmin argpartition argsort choose clip conj conjugate cumprod cumsum diagonal
    dot max mean min nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take
    trace var
"""


class Array(Stored, NDArrayOperatorsMixin):
    __hash__ = None  # type: ignore[assignment]
    # Whether NumPy would have a scalar here, such as a `float32`; and whether Python a number.
    is_scalar = is_weak = False
    # The number that an integer scalar holds, where it is known without the data.
    symbolic: Symbolic | None = None

    @classmethod
    def new(cls, tensor: Tensor, order: Sequence[int] | None = None) -> Array:
        return cls(tensor, make_dense(tensor.shape, order))

    @classmethod
    def computed(cls, tensor: Tensor, order: Sequence[int] | None = None) -> Array:
        """As `new`, but a scalar at rank 0."""
        array = cls.new(tensor, order)
        array.is_scalar = tensor.rank == 0
        return array

    def make_view(self, view: View, layout: Layout) -> Array:
        parent = Array.new(self.tensor) if self.is_scalar else self
        return Array(view.read(self.tensor), layout, parent, view)

    @classmethod
    def like(cls, tensor: Tensor, operands: Iterable[Any]) -> Array:
        """In the order of its operands, NumPy's K."""
        arrays = [x for x in operands if isinstance(x, Array)]
        order = keep_order(tensor.rank, [(x.tensor.shape, x.layout) for x in arrays])
        is_nominal = any(x.layout.is_nominal for x in arrays)
        array = cls(tensor, make_dense(tensor.shape, order, is_nominal))
        array.is_scalar = tensor.rank == 0
        return array

    def get_original_class(self) -> type:
        if self.is_weak:
            return type(np.zeros((), self.dtype).item())
        return self.dtype.type if self.is_scalar else np.ndarray

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of rank {self.ndim}>"

    @property
    def shape(self) -> tuple[Any, ...]:
        if not self.is_live and (compute := self.defer()):
            return tuple(compute().shape)
        return tuple(map(from_size, self._tensor.shape))

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return self._tensor.rank

    @property
    def dtype(self) -> np.dtype[Any]:
        return get_dtype(self._tensor.dtype)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    @property
    def is_contiguous(self) -> bool:
        return is_contiguous(get_trace().b, self.tensor.shape, self.layout)

    T = property(lambda self: dispatch(np.transpose, self))
    mT = property(lambda self: dispatch(np.matrix_transpose, self))
    real = property(lambda self: dispatch(np.real, self))
    imag = property(lambda self: dispatch(np.imag, self))
    device = "cpu"

    @property
    def flat(self) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        Flat(self)[:] = values

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return get_trace().adopt(np)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Any:
        return dispatch(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        def assign(x: Any, key: Any, value: Any) -> Any:
            x = x.copy("K")
            x[key] = value
            return x

        compute = None if self.link else defer_call(assign, (self, key, value), {})
        if compute and self.is_live and not self.is_scalar and are_constant((self, key, value)):
            return self.assign_constant(compute())
        dispatch(operator.setitem, self, key, value)
        if compute:
            self.note(compute)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __round__(self, digits: int | None = None) -> Any:
        result = self.round().astype(np.int64) if digits is None else self.round(digits)
        return result.item() if digits is None or self.is_weak else result

    def __getattr__(self, name: str) -> Any:
        if name in METHODS.split():
            return lambda *args, **kwargs: dispatch(getattr(np, name), self, *args, **kwargs)
        if name.startswith("_") or not hasattr(kind := self.get_original_class(), name):
            raise AttributeError(f"a traced array has no attribute {name!r}")
        return getattr(self.concretize(f"td.jit does not have {kind.__name__}.{name}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("shape", "dtype", "strides"):
            raise Unsupported(f"td.jit cannot set an array's {name}; make a view of it")
        super().__setattr__(name, value)

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        return dispatch(np.ndarray.astype, self, dtype, *args, **kwargs)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        return dispatch(np.ndarray.view, self, *args, **kwargs)

    def copy(self, order: str = "C") -> Any:
        return self if self.is_scalar else dispatch(np.copy, self, order)

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        return dispatch(np.reshape, self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def transpose(self, *axes: Any) -> Any:
        return dispatch(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Any:
        return dispatch(np.compress, condition, self, *args, **kwargs)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = dispatch(np.sort, self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        self[...] = dispatch(np.partition, self, *args, **kwargs)

    def item(self, *position: Any) -> Any:
        if compute := self.defer():
            return compute().item(*position)
        element = self.flat[position[0]] if len(position) == 1 else self[position]
        number = Array.computed(element.reshape(()).tensor)
        if number.dtype.kind in "iuf" and number.dtype != np.uint64:
            number = number.astype(float if number.dtype.kind == "f" else int)
        number.is_weak = True
        return number


def define_operators() -> None:
    def define_in_place(name: str) -> None:
        """A scalar has none, so Python binds the name to a new one."""
        update = getattr(NDArrayOperatorsMixin, name)
        setattr(Array, name, lambda x, y: NotImplemented if x.is_scalar else update(x, y))

    def define(name: str) -> None:
        """On Python's numbers, an operator gives one."""
        operate = getattr(NDArrayOperatorsMixin, name)

        def method(*operands: Any) -> Any:
            x = operands[0]
            if (
                name == "__pow__"
                and x.dtype == bool
                and type(operands[1]) is int
                and operands[1] == 2
            ):
                return dispatch(np.square, x)
            if not (
                x.is_weak
                and all(
                    type(y) is bool or getattr(y, "is_weak", get_weak_type(y)) for y in operands
                )
            ):
                return operate(*operands)
            if x.dtype == bool and name.strip("_").removeprefix("r") not in ("and", "or", "xor"):
                operands = (x.astype(int), *operands[1:])
            if "div" in name or "mod" in name:
                divisor = as_array(operands[not name.startswith("__r")]) != 0
                operands = (require(operands[0], divisor, "a divisor other than 0"), *operands[1:])
            return operate(*operands).item()

        setattr(Array, name, method)

    for name in ARITHMETIC:
        define_in_place(f"__i{name}__")
    for name in (*ARITHMETIC, *(f"r{name}" for name in ARITHMETIC), *OTHER_OPERATORS):
        define(f"__{name}__")


define_operators()


def require(value: Array, holds: Array, need: str) -> Array:
    """`value`, which is checked wherever it is computed."""
    b = get_trace().b

    def check(element: Any, is_right: Any) -> Any:
        b.require(is_right, need)
        return element

    return Array.computed(b.apply(check, value.tensor, holds.tensor))


class Flat:
    """`ndarray.flat`."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        return self._array.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        places = dispatch(np.arange, self._array.size)[key]
        dispatch(np.put, self._array, places, values)

    def __iter__(self) -> Iterator[Any]:
        yield from self._array.reshape(-1)


def check_range(number: Any, dtype: np.dtype[Any]) -> Any:
    """A Python integer must fit."""
    if isinstance(number, Traced) and dtype == np.int64:
        return number
    fits = (number >= np.iinfo(dtype).min) & (number <= np.iinfo(dtype).max)
    if isinstance(fits, Array):
        return require(as_array(number), fits, f"a Python integer that fits {dtype}")
    if not fits:
        raise OverflowError(f"Python integer {number} out of bounds for {dtype}")
    return number


def as_array(x: Any, dtype: Any = None) -> Array:
    """`numpy.asarray`, whose result may be a scalar."""
    trace = get_trace()
    if isinstance(x, Flat):
        x = x[:]
    if isinstance(x, Array) and not x.is_live:
        x = x.concretize("a traced array is used outside the call that has traced it")
    if get_weak_type(x) is int and dtype is not None and np.dtype(dtype).kind in "iu":
        x = check_range(x, np.dtype(dtype))
    if isinstance(x, Symbolic):
        x = Array.computed(x.tensor)
    elif isinstance(x, list | tuple) and any(isinstance(y, Traced) for y in list_leaves(x)):
        x = dispatch(np.stack, [as_array(y, dtype) for y in x])
    elif not isinstance(x, Array):
        value = np.array(x, dtype)
        is_scalar = value.ndim == 0 and not isinstance(x, np.ndarray)
        x = Array.new(
            trace.add_constant(value),
            [*np.argsort([-n for n in value.strides], kind="stable").tolist()],
        )
        x.is_scalar = is_scalar
        x.note(lambda: value[()] if is_scalar else value, is_constant=True)
    if dtype is None or x.dtype == dtype:
        return x  # type: ignore[no-any-return]
    return dispatch(np.ndarray.astype, x, dtype)  # type: ignore[no-any-return]


def as_tensor(x: Any, dtype: Any = None) -> Tensor:
    return as_array(x, dtype).tensor


def as_size(x: Any) -> Size:
    """An integer that is used as a size or a position. The host waits for one that is data."""
    b = get_trace().b
    if isinstance(x, Polynomial):
        return x
    if isinstance(x, Array) and x.ndim == 0 and x.dtype.kind in "iu":
        if x.symbolic is None and x.defer() is None:
            key = ("size", x.tensor.name)
            if key not in get_trace().memo:
                get_trace().memo[key] = b.read_size(b.extract(b.cast(x.tensor, I64)))
            return get_trace().memo[key]
        x = x if x.symbolic is None else x.symbolic
    if isinstance(x, Symbolic) and x.size is not None:
        return x.size
    if isinstance(x, Array) and (x.ndim or x.dtype.kind not in "iu"):
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    if not -(2**63) <= operator.index(x) < 2**63:
        raise OverflowError(f"the integer {x} does not fit 64 bits")
    return operator.index(x)


def is_sequence(x: Any) -> bool:
    return isinstance(x, list | tuple | range) or (isinstance(x, Array | np.ndarray) and x.ndim > 0)


def as_sizes(x: Any) -> tuple[Size, ...]:
    return tuple(map(as_size, x if is_sequence(x) else [x]))


def as_axis(axis: Any, rank: int) -> int:
    return normalize_axis_index(operator.index(axis), rank)


def as_axes(axes: Any, rank: int) -> tuple[int, ...]:
    """None means all."""
    if axes is None:
        return tuple(range(rank))
    return normalize_axis_tuple([*map(operator.index, axes if is_sequence(axes) else [axes])], rank)


def along_axis(x: Any, axis: Any) -> tuple[Tensor, int]:
    """An axis of None means the flattened array. A scalar counts as one element."""
    tensor = as_tensor(x)
    if axis is None or tensor.rank == 0:
        tensor = moves.flatten(get_trace().b, tensor)
    return tensor, as_axis(0 if axis is None else axis, tensor.rank)


def get_weak_type(x: Any) -> type | None:
    """That of a Python number, which takes its width from the other operands."""
    if isinstance(x, Symbolic):
        return x.kind
    if isinstance(x, Array) and x.is_weak and x.dtype.kind in "if":
        return float if x.dtype.kind == "f" else int
    return type(x) if type(x) in (int, float, complex) else None


def promote(*operands: Any) -> list[Tensor]:
    """In their common dtype."""
    given = [x if get_weak_type(x) else as_array(x) for x in operands]
    dtype = np.result_type(*((get_weak_type(x) or (lambda x=x: x.dtype))() for x in given))
    # Unlike a ufunc, these functions let a Python integer wrap.
    constants = [
        np.array(x).astype(dtype) if type(x) in (int, float, complex) else x for x in given
    ]
    return [get_trace().b.cast(as_tensor(x), get_element(dtype)) for x in constants]


def as_destination(x: Any) -> Array:
    if not isinstance(x, Array):
        raise Unsupported(
            "it writes traced values to a plain array; make that array in the function, or pass it"
        )
    if x.is_scalar:
        raise TypeError(f"'numpy.{x.dtype}' object does not support item assignment")
    return x
