"""PyTorch programs as torch-mlir exports them, on the CPU, beside eager and Inductor.

It needs `scripts/setup --frontends`.
"""

import argparse
import statistics
from collections.abc import Callable
from typing import Any

import allocator
import tensor_dialect as td
import torch
import torch.nn.functional as F
from exporters import FORMS, from_torch
from timing import time_in_turns
from torch import nn

TURNS = 5
Program = tuple[Callable[..., Any], list[torch.Tensor]]


class Block(nn.Module):  # type: ignore[misc]
    """A transformer block with causal attention, written out."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before, self.between = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        q, k, v = (
            part.view(batch, length, self.heads, -1).transpose(1, 2)
            for part in self.qkv(self.before(x)).split(width, -1)
        )
        scores = q @ k.transpose(-1, -2) / q.shape[-1] ** 0.5
        future = torch.ones(length, length, dtype=torch.bool).triu(1)
        mixed = scores.masked_fill(future, float("-inf")).softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.down(F.gelu(self.up(self.between(x))))


def on_floats(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Program:
    return function, [torch.randn(shape) for shape in shapes]


IMAGES, MATRIX = (8, 64, 56, 56), (2048, 2048)
PROGRAMS: dict[str, Callable[[], Program]] = {
    "matmul_512": lambda: on_floats(torch.matmul, (512, 512), (512, 512)),
    "matmul_odd": lambda: on_floats(torch.matmul, (333, 1001), (1001, 777)),
    "linear_8_rows": lambda: on_floats(F.linear, (8, 2048), (2048, 2048)),
    "scores": lambda: on_floats(lambda q, k: q @ k.mT, (32, 256, 64), (32, 256, 64)),
    "conv_3x3": lambda: on_floats(nn.Conv2d(64, 64, 3, padding=1), IMAGES),
    "conv_stem": lambda: on_floats(nn.Conv2d(3, 64, 7, 2, 3), (4, 3, 224, 224)),
    "conv_small_planes": lambda: on_floats(nn.Conv2d(256, 256, 3, padding=1), (8, 256, 7, 7)),
    "conv_depthwise": lambda: on_floats(nn.Conv2d(64, 64, 3, padding=1, groups=64), IMAGES),
    "block": lambda: on_floats(Block(256, 8), (4, 128, 256)),
    "embedding": lambda: (F.embedding, [torch.randint(9000, (32, 512)), torch.randn(9000, 256)]),
    "tile_of_flipped": lambda: on_floats(lambda x: x.T.flip(0).tile(2, 2), (1024, 1024)),
    "pad_reflect": lambda: on_floats(lambda x: F.pad(x, (3, 3, 3, 3), "reflect"), IMAGES),
    "roll": lambda: on_floats(lambda x: x.roll((3, 5), (2, 3)), IMAGES),
    "pixel_unshuffle": lambda: on_floats(lambda x: F.pixel_unshuffle(x, 2), IMAGES),
    "max_pool": lambda: on_floats(lambda x: F.max_pool2d(x, 3, 2, 1), IMAGES),
    "softmax": lambda: on_floats(lambda x: x.softmax(-1), MATRIX),
    "layer_norm": lambda: on_floats(nn.LayerNorm(2048), MATRIX),
    "argmax": lambda: on_floats(lambda x: x.argmax(-1), MATRIX),
    "nonzero": lambda: on_floats(lambda x: (x > 1).nonzero(), MATRIX),
}


def measure(name: str, options: argparse.Namespace) -> dict[str, float]:
    # Dynamo gives up on a wrapper that it has compiled too often.
    torch._dynamo.reset()
    function, arguments = PROGRAMS[name]()
    text = from_torch(function, arguments, options.form, options.dynamic).text
    ours = td.compile(text, cache=False)
    torch.testing.assert_close(ours(*arguments), function(*arguments), rtol=1e-3, atol=1e-3)
    contenders = {"eager": function, "inductor": torch.compile(function), "ours": ours}
    for left_out in options.without:
        del contenders[left_out]
    # PyTorch's threads spin on after a call, so each turn is long enough for that not to count.
    times: dict[str, list[float]] = {contender: [] for contender in contenders}
    for _ in range(TURNS):
        for contender, call in contenders.items():
            alone = {contender: call}
            turn = time_in_turns(alone, [arguments], "cpu", seconds=options.seconds / TURNS)
            times[contender] += turn[contender]
    return {contender: statistics.median(rounds) for contender, rounds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(PROGRAMS))
    parser.add_argument("--form", choices=FORMS, default="linalg")
    parser.add_argument("--dynamic", action="store_true", help="leave the first sizes unknown")
    parser.add_argument("--without", nargs="*", choices=["inductor"], default=[])
    parser.add_argument("--seconds", type=float, default=1, help="for each contender")
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    allocator.restart_with_reuse()
    torch.set_grad_enabled(False)
    print(f"ms, {allocator.describe()}; the last column is ours over the faster peer")
    for name in options.names or PROGRAMS:
        times = measure(name, options)
        cells = "".join(f"{who:>10} {1e3 * seconds:<7.3g}" for who, seconds in times.items())
        ours = times.pop("ours")
        print(f"{name:<18}{cells}{ours / min(times.values()):7.2f}", flush=True)


if __name__ == "__main__":
    main()
