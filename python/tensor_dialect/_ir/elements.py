"""The element types of tensors and scalars."""

import math
import struct
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from .errors import Unsupported

# A front end's own name for an element type, such as `torch.float32`. Its `ScalarWriter` maps that
# to an `ElementType`. By default the two are the same.
DType = Any


class Kind(Enum):
    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()
    # A number in a byte, which only a front end can decode.
    CODE = auto()


@dataclass(frozen=True)
class ElementType:
    """MLIR's integers are signless: `kind` chooses between the signed and the unsigned ops."""

    name: str
    mlir: str
    kind: Kind
    itemsize: int
    dlpack_code: int

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.kind is Kind.FLOAT

    @property
    def has_arithmetic(self) -> bool:
        """Complex numbers, codes and 8-bit floats can only be moved."""
        is_narrow = self.is_float and self.itemsize == 1
        return self.kind not in (Kind.COMPLEX, Kind.CODE) and not is_narrow

    @property
    def integer_range(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = 1 if self.kind is Kind.BOOL else 8 * self.itemsize
        least = -(1 << (bits - 1)) if self.kind is Kind.SIGNED else 0
        return least, least + (1 << bits) - 1


BOOL = ElementType("bool", "i1", Kind.BOOL, 1, 6)
I8 = ElementType("int8", "i8", Kind.SIGNED, 1, 0)
I16 = ElementType("int16", "i16", Kind.SIGNED, 2, 0)
I32 = ElementType("int32", "i32", Kind.SIGNED, 4, 0)
I64 = ElementType("int64", "i64", Kind.SIGNED, 8, 0)
U8 = ElementType("uint8", "i8", Kind.UNSIGNED, 1, 1)
U16 = ElementType("uint16", "i16", Kind.UNSIGNED, 2, 1)
U32 = ElementType("uint32", "i32", Kind.UNSIGNED, 4, 1)
U64 = ElementType("uint64", "i64", Kind.UNSIGNED, 8, 1)
F8E4M3FN = ElementType("float8_e4m3fn", "f8E4M3FN", Kind.FLOAT, 1, 10)
F8E5M2 = ElementType("float8_e5m2", "f8E5M2", Kind.FLOAT, 1, 12)
F16 = ElementType("float16", "f16", Kind.FLOAT, 2, 2)
BF16 = ElementType("bfloat16", "bf16", Kind.FLOAT, 2, 4)
F32 = ElementType("float32", "f32", Kind.FLOAT, 4, 2)
F64 = ElementType("float64", "f64", Kind.FLOAT, 8, 2)
COMPLEX64 = ElementType("complex64", "complex<f32>", Kind.COMPLEX, 8, 5)
COMPLEX128 = ElementType("complex128", "complex<f64>", Kind.COMPLEX, 16, 5)
# By the names of NumPy and ml_dtypes.
ELEMENTS = {x.name: x for x in list(globals().values()) if isinstance(x, ElementType)}
ELEMENTS |= {
    name: ElementType(name, "i8", Kind.CODE, 1, 1)
    for name in (
        *("int2", "uint2", "int4", "uint4", "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"),
        *("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"),
    )
}


def format_literal(value: bool | int | float, element: ElementType) -> str:
    """The attribute of an `arith.constant`. A float type rounds `value`; an integer type must hold
    it exactly."""
    if element.kind is Kind.BOOL:
        return "true" if value else "false"
    if element.is_float:
        try:
            return f"0x{pack_float(float(value), element).hex()} : {element.mlir}"
        except OverflowError:
            raise Unsupported(f"{value} does not fit {element}") from None
    least, greatest = element.integer_range
    if not least <= value <= greatest or value != int(value):
        raise Unsupported(f"{value} does not fit {element}")
    return f"{int(value)} : {element.mlir}"


def pack_float(value: float, element: ElementType) -> bytes:
    """The big-endian bits. Unlike decimal text, they can express infinities and NaNs."""
    if element != BF16:
        return struct.pack({F16: ">e", F32: ">f", F64: ">d"}[element], value)
    # A bf16 is the upper half of an f32, here rounded to nearest, with ties to even.
    bits = int.from_bytes(struct.pack(">f", value), "big")
    if not math.isnan(value):
        bits += 0x7FFF + ((bits >> 16) & 1)
    return (bits >> 16).to_bytes(2, "big")
