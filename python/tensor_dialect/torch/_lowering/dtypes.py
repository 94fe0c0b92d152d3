"""PyTorch's dtypes as element types, and how they promote."""

import torch

from ..._ir import Unsupported, elements

ELEMENTS = {
    torch.bool: elements.BOOL,
    torch.int8: elements.I8,
    torch.int16: elements.I16,
    torch.int32: elements.I32,
    torch.int64: elements.I64,
    torch.uint8: elements.U8,
    torch.uint16: elements.U16,
    torch.uint32: elements.U32,
    torch.uint64: elements.U64,
    torch.float8_e4m3fn: elements.F8E4M3FN,
    torch.float8_e5m2: elements.F8E5M2,
    torch.float16: elements.F16,
    torch.bfloat16: elements.BF16,
    torch.float32: elements.F32,
    torch.float64: elements.F64,
    torch.complex64: elements.COMPLEX64,
    torch.complex128: elements.COMPLEX128,
}
DTYPES = {element: dtype for dtype, element in ELEMENTS.items()}
# Eager PyTorch lacks most arithmetic on these, so they are only moved.
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
FLOATS_8 = (torch.float8_e4m3fn, torch.float8_e5m2)


def check_arithmetic(dtype: torch.dtype) -> None:
    if dtype not in ELEMENTS or dtype in WIDE_UNSIGNED or not ELEMENTS[dtype].has_arithmetic:
        raise Unsupported(f"it computes with {dtype}")


def widen(dtype: torch.dtype) -> torch.dtype:
    """The type that PyTorch computes in."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def category(dtype: torch.dtype) -> int:
    """0 for bools, 1 for integers and 2 for floats."""
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promote(*tiers: list[torch.dtype]) -> torch.dtype:
    """The tiers are the dtypes of tensors, of tensors of rank 0, and of Python numbers. A later
    tier counts only if its category is higher."""
    result = None
    for dtypes in filter(None, tiers):
        common = dtypes[0]
        for dtype in dtypes:
            check_arithmetic(dtype)
            common = torch.promote_types(common, dtype)
        if result is None or category(common) > category(result):
            result = common
    return result
