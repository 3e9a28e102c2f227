"""`playout toric train`."""

import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

from playout.cli.closing import conclude
from playout.cli.parser import Parser
from playout.problems.toric.config import DQN_DEFAULTS, FIXED, ToricConfig


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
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

    from playout.api.toric import train

    result, message = conclude(lambda: train(**values), None, values.get("ray"))
    return (
        result,
        f"{message}\n  Compare it:  playout toric bench --run {shlex.quote(result['run'])}",
    )
