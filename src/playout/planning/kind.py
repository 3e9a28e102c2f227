"""Runs of kind `plan`: starting one, and what `resume`, `load` and `evaluate` do with it."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

import numpy as np

from playout.envs.make import check_no_import, is_registered
from playout.envs.spaces import describe
from playout.errors import PlayoutError
from playout.planning import simulators
from playout.planning.action_repeat import as_action_repeat
from playout.planning.actions import Actions
from playout.planning.config import (
    ADJUSTABLE,
    AS_RELEASED,
    LIMITS,
    Hooks,
    PlanConfig,
    ResolvedConfig,
)
from playout.planning.conformance import ROUNDING, Checked, check_conformance
from playout.planning.contract import Prior, Simulator
from playout.planning.defaults import check_algo, resolved, suggestions
from playout.planning.memory import check_memory, fitting_archive
from playout.planning.pooled import Pooled
from playout.planning.prior import policy_prior
from playout.planning.replays import check_drawing, film, replay_score
from playout.planning.results import Plan
from playout.planning.search import Search
from playout.planning.simulators import Opened, Source
from playout.planning.task import PlanTask
from playout.planning.tree import Tree as SearchTree
from playout.runs.budget import Changes, extended
from playout.runs.config import merge_config
from playout.runs.episodes import Episode, episode_path, episode_paths, read_episode
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.task import Kind, Say
from playout.runs.video import check_video
from playout.runs.window import Window
from playout.workers.pool import check_ray, open_pool

_CHECKED_MOVES = 24


@contextlib.contextmanager
def start(
    env: Source | None,
    settings: Mapping[str, object],
    hooks: Hooks,
    say: Say,
    *,
    prior: Prior | RunPath | None,
    file: RunPath | None,
    out: RunPath | None,
    ray: str | None,
    video: RunPath | None,
    window: bool,
) -> Iterator[PlanTask]:
    """`settings` win over those in the config `file`. `prior` joins the `hooks`."""
    config = _requested(env, settings, file, say)
    check_ray(ray, config.workers, "workers")
    check_unused(out)
    if not isinstance(prior, str | os.PathLike):
        hooks = hooks._replace(prior=prior)
    elif hooks.observation is not None:
        raise PlayoutError("A trained prior needs the environment's own observations.")
    hooks.check()
    video = None if video is None else check_video(video)
    with simulators.opened(config.env if env is None else env, config.env_kwargs) as opened:
        simulator, config = opened.simulator, config.replace({"env_kwargs": opened.env_kwargs})
        suggested = suggestions(simulator, config.seed)
        # It refuses before any worker starts. The archive waits for the size of a state.
        filled = resolved(config, suggested | {"archive": 0})
        check_algo(filled.algo, Actions(as_action_repeat(simulator).action_space))
        if isinstance(prior, str | os.PathLike):
            hooks = hooks._replace(prior=policy_prior(prior, simulator, config.prior_epsilon))
        with contextlib.ExitStack() as stack:
            checked = stack.enter_context(_checked(opened, filled, ray, say))
            guessed = config.can_win is None and getattr(simulator, "atari", False)
            suggested |= {"can_win": guessed and checked.costs < 0.5, "sure_wins": guessed}
            suggested["archive"] = fitting_archive(as_action_repeat(simulator), config.seed)
            config = resolved(config, suggested)
            if video or window:
                check_drawing(simulator, config.seed)
            shown = stack.enter_context(contextlib.closing(Window())) if window else None
            Search(checked.stepper, config, hooks)  # It may refuse too.
            spec = {"action": describe(simulator.action_space), "hooks": list(hooks.given())}
            name = config.env.rpartition(":")[2]
            folder = stack.enter_context(RunFolder.create(out, name, "plan", config, spec))
            task = PlanTask(folder, config, None, checked, hooks)
            task.window = shown
            yield task
        if video is not None:
            film(simulator, _read(simulator, episode_path(folder.path, 0)), video)


@contextlib.contextmanager
def resume(
    folder: RunFolder,
    changes: Changes,
    say: Say,
    *,
    env: Source | None = None,
    ray: str | None = None,
) -> Iterator[PlanTask]:
    if folder.spec["hooks"]:
        raise PlayoutError(
            f"{folder.path} was planned with your own {' and '.join(folder.spec['hooks'])}, which "
            "a run does not store. Plan again with a larger budget."
        )
    checkpoint, paths = folder.load_checkpoint(), episode_paths(folder.path)
    if checkpoint is None and paths:
        raise PlayoutError(
            f"The run is damaged: {folder.path / 'checkpoints' / 'latest.safetensors'} is missing. "
            "Restore the file from a copy, or plan again."
        )
    stored = _stored_config(folder)
    config = _extended(stored, checkpoint, changes)
    if checkpoint is not None:
        checkpoint.setdefault("limits", stored.limits())  # The first release did not store them.
    check_ray(ray, config.workers, "workers")
    with (
        _same_simulator(folder, config, env) as opened,
        _checked(opened, config, ray, say) as checked,
    ):
        for path in paths:
            _check_unchanged(opened.simulator, path)
        yield PlanTask(folder, config, checkpoint, checked, Hooks())


def load(folder: RunFolder, *, env: Source | None = None) -> Plan:
    episode, checkpoint = read_episode(episode_path(folder.path, 0)), folder.load_checkpoint()
    part = checkpoint and checkpoint["episodes"][0]["tree"]
    tree = SearchTree(folder.load_part(part)) if part else None
    return Plan(episode.seed, episode.actions, episode.score or 0.0, tree)


def evaluate(
    folder: RunFolder,
    seeds: range,
    *,
    env: Source | None = None,
    env_kwargs: Mapping[str, object] | str | None = None,
    video: Path | None = None,
) -> Evaluation:
    """Play the planned episodes again. A plan holds for its own seed alone."""
    config = _stored_config(folder)
    if seeds.start not in (0, config.seed):
        raise PlayoutError(f"A plan holds only for its own seed, {config.seed}. Leave out --seed.")
    if env_kwargs is not None:
        config = config.replace({"env_kwargs": env_kwargs})
    paths = episode_paths(folder.path)[: len(seeds)] or [episode_path(folder.path, 0)]
    with _same_simulator(folder, config, env) as (simulator, _, _):
        episodes = [_read(simulator, path) for path in paths]
        if video is not None:
            check_drawing(simulator, config.seed)
            film(simulator, episodes[0], video)
        played = [replay_score(simulator, episode.seed, episode.actions) for episode in episodes]
    returns, lengths = [p.score for p in played], [p.steps for p in played]
    return Evaluation.of(folder.path, returns, lengths, config.seed)


def _stored_config(folder: RunFolder) -> PlanConfig:
    return folder.config(PlanConfig, ADJUSTABLE, lambda stored: AS_RELEASED | stored)


def _requested(
    env: Source | None, settings: Mapping[str, object], file: RunPath | None, say: Say
) -> PlanConfig:
    named = {"env": None if env is None else simulators.name(env), **settings}
    given = {name: value for name, value in named.items() if value is not None}
    config = PlanConfig.build(merge_config(file, given))
    if not config.env:
        raise PlayoutError("Name an environment, as in: playout plan MountainCar-v0")
    if env is None:
        check_no_import(config.env, file)
    for notice in config.unused(given):
        say(notice)
    return config


def _extended(config: PlanConfig, checkpoint: Tree | None, changes: Changes) -> PlanConfig:
    """A new budget also lifts each other limit that has stopped an episode."""
    entries = checkpoint["episodes"] if checkpoint else []
    taken = max((entry["samples"] for entry in entries), default=0)
    done = checkpoint and checkpoint | {"samples": taken, "stop_reason": None}
    config = extended(config, done, changes, "samples")
    reached = {entry["stop_reason"] for entry in entries} & set(LIMITS) - changes.keys()
    return config.replace(dict.fromkeys(reached if changes.keys() & {"samples", "minutes"} else ()))


@contextlib.contextmanager
def _checked(opened: Opened, config: PlanConfig, ray: str | None, say: Say) -> Iterator[Checked]:
    """Start any workers, and check the simulator through them. `config` is resolved."""
    simulator, workers, filled = opened.simulator, config.workers, cast(ResolvedConfig, config)
    stepper = as_action_repeat(simulator)
    with contextlib.ExitStack() as stack:
        if workers:
            pool = stack.enter_context(open_pool(ray, workers))
            stepper = Pooled(stepper, opened.make, pool, workers, config.worker_timeout, say)
            stack.callback(stepper.close)
        limit = filled.max_episode_steps
        checked = check_conformance(simulator, config.seed, _CHECKED_MOVES, limit, stepper)
        if not checked.exact:
            say(ROUNDING)
        check_memory(stepper, filled)
        yield checked


@contextlib.contextmanager
def _same_simulator(folder: RunFolder, config: PlanConfig, env: Source | None) -> Iterator[Opened]:
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{folder.path} was planned on {config.env}, and opening a run never imports the code "
            "that it names. Give it again: --env module:Id, or env= in Python."
        )
    with simulators.opened(config.env if env is None else env, config.env_kwargs) as opened:
        if describe(as_action_repeat(opened.simulator).action_space) != folder.spec["action"]:
            raise PlayoutError(
                f"{folder.path} was planned with other actions. Give the same --env."
            )
        yield opened


def _read(simulator: Simulator, path: Path) -> Episode:
    """The episode, with its actions checked against the simulator's space."""
    episode, space = read_episode(path), Actions(simulator.action_space)
    actions = space.checked(episode.actions, len(episode.actions), None, "The episode")
    return episode._replace(actions=actions)


def _check_unchanged(simulator: Simulator, path: Path) -> None:
    episode = _read(simulator, path)
    real = replay_score(simulator, episode.seed, episode.actions)
    if real.steps < len(episode.actions) or not np.isclose(real.score, episode.score or 0.0):
        raise PlayoutError(
            f"{path} scores {real.score:.6g} here, and not {episode.score}. Give the same --env."
        )


KIND = Kind("a plan", "plan", ADJUSTABLE, resume, load, evaluate)
