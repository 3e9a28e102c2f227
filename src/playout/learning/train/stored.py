"""A stored run of kind `train`: its settings and weights, and `load`, `evaluate` and `export`."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from playout.envs.make import (
    EnvSource,
    is_registered,
    source_name,
    stored_kwargs,
    with_render_mode,
)
from playout.errors import PlayoutError, warn
from playout.learning.algorithms import algorithm_named
from playout.learning.algorithms.base import TrainConfig, Traits
from playout.learning.config import ADJUSTABLE, MAX_EVALUATION_ENVS
from playout.learning.evaluation import evaluate_policy
from playout.learning.multi_agent import stored as multi_agent
from playout.learning.multi_agent.policy import MultiAgentPolicy
from playout.learning.multi_agent.training import opened as opened_agents
from playout.learning.source import streams
from playout.learning.train.defaults import own_settings
from playout.learning.train.environments import (
    check_given,
    same_environments,
)
from playout.learning.train.own_code import (
    same_network,
)
from playout.learning.train.seed_folders import best_seed
from playout.runs.folder import RunFolder
from playout.runs.results import Evaluation
from playout.runs.settings import Values

if TYPE_CHECKING:
    from playout.learning.networks import OwnNetwork
    from playout.learning.policy import Policy
    from playout.nets.weights import Weights


def load(
    folder: RunFolder,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    last: bool = False,
) -> Policy | MultiAgentPolicy:
    if "groups" not in folder.spec:
        return _load_one(folder, env, network, last)
    weights, own = stored_weights(folder, last), same_network(folder, network)
    if env is None:
        return multi_agent.load(folder, weights, own)
    with opened_agents(env, stored_kwargs(env, config_of(folder).env_kwargs), None) as envs:
        return multi_agent.load(folder, weights, own, envs)


def _load_one(
    folder: RunFolder, env: EnvSource | None, network: OwnNetwork | str | None, last: bool
) -> Policy:
    weights, own = stored_weights(folder, last), same_network(folder, network)
    if env is not None:
        with same_environments(folder, config_of(folder), env, 1):
            pass
    from playout.learning.policy import Policy

    # A user's network may draw arrays that are no weights, and so are not stored, from its key.
    algo, seed = (folder.settings(first=True)[name] for name in ("algo", "seed"))
    spec = folder.spec
    return Policy(
        spec, weights, lambda: algorithm_named(algo).function(spec, streams(seed, 0), own)
    )


def stored_weights(folder: RunFolder, last: bool) -> Weights:
    from playout.learning.scaling import ignoring_constants

    policy = folder.load_policy()
    if "scored_on" in policy:  # Release 0.1.0 wrote no such key.
        return folder.load_last() if last else policy["weights"]
    if last:
        if (checkpoint := folder.load_checkpoint()) is None:
            raise PlayoutError(f"{folder.path} has no checkpoint, and so no last policy.")
        state = checkpoint["source"]["learner"]["agent"]
        policy["weights"] = {name: state[f"weights/{name}"] for name in policy["weights"]}
    return ignoring_constants(policy["weights"])


def evaluate(
    folder: RunFolder,
    seeds: range,
    *,
    env: EnvSource | None = None,
    env_kwargs: Values | str | None = None,
    network: OwnNetwork | str | None = None,
    video: Path | None = None,
    epsilon: float = 0.0,
    envs: int | None = None,
    last: bool = False,
    max_episode_steps: int | None = None,
    against: object = None,
    team: str | None = None,
    teams: Values | str | None = None,
    deterministic: bool | None = None,
) -> Evaluation:
    config = config_of(folder)
    chosen_on = folder.load_policy().get("scored_on")
    if env is None and config.env and chosen_on not in (None, config.env, config.eval_env):
        warn(f"The run went on in {chosen_on}, and this is {config.env}. Give --env for the other.")
    if env_kwargs is None:
        named = env is not None and config.env != source_name(env) == config.eval_env
        env_kwargs = stored_kwargs(env, config.evaluation_kwargs if named else config.env_kwargs)
    cap = config.max_episode_steps if max_episode_steps is None else max_episode_steps
    config = config.replace({"env_kwargs": env_kwargs, "max_episode_steps": cap})
    if video is not None and (env or is_registered(config.env)):
        drawing = with_render_mode(env or config.env, config.env_kwargs)
        config = config.replace({"env_kwargs": drawing})
    size = envs or min(config.envs, MAX_EVALUATION_ENVS)
    if "groups" in folder.spec:
        check_given(folder, config, env)
        sides = config.teams if teams is None else config.replace({"teams": teams}).teams
        options = multi_agent.Options(
            *opponent(against, network), team, sides, deterministic, epsilon, video, size
        )
        agents = load(folder, network=network, last=last)
        with opened_agents(
            env or config.env, config.env_kwargs, config.max_episode_steps
        ) as copies:
            return multi_agent.evaluate(str(folder.path), agents, copies, seeds, options)
    given = {"against": against, "team": team, "teams": teams, "deterministic": deterministic}
    for name in (name for name, value in given.items() if value is not None):
        games = "a solved game or " * (name == "against")
        raise PlayoutError(
            f"--{name} is for {games}a run with many agents, and {folder.path} has one. "
            "Leave it out."
        )
    opened = functools.partial(same_environments, folder, config, env, stored=False)
    policy = functools.partial(_load_one, folder, None, network, last)
    return evaluate_policy(folder, policy, opened, size, seeds, video, epsilon)


def opponent(against: object, network: OwnNetwork | str | None) -> tuple[object, str | None]:
    """From what `--against` names to "random", a policy or a function, and a name for that."""
    if isinstance(against, list | tuple):
        if len(against) != 1:
            raise PlayoutError("Many agents play --against one opponent at a time. Name one.")
        against = against[0]
    if against is None or against == "random":
        return against, against and "random"
    if not isinstance(against, str | os.PathLike):
        return against, getattr(against, "__qualname__", type(against).__name__)
    folder = RunFolder(against)
    if "groups" not in folder.spec:
        raise PlayoutError(
            f"{folder.path} is no run with many agents. Give one that is, or random."
        )
    folder = best_seed(folder) if folder.kind == "seeds" else folder
    own = network if folder.spec["network"]["encoder"] == "own" else None
    return load(folder, network=own), os.fspath(against)


def export(
    folder: RunFolder,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    last: bool = False,
    group: str | None = None,
) -> bytes | dict[str, bytes]:
    policy = load(folder, env=env, network=network, last=last)
    if isinstance(policy, MultiAgentPolicy):
        return multi_agent.export(policy, group)
    if group is not None:
        raise PlayoutError(f"{folder.path} has one agent, and so no groups. Leave out --group.")
    return policy.to_onnx()


def config_of(folder: RunFolder) -> TrainConfig:
    settings = algorithm_named(folder.settings(first=True)["algo"]).settings
    config = folder.config(settings, ADJUSTABLE, own_settings)
    return config.with_budget(Traits(atari=folder.spec.get("atari", False)).steps)
