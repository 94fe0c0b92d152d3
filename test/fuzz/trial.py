"""Runs one random program everywhere, and compares all that a caller can observe."""

import contextlib
import copy
import itertools
import random
import re
from dataclasses import dataclass, replace

import eager
import generic_form
import numpy as np
import recipe
import reference
import tensor_dialect as td
from evaluation import Outcome, evaluate
from generator import generate
from harness import assert_same_bits
from inputs import allocate_fenced, place, relayout, vary
from nesting import nest
from upstream_ops import TooLargeError

PASSES = [
    "canonicalize",
    "td-resolve-aliasing",
    "td-eliminate-contiguous",
    "td-optimize",
    "td-fuse",
]
FUSIONS = ["", "", "{singleton=1}", "{horizontal=0}", "{skip=td.tile,td.gather,arith.addi}"]
# For nested programs. The interpreter cannot read those, so only the targets judge these passes.
LAST_PASSES = ["inline{default-pipeline=}", "td-fuse,td-outline-fusions", "convert-td-to-linalg"]
# Programs prefer one of each list in turn, so that the schedules which seldom win are tested too.
# The lengths have no common factor.
MAP_SCHEDULES = [
    *("", "stream", "stream_repeating", "stream_reusing", "stream_realigned", "stream_elements"),
    *("stream_scalar", "stream_strided", "interleaved", "staged", "staged_skewed", "staged_narrow"),
    "",
    "stream:loads=1:piece_bytes=1024:run_bytes=64:min_row=1,stream_elements:loads=16",
    "stream_reusing:steps=2,interleaved:shared_bytes=4096:vector_bytes=16",
    "staged:run_bytes=64:rows=16,staged_narrow:loads=16",
    *("stream_shuffled", "stream_packed", "stream_planes", ""),
]
SUM_SCHEDULES = [
    *("", "scan", "scan_by_thread", "in_order"),
    "reduce:loads=1:columns=2:part_elements=1,scan:columns=8:part_elements=1,scatter:piece_bytes=64",
]
ROW_SCHEDULES = [
    *("", "rows_long", "rows_elements", "rows:loads=1:elements=8:stack_bytes=1024", ""),
    *("rows_long_elements:loads=1,rows_long:part_elements=1", "rows_long:loads=1:part_elements=64"),
    "rows_grouped:part_elements=1,rows_turning:part_elements=1:runs=64:stack_bytes=1024",
]
SELECTION_SCHEDULES = ["", "select_single_pass", "select:ranks=8:count_bytes=16:gather_bytes=64"]
ROUTE_SCHEDULES = [
    *("", "sort,scatter_private", "rank_by_digits,scatter_owned", "", "rank_in_warp,stream_runs"),
    *("scatter_runs:steps=2,stream", ""),
]
VARIATIONS = 4
UPSTREAM_TENSOR_OP = re.compile(r'"linalg\.|"(arith|tensor)\.(?!dim|cast|constant)(.*tensor<|pad)')


@dataclass(frozen=True)
class Case:
    recipe: recipe.Recipe
    passes: tuple
    targets: tuple
    # What a target is given: the "optimized" or the "bounded" program, the one that the "passes"
    # leave, or the optimized one with inputs in "other layouts".
    mode: str
    seed: int
    # Whether a target is given the program with parts of it in control flow and calls.
    is_nested: bool = False
    schedules: tuple = ()


def draw(seed, targets, is_nested=False):
    rng = random.Random(f"case {seed}")
    passes = [name for name in rng.sample(PASSES, len(PASSES)) if rng.random() < 0.5]
    passes = [name + rng.choice(FUSIONS) * (name == "td-fuse") for name in passes]
    mode = rng.choices(["optimized", "passes", "bounded", "other layouts"], [9, 7, 3, 1])[0]
    lists = MAP_SCHEDULES, SUM_SCHEDULES, ROW_SCHEDULES, SELECTION_SCHEDULES, ROUTE_SCHEDULES
    schedules = tuple(filter(None, (names[seed % len(names)] for names in lists)))
    return Case(recipe.draw(seed), tuple(passes), tuple(targets), mode, seed, is_nested, schedules)


def simpler(case):
    for place_ in range(len(case.passes)):
        yield replace(case, passes=recipe.with_item(case.passes, place_))
    for place_ in range(len(case.schedules)):
        yield replace(case, schedules=recipe.with_item(case.schedules, place_))
    if case.is_nested:
        yield replace(case, is_nested=False)
    if case.targets:
        yield replace(case, targets=())
    if len(case.targets) > 1:
        yield from (replace(case, targets=(target,)) for target in case.targets)
    yield from (replace(case, recipe=other) for other in recipe.simpler(case.recipe))


class MismatchError(AssertionError):
    def __init__(self, stage, error):
        super().__init__(f"{stage}: {error}")
        self.stage = stage


@contextlib.contextmanager
def stage(name):
    try:
        yield
    except (AssertionError, td.Error) as error:
        raise MismatchError(name, error) from error


def find_distance(a, b):
    """How far apart two arrays start, if their memory overlaps."""
    return a.ctypes.data - b.ctypes.data if np.may_share_memory(a, b) else None


def assert_same_results(actual, expected, inputs, computes):
    """Only `computes` lets the bits of a NaN differ."""
    known = [value for value in inputs if isinstance(value, np.ndarray)]
    pairs = list(zip(known, known, strict=True))
    for number, (a, b) in enumerate(zip(actual.results, expected.results, strict=True)):
        assert a.itemsize == b.itemsize, f"the type of result {number}"
        assert_same_bits(a.view(b.dtype), b, computes)
        if b.size == 0 or not (actual.has_layout[number] and expected.has_layout[number]):
            continue
        for size, mine, wanted in zip(b.shape, a.strides, b.strides, strict=True):
            assert size == 1 or mine == wanted, f"result {number}: {a.strides}, not {b.strides}"
        for other, wanted in pairs:
            assert find_distance(a, other) == find_distance(b, wanted), f"sharing of {number}"
        pairs.append((a, b))


def assert_agrees(actual, expected, inputs, computes):
    if actual.results is None:
        assert expected.failures or expected.results is None, actual.failures
    else:
        assert not expected.must_fail, f"no error for {expected.failures}"
        if expected.results is not None:
            assert_same_results(actual, expected, inputs, computes)


def interpret(text, inputs, engine=reference):
    return evaluate(generic_form.parse(text), inputs, engine)


def call(function, inputs, is_bounded):
    before = [np.array(value) for value in inputs]
    try:
        with td.allocator(allocate_fenced, all_results=True):
            results = function(*inputs)
    except td.RunError as error:
        # These are faults of the compiled code, whatever the inputs.
        if re.search("cannot run the kernel|device has failed", str(error)):
            raise
        return Outcome(None, [], [error])
    for old, value in zip(before, inputs, strict=True):
        assert old.tobytes() == np.array(value).tobytes(), "an argument has changed"
    results = list(results) if isinstance(results, tuple) else [results]
    has_layout = [not is_bounded] * len(results)
    if any(function.true_sizes):
        sizes = results.pop()
        for number, places in enumerate(function.true_sizes[:-1]):
            corner = [slice(sizes[place] if place >= 0 else None) for place in places or []]
            results[number] = results[number][(*corner, ...)]
    return Outcome(results, has_layout, [])


class Trial:
    def __init__(self, case):
        self.case, self.program = case, generate(case.recipe)
        self.text = self.program.text()
        self.computes = bool(re.search(r"arith\.(addf|mulf|divf|extf|truncf)", self.text))

    def find_runs(self, text, variants):
        """Each set of inputs that is small enough, with what it should give."""
        rng, runs = random.Random(self.case.seed), []
        for inputs in variants:
            inputs = [place(value, rng) for value in inputs]
            with contextlib.suppress(TooLargeError):
                runs.append((inputs, interpret(text, inputs)))
        return runs

    def check_oracles(self, text):
        """The interpreter against NumPy, which the generator has run, and against PyTorch."""
        inputs, results = self.program.inputs, self.program.results
        expected = interpret(text, inputs)
        with stage("NumPy"):
            assert not expected.failures, expected.failures
            numpy = Outcome([x.array for x in results], [True] * len(results), [])
            assert_same_results(numpy, expected, inputs, self.computes)
        with stage("PyTorch"):
            if (actual := interpret(text, inputs, eager)).results is not None:
                assert_same_results(actual, expected, inputs, self.computes)

    def check_passes(self, text, runs):
        """Gives the program that they leave, and what that should give."""
        for name in self.case.passes:
            with stage(name):
                changed = td.opt(text, name, generic=True)
                if name.startswith(("td-fuse", "td-optimize")) and "td.fusion" not in text:
                    td.opt(changed, "td-verify-fusions")
                if changed == text:
                    continue
                # Upstream's folds know nothing of storage, and some nothing of dynamic sizes.
                folds = name == "canonicalize" and UPSTREAM_TENSOR_OP.search(text)
                if folds and re.search(r'"arith.constant".*tensor<\S*\?', changed):
                    continue
                after, loses_view = [], False
                for inputs, expected in runs:
                    try:
                        after.append((inputs, actual := interpret(changed, inputs)))
                    except TooLargeError:
                        # Merged tiles can count for more, where a repeat of 0 came between.
                        continue
                    if folds and re.search("td.metadata|aliasing view", text):
                        loses_view |= bool(actual.failures and not expected.failures)
                        continue
                    if folds:
                        actual = replace(actual, has_layout=[False] * len(actual.has_layout))
                    if actual.results is not None or expected.results is not None:
                        assert_agrees(actual, expected, inputs, self.computes)
                # Later passes would rightly refuse a view that those folds have made impossible.
                if not loses_view:
                    text, runs = changed, after
        return text, runs

    def check_target(self, target, text, runs):
        mode = self.case.mode
        with stage(f"{target}, {mode}"), td.bounded() if mode == "bounded" else td.exact():
            optimize = mode != "passes"
            try:
                function = td.compile(
                    text,
                    target,
                    optimize=optimize,
                    cache=False,
                    specialize_after=0,
                    schedule=",".join(self.case.schedules),
                )
            except td.CompileError as error:
                # It refuses a count that crosses control flow.
                if self.case.is_nested and "bounded mode" in str(error):
                    return
                raise
            for inputs, expected in runs:
                actual = call(function, inputs, mode == "bounded")
                if self.case.is_nested and actual.results:
                    del actual.results[len(self.program.results) :]
                assert_agrees(actual, expected, inputs, self.computes)

    def find_update(self):
        """A result and an argument that can hold it, which no result views."""
        program = self.program
        for (number, result), (place_, value) in itertools.product(
            enumerate(program.results), enumerate(program.inputs)
        ):
            kind = getattr(value, "shape", None), getattr(value, "dtype", None)
            if (
                kind != (result.array.shape, result.array.dtype)
                or program.result_attributes[number]
            ):
                continue
            others = recipe.with_item(program.results, number)
            is_viewed = any(np.may_share_memory(x.array, value) for x in others)
            if f"{result.element}>" in program.parameters[place_] and not is_viewed:
                return (number, place_) if 0 not in value.strides else None
        return None

    def check_update(self, target):
        if not (update := self.find_update()):
            return
        number, place_ = update
        program = copy.copy(self.program)
        program.result_attributes = list(
            recipe.with_item(program.result_attributes, number, f" {{td.updates = {place_}}}")
        )
        inputs = [place(value, random.Random(self.case.seed)) for value in program.inputs]
        with stage(f"{target}, in place"):
            options = {"cache": False, "schedule": ",".join(self.case.schedules)}
            results = td.compile(program.text(), target, **options)(*inputs)
            results = results if isinstance(results, tuple) else (results,)
            for actual, expected in zip(
                (*results, inputs[place_]),
                (*program.results, program.results[number]),
                strict=True,
            ):
                assert_same_bits(actual.view(expected.array.dtype), expected.array, self.computes)

    def run(self):
        case, rng = self.case, random.Random(self.case.seed)
        text = td.opt(self.text, "", generic=True)
        self.check_oracles(text)
        given = self.program.inputs
        varied = (vary(self.program, rng) for _ in range(VARIATIONS))
        runs = self.find_runs(text, itertools.chain([given], varied))
        after = self.check_passes(text, runs)
        if case.mode == "passes":
            text, runs = after
        elif case.mode == "other layouts":
            runs = self.find_runs(text, [relayout(given, rng)])
        if case.is_nested:
            text = self.text = nest(text, rng)
            if case.mode in ("optimized", "passes") and rng.random() < 0.3:
                with stage(name := rng.choice(LAST_PASSES)):
                    text = self.text = td.opt(text, name)
            runs = [([*inputs, 1], expected) for inputs, expected in runs]
        for target in case.targets:
            self.check_target(target, text, runs)
            self.check_update(target)

    def find_mismatch(self):
        """None if everything agrees."""
        try:
            self.run()
        except MismatchError as error:
            return error
        return None


def find_mismatch(case):
    return Trial(case).find_mismatch()


def shrink(case, error):
    """The smallest case that fails at the same stage."""

    def fails_alike(other):
        return getattr(find_mismatch(other), "stage", None) == error.stage

    return recipe.shrink(case, simpler, fails_alike)


def describe(case, error):
    small = shrink(case, error)
    trial = Trial(small)
    error = trial.find_mismatch()
    inputs = [getattr(value, "shape", value) for value in trial.program.inputs]
    return f"{error}\npasses {small.passes}, schedules {small.schedules}, {inputs}\n{trial.text}"
