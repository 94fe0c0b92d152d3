"""Other inputs for a program, and memory in which a stray access faults."""

import ctypes
import mmap

import numpy as np
from numpy.lib.array_utils import byte_bounds
from program import in_order, with_strides

LIBC = ctypes.CDLL(None)
NO_ACCESS = 0


def fenced(count, gap, at_end):
    """`count` bytes that lie `gap` bytes from a page which cannot be touched."""
    page = mmap.PAGESIZE
    inside = -(-(count + gap + 1) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for fence in (0, page + inside):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert LIBC.mprotect(address, ctypes.c_size_t(page), NO_ACCESS) == 0
    start = page + (inside - gap - count if at_end else gap)
    return memory[start : start + count + (count == 0)]


def place(array, rng):
    """The same values and strides at a fence, often misaligned."""
    if not isinstance(array, np.ndarray) or array.size == 0:
        return array
    low, high = byte_bounds(array)
    memory = fenced(high - low, rng.choice([0, 0, 1, 2, 3]) * array.itemsize, rng.random() < 0.5)
    placed = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - low, array.strides)
    placed[...] = array
    return placed


def allocate_fenced(request):
    return fenced(request.nbytes, -request.nbytes % request.alignment, at_end=True)


def nearby(number, rng):
    return rng.choice([number, 0, 1, 2, number + 1, number - 1, 2 * number, number + 32])


def vary(program, rng):
    """Inputs that the types allow, with other sizes and numbers. They may break a constraint."""
    arrays = [value for value in program.inputs if isinstance(value, np.ndarray)]
    # Sizes that were equal stay so, since most ops need that.
    old = sorted({size for array in arrays for size in array.shape})
    sizes = {n: max(nearby(n, rng), 0) if rng.random() < 0.5 else n for n in old}
    inputs = []
    for value, (declared, strides, order) in zip(program.inputs, program.declarations, strict=True):
        if declared is None:
            is_varied = abs(value) < 2**32 and rng.random() < 0.25
            inputs.append(
                nearby(sizes.get(value, value), rng) if is_varied else sizes.get(value, value)
            )
            continue
        shape = [sizes[n] if d is None else n for n, d in zip(value.shape, declared, strict=True)]
        if np.prod([max(n, 1) for n in shape], dtype=float) > 8 * value.size + 5000:
            shape = value.shape
        values = np.resize(np.roll(value.ravel(), rng.randrange(99)), shape)
        if strides is not None:
            steps = [step // value.itemsize for step in value.strides]
            values = with_strides(
                values,
                [
                    rng.choice([step, step, -step, 0, 1]) if given is None else given
                    for given, step in zip(strides, steps, strict=True)
                ],
            )
        inputs.append(values if order is None else in_order(values, order))
    return inputs


def relayout(inputs, rng):
    """The same values in layouts that the program does not declare."""
    changed = []
    for value in inputs:
        if isinstance(value, np.ndarray) and value.ndim and rng.random() < 0.6:
            order, step = rng.sample(range(value.ndim), value.ndim), rng.choice([1, 1, 2, -1])
            dim = rng.randrange(value.ndim)
            wider = np.flip(value, dim) if step < 0 else value.repeat(step, dim)
            value = in_order(wider, order)[(slice(None),) * dim + (slice(None, None, step),)]
        changed.append(value)
    return changed
