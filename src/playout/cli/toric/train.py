"""`playout toric train`."""

import textwrap
from collections.abc import Sequence

from playout.cli.closing import hint, outcome, quoted_run
from playout.cli.parser import Parser
from playout.cli.train import describe as describe_training
from playout.learning.results import TrainResult
from playout.problems.toric.config import DQN_DEFAULTS, FIXED, ToricConfig
from playout.runs.settings import Values


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    changed = ", ".join(f"{name.replace('_', '-')} {value}" for name, value in DQN_DEFAULTS.items())
    parser = Parser(
        "toric train",
        textwrap.fill(
            "Train a decoder of the toric code, and keep the best one in a run folder. In an "
            "evaluation, an episode is one shot, and its return is 1 for a success. "
            f"With --algo dqn, these defaults differ: {changed}.",
            width=78,
        ),
        "playout toric train --distance 11 --start-from 9 --minutes 5",
    )
    parser.add_run_flags()
    parser.add_ray()
    parser.add_settings(ToricConfig, without=FIXED)
    values = parser.parse(arguments)

    from playout.problems.toric.kind import train

    return describe(outcome(train, **values), values)


def describe(result: TrainResult, flags: Values) -> tuple[Values, str]:
    """The JSON object and the closing message."""
    summary, message = describe_training(result, flags)
    comparing = hint("Compare it", f"toric bench --run {quoted_run(result.run, flags)}")
    return summary, f"{message}\n{comparing}"
