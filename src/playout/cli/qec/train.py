"""`playout qec train`."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from playout.cli.closing import HEADLINES, hint, outcome, quoted_run
from playout.cli.parser import Parser
from playout.cli.qec.flags import add_recording_flags
from playout.problems.qec.config import FitConfig
from playout.runs.progress import duration
from playout.runs.settings import Values

if TYPE_CHECKING:
    from playout.problems.qec.task import FitResult


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    parser = Parser(
        "qec train",
        "Fit an error model's probabilities to recorded shots, and keep it in a run folder as\n"
        "model.dem. With true observables, failures are counted on shots that are held out.",
        "playout qec train shots.01 --dem circuit.stim --out runs/device",
    )
    add_recording_flags(parser, dem_required=True)
    parser.add_run_flags()
    parser.add_settings(FitConfig)
    values = parser.parse(arguments)

    from playout.problems.qec.kind import train

    return describe(outcome(train, **values), values)


def describe(result: "FitResult", flags: Values) -> tuple[Values, str]:
    """The JSON object and the closing message."""
    run = quoted_run(result.run, flags)
    headline = HEADLINES.get(result.stop_reason, "Fitted")
    lines = [
        f"{headline}: {result.shots:,} shots, {result.steps} steps, {duration(result.seconds)}. "
        f"Rates are {result.factor:.2f} times the model's, with a log-normal spread of "
        f"{result.spread:.2f}."
    ]
    if result.held_out:
        lines.append(
            f"Of {result.held_out:,} held-out shots, {result.failures_before:,} fail with the "
            f"given model, and {result.failures_after:,} with the fitted one."
        )
    elif result.stop_reason == "steps":
        lines.append("The fit is unchecked: that needs held-out shots with their true observables.")
    if result.unfitted:
        lines.append(f"{result.unfitted:,} mechanisms are too wide or too noisy to be measured.")
    if result.steps:
        lines.append(f"Wrote {result.model} and {result.picture}.")
    if result.stop_reason == "interrupted":
        lines.append(hint("Go on", f"resume {run}"))
    else:
        lines.append(hint("Use it", f"qec decode SHOTS --run {run}"))
    return dataclasses.asdict(result), "\n".join(lines)
