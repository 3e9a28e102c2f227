"""`playout solve`."""

import dataclasses
import math
import textwrap
from collections.abc import Sequence

from playout.cli.closing import HEADLINES, hint, outcome, quoted_run, resume_hint
from playout.cli.parser import Parser
from playout.games import GAMES
from playout.runs.files import Tree
from playout.runs.progress import duration
from playout.solving.config import DEFAULTS, SolveConfig
from playout.solving.results import GameEvaluation, SolveResult
from playout.solving.sources import is_own

_HEADLINES = HEADLINES | {"iterations": "Finished"}


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser("solve", _description(), "playout solve leduc --algo deep-cfr --minutes 1")
    games = f"{', '.join(GAMES)}, openspiel:NAME or module:Name"
    parser.add_argument("game", metavar="GAME", nargs="?", help=games)
    parser.add_run_flags()
    parser.add_ray("workers")
    parser.add_settings(SolveConfig, without=["game"])
    values = parser.parse(arguments)

    from playout.api.solving import solve

    result = outcome(solve, **values)
    return describe(result, values | {"env": result.game if is_own(result.game) else None})


def describe(result: SolveResult, flags: Tree) -> tuple[Tree, str]:
    """The JSON object and the closing message."""
    lines = [
        f"{_HEADLINES[result.stop_reason]}: {result.iterations:,} "
        f"iteration{'s' * (result.iterations != 1)} of {result.algo} in {duration(result.seconds)}."
    ]
    if result.exploitability is None:
        lines.append("The game has no exact exploitability, so check the policy in matches.")
    else:
        earlier = result.best_iterations != result.iterations
        which = f"best policy, from iteration {result.best_iterations:,}," if earlier else "policy"
        if general := general_sum_summary(result):
            lines.append(f"The {which} has {general}.")
        else:
            lines.append(
                f"The {which} has an exploitability of {result.exploitability:.6g}, "
                f"and a value of {result.value:.6g} for seat 0."
            )
    if not result.converges:
        lines.append("Convergence is not promised on this game. A NashConv of 0 is an equilibrium.")
    run, more = quoted_run(result.run, flags), 2 * max(result.iterations, 1)
    lines += ["", hint("Check it", f"eval {run}"), hint("Play it", f"play {run}")]
    lines.append(resume_hint(result, flags, "Solve more", f"--iterations {more}"))
    return dataclasses.asdict(result), "\n".join(lines)


def general_sum_summary(result: SolveResult | GameEvaluation) -> str:
    """NashConv and each seat's value, or "" where seat 0's value says it all."""
    values = result.values or (0, 0)
    if len(values) == 2 and math.isclose(values[0], -values[1], rel_tol=1e-5, abs_tol=1e-9):
        return ""
    listed = ", ".join(f"{value:.6g}" for value in values)
    return f"a NashConv of {result.nash_conv:.6g}, and values of {listed} for the seats in order"


def _description() -> str:
    paragraphs = [
        "Solve a game by self-play, and keep the policy in a run folder. "
        "Only cfr, dcfr and pdcfr take general sums and more than two players. "
        "The defaults below are those of deep-cfr on a game whose tree fits. These differ:"
    ]
    for (algo, fits), defaults in DEFAULTS.items():
        changed = ", ".join(f"{name.replace('_', '-')} {v}" for name, v in defaults.items())
        paragraphs.append(f"{algo} on a {'small' if fits else 'large'} game: {changed}.")
    return "\n\n".join(textwrap.fill(paragraph, width=78) for paragraph in paragraphs)
