"""`playout train`."""

import dataclasses
import json
import shlex
import textwrap
from collections.abc import Iterator, Sequence

from playout.cli.closing import (
    HEADLINES,
    describe_measures,
    describe_returns,
    hint,
    outcome,
    own_code,
    quoted_run,
    resume_hint,
)
from playout.cli.parser import Parser, number
from playout.learning.algorithms import ALGORITHMS, algorithm_named
from playout.learning.results import SeedsResult, TrainResult
from playout.learning.train.defaults import all_settings
from playout.learning.train.sb3_names import check_not_sb3
from playout.runs.folder import RunFolder
from playout.runs.progress import duration
from playout.runs.settings import Field, Values

_MAIN_SETTINGS = (
    *("algo", "env_kwargs", "seed", "steps", "minutes", "stop_at", "tensorboard", "actors"),
    *("start_from", "eval_env", "her"),
)


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    everything = "--help-all" in arguments
    parser = Parser("train", _description(everything), "playout train CartPole-v1 --stop-at 475")
    parser.add_argument("--help-all", action="help", help="list every setting, with its defaults")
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
        "--data", metavar="FILE", help="logged steps to learn from: an .npz file, or minari:ID"
    )
    parser.add_argument(
        "--extra-loss", metavar="MODULE:NAME", help="a function whose value is added to the loss"
    )
    parser.add_argument(
        "--seeds", type=number, metavar="N", help="train this many seeds, from --seed up"
    )
    parser.add_argument(
        "--workers", type=number, metavar="N", help="seeds at a time (default: one for each core)"
    )
    parser.add_fields(_fields(), None if everything else _MAIN_SETTINGS)
    values = parser.parse(arguments, check_not_sb3)

    from playout.api.training import train

    return describe(outcome(train, **values), own_code(values))


def describe(result: TrainResult | SeedsResult, flags: Values) -> tuple[Values, str]:
    """The JSON object and the closing message."""
    lines = [
        f"{HEADLINES.get(result.stop_reason, 'Finished')}: {result.steps:,} steps and "
        f"{result.updates:,} updates in {duration(result.seconds)}."
    ]
    if isinstance(result, SeedsResult):
        return dataclasses.asdict(result), "\n".join(lines + _seeds(result, flags))
    if result.best_return is None:
        lines.append("The policy is unevaluated, so the run holds the latest one.")
    else:
        lines.append(
            f"The best policy, from step {result.best_steps:,}, has a mean return of "
            f"{result.best_return:.5g} over {result.best_episodes:,} episodes."
        )
        lines += describe_measures(result.best_info) + describe_returns(result.best_groups)
    if result.sparsity is not None:
        lines.append(f"{result.sparsity:.1%} of its weights are zero.")
    lines += [
        "",
        hint("Check it", _eval_command(result.run, flags)),
        _more(result, flags, 2 * max(result.steps, 500)),
    ]
    return dataclasses.asdict(result), "\n".join(lines)


def _seeds(result: SeedsResult, flags: Values) -> list[str]:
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
        hint("The best", _eval_command(result.run, flags)),
        _more(result, flags, more),
    ]


def _more(result: TrainResult | SeedsResult, flags: Values, steps: int) -> str:
    """A run that has only data needs an environment to go further."""
    needs_env = RunFolder(result.run).settings(first=True).get("env") == "" and "env" not in flags
    return resume_hint(result, flags, "Train more", f"--steps {steps}{' --env ENV' * needs_env}")


def _eval_command(run: str, flags: Values) -> str:
    """It names the environment that the run was evaluated on."""
    stored = RunFolder(run).settings(first=True)
    if stored.get("env") == "":  # It has only data.
        flags = {"env": "ENV"} | flags
    other, changes = stored.get("eval_env"), stored.get("eval_env_kwargs")
    words = quoted_run(run, flags | {"eval_env": None, "env": other or flags.get("env")})
    if other or changes:
        kwargs = ({} if other else stored["env_kwargs"]) | (changes or {})
        words += f" --env-kwargs {shlex.quote(json.dumps(kwargs))}"
    return f"eval {words}"


def _fields() -> Iterator[Field]:
    """Every algorithm's settings. The title of a group names those that take it, unless all do."""
    for name, declared in all_settings().items():
        field = next(iter(declared.values()))
        if name == "algo":
            field = field._replace(help=f"one of {', '.join(ALGORITHMS)}")
        if len(declared) < len(ALGORITHMS):
            field = field._replace(group=f"{field.group} ({', '.join(declared)})")
        if name != "env":
            yield field


def _description(everything: bool) -> str:
    paragraphs = ["Train a policy on a Gymnasium or PettingZoo environment, and keep the best."]
    if everything:
        paragraphs[0] += " The defaults below are for Discrete actions and vectors. These differ:"
        tables = (table for algo in ALGORITHMS for table in algorithm_named(algo).tables.items())
        for title, defaults in dict(tables).items():
            changed = ", ".join(f"{name.replace('_', '-')} {v}" for name, v in defaults.items())
            paragraphs.append(f"{title}: {changed}.")
    else:
        paragraphs[0] += " Some defaults depend on the spaces: see --help-all."
    return "\n\n".join(textwrap.fill(paragraph, width=78) for paragraph in paragraphs)
