"""`playout plan`."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from playout.cli.closing import HEADLINES, hint, outcome, own_code, quoted_run, resume_hint
from playout.cli.parser import Parser
from playout.planning.config import PlanConfig
from playout.planning.results import PlanResult
from playout.runs.progress import duration

_HEADLINES = HEADLINES | {"samples": "Used the samples", "won": "Won", "ended": "Played to the end"}
_ADVICE = {
    "icem": "With Box actions and a reward at every step, --algo icem usually scores more.",
    "fmc": "With a reward at every step, --algo fmc usually scores more.",
    "wave": "No reward came within the horizon. --algo wave searches much further ahead.",
}


def main(arguments: Sequence[str]) -> tuple[dict[str, Any], str]:
    parser = Parser(
        "plan",
        "Search a simulator for a good episode, with no training, and keep it in a run folder.",
        "playout plan MountainCar-v0 --video car.gif",
    )
    parser.add_argument(
        "env", metavar="ENV", nargs="?", help="a Gymnasium id, module:Id or module:function"
    )
    parser.add_run_flags()
    parser.add_ray("workers")
    parser.add_argument("--video", metavar="FILE", help="film the episode, as .mp4 or .gif")
    parser.add_argument("--window", action="store_true", help="watch the search; closing stops it")
    parser.add_argument("--prior", metavar="RUN", help="a trained policy that walkers draw from")
    parser.add_settings(PlanConfig, without=["env"])
    values = parser.parse(arguments)

    from playout.api.planning import plan

    return describe(outcome(plan, **values), own_code(values))


def describe(result: PlanResult, flags: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The JSON object and the closing message."""
    scores, video = result.scores, flags.get("video")
    lines = [
        f"{_HEADLINES[result.stop_reason]}: {result.samples:,} samples in "
        f"{duration(result.seconds)}, {result.samples_per_example:,.0f} for each action chosen.",
        f"The {'first episode' if len(scores) > 1 else 'plan'} scores {result.score:.6g} in "
        f"{result.steps:,} steps{'' if result.finished else ', and stops short of the end'}.",
    ]
    if len(scores) > 1:
        lines.append(f"The {len(scores)} episodes score {statistics.fmean(scores):.6g} on average.")
    if result.better_algo:
        lines.append(_ADVICE[result.better_algo])
    if video is not None:
        lines.append(f"The video is {video}.")
    lines += ["", hint("Check it", f"eval {quoted_run(result.run, flags)}")]
    if "prior" not in flags and result.stop_reason in ("interrupted", "samples", "minutes"):
        more = max(2 * result.samples // len(scores), 1000)
        lines.append(resume_hint(result, flags, "Plan more", f"--samples {more}"))
    return dataclasses.asdict(result), "\n".join(lines)
