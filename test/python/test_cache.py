"""The disk cache."""

import subprocess
import sys

import numpy as np
import pytest
import tensor_dialect as td
from machine import fast_targets
from sources import TILE

X = np.arange(6, dtype=np.int32).reshape(2, 3)


def hits(folder, source=TILE, target="cpu", **options):
    f = td.compile(source, target, cache=folder, **options)
    assert f(X).shape[1] == 3
    return f.statistics.cache_hits


def entries(folder):
    return list(folder.glob("llvmcache-*"))


def test_the_key_has_all_that_matters(tmp_path):
    changes = [
        {},
        {"source": TILE.replace("[2,", "[3,")},
        {"target": "gpu-sim"},
        {"optimize": False},
    ]
    assert [hits(tmp_path, **change) for change in changes * 2] == [0] * 4 + [1] * 4
    with td.bounded(3):
        assert hits(tmp_path) == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    ],
)
def test_a_damaged_entry_is_compiled_again(tmp_path, damage):
    hits(tmp_path)
    (entry,) = entries(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]


def test_it_stays_within_its_bound_and_leaves_other_files(tmp_path):
    hits(tmp_path)
    bound = entries(tmp_path)[0].stat().st_size * 5 // 2
    (tmp_path / "notes").write_bytes(bytes(bound))
    for repeats in range(3, 7):
        hits(tmp_path, TILE.replace("[2,", f"[{repeats},"), cache_bytes=bound)
    assert 0 < sum(entry.stat().st_size for entry in entries(tmp_path)) <= bound
    assert (tmp_path / "notes").exists()


def test_a_folder_that_cannot_be_written_is_only_slow(tmp_path):
    (tmp_path / "file").touch()
    assert hits(tmp_path / "file" / "cache") == 0


@pytest.mark.parametrize("target", fast_targets())
def test_processes_share_it(tmp_path, target):
    call = f"td.compile({TILE!r}, {target!r}, cache={str(tmp_path)!r})"
    script = f"import tensor_dialect as td; {call}"
    workers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]
    assert [worker.wait() for worker in workers] == [0] * 4
    assert (len(entries(tmp_path)), hits(tmp_path, target=target)) == (1, 1)


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_folder_that_others_can_write_is_not_used(tmp_path, mode):
    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]
    tmp_path.chmod(mode)
    assert [hits(tmp_path), hits(tmp_path, optimize=False)] == [0, 0]
    assert len(entries(tmp_path)) == 1


def test_an_entry_that_others_can_write_is_replaced(tmp_path):
    hits(tmp_path)
    entries(tmp_path)[0].chmod(0o666)
    assert [hits(tmp_path), hits(tmp_path)] == [0, 1]
