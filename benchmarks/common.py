"""What the benchmark scripts share: timing whole processes, an outside judge, and tables.

Run a script from the repository's root, as a module: `python -m benchmarks.learning.defaults`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FIRST_SEED = 100  # Tuning uses only the seeds below it.
PEERS = {"sb3": "Stable-Baselines3", "sbx": "SBX"}


def parser(description: str | None, peers: bool = False) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    if peers:
        result.add_argument("--peers", required=True, help="the Python of the peers' venv")
    return result


def add_clock(flags: argparse.ArgumentParser) -> None:
    """`--clock`, which names a key of what `timed` gives."""
    advice = "on a busy machine, cpu gives the CPU seconds of all threads and workers"
    flags.add_argument("--clock", choices=["wall", "cpu"], default="wall", help=advice)


def timed(
    command: Sequence[Any], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> dict[str, Any]:
    """Run a command whose last line is JSON, and add its `wall` and `cpu` seconds to that."""
    began, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        capture_output=True,
        text=True,
        env=os.environ | dict(env or {}),
    )
    wall = time.perf_counter() - began
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]) | {
        "wall": wall,
        "cpu": sum(os.times()[2:4]) - used,
    }


def playout(*arguments: Any, **options: Any) -> dict[str, Any]:
    return timed([sys.executable, "-m", "playout", *arguments, "--json"], **options)


def judge(run: str, env_id: str, episodes: int) -> float:
    """The mean return of a run's policy in plain Gymnasium, on seeds that training never uses."""
    import gymnasium

    from playout import load

    policy, env, total = load(run), gymnasium.make(env_id), 0.0
    for episode in range(episodes):
        observation, info = env.reset(seed=1_000_000 + episode)
        policy.reset()
        over = False
        while not over:
            action = policy.act(observation, mask=info.get("action_mask"))
            observation, reward, terminated, truncated, info = env.step(action)
            total, over = total + float(reward), terminated or truncated
    return total / episodes


def note(*words: Any) -> None:
    print(*words, file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
