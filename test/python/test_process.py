"""Threads, fork, exit, interrupts, pickles and idle memory."""

import copy
import pickle
import subprocess
import sys
import textwrap

import machine
import numpy as np
import pytest
import tensor_dialect as td
from sources import GATHER, TILE, TURNS

X = np.arange(6, dtype=np.int32).reshape(2, 3)
PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np
import tensor_dialect as td
TILE, TURNS, target = {TILE!r}, {TURNS!r}, sys.argv[1]
X = np.arange(6, dtype=np.int32).reshape(2, 3)

def forever(work):
    started = threading.Event()
    def repeat():
        while True:
            work()
            started.set()
    threading.Thread(target=repeat, daemon=True).start()
    started.wait()

def is_interrupted(work):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        work()
    except KeyboardInterrupt:
        return True
"""
# CUDA's driver does not work in a forked child.
forkable = pytest.mark.parametrize("target", machine.among("cpu", "gpu-sim"))


def succeed(script, target="cpu"):
    """A hang is a failure."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), target]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


@forkable
def test_fork_while_other_threads_compile_and_call(target):
    script = """
    shared = [td.compile(TILE, target)]
    def compile_variants():
        shared[0] = td.compile(TILE, target, cache=False)
        shared[0](X.T)
    forever(compile_variants)
    large = np.ones((300, 300), np.int32)
    forever(lambda: shared[0](large))
    for turn in range(4):
        time.sleep(0.05 * turn)
        if (child := os.fork()) == 0:
            signal.alarm(100)
            inputs = (X[:, ::2], large)
            os._exit(not all((shared[0](x) == np.tile(x, (2, 1))).all() for x in inputs))
        assert os.waitpid(child, 0)[1] == 0
    """
    succeed("import warnings; warnings.simplefilter('ignore')" + textwrap.dedent(script), target)


@pytest.mark.parametrize(
    "work",
    ["f(X)", "f(np.ones((999, 999), np.int32))", "td.compile(TILE, target, cache=False)"],
    ids=["small", "large", "compile"],
)
def test_exit_while_daemon_threads_work(target, work):
    script = f"""
        import ctypes
        # The process outlives Python by a second, as it does with slow exit handlers.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.sleep, ctypes.c_void_p(1), None)
        f = td.compile(TILE, target)
        for _ in range(3):
            forever(lambda: {work})
    """
    succeed(script, target)


def test_interrupt_a_loop_of_kernels(target):
    script = """
    f = td.compile(TURNS, target)
    f(X, 2)
    assert is_interrupted(lambda: f(X, 2**60))
    assert (f(X, 2) == X).all()
    """
    succeed(script, target)


def test_interrupt_a_loop_without_kernels():
    script = """
    f = td.compile('''func.func @main(%start: i64) -> i64 {
      %zero = arith.constant 0 : i64
      %r = scf.while (%n = %start) : (i64) -> i64 {
        %again = arith.cmpi ne, %n, %zero : i64
        scf.condition(%again) %n : i64
      } do {
      ^bb0(%n: i64):
        %square = arith.muli %n, %n : i64
        scf.yield %square : i64
      }
      return %r : i64
    }''')
    assert is_interrupted(lambda: f(3))
    assert f(2) == 0
    """
    succeed(script)


def test_interrupt_a_compilation(tmp_path):
    script = f"""
    steps = "".join(
        f"%v{{n + 1}} = td.cumsum %v{{n}} dim {{n % 2}} : !t\\n" for n in range(20_000)
    )
    text = "!t = tensor<?x?xi32> func.func @main(%v0: !t) -> !t {{" + steps
    text += "return %v20000 : !t }}"
    assert is_interrupted(lambda: td.compile(text, optimize=False, cache={str(tmp_path)!r}))
    assert td.compile(TILE)(X).shape == (4, 3)
    """
    succeed(script)
    assert not list(tmp_path.iterdir())


@pytest.mark.uninstrumented
def test_idle_memory_goes_back():
    script = """
    def resident():
        # Not the pages of the libraries, which the system loads and drops as it likes.
        pages, of_files = map(int, open("/proc/self/statm").read().split()[1:3])
        return (pages - of_files) * os.sysconf("SC_PAGESIZE") >> 20
    x = np.ones((1 << 13, 1 << 12), np.int32)
    f = td.compile(TILE)
    f(x[:8])
    before = resident()
    f(x)
    assert resident() > before + 200, "the pages are not kept for reuse"
    td.empty_cache()
    assert resident() < before + 32
    f(x)
    del f
    deadline = time.monotonic() + 30
    while resident() > before + 32:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    """
    succeed(script)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))]
)
def test_a_function_can_be_copied(target, tmp_path, duplicate):
    source = tmp_path / "gather.mlir"
    source.write_text(GATHER)
    original = td.compile(source, target)
    source.unlink()
    f = duplicate(duplicate(original))
    del original
    assert f(X[1], np.array([2, 0])).tolist() == [5, 3]
    with pytest.raises(td.RunError, match=r"gather\.mlir:3") as raised:
        f(X[1], np.array([3]))
    assert repr(duplicate(raised.value)) == repr(raised.value)


MALFORMED = {
    "a deep affine expression": f"#map = affine_map<(d) -> ({'- ' * 1_000_000}d)>",
    "a long affine sum": f"#map = affine_map<(d) -> ({'d floordiv 2 + ' * 100_000}d)>",
    "a transpose without operands": "func.func @main() { linalg.transpose permutation = [] }",
    "a transpose without a result": """func.func @main(%x: tensor<2xf32>) {
      %r = linalg.transpose ins(%x : tensor<2xf32>) permutation = [0]
      return
    }""",
}


@pytest.mark.parametrize("name", MALFORMED)
def test_text_that_crashes_upstreams_parser(name):
    for attempt in (td.compile, lambda text: td.opt(text, "canonicalize")):
        with pytest.raises(td.CompileError):
            attempt(MALFORMED[name] + "\n")
    assert td.compile(TILE, cache=False)(X).shape == (4, 3)


def test_variants_for_sizes_are_compiled_in_the_background():
    """A thread of the lowest priority outlives the call. A child of a fork gets its own, and the
    function or the process may end before it does."""
    script = """
import os, numpy as np, tensor_dialect as td

def make():
    return td.compile('''func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %y = td.tile %x [2, 1] : tensor<?x?xf32> -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }''', specialize_after=2, cache=False)

def call(f, rows):
    x = np.random.rand(rows, 5).astype(np.float32)
    assert all((f(x) == np.tile(x, (2, 1))).all() for _ in range(2))

def is_compiling():
    return 19 in [os.getpriority(os.PRIO_PROCESS, int(x)) for x in os.listdir("/proc/self/task")]

f = make()
call(f, 3)
while not is_compiling():
    pass
if (child := os.fork()) == 0:
    call(f, 4)
    os._exit(f.statistics.variants < 2)
assert os.waitpid(child, 0)[1] == 0
assert f.statistics.variants == 2
call(make(), 3)
call(f, 6)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
