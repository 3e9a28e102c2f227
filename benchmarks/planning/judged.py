"""Plans whose scores are confirmed in plain Gymnasium, and a file that keeps them between calls."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import playout
from benchmarks.common import note


def plain_score(path: Path) -> float:
    episode = json.loads(path.read_text())
    prefix = "ale_py:" if episode["env"].startswith("ALE/") else ""
    env, score = gymnasium.make(prefix + episode["env"], **episode["env_kwargs"]), 0.0
    env.reset(seed=episode["seed"])
    for action in episode["actions"]:
        score += float(env.step(np.float32(action) if isinstance(action, list) else action)[1])
    return score


def known(results: Path | None, env: str, **settings: Any) -> dict[str, Any] | None:
    """The line of `results` for this call of `plan`, if there is one."""
    lines = results.read_text().splitlines() if results and results.exists() else []
    call = {"env": env, **settings}
    return next((row for row in map(json.loads, lines) if row["call"] == call), None)


def judged(results: Path | None, env: str, again: bool = True, **settings: Any) -> dict[str, Any]:
    """The result of one plan, which is made only if it is not `known`.

    `plan` takes its score from a replay in plain Gymnasium. `again` repeats that from the file.
    """
    if row := known(results, env, **settings):
        return row
    call = {"env": env, **settings}
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        plan = playout.plan(env, out=folder, quiet=True, **settings)
        seconds = round(time.process_time() - began, 1)
        assert not again or abs(plain_score(Path(folder, "episode.json")) - plan.score) < 1e-6
    row = {"call": call, "score": plan.score, "steps": plan.steps, "samples": plan.samples}
    row |= {"stop_reason": plan.stop_reason, "cpu": seconds}
    note(row)
    if results:
        with results.open("a") as file:
            print(json.dumps(row), file=file)
    return row
