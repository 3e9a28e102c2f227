"""`playout coach`."""

import dataclasses
import shlex
from collections.abc import Sequence

from playout.cli.closing import HEADLINES, hint, outcome, own_code, quoted_run, resume_hint
from playout.cli.parser import Parser
from playout.learning.coach.config import KEYBOARD, CoachConfig
from playout.learning.coach.results import CoachResult
from playout.runs.files import Tree
from playout.runs.progress import duration

_HEADLINES = HEADLINES | {"closed": "Closed and saved", "corrections": "Used the corrections"}


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "coach",
        "Teach a policy with Box actions by corrections that say more or less, with no reward.\n"
        "The teacher is you, with keys in a window, or is simulated from a run or a function.",
        "playout coach MountainCarContinuous-v0",
    )
    parser.add_argument(
        "env", metavar="ENV", nargs="?", help="a Gymnasium id, module:Id or module:function"
    )
    parser.add_run_flags()
    parser.add_settings(CoachConfig, without=["env"])
    values = parser.parse(arguments)

    from playout.api.coaching import coach

    return describe(outcome(coach, **values), own_code(values))


def describe(result: CoachResult, flags: Tree) -> tuple[Tree, str]:
    """The JSON object and the closing message."""
    from playout.learning.coach.sources import names_code

    source = "the keyboard" if result.teacher == KEYBOARD else "a simulated teacher"
    lines = [
        f"{_HEADLINES.get(result.stop_reason, 'Finished')}: {result.corrections:,} corrections "
        f"from {source} in {result.steps:,} steps and {duration(result.seconds)}."
    ]
    if not result.corrections:
        lines.append("With no correction, the policy is as it was.")
    if result.eval_return is not None:
        lines.append(
            f"The policy has a mean return of {result.eval_return:.5g} over "
            f"{result.eval_episodes:,} episodes."
        )
    go_on = resume_hint(result, flags, "Teach more", f"--steps {2 * max(result.steps, 500)}")
    if result.stop_reason == "closed":
        go_on = hint("Go on", f"resume {quoted_run(result.run, flags)}")
    if names_code(result.teacher):
        go_on += f" --teacher {shlex.quote(result.teacher)}"
    lines += ["", hint("Check it", f"eval {quoted_run(result.run, flags)}"), go_on]
    return dataclasses.asdict(result), "\n".join(lines)
