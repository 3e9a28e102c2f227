"""Time for a step of DQN with the Nature network, beside Stable-Baselines3, and replay's memory.

A step's time is the difference between a long and a short process, so start-up cancels out.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.common import parser, playout, table, timed
from playout.replay.blocks import Recorder
from playout.replay.buffer import Replay, layout_for

HERE = Path(__file__).resolve().parent
SHORT = 200


def ours(steps: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        return playout("train", "--config", HERE / "zoo_pong.toml", "--steps", steps, "--out", out)


def replay_bytes(rows: int) -> int:
    """What the process grows by as it fills a buffer with 84×84 frames, and goes round again."""
    view, action = {"observation": np.ones((8, 84 * 84), np.uint8)}, np.zeros(8, np.int32)
    before, never = psutil.Process().memory_info().rss, np.zeros(8, bool)
    recorder, replay = Recorder(view, 5, 0.99, 4), Replay(layout_for(view, action, 4), rows, 0.6, 4)
    while replay.written < 1.1 * rows:
        for _ in range(64):
            recorder.record(action, view, np.zeros(8), never, never, None)
        replay.add(recorder.take())
    assert replay.transitions > 0.999 * rows
    return psutil.Process().memory_info().rss - before


def main() -> None:
    flags = parser(__doc__, peers=True)
    flags.add_argument("--steps", type=int, default=3200)
    flags.add_argument("--rows", type=int, default=1_000_000)
    args = flags.parse_args()
    libraries = {
        "Playout": ours,
        "Stable-Baselines3": lambda steps: timed([args.peers, HERE / "peer_atari.py", steps]),
    }
    rows = []
    for name, run in libraries.items():
        _, short, long = run(SHORT), run(SHORT), run(args.steps)
        each = (long["wall"] - short["wall"]) / (args.steps - SHORT)
        rows.append([name, long["updates"], f"{long['wall']:.1f}", f"{1000 * each:.2f}"])
    table(["Library", "Updates", "Whole process, s", "A step, ms"], rows)
    if args.rows:
        print(f"{args.rows:,} transitions take {replay_bytes(args.rows) / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
