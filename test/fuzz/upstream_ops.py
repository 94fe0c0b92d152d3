"""The upstream ops that the generator and the passes write, on NumPy's arrays and scalars."""

import ast
import re

import numpy as np
import torch

MAX_ELEMENTS = 4_000_000
# These travel as their bits.
MISSING_IN_NUMPY = {
    "bf16": torch.bfloat16,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f8E4M3FNUZ": torch.float8_e4m3fnuz,
}


class UndefinedError(Exception):
    """The op's result is not defined, or an error that need not be reported."""


class TooLargeError(Exception):
    """The run would need too much memory."""


def require(condition, reason):
    if not condition:
        raise UndefinedError(reason)


def check_size(shape):
    if np.prod([max(abs(size), 1) for size in shape], dtype=float) > MAX_ELEMENTS:
        raise TooLargeError


def divide_signed(a, b):
    require(np.all(b != 0), "division by zero")
    return (a - np.fmod(a, b)) // b


BINARY = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "divsi": divide_signed,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "addf": np.add,
    "mulf": np.multiply,
    "divf": np.divide,
    "select": np.where,
}
CASTS = ["extsi", "extf", "trunci", "truncf", "sitofp", "index_cast", "index_castui"]
ORDERS = [np.less, np.less_equal, np.greater, np.greater_equal]
# By the number of the predicate.
INTEGER_TESTS = [np.equal, np.not_equal, *ORDERS, lambda a, b: a.view("u8") < b.view("u8")]
FLOAT_TESTS = {2: np.greater, 4: np.less, 13: np.not_equal}


def parse_element(text, dtype):
    if text.startswith("("):
        parts = [
            parse_element(part, np.zeros(0, dtype).real.dtype) for part in text[1:-1].split(",")
        ]
        return np.array(parts).view(dtype)[0]
    if text.startswith("0x"):
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)[()]
    return np.array(ast.literal_eval(text.title())).astype(dtype)[()]


def constant(op):
    kind = op.types[0]
    require(None not in (kind.sizes or []), "upstream has folded to a constant without sizes")
    text = re.search(r"value = (?:dense<(.*)> : tensor|(\S+?)(?: :|}))", op.details)
    text = text[1] if text[2] is None else text[2]
    if text.startswith('"'):
        data = np.frombuffer(bytes.fromhex(text[3:-1]), np.uint8)
        is_packed = kind.element == "i1"
        array = np.unpackbits(data, bitorder="little") if is_packed else data.view(kind.dtype)
        array = array[: np.prod(kind.sizes)].astype(kind.dtype)
    elif kind.element.startswith(("bf", "f8")):
        array = from_decimals(re.findall(r"[^][, ]+", text), kind)
    else:
        words = re.findall(r"\([^)]*\)|[^][, ]+", text)
        array = np.array([parse_element(word, kind.dtype) for word in words], kind.dtype)
    if kind.sizes is None:
        return array[0]
    check_size(kind.sizes)
    return np.broadcast_to(array[0], kind.sizes) if array.size == 1 else array.reshape(kind.sizes)


def from_decimals(words, kind):
    """The bits of floats that NumPy lacks."""
    numbers = torch.tensor([0.0 if "x" in word else float(word) for word in words])
    bits = numbers.to(MISSING_IN_NUMPY[kind.element]).view(torch.uint8).numpy().view(kind.dtype)
    return np.array(
        [int(w, 16) if "x" in w else b for w, b in zip(words, bits, strict=True)], kind.dtype
    )


def arithmetic(op, operands):
    name, dtype = op.name.removeprefix("arith."), op.types[0].dtype
    if name == "constant":
        return constant(op)
    if name in CASTS:
        return operands[0].astype(dtype)
    if name == "mului_extended":
        product = int(operands[0].view(np.uint64)) * int(operands[1].view(np.uint64))
        return [np.uint64(part).view(np.int64) for part in reversed(divmod(product, 2**64))]
    if name == "minui":
        return min(operands, key=lambda number: number.view(np.uint64))
    if name == "extui":
        return operands[0].view(f"u{operands[0].itemsize}").astype(dtype)
    if op.types[0].sizes is not None:
        require(len({x.shape for x in operands}) == 1, "the sizes differ")
    if name in ("cmpi", "cmpf"):
        return (INTEGER_TESTS if name == "cmpi" else FLOAT_TESTS)[op.number("predicate")](*operands)
    return BINARY[name](*operands)[()]


def run_body(op, arguments, outer, indices=()):
    """For all elements at once."""
    values = outer | dict(zip(op.arguments, arguments, strict=False))
    for inner in op.body:
        operands = [values[name] for name in inner.operands]
        require(all(isinstance(x, np.ndarray | np.generic) for x in operands), "a scalar failed")
        if inner.name == "linalg.index":
            values[inner.results[0]] = indices[inner.number("dim")]
        elif inner.name == "cf.assert":
            require(np.all(operands[0]), "an assertion fails")
        elif inner.results:
            values[inner.results[0]] = arithmetic(inner, operands)
    return operands[0]


def generic(op, operands, outer):
    """With parallel loops and one result, whose map is the identity."""
    shape = operands[-1].shape
    indices = np.indices(shape, sparse=True)
    arguments = []
    for x, text in zip(operands, re.findall(r"-> \((.*?)\)>", op.details), strict=True):
        dims = [int(dim) for dim in re.findall(r"\d+", text)]
        require(x.shape == tuple(shape[dim] for dim in dims), "the sizes differ")
        arguments.append(x[tuple(indices[dim] for dim in dims)])
    return np.broadcast_to(run_body(op, arguments, outer, indices), shape)


def reduce(op, x, start):
    (dim,), function = op.numbers("dimensions"), BINARY[op.body[0].name.removeprefix("arith.")]
    require(start.shape == x.shape[:dim] + x.shape[dim + 1 :], "the sizes differ")
    return function.reduce(np.concatenate([np.expand_dims(start, dim), x], dim), dim, x.dtype)


def find_window(op, x, numbers):
    offsets, sizes, steps = (
        op.mixed(f"static_{n}", numbers) for n in ("offsets", "sizes", "strides")
    )
    assert set(steps) <= {1}
    for offset, size, whole in zip(offsets, sizes, x.shape, strict=True):
        require(0 <= offset <= offset + size <= whole, "the slice is out of bounds")
    return tuple(slice(a, a + n) for a, n in zip(offsets, sizes, strict=True))


def apply(op, operands, outer):
    """`outer` has the values that the op's body may use."""
    kind, first = op.types[0], operands[0] if operands else None
    match op.name:
        case "tensor.dim":
            return np.int64(first.shape[operands[1]])
        case "tensor.empty" | "tensor.splat":
            value = operands.pop(0) if op.name == "tensor.splat" else 0
            shape = [operands.pop(0) if size is None else size for size in kind.sizes]
            require(min(shape, default=0) >= 0, "a size is negative")
            check_size(shape)
            return np.full(shape, value, kind.dtype)
        case "tensor.generate":
            shape = [operands.pop(0) if size is None else size for size in kind.sizes]
            check_size(shape)
            return np.broadcast_to(run_body(op, np.indices(shape, sparse=True), outer), shape)
        case "tensor.concat":
            dim = op.number("dim")
            rests = {x.shape[:dim] + x.shape[dim + 1 :] for x in operands}
            require(len(rests) == 1, "the sizes differ")
            return np.concatenate(operands, dim)
        case "tensor.pad":
            numbers = iter(operands[1:])
            low, high = op.mixed("static_low", numbers), op.mixed("static_high", numbers)
            widths = list(zip(low, high, strict=True))
            return np.pad(first, widths, constant_values=run_body(op, [], outer))
        case "tensor.extract_slice":
            return first[find_window(op, first, iter(operands[1:]))]
        case "tensor.insert_slice":
            result = operands[1].copy()
            window = result[find_window(op, result, iter(operands[2:]))]
            require(window.shape == first.shape, "the sizes differ")
            window[...] = first
            return result
        case "linalg.fill":
            return np.full(operands[1].shape, first, kind.dtype)
        case "linalg.reduce":
            return reduce(op, *operands)
        case "linalg.generic":
            return generic(op, operands, outer)
    return arithmetic(op, operands)
