"""`playout resume`."""

from collections.abc import Sequence
from typing import Any

from playout.cli import plan, solve
from playout.cli.closing import conclude
from playout.cli.parser import Parser, number
from playout.planning.results import PlanResult
from playout.runs.signals import Interrupted
from playout.solving.results import SolveResult


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
    parser = Parser(
        "resume",
        "Go on from a run's last checkpoint. A new budget extends a finished run.",
        "playout resume runs/a --steps 200000",
    )
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_quiet()
    parser.add_argument("--steps", type=number, metavar="N", help="a new total of steps")
    parser.add_argument("--samples", type=number, metavar="N", help="a plan's new total of samples")
    parser.add_argument("--iterations", type=number, metavar="N", help="a solved game's new total")
    parser.add_argument("--minutes", type=number, metavar="X", help="a time budget, from now")
    parser.add_argument("--stop-at", type=number, metavar="X", help="a new return to stop at")
    parser.add_argument("--actors", type=number, metavar="N", help="another number of actors")
    parser.add_argument("--actor-timeout", type=number, metavar="X", help="as in train")
    parser.add_argument("--max-restarts", type=number, metavar="N", help="as in train")
    parser.add_argument("--workers", type=number, metavar="N", help="another number of workers")
    parser.add_argument("--worker-timeout", type=number, metavar="X", help="as in plan or solve")
    parser.add_ray("actors or workers")
    parser.add_argument("--env", help="module:Id, for a run on your own environment or game")
    values = parser.parse(arguments)

    from playout.api.stored import resume

    try:
        result = resume(**values)
    except Interrupted as interruption:
        result = interruption.result
    if isinstance(result, PlanResult):
        return plan.describe(result, values)
    if isinstance(result, SolveResult):
        return solve.describe(result, values.get("env"), values.get("ray"))
    return conclude(lambda: result, values.get("env"), values.get("ray"))
