"""The end of a training command: what was reached, and what to type next."""

import dataclasses
import shlex
from collections.abc import Callable
from typing import Any

from playout.learning.results import TrainResult
from playout.runs.progress import duration
from playout.runs.signals import Interrupted

_HEADLINES = {
    "steps": "Finished",
    "minutes": "Used the time budget",
    "stop_at": "Reached the target",
    "interrupted": "Stopped and saved",
}


def quoted_run(run: str, env: str | None) -> str:
    """How a later command names the run, and the user's own code that it needs."""
    quoted = shlex.quote(f"./{run}" if run.startswith("-") else run)
    return quoted if env is None else f"{quoted} --env {shlex.quote(env)}"


def conclude(
    training: Callable[[], TrainResult], env: str | None, ray: str | None = None
) -> tuple[dict[str, Any], str]:
    """Run `training`. `env` is the user's own code, which later commands will need again."""
    try:
        result = training()
    except Interrupted as interruption:
        result = interruption.result
    run = quoted_run(result.run, env)
    lines = [
        f"{_HEADLINES[result.stop_reason]}: {result.steps:,} steps and {result.updates:,} updates "
        f"in {duration(result.seconds)}."
    ]
    if result.best_return is None:
        lines.append("No policy has been evaluated yet, so the run holds the latest one.")
    else:
        lines.append(
            f"The best policy, from step {result.best_steps:,}, has a mean return of "
            f"{result.best_return:.5g} over {result.best_episodes:,} episodes."
        )
    if result.stop_reason == "interrupted":
        onward = f"Go on:       playout resume {run}"
    else:
        onward = f"Train more:  playout resume {run} --steps {2 * max(result.steps, 500)}"
    if ray is not None:
        onward += f" --ray {shlex.quote(ray)}"
    lines += ["", f"  Check it:    playout eval {run}", f"  {onward}"]
    return dataclasses.asdict(result), "\n".join(lines)
