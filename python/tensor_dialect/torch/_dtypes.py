"""PyTorch's dtypes in MLIR and DLPack, and how they promote."""

from typing import NamedTuple

import torch

from ._table import Unsupported


class Element(NamedTuple):
    mlir: str
    dlpack: int
    # Whether arithmetic takes it; the others can only be moved.
    computes: bool = True


ELEMENTS = {
    torch.bool: Element("i1", 6),
    torch.int8: Element("i8", 0),
    torch.int16: Element("i16", 0),
    torch.int32: Element("i32", 0),
    torch.int64: Element("i64", 0),
    torch.uint8: Element("i8", 1),
    torch.float16: Element("f16", 2),
    torch.bfloat16: Element("bf16", 4),
    torch.float32: Element("f32", 2),
    torch.float64: Element("f64", 2),
    torch.uint16: Element("i16", 1, False),
    torch.uint32: Element("i32", 1, False),
    torch.uint64: Element("i64", 1, False),
    torch.complex64: Element("complex<f32>", 5, False),
    torch.complex128: Element("complex<f64>", 5, False),
    torch.float8_e4m3fn: Element("f8E4M3FN", 10, False),
    torch.float8_e5m2: Element("f8E5M2", 12, False),
}


def spell(dtype: torch.dtype) -> str:
    if dtype not in ELEMENTS:
        raise Unsupported(f"it has elements of {dtype}")
    return ELEMENTS[dtype].mlir


def check_computes(dtype: torch.dtype) -> None:
    if dtype not in ELEMENTS or not ELEMENTS[dtype].computes:
        raise Unsupported(f"it computes with {dtype}")


def widen(dtype: torch.dtype) -> torch.dtype:
    """The type that PyTorch computes in."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def category(dtype: torch.dtype) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promote(*tiers: list[torch.dtype]) -> torch.dtype:
    """A later tier counts only if it is of a higher category."""
    result = None
    for dtypes in filter(None, tiers):
        common = dtypes[0]
        for dtype in dtypes:
            check_computes(dtype)
            common = torch.promote_types(common, dtype)
        if result is None or category(common) > category(result):
            result = common
    return result
