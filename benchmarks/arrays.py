"""The move, select and route workloads on the CPU: `td.jit` beside NumPy and `jax.jit`, and
`td.onnx` beside ONNX Runtime, on what `torch.onnx` exports.

It needs `scripts/setup --frontends`. The exit status is 1 if a result of ours is wrong.
"""

import argparse
import io
import statistics
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import allocator
import numpy as np
import tensor_dialect as td
import torch
from numpy_workloads import DEPEND_ON_DATA, NUMPY, for_jax
from workloads import WORKLOADS, Tensors, as_tuple

GROUPS = ("move", "select", "route")
TURNS = 3
Calls = dict[str, Callable[[], Any]]


def make_inputs(name: str, full: bool) -> Tensors:
    """NumPy has no bfloat16, and ONNX Runtime few kernels for it."""
    torch.manual_seed(0)
    return tuple(x.half() if x.dtype == torch.bfloat16 else x for x in WORKLOADS[name].make(full))


def prepare_jit(name: str, inputs: Tensors) -> Calls:
    arrays, function = [x.numpy() for x in inputs], NUMPY[name]
    ours = td.jit(function, cache=False)
    calls: Calls = {"numpy": lambda: function(*arrays), "ours": lambda: ours(*arrays)}
    if name not in DEPEND_ON_DATA:
        import jax

        jax.config.update("jax_enable_x64", True)
        compiled, placed = for_jax(name), [jax.numpy.asarray(x) for x in arrays]
        calls["jax"] = lambda: jax.block_until_ready(compiled(*placed))
    return calls


def export(name: str, inputs: Tensors) -> bytes:
    """By the exporter that traces, and else by the one that uses Dynamo."""

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *given: torch.Tensor) -> Any:
            return WORKLOADS[name].fn(*given)

    try:
        file = io.BytesIO()
        torch.onnx.export(Wrapper(), inputs, file, dynamo=False, opset_version=18)
        return file.getvalue()
    except RuntimeError:
        program = torch.onnx.export(Wrapper(), inputs, dynamo=True, verbose=False)
        return bytes(program.model_proto.SerializeToString())


def prepare_onnx(name: str, inputs: Tensors) -> Calls:
    import onnxruntime

    model = export(name, inputs)
    session = onnxruntime.InferenceSession(model)
    feed = {x.name: tensor.numpy() for x, tensor in zip(session.get_inputs(), inputs, strict=True)}
    session.run(None, feed)
    ours = td.onnx.load(model, cache=False)
    return {"ort": lambda: session.run(None, feed), "ours": lambda: ours.run(None, feed)}


def is_right(calls: Calls) -> bool:
    """Against the first peer. Few elements may differ: those at a threshold, and ties."""
    wanted, results = (as_tuple(calls[who]()) for who in (next(iter(calls)), "ours"))
    for x, y in zip(results, wanted, strict=True):
        if (x.dtype, x.shape) != (y.dtype, y.shape):
            return False
        if not np.array_equal(x, y):
            tolerance = {2: 1e-2, 4: 1e-4}.get(x.itemsize, 0) * (x.dtype.kind == "f")
            if np.isclose(x, y, tolerance, tolerance).mean() < 0.9999:
                return False
    return True


def measure(calls: Calls, seconds: float) -> dict[str, float]:
    """Each turn is long, since the peers' threads spin on after a call."""
    # So many bytes have then come that the variant for these sizes exists.
    for _ in range(3):
        calls["ours"]()
        td.wait_for_variants()
    times: dict[str, list[float]] = {who: [] for who in calls}
    for _ in range(TURNS):
        for who, call in calls.items():
            call()
            end = time.perf_counter() + seconds / TURNS
            times[who].append(timeit.timeit(call, number=1))
            while time.perf_counter() < end:
                times[who].append(timeit.timeit(call, number=1))
            time.sleep(0.05)
    return {who: statistics.median(own) for who, own in times.items()}


def time_small_calls() -> None:
    x = np.ones((4, 4), np.float32)
    functions: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {
        "np.tile(x, 2) + 1": (lambda x: np.tile(x, 2) + 1, (x,)),
        "x[x > limit]": (lambda x, limit: x[x > limit], (x, 0.5)),
        "x + y, x.sum()": (lambda x, y: (x + y, x.sum()), (x, x)),
    }
    for name, (function, arguments) in functions.items():
        cells = []
        for who, call in (("numpy", function), ("ours", td.jit(function))):
            timer = timeit.Timer("call(*arguments)", globals={"call": call, "arguments": arguments})
            cells.append(f"{who} {100 * statistics.median(timer.repeat(9, 10_000)):.2f} us")
        print(f"{name:<24}{', '.join(cells)}")


def compare(front_end: str, names: list[str], options: argparse.Namespace) -> bool:
    leads: dict[str, list[float]] = {}
    are_right = True
    for name in names:
        prepare = prepare_jit if front_end == "jit" else prepare_onnx
        try:
            calls = prepare(name, make_inputs(name, not options.small))
        except td.Error:
            raise
        except Exception as error:
            print(
                f"{name:<24}the peer fails: {str(error).strip().splitlines()[0][:90]}", flush=True
            )
            continue
        is_same = is_right(calls)
        are_right &= is_same
        times = measure(calls, options.seconds)
        cells = "".join(f"{who:>7} {1e3 * seconds:<7.3g}" for who, seconds in times.items())
        print(f"{name:<24}{cells}{'' if is_same else ' WRONG'}", flush=True)
        for who in times.keys() - {"ours"}:
            for group in (WORKLOADS[name].group, "all"):
                leads.setdefault(f"{who}, {group}", []).append(times[who] / times["ours"])
    for label, own in sorted(leads.items()):
        mean = statistics.geometric_mean(own)
        print(f"over {label}: {mean:.2f}x of {len(own)}; the least is {min(own):.2f}x")
    return are_right


def main() -> int:
    known = [name for name, work in WORKLOADS.items() if work.group in GROUPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("front_end", choices=["jit", "onnx"])
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(known))
    parser.add_argument("--seconds", type=float, default=0.6, help="for each contender")
    parser.add_argument("--small", action="store_true", help="rehearse on tiny inputs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    allocator.restart_with_reuse()
    warnings.simplefilter("ignore")
    print(f"ms, {allocator.describe()}")
    are_right = compare(options.front_end, options.names or known, options)
    if options.front_end == "jit":
        time_small_calls()
    return int(not are_right)


if __name__ == "__main__":
    sys.exit(main())
