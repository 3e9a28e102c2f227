"""`playout train`."""

from collections.abc import Sequence
from typing import Any

from playout.api.config import TrainConfig
from playout.cli.closing import conclude
from playout.cli.parser import Parser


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
    parser.add_argument(
        "--demos",
        metavar="RUN",
        nargs="+",
        help="plans, or episode.json files, to learn from first",
    )
    parser.add_settings(TrainConfig, without=["env"])
    values = parser.parse(arguments)

    from playout.api.training import train

    env = values.get("env", "")
    return conclude(lambda: train(**values), env if ":" in env else None, values.get("ray"))
