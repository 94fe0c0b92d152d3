"""Judges a program by eager PyTorch. Only what docs/pytorch.md states may differ."""

import re
import warnings
from functools import partial

import tensor_dialect as td
import torch
from oracle import describe_storage
from program_values import FLOATS, tensor
from programs import EAGER_ERRORS, SCOPE, find_different_bits
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

# A few units in the last place.
TOLERANCES = dict(zip(FLOATS, [2e-6, 4e-15, 2e-3, 1.6e-2], strict=True))


class MismatchError(AssertionError):
    """Its first line names the kind, which shrinking keeps."""


class UntraceableError(Exception):
    """PyTorch cannot make a graph of the program for any backend, or has no kernel to judge by."""


def compare_values(what, ours, eager, tolerance=None):
    """`tolerance` is relative, and absolute around 1 where terms may cancel."""
    if (ours.dtype, ours.shape) != (eager.dtype, eager.shape):
        types = (f"{x.dtype}{list(x.shape)}" for x in (ours, eager))
        raise MismatchError("type\n{}: {}, and in eager {}".format(what, *types))
    ours, eager = ours.detach(), eager.detach()
    different = find_different_bits(ours, eager)
    if tolerance and ours.dtype in FLOATS:
        different &= ~torch.isclose(ours.double(), eager.double(), rtol=tolerance, atol=tolerance)
    if different.any():
        place = tuple(different.nonzero()[0].tolist())
        found = f"{ours[place].item()!r}, and in eager {eager[place].item()!r}"
        count = f"{int(different.sum())} of {different.numel()} differ"
        raise MismatchError(f"value\n{what} at {list(place)}: {found}; {count}")


def read_storage(x):
    return torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())


def run(function, call, has_gradients):
    """The arguments, the results and the gradients."""
    arguments = call()
    tensors = [x for x in arguments if isinstance(x, torch.Tensor)]
    owners = [x.untyped_storage().data_ptr() for x in tensors]
    leaves = [
        x.requires_grad_()
        for x, owner in zip(tensors, owners, strict=True)
        if has_gradients and x.dtype in FLOATS and owners.count(owner) == 1
    ]
    results = function(*arguments)
    roots = [x for x in results if x.requires_grad]
    seeds = [tensor(n, x.dtype, x.shape) for n, x in enumerate(roots)]
    found = torch.autograd.grad(roots, leaves, seeds, allow_unused=True) if roots else ()
    pairs = zip(leaves, found, strict=False)
    return tensors, results, [torch.zeros_like(x) if g is None else g for x, g in pairs]


def compare(ours, eager, inexact, copies_storage):
    tensors = [x for x in (*eager[0], *eager[1]) if x.dtype in FLOATS]
    for number, (a, b) in enumerate(zip(ours[1], eager[1], strict=True)):
        compare_values(f"result {number}", a, b, number in inexact and TOLERANCES.get(b.dtype))
        if a.requires_grad != b.requires_grad:
            raise MismatchError(f"requires_grad\nresult {number}: in eager {b.requires_grad}")
    for number, (a, b) in enumerate(zip(ours[0], eager[0], strict=True)):
        compare_values(f"the storage of tensor {number}", read_storage(a), read_storage(b))
    layouts = (describe_storage(results, given) for given, results, _ in (ours, eager))
    for a, b in zip(*layouts, strict=True):
        for kind, first, second in zip(("strides", "offset", "sharing"), a, b, strict=True):
            if first != second and not (kind == "offset" and copies_storage):
                raise MismatchError(f"{kind}\n{first}, and in eager {second}")
    # A gradient is a sum, whose terms have been rounded in any dtype of the program.
    coarsest = max((TOLERANCES[x.dtype] for x in tensors), default=0)
    for number, (a, b) in enumerate(zip(ours[2], eager[2], strict=True)):
        if not b.isfinite().all():
            # The gradient of `max` selects on a CPU. On CUDA, and when traced, it multiplies.
            a = a.masked_fill(a.isnan() & (b == 0), 0)
        largest = b.nan_to_num(0, 0, 0).abs().max().item() if b.numel() else 0
        compare_values(f"gradient {number}", a + 0, b + 0, 4 * coarsest * max(largest, 1))


def compile_lazily(function, export, dynamic, options):
    if not export:
        dynamic = None if dynamic == "later" else dynamic
        keywords = {"backend": "tensor_dialect", "options": options} if options else {}
        keywords = keywords or {"backend": "eager"}
        return torch.compile(function, fullgraph=True, dynamic=dynamic, **keywords)
    exports = []

    def call(*arguments):
        if not exports:
            exports.append(td.torch.export(function, arguments, dynamic=dynamic, **options))
        return exports[0](*arguments)

    return call


def is_untraceable(error, function, calls, export, dynamic, gradients):
    if export:
        is_complex_item = isinstance(error, td.CompileError) and any(
            words in str(error) for words in ("item NYI", "and 'SymBool'")
        )
        return is_complex_item or isinstance(error.__cause__, GuardOnDataDependentSymNode)
    if re.search("which Dynamo has wrong|that Dynamo may have fixed", str(error)):
        return True
    if isinstance(error, td.Error):
        return False
    torch.compiler.reset()
    plain = compile_lazily(function, export, dynamic, None)
    for call in calls:
        try:
            run(plain, call, gradients)
        except Exception as other:
            if call is calls[-1]:
                return type(other) is type(error)
    return False


def check(
    function,
    calls,
    inexact=(),
    export=False,
    dynamic=False,
    gradients=False,
    target="cpu",
    options=None,
    copies_storage=False,
):
    """Each of `calls` makes a call's arguments."""
    settings = {"export": export, "dynamic": dynamic, "target": target}
    again = partial(check, function, calls, inexact, copies_storage=copies_storage, **settings)
    options = {"target": target, "cache": False, **(options or {})}
    torch.compiler.reset()
    compiled = compile_lazily(function, export, dynamic, options)
    for number, call in enumerate(calls):
        eager = ours = refusal = failure = None
        try:
            eager = run(function, call, gradients)
        except EAGER_ERRORS as error:
            refusal = error
        if refusal and gradients:
            # The program was drawn without them, and may write what they need.
            return again(options=options)
        try:
            ours = run(compiled, call, gradients)
        except Exception as error:
            failure = error
        if refusal and not failure:
            if re.search("not implemented for '(UInt|Float8|Complex)", str(refusal)):
                raise UntraceableError from refusal
            raise MismatchError(f"no error\ncall {number}: eager raises {refusal!r}")
        if failure and "fallback is off" in str(failure):
            options |= {"fallback": True, "singleton": True}
            return again(gradients=gradients, options=options)
        if failure and not refusal:
            if is_untraceable(failure, function, calls[: number + 1], export, dynamic, gradients):
                raise UntraceableError from failure
            message = f"error {type(failure).__name__}\ncall {number}: {str(failure)[:600]}"
            raise MismatchError(message) from failure
        if not failure:
            try:
                compare(ours, eager, inexact, copies_storage)
            except MismatchError as mismatch:
                raise MismatchError(f"{mismatch} (call {number})") from None
    return None


def run_source(source):
    """Raises `MismatchError` or `UntraceableError`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "a region is left to PyTorch")
        exec(source, SCOPE | {"check": check})
