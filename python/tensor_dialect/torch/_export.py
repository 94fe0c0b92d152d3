"""Compiled functions with no Dynamo in their call path.

Stored pickles name `Exported` and `Example` in this module, so those names stay.
"""

import linecache
import os
import sys
import traceback
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.eval_frame import OptimizedModule, innermost_fn
from torch._dynamo.source import LocalSource
from torch._subclasses.fake_tensor import FakeTensor
from torch.autograd import forward_ad
from torch.fx import Node
from torch.utils import _pytree as pytree

from .. import _native
from .._errors import ArgumentError, CompileError, ErrorCode, RunError
from .._files import write_file
from .._ir import Unsupported
from ._capture.hazards import HazardError
from ._capture.lock import tracing_lock
from ._capture.overlap import make_overlap_test
from ._capture.state import ModuleState, describe_any_tensor, describe_tensor, make_guards
from ._capture.trace import Trace, Tracer, find_state
from ._core.graph import get_tensors, get_value, is_metadata_op, mutates
from ._failures import Misprediction
from ._launch.assemble import assemble, compile_calls
from ._launch.rerun import call_eagerly
from ._launch.whole import WholeRegion
from ._lowering.region import RegionWriter
from ._options import Options
from ._partition.plan import Plan
from ._pickling import make_picklable

MAX_PROGRAMS = 64
MAX_SIGNATURES = 1024
# Each costs the calls that do not take it a test.
MAX_SHORTCUTS = 4
is_deterministic = torch.are_deterministic_algorithms_enabled
get_default_dtype = torch.get_default_dtype
is_autocasting = torch._C._is_any_autocast_enabled
is_transforming = torch._C._are_functorch_transforms_active
is_profiling = torch._C._autograd._profiler_enabled
SETTINGS = (
    torch._C._get_deterministic_algorithms,
    get_default_dtype,
    is_autocasting,
    is_transforming,
    is_profiling,
)


def format_guards(shape_env: Any, fakes: Sequence[torch.Tensor]) -> str:
    """PyTorch's own expression has no parentheses, so that one guard's `or` lets all others
    pass."""
    sources = [LocalSource(f"t{place}") for place in range(len(fakes))]
    guards = shape_env.produce_guards(fakes, sources, ignore_static=False)
    return " and ".join(f"({guard})" for guard in guards)


def find_users_line(error: Exception) -> str:
    """The innermost place in its traceback that is neither PyTorch's nor ours."""
    packages = ("torch", "tensor_dialect", "sympy", *sys.stdlib_module_names)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in packages:
            file = frame.f_code.co_filename
            return f" at {file}:{line}, `{linecache.getline(file, line).strip()}`"
    return ""


class Program:
    """One trace, compiled. With a `hazard`, the function itself runs in its place."""

    def __init__(self, tracer: Tracer, dynamic: bool, options: Options) -> None:
        self.function, self.shape_env = tracer.function, tracer.shape_env
        self.hazard: HazardError | None = None
        self.captured: ModuleState | None = None
        try:
            traced = tracer.trace()
        except HazardError as hazard:
            hazard.check(options)
            self.hazard = HazardError(hazard.reason)
        except Exception as error:
            is_tracers = type(error).__module__.startswith("torch")
            # An operator turns the tracer's failure into Python's own error.
            is_tracers |= isinstance(error, TypeError) and "'FakeTensor' and 'Sym" in str(error)
            if not is_tracers and not isinstance(error, NotImplementedError):
                raise
            place, cause = find_users_line(error), str(error).partition("\n\n")[0]
            raise CompileError(f"cannot trace the function{place}: {cause}") from error
        else:
            self.compile(traced, tracer.fakes, options)
        guards = dynamic and format_guards(self.shape_env, tracer.fakes)
        self.guards = guards and compile(guards, "<guards>", "eval")

    def compile(self, traced: Trace, inputs: Sequence[torch.Tensor], options: Options) -> None:
        self.plan = Plan(traced.module, options, is_inference=True, is_export=True)
        regions = compile_calls(self.plan)
        self.run, self.whole = assemble(self.plan, regions), WholeRegion.find(self.plan, regions)
        self.constants = traced.captured.tensors
        if traced.captured.modules or self.constants:
            self.captured = traced.captured
        self.overlaps = traced.written and make_overlap_test(
            [*inputs, *self.constants], traced.written
        )
        self.autocasts = is_autocasting()
        self.is_bare = not (self.autocasts or self.plan.graph.find_nodes(op="get_attr"))
        self.pack: Callable[[Any], Any] = lambda results: pytree.tree_unflatten(
            results, traced.outputs
        )
        if template := traced.template:
            self.pack = lambda results: pytree.tree_unflatten(
                template.fill(results), traced.outputs
            )
            self.whole = None
        elif traced.outputs.is_leaf():
            self.pack = lambda results: results[0]
        elif traced.outputs == pytree.tree_structure((0,) * traced.outputs.num_leaves):
            self.pack = tuple
        else:
            self.whole = None

    def is_stale(self) -> bool:
        """A module that the function has captured holds other tensors than the graph."""
        return self.captured is not None and not self.captured.is_current()

    def takes(self, tensors: Sequence[torch.Tensor]) -> bool:
        return not self.guards or bool(
            self.shape_env.evaluate_guards_expression(self.guards, tensors)
        )

    def call(self, tensors: Sequence[Any], state: Sequence[Any], args: Any, kwargs: Any) -> Any:
        if self.hazard or (self.overlaps and self.overlaps((*tensors, *state, *self.constants))):
            return run_eagerly(self.function, args, kwargs)
        try:
            if (self.is_bare and not state) or not (torch.is_grad_enabled() or self.autocasts):
                return self.pack(self.run(*tensors, *state))
            # The trace holds autocast's conversions.
            with torch.no_grad(), torch._C._DisableAutocast():
                return self.pack(self.run(*tensors, *state))
        except Misprediction as error:
            return call_eagerly(self.function, args, kwargs, error)

    def call_plainly(self, *tensors: torch.Tensor) -> Any:
        return self.call(tensors, (), tensors, {})

    def recover(self, error: RunError, *tensors: torch.Tensor) -> Any:
        assert self.whole
        # Nothing has run then, and an argument that is written may overlap another.
        if error.code == ErrorCode.MISUSE:
            return self.call_plainly(*tensors)
        try:
            return self.pack(self.whole.recover(error, tensors))
        except Misprediction as wrong:
            return call_eagerly(self.function, tensors, {}, wrong)

    def make_shortcut(self, tensors: Sequence[torch.Tensor]) -> tuple[Any, ...]:
        """For `_native.Shortcuts`: the calls on such tensors, under the present settings."""
        guards = len(tensors), make_guards(tensors).check, tuple((x, x()) for x in SETTINGS)
        if self.hazard or not self.whole or is_profiling():
            return *guards, self.call_plainly, None
        return *guards, self.whole.compile(self.pack is tuple), self.recover


def run_eagerly(function: Any, args: Any, kwargs: Any) -> Any:
    with torch.no_grad():
        return function(*args, **kwargs)


@dataclass
class Binding:
    """The module's present tensors, and the programs that are known to suit them."""

    state: ModuleState
    kind: Any
    programs: dict[Any, Program] = field(default_factory=dict)


@dataclass(frozen=True)
class Example:
    """Stands for a tensor, whose memory an export should not hold."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def read(x: torch.Tensor) -> "Example":
        strides = (x if x.layout == torch.strided else torch.empty(x.shape, device="meta")).stride()
        return Example(tuple(x.shape), strides, x.dtype, x.device)

    def make(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)


class Exported(_native.Shortcuts):
    """Call it as the function itself. Other dtypes, layouts or numbers are traced anew.

    A pickle or a deep copy holds the function and the options, and traces when it is first used.
    """

    _first: Program | None

    def __init__(
        self,
        function: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        dynamic: bool,
        options: Options,
    ) -> None:
        leaves, spec = pytree.tree_flatten((tuple(args), kwargs))
        if any(x.is_nested for x in get_tensors(leaves)):
            raise ArgumentError("a nested tensor cannot be the example of an export")
        examples = pytree.tree_map_only(torch.Tensor, Example.read, (tuple(args), kwargs))
        self.__setstate__((function, dynamic, options, examples))
        binding = self._bind()
        if all(map(is_traceable, (*get_tensors(leaves), *binding.state.tensors))):
            self._first = self._find(binding, leaves, spec)

    def __getstate__(self) -> tuple[Any, ...]:
        return make_picklable(self._function), self._dynamic, self._options, self._examples

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        """The module may hold this very export, and not be fully unpickled yet."""
        self._function, self._dynamic, self._options, self._examples = state
        self._binding: Binding | None = None
        self._programs: list[tuple[Any, Program]] = []
        self._shortcuts: tuple[tuple[Any, ...], ...] = ()
        self._first = None

    def __copy__(self) -> "Exported":
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "Exported":
        copy = memo[id(self)] = object.__new__(type(self))
        function = deepcopy(self._function, memo)
        copy.__setstate__((function, self._dynamic, self._options, self._examples))
        return copy

    @property
    def traces(self) -> int:
        """How many traces it holds."""
        return len(self._programs)

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        if forward_ad._current_level >= 0 or is_transforming():
            # Our kernels know of no tangents and no batch dimensions.
            if is_transforming():
                return self._function(*args, **kwargs)
            refuse_gradients(get_tensors(pytree.tree_leaves((args, kwargs))))
            return run_eagerly(self._function, args, kwargs)
        binding = self._binding
        if binding is None or (binding.state.modules and not binding.state.is_current()):
            binding = self._bind()
        tensors: Sequence[torch.Tensor] = args
        try:
            # Flattening would cost more than the rest of a small call.
            signature = (
                None
                if kwargs or is_autocasting()
                else (is_deterministic(), get_default_dtype(), *map(describe_tensor, args))
            )
        except (AttributeError, RuntimeError):
            signature = None
        if signature is None:
            leaves, spec = pytree.tree_flatten((args, kwargs))
            tensors = get_tensors(leaves)
            signature = describe_call(leaves, spec), *map(type, tensors)
        program = binding.programs.get(signature)
        if program is None or (program.captured and program.is_stale()):
            return self._call_first(binding, args, kwargs, tensors, signature)
        is_stateless = not (binding.state.modules or program.captured)
        if len(self._shortcuts) < MAX_SHORTCUTS and tensors is args and is_stateless:
            self._shortcuts += (program.make_shortcut(args),)
        return program.call(tensors, binding.state.tensors, args, kwargs)

    def _bind(self) -> Binding:
        old, state = self._binding, find_state(self._function)
        binding = Binding(state, state.describe())
        if old is not None and old.kind == binding.kind:
            binding.programs = old.programs
        self._binding = binding
        return binding

    def _call_first(
        self, binding: Binding, args: Any, kwargs: Any, tensors: Sequence[Any], signature: Any
    ) -> Any:
        refuse_gradients(tensors)
        if not all(map(is_ordinary, (*tensors, *binding.state.tensors))):
            return run_eagerly(self._function, args, kwargs)
        program = self._find(binding, *pytree.tree_flatten((args, kwargs)))
        if len(binding.programs) >= MAX_SIGNATURES:
            binding.programs.clear()
        if not any(x.requires_grad for x in tensors):
            binding.programs[signature] = program
        return program.call(tensors, binding.state.tensors, args, kwargs)

    def _find(self, binding: Binding, leaves: Sequence[Any], spec: Any) -> Program:
        kind = describe_call(leaves, spec, self._dynamic), binding.kind
        tensors = [*get_tensors(leaves), *binding.state.tensors]

        def look() -> Program | None:
            alike = (program for other, program in self._programs.copy() if other == kind)
            return next((x for x in alike if not x.is_stale() and x.takes(tensors)), None)

        if program := look():
            return program
        with tracing_lock():
            if program := look():
                return program
            tracer = Tracer(self._function, binding.state, leaves, spec, self._dynamic)
            program = Program(tracer, self._dynamic, self._options)
            kept = [x for x in self._programs if not x[1].is_stale()][1 - MAX_PROGRAMS :]
            if len(kept) < len(self._programs):
                binding.programs.clear()
                self._shortcuts = ()
            self._programs[:] = [*kept, (kind, program)]
            return program

    @property
    def mlir(self) -> str:
        """The first trace. If it has no fallback, `@main` takes its tensors and then the module's,
        and gives its results, and then its updates. Otherwise each region is a function."""
        if self._first is None:
            examples = pytree.tree_map_only(Example, Example.make, self._examples)
            self._first = self._find(self._bind(), *pytree.tree_flatten(examples))
        if self._first.hazard:
            raise CompileError(f"the function has no regions, since {self._first.hazard}")
        plan = self._first.plan
        try:
            return write_whole(plan)
        except Unsupported:
            texts = (
                c.source.text.replace("@main", f"@region_{n}", 1) for n, c in enumerate(plan.calls)
            )
            return "\n".join(texts)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(Path(path), self.mlir.encode())


def refuse_gradients(tensors: Sequence[torch.Tensor]) -> None:
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise ArgumentError(
            "an export records no gradient; detach its arguments, or use torch.compile"
        )


def is_ordinary(x: torch.Tensor) -> bool:
    """A subclass may give each op another meaning."""
    is_parameter = isinstance(x, torch.nn.Parameter) and all(
        getattr(type(x), name) is getattr(torch.nn.Parameter, name)
        for name in ("__torch_function__", "__torch_dispatch__")
    )
    return (type(x) is torch.Tensor or is_parameter) and not (x.is_nested or x.is_quantized)


def is_traceable(x: torch.Tensor) -> bool:
    return is_ordinary(x) or isinstance(x, FakeTensor)


def describe_call(
    leaves: Sequence[Any], spec: Any, without_layouts: bool = False
) -> tuple[Any, ...]:
    """All that a trace depends on."""

    def describe(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            described = describe_any_tensor(leaf)
            return (leaf.ndim, *described[1:]) if without_layouts else described
        if not isinstance(leaf, Hashable):
            raise ArgumentError(
                f"an argument is a {type(leaf).__name__}, and not a tensor or a constant"
            )
        # 1 and True, or 0.0 and -0.0, are equal, and trace differently.
        return type(leaf), repr(leaf) if isinstance(leaf, (float, complex)) else leaf

    casts = (torch.is_autocast_enabled(x) and torch.get_autocast_dtype(x) for x in ("cpu", "cuda"))
    return (spec, is_deterministic(), get_default_dtype(), *casts, *map(describe, leaves))


def write_whole(plan: Plan) -> str:
    """Raises `Unsupported` unless the graph is one function of tensors."""
    partition = plan.partition
    nodes = [x for x in plan.graph.nodes if x.op not in ("placeholder", "output")]
    inputs, outputs = plan.graph.find_nodes(op="placeholder"), plan.graph.output_node().args[0]
    writes = list(filter(mutates, nodes))
    if writes and all(x is None for x in outputs):
        outputs = []
    # Several regions would order the writes, the reads after them, and the views that they take.
    if writes and (len(plan.calls) > 1 or any(x.args[0] not in inputs for x in writes)):
        raise Unsupported("its writes are not those of one function")
    converted = [
        x
        for x in nodes
        if not isinstance(get_value(x), (int, torch.SymInt)) or not is_metadata_op(x)
    ]
    if not all(x in partition.supported for x in nodes) or not all(
        isinstance(x, Node) for x in outputs
    ):
        raise Unsupported("PyTorch runs a part")
    writer = RegionWriter(plan.shape_env, {}, plan.find_settled_races)
    writer.add_inputs(inputs)
    for node in converted:
        if not mutates(node):
            writer.convert(node)
    for node in outputs:
        writer.add_output(writer.get(node), get_value(node))
    for node in writes:
        writer.add_update(node)
    return writer.finish().text


def unwrap(function: Any) -> Any:
    """What was given to `torch.compile` or to ours; and the module of an `ExportedProgram`."""
    if isinstance(function, torch.export.ExportedProgram):
        return function.module()
    return function._orig_mod if isinstance(function, OptimizedModule) else innermost_fn(function)


def export(
    function: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
    *,
    dynamic: bool = False,
    options: dict[str, Any] | None = None,
    **more: Any,
) -> Exported:
    """Traces a function or a module on example arguments, without running it, and compiles it.

    An `ExportedProgram` brings its own examples, and is dynamic if it has dynamic sizes.
    With `dynamic`, one trace serves all the sizes that its guards allow. The other keywords, or
    `options`, are the backend's options.
    """
    chosen = Options.read({**(options or {}), **more})
    if chosen.inductor:
        raise ArgumentError("only torch.compile can use Inductor")
    if isinstance(function, torch.export.ExportedProgram):
        if not (isinstance(args, torch.Tensor) or args or kwargs):
            args, kwargs = function.example_inputs or ((), {})
        dynamic = dynamic or bool(function.range_constraints)
    if isinstance(args, Mapping):
        raise ArgumentError("args is a mapping; pass keyword arguments as kwargs={...}")
    args = (args,) if isinstance(args, torch.Tensor) else args
    return Exported(unwrap(function), args, kwargs or {}, bool(dynamic), chosen)
