"""`playout train`."""

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any

from playout.api import train_defaults
from playout.api.config import TrainConfig
from playout.cli.closing import HEADLINES, hint, outcome, own_code, quoted_run, resume_hint
from playout.cli.parser import Parser, number
from playout.learning.results import SeedsResult, TrainResult
from playout.runs.progress import duration


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
    parser = Parser(
        "train",
        _description(),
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
    parser.add_argument(
        "--seeds", type=number, metavar="N", help="train this many seeds, from --seed up"
    )
    parser.add_argument(
        "--workers", type=number, metavar="N", help="seeds at a time (default: one for each core)"
    )
    parser.add_settings(TrainConfig, without=["env"])
    values = parser.parse(arguments)

    from playout.api.training import train

    return describe(outcome(train, **values), own_code(values))


def describe(
    result: TrainResult | SeedsResult, flags: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The JSON object and the closing message."""
    lines = [
        f"{HEADLINES.get(result.stop_reason, 'Finished')}: {result.steps:,} steps and "
        f"{result.updates:,} updates in {duration(result.seconds)}."
    ]
    if isinstance(result, SeedsResult):
        return dataclasses.asdict(result), "\n".join(lines + _seeds(result, flags))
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


def _seeds(result: SeedsResult, flags: dict[str, Any]) -> list[str]:
    lines = []
    if result.iqm_return is not None:
        scores = [run.best_return for run in result.runs if run.best_return is not None]
        seeds = f"{len(scores)} seed{'s' * (len(scores) > 1)}"
        line = f"Over {seeds}, the interquartile mean return is {result.iqm_return:.5g}"
        if result.low is not None:
            line += (
                f" (95% interval {result.low:.5g} to {result.high:.5g}; "
                f"lowest {min(scores):.5g}, highest {max(scores):.5g})"
            )
        lines.append(line + ".")
    more = 2 * max([500, *(run.steps for run in result.runs)])
    return [
        *lines,
        "",
        hint("Compare", f"report {quoted_run(result.run, {})} --out report.html"),
        hint("The best", f"eval {quoted_run(result.run, flags)}"),
        resume_hint(result, flags, "Train more", f"--steps {more}"),
    ]


def _description() -> str:
    paragraphs = [
        "Train a policy on a Gymnasium environment, and keep the best one in a run folder. "
        "The defaults below are for Discrete actions and plain numbers. These differ:"
    ]
    for title, defaults in train_defaults.described().items():
        changed = ", ".join(f"{name.replace('_', '-')} {v}" for name, v in defaults.items())
        paragraphs.append(f"{title}: {changed}.")
    return "\n\n".join(textwrap.fill(paragraph, width=78) for paragraph in paragraphs)
