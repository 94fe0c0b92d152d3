"""The options of the backend, of `export` and of `explain`.

Stored pickles name `Options` in this module, so that name stays.
"""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from .. import _modes
from .._compiler import check_schedule, parse_target, spell_fusion
from .._errors import ArgumentError

MLIR_DIALECTS = ("td", "tensor", "linalg", "arith", "math")
# The options that each mode of `torch.compile` stands for.
MODES: dict[str | None, dict[str, Any]] = {
    None: {},
    "default": {},
    "reduce-overhead": {"graphs": True},
    "max-autotune": {"autotune": True, "graphs": True},
    "max-autotune-no-cudagraphs": {"autotune": True},
}


@dataclass(frozen=True)
class Options:
    target: str | None = None
    skip: tuple[str, ...] = ()
    fallback: bool = True
    singleton: bool = False
    horizontal: bool = True
    inductor: bool = False
    bounded: bool = False
    capacity: int | None = None
    graphs: bool = False
    guards: bool = True
    outputs: str = "fresh"
    cache: bool | str | os.PathLike[str] = True
    specialize_after: int = 100
    schedule: str = ""
    autotune: bool = False

    @staticmethod
    def read(given: Mapping[str, Any] | None, mode: str | None = None) -> "Options":
        if not isinstance(mode, str | None) or mode not in MODES:
            known = ", ".join(filter(None, MODES))
            raise ArgumentError(f"there is no mode {mode!r}; expected one of {known}")
        fields = {field.name: field.default for field in dataclasses.fields(Options)}
        values = {**MODES[mode], **(given or {})}
        for name, value in values.items():
            if name not in fields:
                is_input = isinstance(value, torch.Tensor)
                remedy = "; the function's keywords go in kwargs={...}" * is_input
                known = ", ".join(fields)
                raise ArgumentError(f"unknown option {name!r}; expected one of {known}{remedy}")
            if name != "cache" and isinstance(fields[name], bool) and value not in (False, True):
                raise ArgumentError(f"the option {name} must be True or False, but is {value!r}")
        skip = values.get("skip", ())
        values["skip"] = tuple(
            map(
                read_op,
                skip if hasattr(skip, "__contains__") and not isinstance(skip, str) else [skip],
            )
        )
        if values.get("capacity") is not None:
            values["bounded"] = True
        options = Options(**values)
        if options.target is not None:
            parse_target(options.target)
        check_schedule(options.schedule)
        _modes.bounded(options.capacity)
        _modes.outputs(options.outputs)  # type: ignore[arg-type]
        if options.inductor and (
            options.bounded or not options.fallback or options.outputs != "fresh"
        ):
            raise ArgumentError("with inductor, bounded, fallback and outputs keep their defaults")
        return options

    def skips(self, op: Any) -> bool:
        return str(op) in self.skip or str(getattr(op, "overloadpacket", "")) in self.skip

    @property
    def unfused(self) -> list[str]:
        return [name for name in self.skip if name.partition(".")[0] in MLIR_DIALECTS]

    @property
    def fusion(self) -> str:
        return spell_fusion(self.unfused, self.singleton, self.horizontal)

    @property
    def room(self) -> int | None:
        """The capacity as the compiler takes it: -1 for a mask's size, and None in exact mode."""
        return (-1 if self.capacity is None else self.capacity) if self.bounded else None

    def for_lone_ops(self) -> "Options":
        """For the ops between graphs, which many places share, and whose sizes seldom repeat."""
        return dataclasses.replace(
            self, inductor=False, fallback=True, graphs=False, guards=True, outputs="fresh"
        )

    def find_target(self, device: torch.device) -> str | None:
        """What runs the ops on the tensors of `device`; None if they are left to PyTorch."""
        if device.type == "cpu":
            return self.target or "cpu"
        if device.type == "cuda" and (self.target or "cuda").startswith("cuda"):
            return str(device)
        return None


def read_op(op: Any) -> str:
    name = str(op).removeprefix("torch.ops.").replace("::", ".")
    namespace, *parts = name.split(".")
    if namespace in MLIR_DIALECTS and parts:
        return name
    found = torch.ops
    for part in (namespace, *parts):
        found = getattr(found, part, None)
    if not isinstance(found, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        raise ArgumentError(f"cannot skip {op!r}: there is no such op; names look like 'aten.add'")
    return name
