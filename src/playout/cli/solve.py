"""`playout solve`."""

import dataclasses
import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

from playout.api.games import is_own
from playout.cli.closing import quoted_run
from playout.cli.parser import Parser
from playout.runs.progress import duration
from playout.runs.signals import Interrupted
from playout.solving.config import DEFAULTS, SolveConfig
from playout.solving.results import SolveResult

_HEADLINES = {
    "iterations": "Finished",
    "minutes": "Used the time budget",
    "stop_at": "Reached the target",
    "interrupted": "Stopped and saved",
}


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
    parser = Parser("solve", _description(), "playout solve leduc --algo deep-cfr --minutes 1")
    parser.add_argument(
        "game", metavar="GAME", nargs="?", help="kuhn, leduc, holdem, openspiel:NAME or module:Name"
    )
    parser.add_run_flags()
    parser.add_ray("workers")
    parser.add_settings(SolveConfig, without=["game"])
    values = parser.parse(arguments)

    from playout.api.solving import solve

    try:
        result = solve(**values)
    except Interrupted as interruption:
        result = interruption.result
    return describe(result, result.game if is_own(result.game) else None, values.get("ray"))


def describe(result: SolveResult, env: str | None, ray: str | None) -> tuple[dict[str, Any], str]:
    """The JSON object and the closing message."""
    run = quoted_run(result.run, env)
    lines = [
        f"{_HEADLINES[result.stop_reason]}: {result.iterations:,} "
        f"iteration{'s' * (result.iterations != 1)} of {result.algo} in {duration(result.seconds)}."
    ]
    if result.exploitability is None:
        lines.append("The game has no exact judge, so check the policy in matches.")
    else:
        earlier = result.best_iterations != result.iterations
        which = f"best policy, from iteration {result.best_iterations:,}," if earlier else "policy"
        lines.append(
            f"The {which} has an exploitability of {result.exploitability:.6g}, "
            f"and a value of {result.value:.6g} for seat 0."
        )
    if result.stop_reason == "interrupted":
        onward = f"Go on:       playout resume {run}"
    else:
        onward = f"Solve more:  playout resume {run} --iterations {2 * max(result.iterations, 1)}"
    if ray is not None:
        onward += f" --ray {shlex.quote(ray)}"
    lines += ["", f"  Check it:    playout eval {run}", f"  Play it:     playout play {run}"]
    return dataclasses.asdict(result), "\n".join([*lines, f"  {onward}"])


def _description() -> str:
    paragraphs = [
        "Solve a two-player zero-sum game by self-play, and keep the policy in a run folder. "
        "The defaults below are those of deep-cfr on a game whose tree fits. These differ:"
    ]
    for (algo, fits), defaults in DEFAULTS.items():
        changed = ", ".join(f"{name.replace('_', '-')} {v}" for name, v in defaults.items())
        paragraphs.append(f"{algo} on a {'small' if fits else 'large'} game: {changed}.")
    return "\n\n".join(textwrap.fill(paragraph, width=78) for paragraph in paragraphs)
