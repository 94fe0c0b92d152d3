"""Programs for large arrays, and ways to make and check those without a second copy."""

import math
import mmap
import re

import numpy as np
import tensor_dialect as td

# A prime, so that an index which wraps at a power of two finds another value.
PERIOD = 251
ROWS = 256 * PERIOD
# Kernels count in 32 bits below 2^31 - 2^16 elements. Only the last width suits wide accesses.
COLUMNS = {"narrow": 33419, "under": 33420, "over": 33421, "over_aligned": 33424}
LENGTHS = {"narrow": 2**31 - 2**16 - 1, "under": 2**31 - 1, "over": 2**31 + 4}


def kind(element, *sizes):
    return "tensor<" + "".join(f"{size}x" for size in sizes) + element + ">"


def function(body, arguments, results, **others):
    """Each value, such as %x, has the type of its name, such as !x."""
    aliases = "".join(f"!{name} = {t}\n" for name, t in (arguments | results | others).items())
    parameters = ", ".join(f"%{name}: !{name}" for name in arguments)
    values, types = (", ".join(sigil + name for name in results) for sigil in "%!")
    header = f"func.func @main({parameters}) -> ({types})"
    return f"{aliases}{header} {{\n{body}\nreturn {values} : {types}\n}}"


def forget_sizes(source):
    """All sizes of three digits or more."""
    return re.sub(r"\d{3,}x", "?x", source)


def tile(columns, element="i8", rows=ROWS):
    return function(
        f"%r = td.tile %x [{rows // PERIOD}, 1] : !x -> !r",
        {"x": kind(element, PERIOD, columns)},
        {"r": kind(element, rows, columns)},
    )


def transposition(rows, columns, element="i8"):
    return function(
        "%turned = td.permute %x [1, 0] : !x -> !r\n%r = td.clone %turned : !r",
        {"x": kind(element, rows, columns)},
        {"r": kind(element, columns, rows)},
    )


def strided_copy(length, start, step):
    stop = length if step > 0 else -length - 1
    return function(
        f"%view = td.slice %x dim 0 [{start}, {stop}, {step}] : !x -> !r\n%r = td.clone %view : !r",
        {"x": kind("i8", length)},
        {"r": kind("i8", len(range(length)[start::step]))},
    )


def nonzero(*shape):
    return function(
        "%r = td.nonzero %m : !m -> !r",
        {"m": kind("i1", *shape)},
        {"r": kind("i64", "?", len(shape))},
    )


def nonzero_static(size, *shape):
    return function(
        f"%r, %count = td.nonzero_static %m size {size} fill -1 : !m -> !r, !count",
        {"m": kind("i1", *shape)},
        {"r": kind("i64", size, len(shape)), "count": kind("i64")},
    )


def masked_select(shape, mask_shape):
    return function(
        "%r = td.masked_select %x, %m : !x, !m -> !r",
        {"x": kind("i8", *shape), "m": kind("i1", *mask_shape)},
        {"r": kind("i8", "?")},
    )


def gather(shape, count, index="i64", element="i8"):
    return function(
        "%r = td.gather %x[%i] dims [0] : !x, !i -> !r",
        {"x": kind(element, *shape), "i": kind(index, count)},
        {"r": kind(element, count, *shape[1:])},
    )


def cumsum(length):
    vector = kind("i8", length)
    return function("%r = td.cumsum %x dim 0 : !x", {"x": vector}, {"r": vector})


def run(source, dynamic, target, *arguments, **options):
    """The results' memory is NumPy's, since the runtime's pool would keep it."""
    source = forget_sizes(source) if dynamic else source
    f = td.compile(source, target, specialize_after=0, **options)
    with td.allocator(lambda request: np.empty(request.nbytes, np.uint8), all_results=True):
        return f(*arguments)


def periodic(*shape):
    """No element is 0, as one of a fresh page is."""
    count = math.prod(shape)
    block = np.tile(np.arange(1, PERIOD + 1, dtype=np.uint8), 4096)
    memory = np.empty((-(-count // len(block)), len(block)), np.uint8)
    memory[:] = block
    return memory.reshape(-1)[:count].reshape(shape)


def untouched(length, dtype=np.uint8):
    """Zeros that take no memory until they are written."""
    memory = mmap.mmap(-1, length * np.dtype(dtype).itemsize, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype)


def sparse_mask(*shape):
    """And the places of its true elements, in its flat form."""
    count = math.prod(shape)
    places = {0, 2**30 + 1, count - 2**16, count - 2, count - 1}
    places = sorted(places | {n for n in (2**31 - 1, 2**31) if n < count})
    mask = untouched(count, bool)
    mask[places] = True
    return mask.reshape(shape), places


def assert_repeats(result, shape, first):
    """Compares every element: `result` is `first` again and again, cut off at `shape`."""
    assert (result.shape, result.dtype) == (shape, first.dtype)
    assert result.flags.c_contiguous
    flat, block = result.reshape(-1), np.tile(first.reshape(-1), max(1, 2**18 // first.size))
    for start in range(0, len(flat), len(block)):
        part = flat[start : start + len(block)]
        assert np.array_equal(part, block[: len(part)]), f"in the block at element {start}"
