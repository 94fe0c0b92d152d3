"""Seeded PyTorch programs. Eager runs each step as it is drawn, on the arguments of every call."""

import math
import random
import re
from dataclasses import dataclass, replace

import program_values
import torch
from program_steps import FAMILIES, STEPS, TWINS, WRITES, Step
from program_values import FLOATS, INTEGERS, LAYOUTS, ONLY_MOVED

SCOPE = vars(program_values) | {
    "F": torch.nn.functional,
    "aten": torch.ops.aten,
    "prims": torch.ops.prims,
    "inf": math.inf,
    "nan": math.nan,
}
EAGER_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, OverflowError, AssertionError)
INTS = [0, 1, -1, 2, 3, -3, 7, 127, 128, 255, 256, 300, -129, 40000, 2**24 + 1, 2**31, 2**40]
REALS = [0.0, -0.0, 0.3, 0.5, -1.5, 2.0, 3.0, 1e-8, 7e4, 1e39, math.inf, -math.inf, math.nan]
MAX_ELEMENTS = 20_000
STORAGE_COPY = re.compile(r"(slice|select|diagonal)_scatter|aten\.copy\(")


@dataclass(frozen=True)
class Program:
    seed: int
    # Each argument's name, with its expression in each call.
    arguments: dict[str, tuple[str, ...]]
    steps: dict[str, Step]
    results: tuple[str, ...]
    # The keywords of `program_judge.check`.
    settings: dict[str, object]

    @property
    def calls(self):
        return len(next(iter(self.arguments.values())))

    def spell(self):
        lines = [f"def function({', '.join(self.arguments)}):"]
        lines += [f"    {name} = {step.text}" for name, step in self.steps.items()]
        lines += [f"    return ({', '.join(self.results)},)"]
        for call in range(self.calls):
            lines += [f"def call{call}():"]
            lines += [f"    {name} = {texts[call]}" for name, texts in self.arguments.items()]
            lines += [f"    return ({', '.join(self.arguments)},)"]
        calls = ", ".join(f"call{call}" for call in range(self.calls))
        inexact = find_inexact(self.steps)
        settings = {"inexact": [n for n, x in enumerate(self.results) if x in inexact]}
        settings["copies_storage"] = any(STORAGE_COPY.search(x.text) for x in self.steps.values())
        keywords = (f", {k}={v!r}" for k, v in (settings | self.settings).items() if v)
        return "\n".join([*lines, f"check(function, [{calls}]{''.join(keywords)})"])


def find_names(text):
    return list(dict.fromkeys(re.findall(r"\b[av]\d+\b", text)))


def find_inexact(steps):
    inexact = set()
    for name, step in steps.items():
        if step.kind in ("rounds", "blends") or inexact & {*find_names(step.text)}:
            inexact.add(name)
    return inexact


class AmbiguousError(Exception):
    """Eager is no judge of this step."""


def find_different_bits(a, b):
    """All NaNs count as one."""
    if a.is_complex():
        return find_different_bits(a.real, b.real) | find_different_bits(a.imag, b.imag)
    if not a.is_floating_point():
        return a.long() != b.long()
    a, b = a.double(), b.double()
    return (a.view(torch.int64) != b.view(torch.int64)) & ~(a.isnan() & b.isnan())


def check_loops(step, scope, value):
    """Runs a map on long rows, and on rows with gaps, which eager takes in different loops."""
    operands = {n: scope[n] for n in find_names(step.text) if torch.is_tensor(scope[n])}
    operands = {n: x for n, x in operands.items() if x.ndim or not value.ndim}
    # Sizes become literals, since the operands get other shapes.
    text = re.sub(r"\w+\.shape\[-?\d+\]", lambda size: str(eval(size[0], scope)), step.text)
    if ".shape" in text or not operands:
        return
    wide = {
        n: x.detach()[..., None].expand(*x.shape, 128).contiguous() for n, x in operands.items()
    }
    try:
        long = eval(text, scope | wide)[..., 0]
    except EAGER_ERRORS:
        # A parameter must keep its rank of 0.
        return
    # An operand of another dtype is copied first, which closes its gaps.
    for other in (
        value,
        eval(text, scope | {n: x[..., :4:2] for n, x in wide.items()})[..., 0],
    ):
        different = find_different_bits(long, other)
        if step.kind == "rounds":
            is_close = torch.isclose(long.double(), other.double(), rtol=0.02, atol=0)
            different &= ~is_close | (long == 0)
        if different.any():
            raise AmbiguousError


def run_step(name, step, scope):
    """Raises what eager raises."""
    try:
        is_defined = eval(step.needs, scope)
    except EAGER_ERRORS:
        is_defined = False
    if not is_defined:
        raise AmbiguousError
    value = eval(step.text, scope)
    if not isinstance(value, torch.Tensor) or value.numel() > MAX_ELEMENTS or value.ndim > 6:
        raise AmbiguousError
    # Eager's `expand` of an empty tensor takes any size.
    if min(value.shape, default=0) < 0:
        raise AmbiguousError
    if step.kind in ("maps", "rounds"):
        check_loops(step, scope, value)
    scope[name] = value


def replay(arguments, steps, call):
    """The values of a call. Only the last step may fail, and then has none."""
    scope = dict(SCOPE)
    for name, texts in arguments.items():
        scope[name] = eval(texts[call], scope)
    for name, step in steps.items():
        try:
            run_step(name, step, scope)
        except EAGER_ERRORS:
            if name != list(steps)[-1]:
                raise AmbiguousError from None
    return scope


class Generator:
    def __init__(self, seed, targets):
        self.rng = rng = random.Random(seed)
        self.seed, self.arguments, self.steps = seed, {}, {}
        self.settings = {
            "export": rng.random() < 0.5,
            "dynamic": rng.random() < 0.3,
            "target": targets[-1] if rng.random() < 0.1 else targets[0],
        }
        self.settings["gradients"] = not self.settings["export"] and rng.random() < 0.25
        self.settings["options"] = rng.choice([{}, {"singleton": True}, {"fallback": False}])
        self.writes, self.may_fail = rng.random() < 0.35, rng.random() < 0.1
        # Each size is a column, with a number for each call.
        self.sizes = [self.draw_size() for _ in range(4)]
        rows = [0] * rng.choice([1, 1, 2] if not self.writes else [1, 2, 3])
        if self.settings["dynamic"]:
            # A variant compiles at the second call with the same sizes.
            rows = rng.choice([[0, 1], [0, 1, 2], [0, 1, 1, 1, 0]])
            self.settings["options"] |= {"specialize_after": 2}
        elif rng.random() < 0.08:
            rows = [0, 1, 2]
            self.settings["dynamic"] = False if self.settings["export"] else "later"
        self.rows, self.scopes = rows, [dict(SCOPE) for _ in rows]

    def draw_size(self):
        rng = self.rng
        pool = rng.choices([[1], [2, 4, 6, 8], [2, 3, 4, 5, 7], [17, 33, 64]], [2, 4, 6, 1])[0]
        return [rng.choice(pool) if rng.random() < 0.97 else rng.randrange(2) for _ in range(3)]

    def draw_dtype(self):
        groups = [[torch.float32], FLOATS, INTEGERS, [torch.bool], ONLY_MOVED]
        weights = [5, 8, 8, 1.5, 0.7] if not self.settings["gradients"] else [8, 8, 1, 0, 0]
        return self.rng.choice(self.rng.choices(groups, weights)[0])

    def add_argument(self, texts):
        name = f"a{len(self.arguments)}"
        values = [eval(text, scope) for text, scope in zip(texts, self.scopes, strict=True)]
        self.arguments[name] = tuple(texts)
        for scope, value in zip(self.scopes, values, strict=True):
            scope[name] = value
        return name

    def add_tensor(self, shapes, dtype=None, values=None, overlaps=None):
        """`values` has a range for each call."""
        rng, dtype = self.rng, dtype or self.draw_dtype()
        kinds = ["small"] if self.settings["gradients"] else ["small", "small", "edges", "any"]
        values = values or [rng.choice(kinds)] * len(shapes)
        layout, seed = rng.choices(LAYOUTS, [6, 3, 3, 2, 1, 1])[0], rng.randrange(1000)
        # Another seed would change the strides, and so compile again.
        is_settled = layout in ("rows", "channels_last", "offset")
        texts = [
            f"tensor({seed + call * is_settled}, {dtype}, {tuple(shape)}, {layout!r}, {kind!r})"
            for call, (shape, kind) in enumerate(zip(shapes, values, strict=True))
        ]
        if overlaps:
            texts = [
                rng.choice(
                    [f"beside({overlaps}, {rng.randrange(4)})"] * 2 + [f"{overlaps}.clone()"]
                )
                for _ in shapes
            ]
        return self.add_argument(texts)

    def add_fresh_tensor(self):
        rank = self.rng.choices(range(6), [1, 4, 8, 5, 6, 1])[0]
        sizes = self.rng.choices(self.sizes, k=rank)
        shapes = [[size[row] for size in sizes] for row in self.rows]
        if max(map(math.prod, shapes)) > MAX_ELEMENTS // 8:
            return self.add_fresh_tensor()
        return self.add_tensor(shapes)

    def find_tensors(self, takes_inexact):
        scope, inexact = self.scopes[0], find_inexact(self.steps)
        names = [x for x in (*self.arguments, *self.steps) if isinstance(scope[x], torch.Tensor)]
        return [x for x in names if takes_inexact or x not in inexact]

    def try_step(self, template, is_fresh, may_fail):
        """Whether it was added."""
        arguments, name = dict(self.arguments), f"v{len(self.steps)}"
        failures, has_run = 0, False
        try:
            fields = Fields(self, template, is_fresh)
            text, needs = template.text.format_map(fields), template.needs.format_map(fields)
            step, has_run = replace(template, text=text, needs=needs), True
            for scope in self.scopes:
                try:
                    run_step(name, step, scope)
                except EAGER_ERRORS:
                    if not may_fail:
                        raise AmbiguousError from None
                    failures += 1
        except (AmbiguousError, *EAGER_ERRORS):
            self.arguments = arguments
            if has_run and template.writes:
                self.scopes = [replay(arguments, self.steps, n) for n in range(len(self.rows))]
            return False
        self.steps[name], self.has_failed = step, failures > 0
        return True

    def generate(self):
        rng = self.rng
        self.has_failed = False
        self.add_fresh_tensor()
        families = [(f, weight) for f, weight in FAMILIES if self.writes or f is not WRITES]
        length = rng.randint(2, 9)
        # Consecutive seeds take every step in turn.
        turn = rng.randrange(length - 1)
        while len(self.steps) < length and not self.has_failed:
            if len(self.steps) == turn:
                template, tries, turn = STEPS[self.seed % len(STEPS)], 150, -1
            else:
                family = rng.choices(*zip(*families, strict=True))[0]
                template, tries = rng.choice(family), 4
            may_fail = self.may_fail and turn < 0 and tries == 4
            for attempt in range(tries):
                if self.try_step(template, attempt > 5 or rng.random() < 0.05, may_fail):
                    break
        used = {x for step in self.steps.values() for x in find_names(step.text)}
        results = [x for x in self.steps if x not in used or rng.random() < 0.2]
        if not self.has_failed and rng.random() < 0.15:
            count = len(self.steps)
            if self.try_step(rng.choice(TWINS), is_fresh=False, may_fail=False):
                twin = f"v{count}"
                originals = [x for x in find_names(self.steps[twin].text) if x in self.steps]
                results = list(dict.fromkeys([*results, *originals, twin]))
        return Program(self.seed, self.arguments, self.steps, tuple(results), self.settings)


class Fields(dict):
    """Draws each field of a step when it is first needed, and adds the arguments for it."""

    def __init__(self, generator, template, is_fresh):
        self.generator, self.rng = generator, generator.rng
        takes_inexact = template.kind in ("views", "moves")
        self.names = generator.find_tensors(takes_inexact)
        if template.writes:
            # Indices stay in range.
            self.names = [x for x in self.names if x[0] == "v" or "range" not in self.describe(x)]
        recent = [x for x in self.names if x[0] == "v"][-2:] or self.names[:1]
        is_fresh = is_fresh or not self.names
        self["x"] = (
            generator.add_fresh_tensor() if is_fresh else self.rng.choice(self.names + recent * 4)
        )
        self.dtype, self.shapes = self.value(self["x"]).dtype, self.find_shapes(self["x"])
        self.rank = len(self.shapes[0])

    def __missing__(self, field):
        self[field] = getattr(self, "draw_" + field.rstrip("2"))()
        return self[field]

    def describe(self, argument):
        return self.generator.arguments[argument][0]

    def value(self, name):
        return self.generator.scopes[0][name]

    def find_shapes(self, name):
        return [tuple(scope[name].shape) for scope in self.generator.scopes]

    def draw_d(self):
        return self.rng.randrange(-self.rank, self.rank) if self.rank else 0

    draw_e = draw_d

    def draw_dims(self):
        return tuple(
            self.rng.sample(range(self.rank), self.rng.randint(bool(self.rank), self.rank))
        )

    def draw_order(self):
        return self.rng.sample(range(self.rank), self.rank)

    def draw_around(self):
        """What comes before an index of dimension `d`."""
        return ":, " * (self["d"] % max(self.rank, 1))

    def draw_flag(self):
        return self.rng.random() < 0.5

    def draw_t(self):
        return self.generator.draw_dtype()

    def draw_n(self):
        return self.rng.randint(-2, 3)

    def draw_number(self, pool):
        """A literal, or an argument, which Dynamo makes a symbol."""
        rng, rows = self.rng, self.generator.rows
        if rng.random() < (0.4 if self.generator.settings["dynamic"] else 0.9):
            return f"({rng.choice(pool)})"
        numbers = rng.choices(pool, k=3) if not self.generator.settings["export"] else pool[:1] * 3
        return self.generator.add_argument([repr(numbers[row]) for row in rows])

    def draw_k(self):
        """A small integer."""
        if self.rank and self.rng.random() < 0.25:
            return f"({self['x']}.shape[{self.draw_d()}] - {self.rng.randint(0, 4)})"
        return self.draw_number(self.rng.sample(range(-3, 6), 9))

    def draw_c(self):
        """Any number."""
        rng = self.rng
        if self.rank and rng.random() < 0.15:
            return f"({self['x']}.shape[{self.draw_d()}] * {rng.choice([1, -1, 64, 2**14, 2**30])})"
        pools = [INTS[:7], INTS, REALS[:7], REALS, [True, False]]
        has_gradients, is_float = self.generator.settings["gradients"], self.dtype.is_floating_point
        weights = [2, 2 * (not has_gradients), 1 + 2 * is_float, 2 * (not has_gradients), 0.3]
        pool = rng.choices(pools, weights)[0]
        return self.draw_number(rng.sample(pool, len(pool)))

    def draw_o(self):
        """A tensor of rank 0."""
        return self.generator.add_tensor([()] * len(self.shapes))

    def draw_s(self):
        return self.draw_o() if self.rng.random() < 0.3 else self.draw_c()

    def draw_a(self):
        return self.draw_y() if self.rng.random() < 0.5 else self.draw_s()

    def draw_like(self, dtype, shapes):
        rng, x = self.rng, self["x"]
        known = [n for n in self.names if self.find_shapes(n) == shapes]
        known = [n for n in known if dtype in (None, self.value(n).dtype)]
        if known and rng.random() < (0.6 if known != [x] else 0.1):
            return rng.choice(known)
        may_overlap = self.generator.writes and x[0] == "a" and dtype == self.dtype
        is_beside = may_overlap and self.describe(x).startswith("tensor") and rng.random() < 0.4
        return self.generator.add_tensor(shapes, dtype, overlaps=is_beside and x)

    def draw_w(self):
        """With the sizes and the dtype of `x`."""
        return self.draw_like(self.dtype, self.shapes)

    def draw_y(self):
        """It broadcasts to `x`."""
        rng = self.rng
        if rng.random() < 0.4:
            return self.draw_w()
        start, one = rng.choice([0, 0, 1]), rng.randrange(2 * self.rank + 1)
        shapes = [tuple(1 if d == one else n for d, n in enumerate(s))[start:] for s in self.shapes]
        return self.draw_like(None, shapes)

    def draw_m(self):
        """A mask of the elements."""
        return self.draw_like(torch.bool, self.shapes)

    def draw_r(self):
        """A mask of the rows."""
        return self.draw_like(torch.bool, [shape[:1] for shape in self.shapes])

    def draw_length(self):
        return self.rng.choice([1, 2, 3, 3, 9, 40])

    def add_index(self, dim, shapes, is_signed, dtype=torch.int64):
        sizes = [shape[dim] if shape else 1 for shape in self.shapes]
        beyond = self.generator.may_fail and self.rng.random() < 0.5
        values = [range(-n * is_signed - beyond, max(n + beyond, 1)) for n in sizes]
        return self.generator.add_tensor(shapes, dtype, values)

    def add_list(self, dim, is_signed):
        dtype = self.rng.choice([torch.int64] * 3 + [torch.int32])
        return self.add_index(dim, [(self["length"],)] * len(self.shapes), is_signed, dtype)

    def draw_i(self):
        """A list of places along `d`."""
        return self.add_list(self["d"], is_signed=False)

    def draw_j(self):
        """The same, some counted from the end."""
        return self.add_list(self["d"], is_signed=True)

    def draw_first(self):
        return self.add_list(0, is_signed=self.draw_flag())

    def draw_last(self):
        return self.add_list(-1, is_signed=True)

    def draw_g(self):
        """A place along `d` for each element."""
        return self.add_index(self["d"], self.shapes, is_signed=False)

    def add_distinct(self, shapes, dim):
        seed, sizes = self.rng.randrange(1000), [shape[self["d"]] for shape in self.shapes]
        pairs = zip(shapes, sizes, strict=True)
        return self.generator.add_argument([f"indices({seed}, {s}, {dim}, {n})" for s, n in pairs])

    def draw_u(self):
        """As `i`, with no place twice."""
        self["length"] = min(self["length"], *(shape[self["d"]] for shape in self.shapes))
        return self.add_distinct([(self["length"],)] * len(self.shapes), 0)

    def draw_gu(self):
        """As `g`, with no place twice."""
        return self.add_distinct(self.shapes, self["d"])

    def draw_rows(self):
        """A slice of `x` for each place of a list."""
        dim, length = self["d"] % max(self.rank, 1), self["length"]
        shapes = [tuple(length if d == dim else n for d, n in enumerate(s)) for s in self.shapes]
        return self.generator.add_tensor(shapes, self.dtype)


def generate(seed, targets=("cpu", "gpu-sim")):
    """Most programs take the first target, and a tenth the last."""
    return Generator(seed, targets).generate()
