"""`playout train`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from playout.api.config import TrainConfig
from playout.cli.closing import HEADLINES, hint, outcome, own_code, quoted_run, resume_hint
from playout.cli.parser import Parser
from playout.learning.results import TrainResult
from playout.runs.progress import duration


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
    parser = Parser(
        "train",
        "Train a policy on a Gymnasium environment, and keep the best one in a run folder.",
        "playout train CartPole-v1 --stop-at 475",
    )
    parser.add_argument(
        "env", metavar="ENV", nargs="?", help="a Gymnasium id, module:Id or module:function"
    )
    parser.add_run_flags()
    parser.add_ray()
    parser.add_network()
    parser.add_argument(
        "--demos",
        metavar="RUN",
        nargs="+",
        help="plans, or episode.json files, to learn from first",
    )
    parser.add_settings(TrainConfig, without=["env"])
    values = parser.parse(arguments)

    from playout.api.training import train

    return describe(outcome(train, **values), own_code(values))


def describe(result: TrainResult, flags: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The JSON object and the closing message."""
    lines = [
        f"{HEADLINES.get(result.stop_reason, 'Finished')}: {result.steps:,} steps and "
        f"{result.updates:,} updates in {duration(result.seconds)}."
    ]
    if result.best_return is None:
        lines.append("No policy has been evaluated yet, so the run holds the latest one.")
    else:
        lines.append(
            f"The best policy, from step {result.best_steps:,}, has a mean return of "
            f"{result.best_return:.5g} over {result.best_episodes:,} episodes."
        )
    if result.sparsity is not None:
        lines.append(f"{result.sparsity:.1%} of its weights are zero.")
    lines += [
        "",
        hint("Check it", f"eval {quoted_run(result.run, flags)}"),
        resume_hint(result, flags, "Train more", f"--steps {2 * max(result.steps, 500)}"),
    ]
    return dataclasses.asdict(result), "\n".join(lines)
