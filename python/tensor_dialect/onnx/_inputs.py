"""Matches the arguments of a call with the inputs that a model declares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from .._arrays import is_cupy
from .._errors import ArgumentError
from ._graph import Graph, find_dtype, find_shape


class Input:
    def __init__(self, name: str, kind: onnx.TypeProto) -> None:
        self.name, self.is_optional = name, kind.HasField("optional_type")
        kind = kind.optional_type.elem_type if self.is_optional else kind
        self.dtype: Any = find_dtype(kind)
        self.shape = find_shape(kind)
        self.is_sequence = kind.HasField("sequence_type")

    def check(self, value: Any) -> Any:
        if self.dtype is None or (value is None and self.is_optional):
            return value
        if not self.is_sequence:
            return self._check_array(value)
        if not isinstance(value, list | tuple):
            raise ArgumentError(f"the input {self.name!r} is a sequence, so it must be a list")
        return list(map(self._check_array, value))

    def _check_array(self, value: Any) -> Any:
        if type(value) is not np.ndarray and not is_cupy(value):
            value = self._convert(value)
        if value.dtype != self.dtype:
            if self.dtype == object and value.dtype.kind == "U":
                return self._check_array(value.astype(object))
            raise ArgumentError(
                f"the input {self.name!r} must have the type {self.dtype}, but has {value.dtype}"
            )
        shape = self.shape
        if shape is not None and (
            len(shape) != value.ndim
            or any(type(a) is int and a != b for a, b in zip(shape, value.shape, strict=True))
        ):
            wanted = ", ".join("?" if size is None else str(size) for size in shape)
            raise ArgumentError(
                f"the input {self.name!r} must have the shape [{wanted}],"
                f" but has {list(value.shape)}"
            )
        return value

    def _convert(self, value: Any) -> Any:
        """Python's numbers take the input's type, if they are of its kind."""
        try:
            array = np.asarray(value)
            is_plain = isinstance(value, int | float | list | tuple) and not isinstance(
                value, np.generic
            )
            fits = is_plain and (
                not array.size or np.can_cast(array.dtype, self.dtype, "same_kind")
            )
            return np.array(value, self.dtype) if fits else array
        except (OverflowError, RuntimeError, TypeError, ValueError) as error:
            raise ArgumentError(f"the input {self.name!r} is not an array: {error}") from None

    def make_example(self) -> Any:
        """Zeros, with 2 for each size that is not a number."""
        if self.dtype is None or self.shape is None:
            raise ArgumentError(f"the model does not say what {self.name!r} is; pass the inputs")
        return np.zeros([size if isinstance(size, int) else 2 for size in self.shape], self.dtype)


class Inputs:
    def __init__(self, graph: Graph) -> None:
        self.all = {name: Input(name, graph.types[name]) for name in graph.inputs}
        # Those without a default.
        self.required = [name for name in graph.inputs if name not in graph.constants]

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        if len(args) == 1 and isinstance(args[0], Mapping) and not kwargs:
            return self.bind((), args[0])
        given = dict(zip(self.required, args, strict=False))
        if len(args) > len(given):
            raise ArgumentError(f"got {len(args)} inputs, but the model takes {self.required}")
        for name, value in kwargs.items():
            if name not in self.all:
                raise ArgumentError(f"the model has no input {name!r}; it takes {self.required}")
            if name in given:
                raise ArgumentError(f"the input {name!r} is given twice")
            given[name] = value
        for name in self.required:
            if name not in given and not self.all[name].is_optional:
                raise ArgumentError(
                    f"the input {name!r} is missing; the model takes {self.required}"
                )
            given.setdefault(name, None)
        return {name: self.all[name].check(value) for name, value in given.items()}
