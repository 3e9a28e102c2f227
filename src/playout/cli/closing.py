"""The end of a command that makes a run: what was reached, and what to type next."""

import shlex
from collections.abc import Callable
from typing import TypeVar

from playout.runs.results import RunResult
from playout.runs.settings import Values
from playout.runs.signals import Interrupted

R = TypeVar("R")

HEADLINES = {
    "minutes": "Used the time budget",
    "stop_at": "Reached the target",
    "callback": "Stopped by a callback",
    "interrupted": "Stopped and saved",
}
"""For the stop reasons that every command shares."""


def outcome(work: Callable[..., R], **arguments: object) -> R:
    """What the call gives, or what it had reached when it was interrupted and saved."""
    try:
        return work(**arguments)
    except Interrupted as interruption:
        return interruption.result


def own_code(flags: Values) -> Values:
    """The flags, less an `env` that a stored run finds by itself."""
    return {name: value for name, value in flags.items() if name != "env" or ":" in value}


def quoted_run(run: str, flags: Values) -> str:
    """How a later command names the run, and the user's own code that it needs."""
    words = [f"./{run}" if run.startswith("-") else run]
    for name in ("env", "eval_env", "network"):
        if flags.get(name) is not None:
            words += [f"--{name.replace('_', '-')}", flags[name]]
    return shlex.join(words)


def describe_measures(info: dict[str, float]) -> list[str]:
    """A line with the means of the episodes' last `info`, if there are any."""
    means = ", ".join(f"{name} {value:.5g}" for name, value in info.items())
    return [f"Means of the last info: {means}."] if info else []


def describe_returns(returns: dict[str, float]) -> list[str]:
    """A line each for the groups and the teams of many agents, where there are several."""
    teams = {k.removeprefix("team."): v for k, v in returns.items() if k.startswith("team.")}
    groups = {name: mean for name, mean in returns.items() if not name.startswith("team.")}
    return [
        f"By {title}: " + ", ".join(f"{name} {mean:.5g}" for name, mean in means.items()) + "."
        for title, means in (("group", groups), ("team", {} if teams == groups else teams))
        if len(means) > 1
    ]


def hint(label: str, command: str) -> str:
    return f"  {label + ':':13}playout {command}"


def resume_hint(result: RunResult, flags: Values, label: str, extension: str) -> str:
    """How to finish an interrupted run, or else to extend it with the flags in `extension`."""
    command = f"resume {quoted_run(result.run, flags)}"
    ray = "" if flags.get("ray") is None else f" --ray {shlex.quote(flags['ray'])}"
    if flags.get("extra_loss") is not None:
        command += f" --extra-loss {shlex.quote(flags['extra_loss'])}"
    if result.stop_reason == "interrupted":
        return hint("Go on", command + ray)
    return hint(label, f"{command} {extension}{ray}")
