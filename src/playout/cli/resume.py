"""`playout resume`."""

import importlib
from collections.abc import Sequence

from playout.cli.closing import outcome
from playout.cli.parser import Parser, number
from playout.runs.settings import Values


def main(arguments: Sequence[str]) -> tuple[Values, str]:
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
    parser.add_argument("--eval-env", help="module:Id, for your own evaluation environment")
    parser.add_network()
    parser.add_argument("--extra-loss", help="module:function, for a run that had one")
    parser.add_argument("--teacher", help="module:function, for a lesson from your own teacher")
    values = parser.parse(arguments)

    from playout.api.stored import resume
    from playout.kinds import kind_of
    from playout.runs.folder import RunFolder

    result = outcome(resume, **values)
    command = kind_of(RunFolder(result.run)).command.replace(" ", ".")
    return importlib.import_module(f"playout.cli.{command}").describe(result, values)
