"""Writes MLIR functions from typed values, for every front end. It needs no array library.

This writes a function that transposes and doubles a matrix with any number of rows:

    b = Builder()
    function = FunctionWriter(b)
    x = function.add_tensor(F32, [None, 4])
    function.add_result(b.map(lambda element: element * 2, b.permute(x, [1, 0])))
    td.compile(function.finish("main").text)

A front end brings its own rules in two subclasses. A `ScalarWriter` says what its dtypes are and
how its numbers convert. A `SizeWriter` says what its symbolic sizes are.
"""

from .body import Body, Index
from .builder import SLICE_END, Builder
from .elements import DType, ElementType
from .errors import Mismatch, Unsupported
from .function import FunctionSource, FunctionWriter
from .scalars import Number, Scalar, ScalarWriter
from .sizes import Shape, Size, SizeWriter, to_int_if_constant
from .tensors import Tensor, broadcast, invert_permutation, replace_dim

__all__ = [
    "SLICE_END",
    "Body",
    "Builder",
    "DType",
    "ElementType",
    "FunctionSource",
    "FunctionWriter",
    "Index",
    "Mismatch",
    "Number",
    "Scalar",
    "ScalarWriter",
    "Shape",
    "Size",
    "SizeWriter",
    "Tensor",
    "Unsupported",
    "broadcast",
    "invert_permutation",
    "replace_dim",
    "to_int_if_constant",
]
