"""Reservoirs in memory and on disk."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playout import PlayoutError
from playout.replay.reservoir import Reservoir
from playout.replay.shards import ShardedReservoir

LAYOUT = {"id": ((), np.int64), "pair": ((2,), np.float32)}
FOLDER = Path("shards")


def rows(start, stop):
    ids = np.arange(start, stop)
    return {"id": ids, "pair": np.stack([ids, -ids], axis=1).astype(np.float32)}


def frozen(memory):
    state, parts = memory.save()
    copies = {name: {k: v.copy() for k, v in part().items()} for name, part in parts.items()}
    return state, copies.__getitem__


def manifest():
    return [json.loads(line) for line in (FOLDER / "manifest.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("batch", [1, 7, 40])
def test_every_row_is_as_likely_to_stay(batch):
    rng, kept, trials = np.random.default_rng(0), np.zeros(40), 600
    for _ in range(trials):
        reservoir = Reservoir(LAYOUT, 10)
        for start in range(0, 40, batch):
            reservoir.add(rows(start, min(40, start + batch)), rng)
        kept[reservoir.drain()["id"]] += 1
    assert kept.sum() == 10 * trials
    assert ((kept - trials / 4) ** 2 / (trials * 3 / 16)).sum() < 75  # χ², 39 degrees, p = 0.0005


@settings(max_examples=20)
@given(st.lists(st.integers(0, 300), min_size=2, max_size=8), st.booleans())
def test_a_restored_memory_goes_on_alike(sizes, on_disk):
    def make(folder):
        return ShardedReservoir(LAYOUT, 50, folder, 20_000) if on_disk else Reservoir(LAYOUT, 50)

    ends, copy = np.cumsum([1, *sizes]), Path("copy")
    for folder in (FOLDER, copy):
        shutil.rmtree(folder, ignore_errors=True)
    one, other = make(FOLDER), make(copy)
    one.add(rows(0, ends[1]), np.random.default_rng(0))
    if FOLDER.exists():
        shutil.copytree(FOLDER, copy)
    other.restore(*frozen(one))
    drawn = []
    for memory in (one, other):
        rng = np.random.default_rng(1)
        memory.add(rows(ends[1], ends[-1]), rng)
        drawn.append(memory.sample(rng, (3, 40)))
    np.testing.assert_array_equal(drawn[0]["id"], drawn[1]["id"])
    np.testing.assert_array_equal(drawn[0]["pair"][..., 1], -drawn[0]["id"])


def test_shards_stay_uniform_and_within_their_bound():
    rng, limit = np.random.default_rng(0), 400_000
    memory = ShardedReservoir(LAYOUT, 1000, FOLDER, limit)
    for start in range(0, 100_000, 2500):
        memory.add(rows(start, start + 2500), rng)
        assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= limit
        if start % 20_000 == 0:
            memory.commit()
    assert len(memory) > 5000 and all("/" not in shard["file"] for shard in manifest())
    shares = np.bincount(memory.sample(rng, (200_000,))["id"] // 10_000) / 200_000
    np.testing.assert_allclose(shares, 0.1, atol=0.015)


KILLED = """
import os, signal, numpy as np
from pathlib import Path
from playout.replay.shards import ShardedReservoir

def half_and_die(file, records, **_):
    file.write(records.tobytes()[:100])
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)

memory = ShardedReservoir({"id": ((), np.int64)}, 100, Path("shards"), 10**6)
memory.add({"id": np.arange(300)}, np.random.default_rng(0))
np.save = half_and_die
memory.add({"id": np.arange(300, 400)}, np.random.default_rng(0))
"""


def test_a_kill_in_the_middle_of_a_shard_loses_no_earlier_one():
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -9
    assert (FOLDER / "000003.npy.partial").stat().st_size == 100
    stored = np.concatenate([np.load(FOLDER / shard["file"])["id"] for shard in manifest()])
    np.testing.assert_array_equal(stored, np.arange(300))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1] + b"!"), "checksum"),
        (lambda path: np.save(path, np.array([{}]), allow_pickle=True), "not a shard"),
    ],
)
def test_a_damaged_shard_is_named(harm, message):
    memory = ShardedReservoir(LAYOUT, 100, FOLDER, 10**6)
    memory.add(rows(0, 250), np.random.default_rng(0))
    harm(FOLDER / "000001.npy")
    with pytest.raises(PlayoutError, match=f"000001.npy .*{message}"):
        ShardedReservoir(LAYOUT, 100, FOLDER, 10**6).restore(*frozen(memory))
