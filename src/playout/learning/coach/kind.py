"""Runs of kind `coach`: starting one, and what `resume`, `load` and `evaluate` do with it."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import Played, network_input
from playout.envs.images import image_of
from playout.envs.make import (
    EnvSource,
    check_no_import,
    is_registered,
    source_name,
    stored_kwargs,
    with_render_mode,
)
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.algorithms.base import TrainConfig
from playout.learning.coach.config import ADJUSTABLE, KEYBOARD, CoachConfig
from playout.learning.coach.loop import CoachLoop
from playout.learning.coach.shapes import checked_size, network_spec
from playout.learning.coach.sources import TeacherSource, open_teacher, teacher_name
from playout.learning.coach.task import CoachTask
from playout.learning.coach.warm_start import read_warm_start
from playout.learning.evaluation import evaluate_policy
from playout.learning.source import Score
from playout.learning.train.environments import environments, same_environments
from playout.nets.threads import fit_threads
from playout.runs.budget import Changes, extended
from playout.runs.config import merge_config
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.settings import Values
from playout.runs.task import Kind, Say

if TYPE_CHECKING:
    from playout.learning.policy import Policy
    from playout.nets.weights import Weights

_EVALUATION_ENVS = 8


@contextlib.contextmanager
def start(
    env: EnvSource | None,
    teacher: TeacherSource | None,
    settings: Values,
    file: RunPath | None,
    out: RunPath | None,
    say: Say,
) -> Iterator[CoachTask]:
    """`settings` win over those of the config `file`."""
    given = {k: str(Path(v)) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    given["env"] = None if env is None else source_name(env)
    given["teacher"] = None if teacher is None else teacher_name(teacher)
    given = merge_config(file, {name: value for name, value in given.items() if value is not None})
    config = CoachConfig.build(given)
    if not config.env:
        raise PlayoutError("Name an environment, as in: playout coach Pendulum-v1")
    if env is None:
        check_no_import(config.env, file)
    check_unused(out)
    env_config = _env_config(config, env, {}, config.teacher == KEYBOARD)
    with environments(env or config.env, env_config, 1, shrink=False) as envs:
        if not envs.actions.continuous:
            raise PlayoutError(
                f"Corrections say more or less, so they need Box actions, and {config.env} has "
                f"{name_of(envs.spaces['action'])}. Use a continuous variant, or `playout train`."
            )
        warm = read_warm_start(config, envs.spaces)
        config = warm.applied(config, given.keys())
        if config.teacher == KEYBOARD and config.eval_episodes is None:
            config = config.replace({"eval_episodes": 0})
        config = config.resolved(_form(config, envs.spaces["observation"]))
        network = network_spec(config, envs.first.observation_space) | warm.network
        spec: Spec = envs.spaces | warm.preprocessing | {"network": network, "adapted": True}
        if config.autoencoder == "basic" and "picture" not in warm.network:
            _check_recording(config)
        envs.configure(1, spec["frames"], spec["shrink"])
        with (
            _prepared(teacher, config, spec, envs, warm.weights) as (loop, score),
            RunFolder.create(out, config.env.rpartition(":")[2], "coach", config, spec) as folder,
        ):
            yield CoachTask(folder, config, None, loop, score, say)


@contextlib.contextmanager
def resume(
    folder: RunFolder,
    changes: Changes,
    say: Say,
    *,
    env: EnvSource | None = None,
    teacher: TeacherSource | None = None,
) -> Iterator[CoachTask]:
    """A new budget lifts a limit of corrections that has been reached."""
    checkpoint = folder.load_checkpoint()
    config = extended(_config(folder), checkpoint, changes)
    used = checkpoint and checkpoint["corrections"] >= (config.corrections or math.inf)
    if used and changes.keys() & {"steps", "minutes"}:
        config = config.replace({"corrections": None})
    if teacher is not None:
        if teacher == KEYBOARD != config.teacher:
            config = config.replace({"eval_episodes": 0})
        config = config.replace({"teacher": teacher_name(teacher)})
    config = config.resolved(config.autoencoder or "off")
    env_config = _env_config(config, env, folder.spec, config.teacher == KEYBOARD)
    with same_environments(folder, env_config, env, 1) as envs:
        # A checkpoint has all the weights, so the warm start is needed only if there is none.
        initial = {} if checkpoint else read_warm_start(config, envs.spaces).weights
        with _prepared(teacher, config, folder.spec, envs, initial) as (loop, score):
            yield CoachTask(folder, config, checkpoint, loop, score, say)


def load(folder: RunFolder, *, env: EnvSource | None = None) -> Policy:
    weights = folder.load_policy()["weights"]
    if env is not None:
        with same_environments(folder, _env_config(_config(folder), env, folder.spec), env, 1):
            pass
    from playout.learning.coach.network import CoachedFunction
    from playout.learning.policy import Policy

    return Policy(
        folder.spec,
        weights,
        functools.partial(CoachedFunction, folder.spec, np.random.default_rng(0)),
    )


def evaluate(
    folder: RunFolder,
    seeds: range,
    *,
    env: EnvSource | None = None,
    env_kwargs: Values | str | None = None,
    video: Path | None = None,
    epsilon: float = 0.0,
    envs: int | None = None,
) -> Evaluation:
    config = _config(folder)
    kwargs = stored_kwargs(env, config.env_kwargs) if env_kwargs is None else env_kwargs
    same = _env_config(config.replace({"env_kwargs": kwargs}), env, folder.spec, video is not None)
    opened = functools.partial(same_environments, folder, same, env)
    size = envs or _EVALUATION_ENVS
    return evaluate_policy(folder, lambda: load(folder), opened, size, seeds, video, epsilon)


def export(folder: RunFolder, *, env: EnvSource | None = None) -> bytes:
    return load(folder, env=env).to_onnx()


def _config(folder: RunFolder) -> CoachConfig:
    """A run that stores no `loss` was made when there was only the squared one."""
    return folder.config(CoachConfig, (*ADJUSTABLE, "teacher"), lambda v: {"loss": "squared"} | v)


def _form(config: CoachConfig, observation: Spec) -> str:
    """Which form of the autoencoder the observations get."""
    if image_of(observation):
        return config.autoencoder or "enhanced"
    if config.autoencoder not in (None, "off"):
        raise PlayoutError(
            f"The autoencoder is for images, and {config.env} shows {name_of(observation)}. "
            "Leave out --autoencoder."
        )
    return "off"


def _check_recording(config: CoachConfig) -> None:
    if config.steps is not None and config.steps <= config.record_steps:
        raise PlayoutError(
            f"The basic form records frames for {config.record_steps:,} steps first, which leaves "
            f"none of the {config.steps:,} to teach in. Raise --steps, or lower --record-steps."
        )


def _env_config(
    config: CoachConfig, env: EnvSource | None, spec: Spec, render: bool = False
) -> TrainConfig:
    """The settings with which `train` would make the same environment."""
    kwargs, limit = config.env_kwargs, config.max_episode_steps
    if render and (env or is_registered(config.env)):  # Other names would import code.
        kwargs = with_render_mode(env or config.env, kwargs)
    frames = spec.get("frames", 1)
    return TrainConfig(env=config.env, env_kwargs=kwargs, max_episode_steps=limit, frames=frames)


@contextlib.contextmanager
def _prepared(
    source: TeacherSource | None, config: CoachConfig, spec: Spec, envs: GymBatch, initial: Weights
) -> Iterator[tuple[CoachLoop, Score]]:
    """Builds all that could be refused, so that no folder is made or changed before that."""
    if len(config.e or ()) not in (1, envs.actions.size):
        raise PlayoutError(
            f"e has {len(config.e or ())} values, and the actions have {envs.actions.size} "
            f"dimension{'s' * (envs.actions.size > 1)}. Give one value, or one for each."
        )
    pretraining_rows = config.pretrain_batch_size if config.autoencoder == "basic" else 1
    fit_threads(checked_size(spec, max(config.batch_size or 1, pretraining_rows)))
    with contextlib.ExitStack() as stack:
        teacher = stack.enter_context(open_teacher(source, config, envs))

        from playout.learning.coach.dcoach import DCoach

        learner = DCoach(spec, config, initial)
        loop = CoachLoop(envs, learner, teacher, config.seed, config.record_steps)
        if config.eval_episodes:
            size = min(_EVALUATION_ENVS, config.eval_episodes)
            others = stack.enter_context(contextlib.closing(envs.copies(size)))

        def score(weights: Weights, seeds: range) -> Generator[None, None, Played]:
            greedy = learner.function.greedy
            return others.playing(lambda view: greedy(weights, network_input(view)), seeds)

        yield loop, score


KIND = Kind("a run of `coach`", "coach", ADJUSTABLE, resume, load, evaluate, export, ".onnx")
