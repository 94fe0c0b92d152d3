"""Programs at the limits work, and those past them get an error."""

import os
import resource

import harness
import numpy as np
import pytest
from harness import BIN, run, succeed
from machine import among
from program import Program

COMMANDS = [
    ["tensor-opt", "--td-optimize", "--td-to-cpu"],
    ["tensor-compile", "--emit=ptx"],
    ["tensor-run", "--target=cpu"],
]
MAIN = "func.func @main() { return }"
VECTOR = "tensor<?xf32>"


def assert_refused(command, text, message, *flags, **options):
    assert_failed(run(BIN / command[0], "-", *command[1:], *flags, input=text, **options), message)


def assert_failed(done, message):
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr[:1000]
    assert len(done.stderr) < 2000


def cap(limit, megabytes):
    return lambda: resource.setrlimit(limit, (megabytes << 20, megabytes << 20))


def nested(kind, levels):
    if kind == "modules":
        return MAIN + "module {" * levels + "}" * levels
    if kind == "generic":
        return MAIN + '"builtin.module"() ({' * levels + "^b:" + "}) : () -> ()" * levels
    if kind == "regions":
        body = "scf.if %c {" * levels + 'cf.assert %c, "deep"' + "}" * levels
        return MAIN + f"func.func @other(%c: i1) {{ {body} return }}"
    if kind == "attributes":
        return f"module attributes {{a.b = {'[' * levels}{']' * levels}}} {{ {MAIN} }}"
    aliases = "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(levels))
    return f"#a0 = 1\n{aliases}module attributes {{a.b = #a{levels}}} {{ {MAIN} }}"


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("kind", ["modules", "generic", "regions", "attributes", "aliases"])
def test_nesting(command, kind):
    succeed(BIN / command[0], "-", *command[1:], input=nested(kind, 1000))
    assert_refused(command, nested(kind, 200_000), "pass the limit of 2048 levels")


def test_brackets_in_strings_comments_and_comparisons_do_not_nest():
    attributes = 'a.b = "\\"([{<", a.c = affine_set<(d) : (d <= 1, d >= 0)>'
    succeed(BIN / "tensor-opt", input=f"// ([{{<\nmodule attributes {{{attributes}}} {{}}\n" * 3000)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_recursion_without_brackets(command):
    text = f"#map = affine_map<(d) -> ({'- ' * 1_000_000}d)>"
    assert_refused(command, text, "16384 operators", preexec_fn=cap(resource.RLIMIT_STACK, 8))


def test_rank_32(check):
    p = Program()
    x = p.random([2, 3, *[1] * 27, 2, 2, 3], "i16", 0.5)
    turned = p.permute(x, list(reversed(range(32))))
    p.output(p.clone(turned), p.nonzero(turned), p.slice(x, 31, -1, -9, -2))
    tiled = np.concatenate([turned.array] * 2, 31).copy()
    text = f"td.tile {turned.name} [2] : {turned.type} -> {{type}}"
    p.output(p.emit(text, tiled, "i16"))
    check(p)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_rank_33(command):
    kind = f"tensor<{'1x' * 33}f32>"
    text = f"func.func @main(%x: {kind}) {{ %r = td.clone %x : {kind} return }}"
    assert_refused(command, text, "above the limit of 32")


def tiled_constant(count):
    return f"""func.func @main() -> tensor<{2 * count}xi8> {{
      %c = arith.constant dense<[1, 2]> : tensor<2xi8>
      %r = td.tile %c [{count}] : tensor<2xi8> -> tensor<{2 * count}xi8>
      return %r : tensor<{2 * count}xi8>
    }}"""


@pytest.mark.parametrize(("count", "stays"), [(2**15, False), (2**15 + 1, True), (2**50, True)])
def test_a_large_tile_of_a_constant_stays_an_op(count, stays):
    assert (
        "td.tile" in succeed(BIN / "tensor-opt", "--td-optimize", input=tiled_constant(count))
    ) == stays


def huge_splat(use):
    kind = f"tensor<{2**50}xi8>"
    return f"""func.func @main() -> {kind} {{
      %c = arith.constant dense<1> : {kind}
      {use.format(kind)}
      return %r : {kind}
    }}"""


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]])
@pytest.mark.parametrize(
    "text",
    [
        tiled_constant(2**50),
        huge_splat("%r = td.clone %c : {}"),
        huge_splat("%r = arith.addi %c, %c : {}"),
        huge_splat("%r = td.cumsum %c dim 0 : {}"),
    ],
    ids=["tile", "clone", "add", "cumsum"],
)
def test_memory_that_cannot_be_had(text, flags, target):
    assert_failed(harness.run_on(target, "-", *flags, input=text), "cannot allocate")


@pytest.mark.uninstrumented
@pytest.mark.parametrize("target", among("cpu", "gpu-sim"))
def test_a_result_under_a_cap_on_memory(target):
    """CUDA's driver does not even start under such a cap."""
    command, text = ["tensor-run", f"--target={target}"], tiled_constant(2**31)
    assert_refused(command, text, "cannot allocate", preexec_fn=cap(resource.RLIMIT_AS, 2048))


@pytest.mark.uninstrumented
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_the_compiler_under_a_cap_on_memory(command, tmp_path):
    text = f'module attributes {{a.b = "{"x" * 60_000_000}"}} {{ {MAIN} }}'
    output = ["--output" if command[0] == "tensor-run" else "-o", tmp_path / "out"]
    assert_refused(command, text, "memory", *output, preexec_fn=cap(resource.RLIMIT_DATA, 128))
    assert not list(tmp_path.iterdir())


def chain(count, step):
    return "\n".join(step.format(x=f"%v{n}", y=f"%v{n + 1}", t=VECTOR) for n in range(count))


LONG = {
    "sizes": chain(6000, "{y} = td.slice {x} dim 0 [1, -1, 1] : {t} -> {t}")
    + f"\n%c0 = arith.constant 0 : index\n%n = tensor.dim %v6000, %c0 : {VECTOR}"
    + f"\n%r = td.tile %v0 [%n] : {VECTOR} -> {VECTOR}",
    "group": f"%r = td.fusion -> {VECTOR} {{\n"
    + chain(6000, "{y} = arith.addf {x}, %v0 : {t}")
    + f"\ntd.yield %v6000 : {VECTOR} }}",
    "doubling group": f"%r = td.fusion -> {VECTOR} {{\n"
    + chain(
        40,
        "{y}a = td.slice {x} dim 0 [1, 99, 1] : {t} -> {t}\n"
        "{y}b = td.slice {x} dim 0 [0, -1, 1] : {t} -> {t}\n{y} = arith.addf {y}a, {y}b : {t}",
    )
    + f"\ntd.yield %v40 : {VECTOR} }}",
    "concat": f"%r = tensor.concat dim(0) {', '.join(['%v0'] * 5000)}"
    + f" : ({', '.join([VECTOR] * 5000)}) -> {VECTOR}",
    "bounds": f"%n0, %flags = td.count %v0 : {VECTOR} -> tensor<?xi1>\n"
    + "\n".join(f"%n{n + 1} = arith.divsi %n{n}, %n0 : index" for n in range(3000))
    + f"\n%r = td.tile %v0 [%n3000] : {VECTOR} -> {VECTOR}",
}


@pytest.mark.parametrize("name", LONG)
def test_long_programs_need_no_deep_stack(name):
    text = f"func.func @main(%v0: {VECTOR}) -> {VECTOR} {{\n{LONG[name]}\nreturn %r : {VECTOR} }}"
    first = {"sizes": ["--td-fuse"], "concat": ["--td-fuse"], "bounds": ["--td-bound"]}.get(
        name, []
    )
    limit = cap(resource.RLIMIT_STACK, 8 if "ASAN_OPTIONS" in os.environ else 1)
    lowered = succeed(
        BIN / "tensor-opt", *first, "--convert-td-to-linalg", input=text, preexec_fn=limit
    )
    assert "linalg." in lowered


def test_a_concat_of_many_parts(tmp_path):
    p = Program(dynamic="batch")
    x = p.random([3, 80], "i16")
    p.output(p.concat([p.slice(x, 1, n, 2 * n + 1, 1) for n in range(34)], 1))
    harness.check(p, tmp_path, assemble=False)
