"""From a program to the MLIR that its framework's tools emit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMS = {"linalg": "linalg-on-tensors", "tosa": "tosa"}
TO_LINALG = """builtin.module(func.func(chlo-legalize-to-stablehlo),
    stablehlo-legalize-to-linalg, stablehlo-convert-to-signless)"""


class ExportError(Exception):
    """The framework's own tools cannot take the program."""


@dataclass
class Export:
    text: str
    arguments: list[NDArray[Any]]
    results: list[NDArray[Any]]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def from_torch(
    function: Callable[..., Any], arguments: Sequence[Any], form: str, is_dynamic: bool
) -> Export:
    """With `is_dynamic`, the first size of each argument is unknown if it can be."""
    import torch
    from torch_mlir import fx

    class Wrapped(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.function = function

        def forward(self, *tensors: torch.Tensor) -> Any:
            return self.function(*tensors)

    arguments = [argument.clone() for argument in arguments]
    sizes = tuple({0: torch.export.Dim.AUTO} for _ in arguments)
    with torch.no_grad():
        results = as_tuple(function(*arguments))
        try:
            module = fx.export_and_import(
                Wrapped(),
                *arguments,
                output_type=FORMS[form],
                dynamic_shapes=(sizes,) if is_dynamic else None,
            )
        except Exception as error:
            raise ExportError(str(error)) from error
    text = str(module)
    if "tm_tensor." in text:
        text = module.operation.get_asm(print_generic_op_form=True)
    return Export(text, [a.numpy() for a in arguments], [r.numpy() for r in results])


def from_jax(function: Callable[..., Any], arguments: Sequence[NDArray[Any]]) -> Export:
    import jax
    from jaxlib.mlir.dialects import stablehlo
    from jaxlib.mlir.passmanager import PassManager

    stablehlo.register_stablehlo_passes()
    module = jax.jit(function, keep_unused=True).lower(*arguments).compiler_ir()
    with module.context:
        PassManager.parse(TO_LINALG).run(module.operation)
    text = module.operation.get_asm(print_generic_op_form="stablehlo." in str(module))
    results = as_tuple(function(*map(jax.numpy.asarray, arguments)))
    return Export(text, list(arguments), [np.asarray(result) for result in results])
