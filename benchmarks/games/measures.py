"""What the benchmarks of games share: OpenSpiel as the judge, and a run's curve."""

import json
import tempfile
from pathlib import Path

import pyspiel

from benchmarks.common import playout


def outside_exploitability(run: str, game: str, *flags: str) -> float:
    """OpenSpiel's own figure for the policy that `playout export` writes."""
    with tempfile.TemporaryDirectory() as folder:
        exported = playout("export", run, "--out", f"{folder}/policy.json", *flags)["out"]
        policy = json.loads(Path(exported).read_text())
    table = {key: [(int(action), p) for action, p in row.items()] for key, row in policy.items()}
    return pyspiel.exploitability(pyspiel.load_game(game), table)


def seconds_to(result: dict, target: float) -> float:
    """When a run's curve first reached `target`, with all of the process's start and end."""
    rows = map(json.loads, Path(result["run"], "metrics.jsonl").read_text().splitlines())
    times = [row["seconds"] for row in rows if row.get("exploitability", 1e9) <= target]
    return min(times, default=float("inf")) + result["wall"] - result["seconds"]
