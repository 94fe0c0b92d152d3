"""The arguments of random programs, and what their steps ask of their operands."""

import math
import random

import torch

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
ONLY_MOVED = [torch.uint16, torch.uint32, torch.uint64, torch.complex64, torch.complex128]
ONLY_MOVED += [torch.float8_e4m3fn, torch.float8_e5m2]
LAYOUTS = ["rows", "channels_last", "permuted", "sliced", "expanded", "offset"]
# Elements after a tensor, for another one to overlap it.
SLACK = 3


def find_edges(dtype):
    if dtype == torch.bool:
        return [False, True]
    if dtype in INTEGERS:
        least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        edges = [0, 1, -1, 2, 127, 128, 255, 256, -129, 2049, 2**24 + 1, 2**31, 2**53 + 1]
        return [least, least + 1, most - 1, most, *(n for n in edges if least <= n <= most)]
    info = torch.finfo(dtype)
    edges = [0.0, 0.3, 0.5, 1.0, 1 + info.eps, 1.5, 2.5, 3.0, 255.5, 7e4, 16777222.0, 2.0**31]
    edges += [info.max, info.tiny, info.tiny * info.eps, math.inf]
    return [math.nan, *edges, *(-x for x in edges)]


def draw_elements(rng, dtype, count, values):
    """`values` is "small", whose sums are exact in any order, "edges", "any" or a range."""
    if isinstance(values, range):
        return torch.tensor(rng.choices(values, k=count), dtype=dtype)
    if dtype in ONLY_MOVED:
        return torch.tensor(rng.choices(range(9), k=count)).to(dtype)
    if values == "edges" or dtype == torch.bool:
        elements = rng.choices(find_edges(dtype), k=count)
    elif dtype in INTEGERS:
        most = 4 if values == "small" else 100
        elements = rng.choices(range(-most * dtype.is_signed, most + 1), k=count)
    elif values == "small":
        elements = [rng.randint(-12, 12) / 4 for _ in range(count)]
    else:
        elements = [rng.gauss(0, 3) for _ in range(count)]
    return torch.tensor(elements, dtype=torch.float64 if dtype in FLOATS else dtype).to(dtype)


def tensor(seed, dtype, shape, layout="rows", values="small"):
    """The seed settles the elements, and the details of the layout."""
    rng, rank = random.Random(seed), len(shape)
    order = list(range(rank))
    if layout == "channels_last" and rank > 2:
        order.append(order.pop(1))
    elif layout == "permuted" or (layout in ("sliced", "expanded") and rng.random() < 0.4):
        rng.shuffle(order)
    odd, strides, span = rng.randrange(rank or 1), [0] * rank, 1
    for dim in reversed(order):
        if layout == "expanded" and dim == odd:
            continue
        strides[dim] = span * (2 if layout == "sliced" and dim == odd else 1)
        span = strides[dim] * max(shape[dim], 1)
    offset = rng.randint(1, 5) if layout in ("sliced", "offset") else 0
    storage = draw_elements(rng, dtype, offset + span + SLACK, values)
    return storage.as_strided(shape, strides, offset).detach()


def beside(x, shift):
    """A tensor that overlaps `x`."""
    return x.as_strided(x.shape, x.stride(), x.storage_offset() + shift)


def indices(seed, shape, dim, size):
    """None of them repeats along `dim`."""
    noise = [size if d == dim % len(shape) else n for d, n in enumerate(shape)]
    noise = torch.rand(noise, generator=torch.Generator().manual_seed(seed))
    return noise.argsort(dim).narrow(dim, 0, shape[dim]).contiguous()


def adds_exactly(*operands):
    """Whether the order of a sum in 32 bits cannot matter."""

    def is_small(x):
        x = x.detach().double().nan_to_num(0, 0, 0)
        return bool((x * 16 == (x * 16).round()).all() and x.abs().sum() < 2**19)

    return not any(x.is_complex() for x in operands) and all(map(is_small, operands))


def sums(x, dtype=None):
    return not (dtype or x.dtype).is_floating_point or adds_exactly(x)


def casts(x, dtype):
    """A float that an integer cannot hold has no defined conversion."""
    x = torch.as_tensor(x, dtype=torch.float64) if isinstance(x, float) else torch.as_tensor(x)
    if dtype == torch.bool or dtype.is_floating_point or dtype.is_complex:
        return True
    if not (x.is_floating_point() or x.is_complex()):
        return True
    x, info = x.detach().to(torch.complex128).real, torch.iinfo(dtype)
    return bool(((x > info.min - 1) & (x < info.max)).all())


def pads(mode, side):
    """A circular pad that crops may read elements that it has not written."""
    return mode != "circular" or side >= 0


def divides(x, y):
    """The least integer divided by -1 ends eager's process."""
    x, y = torch.as_tensor(x), torch.as_tensor(y)
    if x.is_floating_point() or y.is_floating_point():
        return True
    return not any((x.long() == -(2**bits)).any() for bits in (31, 63))


def has_one_zero(*operands):
    """Which of 0.0 and -0.0 is the larger depends on eager's order."""
    elements = torch.cat([torch.as_tensor(x).detach().double().flatten() for x in operands])
    return len(elements[elements == 0].signbit().unique()) < 2


def is_moderate(*operands):
    """Where a formula that cancels, such as 1 + erf(x), still has digits."""
    return all(bool((x.detach().double().nan_to_num(0).abs() < 4).all()) for x in operands)
