"""From planned episodes to blocks of replay, by playing their actions again."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import gymnasium as gym
import numpy as np
import psutil

from playout.envs.adapter import GymBatch
from playout.envs.make import Env, classes_of, env_factory
from playout.envs.snapshots import is_atari
from playout.errors import PlayoutError
from playout.learning.algorithms.off_policy import OffPolicyConfig
from playout.learning.backward import Route, deterministic
from playout.runs.episodes import (
    Episode,
    episode_path,
    episode_paths,
    read_episode,
    same_score,
    write_episode,
)
from playout.runs.folder import RunFolder, RunPath

if TYPE_CHECKING:
    from playout.replay.blocks import Block

Plans = RunPath | Sequence[RunPath]
"""Folders of plans, or episode files."""

_FOLDER = "demos"


class Demo(NamedTuple):
    path: Path
    episode: Episode


def read_demos(given: Plans) -> list[Demo]:
    """The episodes of some plans' folders, or of episode files."""
    paths: list[Path] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(item, str | os.PathLike):
            raise PlayoutError(f"demos must be a plan's folder or a list of them, not {item!r}.")
        path = Path(item).expanduser()
        found = episode_paths(path) if path.is_dir() else [path]
        if not found or not path.exists():
            raise PlayoutError(
                f"{path} holds no planned episode. Give --demos the folder that `playout plan` "
                "printed, or an episode.json."
            )
        paths += found
    demos = [Demo(path, read_episode(path)) for path in paths]
    if not any(len(demo.episode.actions) for demo in demos):
        raise PlayoutError("The demonstrations hold no step. Plan with a larger budget.")
    return demos


def keep_demos(run: RunFolder, demos: list[Demo]) -> None:
    """Copy them into the run, so that it resumes without the plans."""
    for index, demo in enumerate(demos):
        (run.path / _FOLDER).mkdir(exist_ok=True)
        write_episode(episode_path(run.path / _FOLDER, index), demo.episode)


def kept_demos(run: RunFolder) -> list[Demo]:
    paths = [episode_path(run.path / _FOLDER, i) for i in range(run.spec.get("demos", 0))]
    return [Demo(path, read_episode(path)) for path in paths]


def replayed(demos: list[Demo], like: GymBatch, config: OffPolicyConfig) -> list["Block"]:
    """Each episode as the training environment shows it, with its own observations."""
    return [block for block, _ in _rehearsed(demos, like, config)]


def routes(demos: list[Demo], like: GymBatch, config: OffPolicyConfig) -> list[Route]:
    """Each episode's actions and rewards in the training environment."""
    return [route for _, route in _rehearsed(demos, like, config)]


def _rehearsed(
    demos: list[Demo], like: GymBatch, config: OffPolicyConfig
) -> Iterator[tuple["Block", Route]]:
    steps = sum(len(demo.episode.actions) for demo in demos)
    envs = GymBatch(lambda: deterministic(like.make()), 1, 2**62, like.frames, like.shrink)
    with contextlib.closing(envs):
        size = 2 * steps * envs.codec.width * envs.codec.dtype.itemsize
        if size > psutil.virtual_memory().total:
            raise PlayoutError(
                f"Rebuilding {steps:,} demonstrated steps takes up to {size / 1e9:,.0f} GB, which "
                "this machine does not have. Give fewer --demos, or smaller observations."
            )
        for demo in demos:
            _check_same_task(demo, envs.first, config)
            if len(demo.episode.actions):
                yield _played(demo, envs, config)


def _check_same_task(demo: Demo, env: Env, config: OffPolicyConfig) -> None:
    """Two tasks can give one list of actions the same score, so they must share a class too."""
    name, theirs = demo.episode.env, demo.episode.classes
    if theirs is None and name in gym.registry:  # A file that the user wrote.
        with contextlib.closing(env_factory(name, {})()) as other:
            theirs = classes_of(other)
    if theirs and not set(theirs) & set(classes_of(env)):
        raise _foreign(demo, config, f"it was planned on {name}, a {theirs[0]}")


def _played(demo: Demo, envs: GymBatch, config: OffPolicyConfig) -> tuple["Block", Route]:
    from playout.learning.actor import as_learned
    from playout.replay.blocks import Recorder

    episode, actions = demo.episode, _held(demo, envs, config)
    planned = None
    if envs.actions.continuous:
        planned = episode.actions.astype(envs.actions.parts[0].dtype).reshape(
            -1, *envs.spaces["action"]["shape"]
        )
    view = envs.start([episode.seed])
    recorder, score, ended = Recorder(view, config.recorded_steps, config.gamma), 0.0, False
    rewards = np.zeros(len(actions))
    for count, action in enumerate(actions[:, None]):
        if ended or ("mask" in view and not envs.actions.legal(action, view["mask"]).all()):
            what = "the episode is over" if ended else "its action is not legal"
            raise _foreign(demo, config, f"{what} at step {count + 1:,} of {len(actions):,}")
        # A Box action is stepped as it was planned, since holding it would round it.
        step = envs.step(action, list(planned[count : count + 1]) if planned is not None else None)
        recorder.record(action, *as_learned(step, config))
        view, score, ended = step.view, score + step.reward.item(), step.last is not None
        rewards[count] = step.reward.item()
    if episode.score is not None and not same_score(score, episode.score):
        raise _foreign(demo, config, f"it scores {score:.6g} here, and not {episode.score:.6g}")
    if episode.finished and not ended:
        raise _foreign(demo, config, "the episode does not end where it did")
    block = recorder.take(flush=True)
    assert block is not None
    return block, Route(episode.seed, actions, rewards, bool(step.terminated[0]))


def _held(demo: Demo, envs: GymBatch, config: OffPolicyConfig) -> np.ndarray:
    """An action, as agents hold it, for each step of the training environment."""
    env = envs.first
    try:
        actions = envs.actions.encode(demo.episode.actions)
    except ValueError:
        raise _foreign(demo, config, "its actions are not in the action space") from None
    if is_atari(env) and demo.episode.env_kwargs.get("frameskip") == 1:
        skip = getattr(env, "skip", env.get_wrapper_attr("_frameskip"))
        if (
            not isinstance(skip, int)
            or (actions != actions[::skip].repeat(skip)[: len(actions)]).any()
        ):
            raise PlayoutError(
                f"{demo.path} changes action within a frame skip of {skip}. Plan with that "
                "--dt-unit, or train with --frame-skip 1 (from RAM: --env-kwargs "
                "'{\"frameskip\": 1}')."
            )
        actions = actions[::skip]
    return actions


def _foreign(demo: Demo, config: OffPolicyConfig, reason: str) -> PlayoutError:
    return PlayoutError(
        f"{demo.path} is not an episode of {config.env}: {reason}. Demonstrations need the same "
        "environment and --env-kwargs; only the observations may differ."
    )
