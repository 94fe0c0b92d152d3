"""Finds the programs on which we are slowest: runs random ones, and ranks them.

On the CPU they are ranked by their time over PyTorch's, and over the floor. With `--target gpu-sim`
they are ranked by the sectors that their kernels request, over those that they need.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import allocator
import tensor_dialect as td
import torch
from one_liners import Program, generate
from plot import plot_distribution
from sectors import count_sectors
from timing import measure_copy, time_in_turns
from workloads import Tensors, nbytes

# More than the caches hold.
ROTATED_BYTES = 64 << 20


@dataclass
class Finding:
    seed: int
    program: str
    floor: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    # The requested ones, over the needed.
    sectors: float = 0

    @property
    def speedup(self) -> float:
        return min(x for name, x in self.seconds.items() if name != "ours") / self.seconds["ours"]

    @property
    def floors(self) -> float:
        return self.seconds["ours"] / self.floor


def check(program: Program, found: torch.Tensor, inputs: Tensors, wanted: torch.Tensor) -> None:
    """A few elements may differ much, where a rounding has decided a comparison."""
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), "another dtype or shape"
    if torch.equal(found, wanted):
        return
    is_narrow = any(x.itemsize == 2 for x in (*inputs, wanted)) or any(
        name in str(program) for name in ("half", "bfloat16")
    )
    share, found, wanted = 0.05 if is_narrow else 1e-3, found.double(), wanted.double()
    # A sum that cancels is small, and its error is not.
    scale = max(wanted.nan_to_num(0, 0, 0).abs().mean().item(), 1 if wanted.numel() < 100 else 0)
    is_close = found.isclose(wanted, share, share * scale, equal_nan=True)
    assert is_close.double().mean() > 0.99, "other values"


def compile_ours(program: Program, inputs: Tensors, arguments: argparse.Namespace) -> Any:
    options: dict[str, Any] = {"singleton": arguments.singleton}
    if arguments.general:
        options |= {"dynamic": True, "specialize_after": 0}
    return td.torch.export(program.define(), inputs, **options)


def time_program(program: Program, arguments: argparse.Namespace, bandwidth: float) -> Finding:
    first, eager = program.make(), program.define()
    inputs = [first, *(program.make() for _ in range(min(ROTATED_BYTES // nbytes(*first), 15)))]
    ours, wanted = compile_ours(program, first, arguments), eager(*first)
    assert isinstance(wanted, torch.Tensor)
    check(program, ours(*first), first, wanted)
    floor = (program.read + nbytes(wanted)) / bandwidth
    del wanted
    contenders: dict[str, Callable[..., Any]] = {"ours": ours}
    if "eager" in arguments.peers:
        contenders["eager"] = eager
    if "inductor" in arguments.peers:
        torch.compiler.reset()
        contenders["inductor"] = torch.compile(eager, fullgraph=True, dynamic=False)
    times = time_in_turns(contenders, inputs, "cpu", arguments.rounds)
    seconds = {name: statistics.median(own) for name, own in times.items()}
    return Finding(program.seed, str(program), floor, seconds)


def profile_program(program: Program) -> Finding:
    requested, needed = count_sectors(program)
    return Finding(program.seed, str(program), sectors=requested / max(needed, 1))


def share(findings: Sequence[Finding], test: Callable[[Finding], bool]) -> str:
    return f"{sum(map(test, findings)) / len(findings):.1%}"


def list_worst(findings: Sequence[Finding], key: Callable[[Finding], float], count: int) -> None:
    print("\n| seed | speed-up | floors | ms | program |\n" + "|---" * 5 + "|")
    for x in sorted(findings, key=key)[:count]:
        figures = f"{x.speedup:.2f} | {x.floors:.1f} | {1e3 * x.seconds['ours']:.3g}"
        print(f"| {x.seed} | {figures} | {x.program} |")


def report_sectors(findings: Sequence[Finding], count: int) -> None:
    print("| seed | sectors over needed | program |\n|---|---|---|")
    for x in sorted(findings, key=lambda x: -x.sectors)[:count]:
        print(f"| {x.seed} | {x.sectors:.2f} | {x.program} |")
    print(f"\n{len(findings)} programs: {share(findings, lambda x: x.sectors <= 1.5)} within 1.5")


def report_times(findings: Sequence[Finding], count: int) -> None:
    list_worst(findings, lambda x: x.speedup, count)
    list_worst(findings, lambda x: -x.floors, count)
    speedups = [x.speedup for x in findings]
    print(
        f"\n{len(findings)} programs: {statistics.geometric_mean(speedups):.2f} times PyTorch;",
        f"{share(findings, lambda x: x.speedup >= 0.9)} at 0.9 or better;",
        f"the least {min(speedups):.2f};",
        f"{share(findings, lambda x: x.floors <= 4)} within 4 floors",
    )


def main() -> None:
    allocator.restart_with_reuse()
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("seeds", nargs="*", default=["0:500"], help="numbers, or ranges such as 0:500")
    add("--target", choices=["cpu", "gpu-sim"], default="cpu")
    add("--bytes", nargs=2, type=float, default=[1e6, 2e8], help="of the first input: least, most")
    add("--peers", nargs="+", choices=(peers := ["eager", "inductor"]), default=peers)
    add("--singleton", action="store_true", help="take every op, whatever its cost")
    add("--general", action="store_true", help="compile with no size known")
    add("--rounds", type=int, default=5)
    add("--worst", type=int, default=20, help="how many programs to list")
    add("--json", type=Path)
    add("--plot", type=Path, help="the distribution of the times")
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    is_timed = arguments.target == "cpu"
    bandwidth = measure_copy("cpu") if is_timed else 0
    findings, failures = [], 0
    for text in arguments.seeds:
        first, _, last = text.partition(":")
        for seed in range(int(first), int(last or int(first) + 1)):
            torch.manual_seed(seed)
            program = generate(seed, *arguments.bytes)
            try:
                findings.append(
                    time_program(program, arguments, bandwidth)
                    if is_timed
                    else profile_program(program)
                )
            except Exception as error:
                failures += 1
                print(f"{seed} failed: {program}: {error!r:.300}", flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps(list(map(asdict, findings))))
    if is_timed:
        print(f"A copy runs at {bandwidth / 1e9:.1f} GB/s.")
    (report_times if is_timed else report_sectors)(findings, arguments.worst)
    if is_timed and arguments.plot:
        speedups, floors = [x.speedup for x in findings], [x.floors for x in findings]
        plot_distribution(speedups, floors, arguments.plot)
    sys.exit(failures != 0)


if __name__ == "__main__":
    main()
