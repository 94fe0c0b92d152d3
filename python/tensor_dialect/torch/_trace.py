"""Traces a function to ATen ops without Dynamo, and without running it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.passes.runtime_assert import insert_deferred_runtime_asserts
from torch.utils import _pytree as pytree

from ._strides import KeepStrides


@dataclass
class Trace:
    """The graph takes the tensors among the arguments and then the module's, and gives a list."""

    module: GraphModule
    outputs: pytree.TreeSpec
    shape_env: ShapeEnv
    fakes: list[torch.Tensor]


def find_state(function: Any) -> dict[str, torch.Tensor]:
    if not isinstance(function, torch.nn.Module):
        return {}
    return {**dict(function.named_parameters()), **dict(function.named_buffers())}


def trace(
    function: Callable[..., Any], leaves: Sequence[Any], spec: pytree.TreeSpec, dynamic: bool
) -> Trace:
    """`spec` makes `(args, kwargs)` of `leaves`."""
    shape_env = ShapeEnv(duck_shape=False)
    mode = FakeTensorMode(
        shape_env=shape_env, allow_non_fake_inputs=True, allow_fallback_kernels=True
    )
    state = find_state(function)
    given = [x for x in leaves if isinstance(x, torch.Tensor)]
    # Detached, so that the trace does not take two uses of one example for one argument.
    fakes = [mode.from_tensor(x.detach(), static_shapes=not dynamic) for x in given]
    fakes += [mode.from_tensor(x.detach(), static_shapes=True) for x in state.values()]
    specs = []

    def run(*tensors: torch.Tensor) -> list[Any]:
        rest = iter(tensors)
        filled = [next(rest) if isinstance(x, torch.Tensor) else x for x in leaves]
        args, kwargs = pytree.tree_unflatten(filled, spec)
        with KeepStrides():
            if state:
                lent = dict(zip(state, rest, strict=True))
                results = torch.func.functional_call(function, lent, args, kwargs)
            else:
                results = function(*args, **kwargs)
        results, output_spec = pytree.tree_flatten(results)
        specs.append(output_spec)
        return list(results)

    with torch.no_grad():
        functional = torch.func.functionalize(run)
        module = make_fx(functional, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*fakes)
        insert_deferred_runtime_asserts(module, shape_env, "trace", export=True)
    return Trace(module, specs[0], shape_env, fakes)
