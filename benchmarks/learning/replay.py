"""Prioritised replay beside cpprb: 1M rows of 8 floats, sample 256 and update their priorities."""

import json
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import parser, table, timed

ROWS, WIDTH, BATCH = 1_000_000, 8, 256


def microseconds(cycle: Callable[[np.ndarray], None]) -> float:
    errors = np.random.default_rng(1).exponential(size=(3000, BATCH)).astype(np.float32)
    for row in errors[:500]:
        cycle(row)
    began = time.perf_counter()
    for row in errors[500:]:
        cycle(row)
    return (time.perf_counter() - began) / len(errors[500:]) * 1e6


def ours() -> dict[str, Any]:
    from playout.replay.blocks import Recorder
    from playout.replay.buffer import Replay, layout_for

    rng, envs = np.random.default_rng(0), 1000

    def view() -> dict[str, np.ndarray]:
        return {"observation": rng.random((envs, WIDTH), np.float32)}

    action, never = np.zeros(envs, np.int32), np.zeros(envs, bool)
    layout = layout_for(view(), action)
    tracemalloc.start()
    replay = Replay(layout, ROWS, alpha=0.6)
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    recorder = Recorder(view(), n_step=1, gamma=0.99)
    for _ in range(ROWS // envs):
        recorder.record(action, view(), rng.random(envs), never, never, None)
        block = recorder.take()
        assert block is not None
        replay.add(block, errors=rng.exponential(size=envs))

    def cycle(errors: np.ndarray) -> None:
        replay.update_priorities(replay.sample(rng, (BATCH,), 0.4)[1], errors)

    columns = 4 * WIDTH + 4 + 4 + 4  # observation, action, return, discount
    return {"us": microseconds(cycle), "extra_bytes": allocated / ROWS - columns}


def peer() -> dict[str, Any]:
    import cpprb

    rng = np.random.default_rng(0)
    shapes = {
        "obs": {"shape": WIDTH},
        "next_obs": {"shape": WIDTH},
        "act": {},
        "rew": {},
        "done": {},
    }
    replay = cpprb.PrioritizedReplayBuffer(ROWS, shapes, alpha=0.6)
    columns = {
        name: rng.random((ROWS, s.get("shape", 1)), np.float32) for name, s in shapes.items()
    }
    replay.add(**columns, priorities=rng.exponential(size=ROWS))

    def cycle(errors: np.ndarray) -> None:
        replay.update_priorities(replay.sample(BATCH, beta=0.4)["indexes"], errors)

    return {"us": microseconds(cycle)}


def main() -> None:
    args = parser(__doc__, peers=True).parse_args()
    this = ["-m", "benchmarks.learning.replay"]
    pairs = [
        (timed([sys.executable, *this, "ours"]), timed([args.peers, *this, "peer"]))
        for _ in range(3)
    ]
    mine, theirs = (statistics.median(pair[side]["us"] for pair in pairs) for side in (0, 1))
    table(
        ["Playout µs", "cpprb µs", "Ratio", "Bytes a row beyond the columns"],
        [
            [
                f"{mine:.0f}",
                f"{theirs:.0f}",
                f"{theirs / mine:.1f}×",
                f"{pairs[0][0]['extra_bytes']:.1f}",
            ]
        ],
    )


if __name__ == "__main__":
    if sys.argv[1:] in (["ours"], ["peer"]):
        print(json.dumps(ours() if sys.argv[1] == "ours" else peer()))
    else:
        main()
