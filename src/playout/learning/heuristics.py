"""Scoring a hand-written policy on the same seeds, and by the same rules, as a trained one."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from typing import Protocol

import numpy as np

from playout.envs.actions import Action
from playout.envs.adapter import GymBatch
from playout.envs.contract import View, mean_measures
from playout.envs.make import env_factory, is_parallel, source_name
from playout.envs.spaces import Observation, name_of
from playout.errors import PlayoutError
from playout.learning.algorithms.base import TrainConfig
from playout.learning.multi_agent import stored as multi_agent
from playout.learning.multi_agent.copies import Copies
from playout.learning.source import completed
from playout.learning.train.environments import environments
from playout.learning.train.stored import opponent
from playout.runs.results import Evaluation
from playout.runs.settings import Values


class _Acts(Protocol):
    def act(self, observation: Observation, /) -> Action: ...


Heuristic = Callable[..., Action] | _Acts
"""From a raw observation to an action. If it has a parameter `mask`, it is given the mask too.

With many agents, it is from `{agent: observation}` to `{agent: action}`.
"""


def evaluate_heuristic(heuristic: Heuristic, seeds: range, options: Values) -> Evaluation:
    """Episodes are played in turn. A `reset` method, if there is one, comes before each."""
    act = getattr(heuristic, "act", heuristic)
    given = {name: value for name, value in options.items() if value is not None}
    if not callable(act) or "env" not in given:
        raise PlayoutError(
            "Give a run, or a function from an observation to an action together with --env."
        )
    sides = {name: given.pop(name) for name in ("against", "team") if name in given}
    for name in given.keys() - {"env", "env_kwargs", "envs", "max_episode_steps", "teams"}:
        raise PlayoutError(f"--{name.replace('_', '-')} is for a run, and not for a heuristic.")
    config = TrainConfig.build(given | {"env": source_name(given["env"]), "envs": 1})
    make = env_factory(given["env"], config.env_kwargs, agents=True)
    if is_parallel(first := make()):
        match = multi_agent.Options(*opponent(sides.get("against"), None), sides.get("team"))
        with contextlib.closing(Copies(make, first, config.max_episode_steps)) as copies:
            match = match._replace(teams=config.teams)
            return multi_agent.evaluate(source_name(act), heuristic, copies, seeds, match)
    for name in [*sides, *given.keys() & {"teams"}]:
        raise PlayoutError(f"--{name} is for many agents, and {config.env} has one. Leave it out.")
    with environments(given["env"], config, 1, shrink=False, made=first) as envs:
        takes_mask = False
        with contextlib.suppress(ValueError):  # Compiled code has no signature.
            takes_mask = "mask" in inspect.signature(act).parameters
        episode = envs.episodes[0]

        def encoded(view: View) -> np.ndarray:
            if not episode.actions:
                getattr(heuristic, "reset", lambda: None)()
            mask = {"mask": view["mask"][0] if "mask" in view else None} if takes_mask else {}
            return _encoded(envs, act(episode.observation, **mask))

        played = completed(envs.playing(encoded, seeds))
    result = Evaluation.of(source_name(act), played.returns, played.lengths, seeds.start)
    return dataclasses.replace(result, info=mean_measures(played.infos))


def _encoded(envs: GymBatch, action: Action) -> np.ndarray:
    try:
        return envs.actions.encode([action])
    except (TypeError, ValueError):
        space = name_of(envs.spaces["action"])
        raise PlayoutError(f"The heuristic chose {action!r}, which is not in {space}.") from None
