"""What happens when a region fails."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from .._errors import Error, RunError
from ._graph import reach
from ._plan import Call

# Each is caught as ours and as PyTorch's.
ERRORS: dict[type[Exception], type[Exception]] = {
    kind: type(kind.__name__, (RunError, kind), {"__module__": "tensor_dialect"})
    for kind in (IndexError, ValueError, RuntimeError)
}


class Replay:
    """Runs a region that has failed in PyTorch, to raise what that would."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def explain(self, error: Error, arguments: Sequence[Any]) -> Exception:
        kind: type[Exception] = IndexError if "out of range" in str(error) else RuntimeError
        message = str(error)
        # On a GPU, PyTorch's own check would end the process's use of it.
        if self.call.region.device.type == "cpu":
            try:
                self.run(dict(zip(self.call.inputs, arguments, strict=True)))
            except tuple(ERRORS) as eager:
                kind = next(k for k in ERRORS if isinstance(eager, k))
                message = f"{eager}\n{error}"
            except LookupError:
                pass
        return ERRORS[kind](message)

    def run(self, values: dict[Node, Any]) -> None:
        nodes = reach(self.call.region.nodes, lambda x: () if x in values else x.all_input_nodes)
        for node in sorted(set(nodes) - values.keys()):
            if node.op != "call_function":
                values[node] = self.find_size(node, values)
                continue
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*args, **kwargs)

    @staticmethod
    def find_size(node: Node, values: dict[Node, Any]) -> int:
        """The region has read it from a tensor."""
        for source, value in values.items():
            fake = source.meta.get("val")
            for dim, size in enumerate(fake.shape if isinstance(fake, torch.Tensor) else ()):
                if str(size) == str(node.meta.get("val")):
                    return int(value.shape[dim])
        raise KeyError(node)
