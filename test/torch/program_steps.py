"""The steps of random programs, as Python with fields. `Fields` in programs.py fills them in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    text: str
    # An expression that is true where eager has one answer.
    needs: str = "True"
    # "views" and "moves" take inexact operands too. Eager must give "maps" the same bits in its
    # vector loop as in its scalar one. "rounds" is a map whose last places may differ.
    kind: str = "computes"
    # Whether the result's sizes, or a number, depend on the data.
    counts: bool = False
    writes: bool = False


def read(kind, lines, **traits):
    """Steps are parted by `;` or a new line, and `if` comes before what one needs."""
    texts = filter(None, map(str.strip, lines.replace(";", "\n").splitlines()))
    return [Step(*text.split(" if "), kind=kind, **traits) for text in texts]


def each(pattern, names):
    return "\n".join(pattern.replace("@", name) for name in names.split()) + "\n"


VIEWS = read(
    "views",
    """
    {x}.transpose({d}, {e}); {x}.permute({order}); {x}.t(); {x}.movedim({d}, {e}); {x}.detach()
    {x}.select({d}, {k}); {x}[{k}:]; {x}[..., :{k}]; {x}[..., 1::2]; {x}[:, {n}:{k}:3]; {x}[...]
    {x}.narrow({d}, {k}, 1); {x}.unsqueeze({d}); {x}.squeeze(); {x}.squeeze({d})
    {x}.squeeze({dims}); {x}.expand(2, *{x}.shape); {x}.unsqueeze(-1).expand(*{x}.shape, {k})
    {x}.unfold({d}, 2, 1); {x}.unfold({d}, {k}, 2)
    {x}.chunk(2, {d})[-1]; {x}.split(2, {d})[0]; {x}.unbind({d})[-1]
    {x}.split([1, {x}.shape[{d}] - 1], {d})[1]; {x}.unsafe_split(2, {d})[0]
    {x}.unsafe_split_with_sizes([1, {x}.shape[{d}] - 1], {d})[1]
    {x}.view(-1); {x}.reshape(-1); {x}.flatten({d}); {x}.reshape({x}.shape[::-1])
    {x}.unflatten({d}, (-1, 2)); {x}.contiguous(); aten._unsafe_view({x}.clone(), {x}.shape)
    {x}.contiguous(memory_format=torch.channels_last); {x}.diagonal({n}, {d}, {e})
    {x}.unfold({d}, 1, 2); {x}.unfold({d}, 2, 1); {x}.unfold({d}, 2, 2)
    aten._reshape_alias({x}, {x}.shape, {x}.stride()); F.dropout({x}, 0.5, False)
    """,
)
# These show elements that are not their operand's.
VIEWS += read("computes", "{x}.as_strided((2,), (1,)); {x}.as_strided((2, 2), (1, 2), 1)")
COPIES = read(
    "moves",
    """
    {x}.clone(); {x}.clone(memory_format=torch.contiguous_format); {x}.flip({dims})
    {x}.roll({k}, {d}); {x}.roll({k}); {x}.roll(({n}, 1), ({d}, {e})); {x}.tile(2, 1)
    aten.tile.default({x}, [{k}]) if {x}.numel() or {k} >= 0
    {x}.repeat(2, *[1] * {x}.ndim); {x}.repeat_interleave(2, {d})
    torch.cat([{x}, {w}], {d}); torch.stack([{x}, {w}], {d}); {x}.tril({k}); {x}.triu({k})
    F.pad({x}, ({k}, {n})); F.pixel_shuffle({x}, 2); F.pixel_unshuffle({x}, 2) if {x}.numel()
    F.channel_shuffle({x}, 2); aten.lift_fresh_copy({x}.detach().contiguous()) if {x}.numel() > 1
    aten.slice_backward({x}[1:], {x}.shape, 0, 1, 2**62, 1)
    aten.select_backward({x}, [3, *{x}.shape], 0, {k})
    {x}.select_scatter({w}.select({d}, 0), {d}, {k}); {x}.slice_scatter({w}[{k}:], 0, {k})
    {x}.slice_scatter({w}[::2], 0, step=2); aten.copy({x}, {w})
    """
    + each(
        "F.pad({x}, ({k}, 1), '@') if pads('@', {k})\n"
        "F.pad({x}, (1, 0, {n}, 1), '@') if pads('@', {n})\n"
        "F.pad({x}, (1, 0, 0, 1, {n}, 0), '@') if pads('@', {n})",
        "reflect replicate circular",
    ),
)
COPIES += read(
    "computes",
    """
    torch.cat([{x}, {y}], {d}); {x}.to({t}) if casts({x}, {t})
    {x}.to({t}, memory_format=torch.channels_last) if casts({x}, {t})
    prims.convert_element_type({x}, {t}) if casts({x}, {t})
    F.pad({x}, (1, {k}), value={c}) if casts({c}, {x}.dtype)
    """,
)
CREATIONS = read(
    "computes",
    """
    torch.zeros_like({x}); torch.ones_like({x}, dtype={t}); torch.empty_like({x}).fill_(2)
    torch.zeros({x}.shape, dtype={t}); torch.ones({k}, 2); torch.empty({x}.shape).zero_()
    {x}.new_zeros({k}); {x}.new_ones({x}.shape); {x}.new_empty(2, {k}).fill_(1); aten.zero({x})
    torch.full({x}.shape, {c}, dtype={t}) if casts({c}, {t}); torch.full((2,), {c})
    torch.full_like({x}, {c}) if casts({c}, {x}.dtype)
    {x}.new_full((3,), {c}) if casts({c}, {x}.dtype)
    torch.scalar_tensor({c}, dtype={t}) if casts({c}, {t})
    aten.fill({x}, {c}) if casts({c}, {x}.dtype); aten.fill({x}, {o}) if casts({o}, {x}.dtype)
    torch.arange({k}); torch.arange({n}, {x}.numel(), dtype={t}); torch.arange({k}, -9, -2)
    torch.arange(0.5, {k}, 0.25); torch.eye({k}); torch.eye({k}, 3, dtype={t})
    prims.iota(5, start={k}, step=2, dtype=torch.int64, device='cpu', requires_grad=False)
    torch.tensor([1, -2, 3])
    """,
)
MAPS = read(
    "maps",
    each("{x} @ {y}; {x} @ {s}; {c} @ {x}", "+ - * / & | ^ == != < <= > >=")
    + each("aten.@.Scalar({x}, {c})", "add sub rsub mul div")
    + each("{x} @ {y} if divides({x}, {y}); {x} @ {s} if divides({x}, {s})", "// %")
    + each("{x}.div({a}, rounding_mode='@') if divides({x}, {a})", "floor trunc")
    + each("{x}.@()", "neg abs sign relu floor ceil trunc round reciprocal isnan isinf")
    + each("{x}.logical_@({y})", "and or xor")
    + each("{x}.@({y}) if has_one_zero({x}, {y})", "maximum minimum clamp_min clamp_max")
    + """
    {x}.add({a}, alpha={n}) if adds_exactly({x}, torch.as_tensor({a})); torch.rsub({x}, {y})
    {x}.sub({y}, alpha={k}) if adds_exactly({x}, {y}); {x}.logical_not(); ~{x}
    {x}.fmod({y}) if divides({x}, {y}); {x}.fmod({s}) if divides({x}, {s})
    aten.div.Scalar_mode({x}, {c}, rounding_mode='floor') if divides({x}, {c})
    aten.floor_divide.Scalar({x}, {c}) if divides({x}, {c}); {x} ** 2; {x} ** 0; {x} ** 1
    {x}.clamp({c}, {c2}); {x}.clamp(min={c}); {x}.clamp(max={c}); {x}.clamp_min({c})
    {x}.clamp_max({c}); {x}.clamp({y}, {w}) if has_one_zero({x}, {y}, {w}); F.hardtanh({x}, -2, 3)
    torch.where({m}, {x}, {a}); torch.where({m}, {c}, {x}); F.threshold({x}, 0.3, 5)
    {x}.masked_fill({m}, {s}) if casts({s}, {x}.dtype); aten.threshold_backward({w}, {x}, {c})
    F.leaky_relu({x}, {c}); aten.leaky_relu_backward({w}, {x}, {c}, {flag}); F.hardsigmoid({x})
    F.hardswish({x}); aten.hardtanh_backward({w}, {x}, -2, {c}); aten._prelu_kernel({x}, {w})
    aten.hardsigmoid_backward({w}, {x}); aten.hardswish_backward({w}, {x})
    aten._prelu_kernel_backward({w}, {x}, {x})[{flag}]
    """,
)
MAPS += read(
    "rounds",
    each("{x}.@()", "exp exp2 expm1 log log2 log10 log1p erf sin cos tan tanh atan rsqrt sigmoid")
    + "{x}.sqrt()\n"
    + each("{x} ** @", "3 0.5 -0.5 -1 -2 {s} {y}")
    + each("aten.@_backward({w}, {x}) if is_moderate({x}, {w})", "sigmoid tanh")
    + each("F.@({x})", "elu selu celu softplus mish logsigmoid")
    + each("aten.@_backward({w}, {x}) if is_moderate({x}, {w})", "silu mish gelu")
    + """
    F.glu({x}, {d}); aten.elu_backward({w}, 0.3, 1.7, 0.9, {flag}, {x}) if is_moderate({x}, {w})
    aten.softplus_backward({w}, {x}, 2, 3) if is_moderate({x}, {w})
    {c} ** {x}; {x}.atan2({y}); F.silu({x}); F.gelu({x}) if is_moderate({x})
    F.gelu({x}, approximate='tanh') if is_moderate({x})
    """,
)
INDEXING = read(
    "moves",
    """
    {x}[{around}{j}]; {x}.index_select({d}, {i}); {x}.gather({d}, {g}); {x}.take({j}.long())
    {x}[{first}, ..., {last}]; {x}[{first}[:, None], ..., {last}]; F.embedding({first}, {x})
    aten._unsafe_index({x}, [{first}]); {x}.index_copy({d}, {u}, {rows})
    {x}.scatter({d}, {gu}, {w}); {x}.masked_scatter({m}, {w})
    {x}.transpose(0, {d}).index_put(({u},), {rows}.transpose(0, {d}))
    aten._unsafe_index_put({x}, [{first}], {x}.new_ones(()))
    """,
)
INDEXING += read(
    "computes",
    """
    {x}.index_add({d}, {i}, {rows}) if sums({x}) and sums({rows})
    {x}.index_add({d}, {i}, {rows}, alpha={k}) if sums({x}) and sums({rows})
    {x}.scatter_add({d}, {g}, {w}) if sums({x}) and sums({w})
    {x}.index_put(({first},), {w}[0], accumulate=True) if sums({x}) and sums({w})
    {x}.index_fill({d}, {j}.long(), {s}) if casts({s}, {x}.dtype)
    {x}.index_fill({d}, {j}.long(), {o}) if casts({o}, {x}.dtype)
    {x}.scatter({d}, {g}, {c}) if casts({c}, {x}.dtype); {x}.index_put(({m},), {x}.new_ones(()))
    {x}.nonzero_static(size={k}); {x}[{first}.clamp(0, len({x}) - 1)]; {x}[{first} % len({x})]
    """,
)
SELECTIONS = read("moves", "{x}[{m}]; {x}[{r}]; {x}.masked_select({m})", counts=True)
SELECTIONS += read("computes", "{x}.nonzero(); {m}.nonzero(as_tuple=True)[-1]", counts=True)
SELECTIONS += read("computes", "{x} * {o}.item(); {x}.index_put(({r},), {w}[{r}])", counts=True)
REDUCTIONS = read(
    "computes",
    each("{x}.@() if sums({x}); {x}.@({dims}, keepdim={flag}) if sums({x})", "sum mean")
    + each("{x}.@({d}, dtype={t}) if adds_exactly({x}) and casts({x}, {t})", "sum mean cumsum")
    + each("{x}.@(); {x}.@({d}); {x}.@({dims}, keepdim={flag})", "any all")
    + each("{x}.@() if has_one_zero({x}); {x}.@({d}).values if has_one_zero({x})", "max min")
    + each("{x}.@({dims}, keepdim={flag}) if has_one_zero({x})", "amax amin")
    + "{x}.cumsum({d}) if sums({x}); {x}.count_nonzero(); {x}.count_nonzero({dims})",
)
ROWS = read(
    "computes",
    each("{x}.@(); {x}.@({d}, keepdim={flag})", "argmax argmin")
    + each("{x}.@({d}).indices", "max min")
    + """
    {x}.aminmax(dim={d})[{flag}] if has_one_zero({x}); {x}.sign().prod({d}) if sums({x})
    {x} - {x}.amax({dims}, keepdim=True) if has_one_zero({x}); {x}.sign().prod() if sums({x})
    {x} * {x}.sum({dims}, keepdim=True) if sums({x}); {x} == {x}.min() if has_one_zero({x})
    {x}.sign().cumprod({d}) if sums({x})
    torch.linalg.vector_norm({x}, inf, {dims}); torch.linalg.vector_norm({x}, 1, {d}) if sums({x})
    """,
)
ROWS += read(
    "blends",
    each("{x}.@({d}) if sums({x})", "softmax log_softmax logsumexp var std")
    + each("torch.@({x}, {dims}, correction={n})[{flag}] if sums({x})", "var_mean std_mean")
    + each("aten.@_backward_data({w}, {x} * 0 - 1, {d}, {x}.dtype) if sums({w})", "_softmax")
    + """
    aten._safe_softmax({x}, {d}) if sums({x}); torch.linalg.vector_norm({x}, 2, {d}) if sums({x})
    F.layer_norm({x}, {x}.shape[-1:], eps=0.5) if sums({x})
    F.rms_norm({x}, {x}.shape[-2:], eps=0.5) if sums({x})
    F.group_norm({x}, 1, eps=0.5) if sums({x}); F.instance_norm({x}, eps=0.5) if sums({x})
    F.batch_norm({x}, {x}.new_ones({x}.shape[1]), {x}.new_ones({x}.shape[1])) if sums({x})
    """,
)
ROUTES = read(
    "computes",
    """
    {x}.sort(dim={d}, stable=True).values; {x}.argsort(dim={d}, descending={flag}, stable=True)
    {x}.topk({k}, {d}, {flag}).values if has_one_zero({x})
    {x}.kthvalue(1, {d}, {flag}).values if has_one_zero({x})
    torch.bucketize({x}, {y}.flatten().sort().values, right={flag})
    torch.searchsorted({x}.sort().values, {w}); {x}.float().histc(5, -2, 3)
    {x}.repeat_interleave({i} * 0 + 2, 0, output_size=2 * len({i}))
    """
    + each(
        "{x}.scatter_reduce({d}, {gu}, {w}, '@', include_self={flag})"
        " if has_one_zero({x}) and has_one_zero({w}) and sums({x}) and sums({w})",
        "sum prod amax amin",
    ),
)
ROUTES += read(
    "computes",
    """
    {x}.unique() if has_one_zero({x}); {x}.unique_consecutive(return_counts=True)[1]
    {x}.unique(return_inverse=True)[1] if has_one_zero({x}); {u}.bincount(minlength=3)
    torch.repeat_interleave({u})
    """,
    counts=True,
)
# PyTorch runs these between the regions.
FOREIGN = read(
    "computes",
    """
    {x}.cummax({d}).values; {x}.rot90(1, ({d}, {e})); {x}.diag_embed()
    {x} @ {w}.mT if adds_exactly({x}, {w}); F.max_pool2d({x}, 1); {x}.nan_to_num()
    F.interpolate({x}, scale_factor=2.0); F.softshrink({x}); {x}.copysign({y})
    {x}.diagonal_scatter({w}.diagonal(0, {d}, {e}), 0, {d}, {e})
    """,
)
WRITES = read(
    "computes",
    """
    {x}.add_({n}); {x}.mul_(2); {x}.add_({w}); {x}.sub_({w}); {x}.neg_(); {x}.zero_()
    {x}.copy_({w}); {x}.copy_({y}) if casts({y}, {x}.dtype); {x}.fill_({s}) if casts({s}, {x}.dtype)
    {x}.select({d}, {k}).fill_(7); {x}.select({d}, 0).copy_({x}.select({d}, -1))
    {x}[1:].add_({x}[:-1]); {x}[..., ::2].mul_(3); {x}.masked_fill_({m}, 1); {x}.tril_()
    {x}.index_fill_({d}, {j}.long(), 9); {x}.index_copy_({d}, {u}, {rows}); {x}.clamp_(1, 2)
    {x}.index_put_(({m},), {x}.new_ones(())); {x}.scatter_({d}, {gu}, {w})
    {x}.index_add_({d}, {i}, {rows}) if sums({x}) and sums({rows}); {x}.masked_scatter_({m}, {w})
    {x}.cumsum_({d}) if sums({x}); {x}.gt_({w}); torch.add({w}, 1, out={x})
    {x}.clone().transpose_({d}, {e}).add_(1)
    """,
    writes=True,
)
# Of a result, so that results alias each other.
TWINS = read("views", "{x}.detach(); {x}[...]; {x}.view({x}.shape); {x}.transpose({d}, {e})")
# With their weights.
FAMILIES = [
    (VIEWS, 6),
    (COPIES, 5),
    (CREATIONS, 1),
    (MAPS, 7),
    (INDEXING, 3),
    (SELECTIONS, 1),
    (REDUCTIONS, 2),
    (ROWS, 3),
    (ROUTES, 2),
    (FOREIGN, 1),
    (WRITES, 6),
]
STEPS = [step for family, _ in FAMILIES for step in family]
