"""How a model is split, as text and as a picture."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from .._explanation import Fallback, RegionReport, tally
from .._graphviz import FALLBACK, OURS, format_digraph, quote, write_picture
from ._graph import Node
from ._partition import Part


class Explanation:
    """The kernels and the waits are those of our regions, on a GPU."""

    def __init__(
        self, parts: list[Part], regions: list[RegionReport], refusals: Mapping[Node, str]
    ) -> None:
        self._parts, self.regions = parts, regions
        # The ops of each call of ONNX Runtime.
        self.pieces = [[node.op for node in part.nodes] for part in parts if not part.is_ours]
        self.kernels = sum(region.kernels for region in regions)
        self.host_waits = sum(region.host_waits for region in regions)
        self.fallbacks = [Fallback(node.name, node.op, reason) for node, reason in refusals.items()]

    def _format_parts(self) -> Iterator[list[str]]:
        regions, pieces = enumerate(self.regions), enumerate(self.pieces)
        for part in self._parts:
            if part.is_ours:
                number, region = next(regions)
                yield region.format(number)
            else:
                number, ops = next(pieces)
                yield [f"ONNX Runtime {number}:", *(f"  {line}" for line in tally(ops))]

    def __str__(self) -> str:
        lines = [
            f"regions {len(self.regions)}, kernels {self.kernels}, host waits {self.host_waits},"
            f" pieces for ONNX Runtime {len(self.pieces)}, fallbacks {len(self.fallbacks)}",
            *(line for lines in self._format_parts() for line in lines),
        ]
        if self.fallbacks:
            reasons = tally([f"{x.op}: {x.reason}" for x in self.fallbacks])
            lines += ["left to ONNX Runtime:", *(f"  {line}" for line in reasons)]
        return "\n".join(lines)

    __repr__ = __str__

    @property
    def dot(self) -> str:
        """The picture, in Graphviz's language."""
        makers = {name: n for n, part in enumerate(self._parts) for name in part.outputs}
        lines = []
        for number, (part, label) in enumerate(zip(self._parts, self._format_parts(), strict=True)):
            colour = OURS if part.is_ours else FALLBACK
            lines.append(f'step_{number} [label={quote(label)}, fillcolor="{colour}"]')
            lines += [
                f"step_{makers[name]} -> step_{number} [label={quote([name])}]"
                for name in part.inputs
                if name in makers
            ]
        return format_digraph(lines)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Writes `.dot`, or with Graphviz installed `.svg`, `.png` or `.pdf`."""
        write_picture(Path(path), self.dot)
