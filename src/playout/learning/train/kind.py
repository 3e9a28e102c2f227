"""Runs of kind `train`: starting one, and resuming one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from playout.envs.adapter import GymBatch
from playout.envs.images import has_low_range_image
from playout.envs.make import (
    EnvSource,
    check_no_import,
    env_factory,
    is_parallel,
    source_name,
)
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.algorithms import algorithm_named
from playout.learning.algorithms.base import Setup, TrainConfig
from playout.learning.algorithms.off_policy import OffPolicyConfig
from playout.learning.algorithms.ppo import PPOConfig
from playout.learning.backward import BackwardStarts
from playout.learning.config import ADJUSTABLE, MAX_EVALUATION_ENVS
from playout.learning.multi_agent import training as multi_agent
from playout.learning.multi_agent.copies import Copies
from playout.learning.source import Score, Source
from playout.learning.train import demos, logs, no_simulator, teaching
from playout.learning.train.advice import SlowSimulator
from playout.learning.train.defaults import checked_early, resolved
from playout.learning.train.environments import (
    environments,
    evaluation_environments,
    same_environments,
    spec_of,
    traits_of,
    with_own_size,
)
from playout.learning.train.fine_tuning import earlier_run, inherited
from playout.learning.train.own_code import (
    check_eval_env,
    check_extra_loss,
    imported_loss,
    imported_network,
    same_network,
)
from playout.learning.train.stored import (
    config_of,
    evaluate,
    export,
    load,
    stored_weights,
)
from playout.runs.budget import Changes
from playout.runs.config import merge_config
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.settings import Values
from playout.runs.task import Kind, Say
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork
    from playout.learning.trainer import Trainer


class Inputs(NamedTuple):
    """What training needs, and a run does not store."""

    env: EnvSource | None
    network: OwnNetwork | str | None
    ray: str | None
    eval_env: EnvSource | None = None
    extra_loss: OwnLoss | str | None = None
    data: logs.Log | None = None  # A run does keep a copy of this.


class Training(NamedTuple):
    """Training that is ready to go. All that could be refused has been built, but no folder."""

    config: TrainConfig
    spec: Spec
    source: Source
    score: Score | None
    advice: SlowSimulator | None = None

    def task(
        self, folder: RunFolder, checkpoint: Tree | None, say: Say, scored_on: str | None = None
    ) -> Trainer:
        from playout.learning.trainer import Trainer

        subject = f"{self.config.algo} on {self.config.env or self.spec['data']['name']}"
        trainer = Trainer(
            folder, self.config, checkpoint, subject, self.source, self.score, say, scored_on
        )
        trainer.advice = self.advice
        return trainer


def requested(
    inputs: Inputs, settings: Values, file: RunPath | None, out: RunPath | None, has_demos: bool
) -> Values:
    """The user's settings over those of the file. Mistakes are refused before any slow work."""
    given = {k: str(Path(v)) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    sources = {"env": inputs.env, "eval_env": inputs.eval_env}
    given |= {name: source_name(source) for name, source in sources.items() if source is not None}
    given = merge_config(file, {name: value for name, value in given.items() if value is not None})
    if not given.get("env"):
        if inputs.data is None or has_demos:
            raise PlayoutError("Name an environment, as in: playout train CartPole-v1")
        given = no_simulator.without_simulator(given)
    given, early = checked_early(given)
    if early.steps == 0 and not has_demos and inputs.data is None:
        raise PlayoutError(
            "steps must be at least 1, unless there are --demos or --data to learn from."
        )
    check_ray(inputs.ray, early.actors)
    for name, source in sources.items():
        check_no_import("" if source else given.get(name, ""), file)
    check_unused(out)
    return given


@contextlib.contextmanager
def start(
    inputs: Inputs, given: Values, out: RunPath | None, plans: demos.Plans | None, say: Say
) -> Iterator[Trainer]:
    """`given` are the user's own settings."""
    given, episodes = taught(inputs, given, plans, say)
    with (
        settled(inputs, given, len(episodes)) as (config, spec, envs),
        prepared(inputs, config, spec, envs, episodes, say, fresh=True) as training,
        create(out, "train", training.config, spec, episodes, inputs.data) as folder,
    ):
        if not config.env:
            say(no_simulator.notice(spec))
        yield training.task(folder, None, say)


def taught(
    inputs: Inputs, given: Values, plans: demos.Plans | None, say: Say
) -> tuple[Values, list[demos.Demo]]:
    """The settings and the episodes to train with, after any trial of imitation."""
    episodes = [] if plans is None else demos.read_demos(plans)
    empty = not any(len(demo.episode.actions) for demo in episodes)
    if empty or inputs.data is not None or not teaching.is_open(given):
        return given, episodes
    with settled(inputs, given, len(episodes)) as (config, spec, envs):
        assert isinstance(envs, GymBatch)  # Many agents take no plans.
        config = config.replace({"actors": 0})
        with prepared(inputs, config, spec, envs, episodes, lambda _: None, True) as trial:
            routes = demos.routes(episodes, envs, cast(OffPolicyConfig, config))
            method, notice = teaching.tried(trial.source, envs, routes, config)
    say(notice)
    backward = teaching.BACKWARD if method is teaching.Method.BACKWARD else {}
    return backward | given, [] if method is teaching.Method.NONE else episodes


@contextlib.contextmanager
def create(
    out: RunPath | None,
    kind: str,
    config: TrainConfig,
    spec: Spec,
    episodes: list[demos.Demo],
    data: logs.Log | None,
) -> Iterator[RunFolder]:
    name = config.env or Path(spec["data"]["name"]).stem
    with RunFolder.create(out, name.rpartition(":")[2], kind, config, spec) as folder:
        demos.keep_demos(folder, episodes)
        logs.keep_log(folder, data)
        yield folder


@contextlib.contextmanager
def settled(
    inputs: Inputs, given: Values, episodes: int
) -> Iterator[tuple[TrainConfig, Spec, GymBatch | Copies]]:
    """The settings with the defaults that suit the environment, the spec, and the environments."""
    (given, early), own = checked_early(given), inputs.network is not None
    earlier = None if early.start_from is None else earlier_run(early.start_from)
    shrink = earlier.spec.get("shrink", False) if earlier else early.shrinks and not own
    env = inputs.env or early.env or no_simulator.stand_in(inputs.data, earlier)
    like = earlier.spec if earlier else None
    make = env_factory(env, early.env_kwargs, batched=True, agents=True)
    if is_parallel(first := make()):
        if episodes or inputs.data is not None:
            raise PlayoutError("--demos and --data are for one agent. Leave them out.")
        with contextlib.closing(Copies(make, first, early.max_episode_steps)) as copies:
            if earlier is not None:
                same_network(earlier, inputs.network)
            start = None if earlier is None else (earlier, config_of(earlier))
            config, spec = multi_agent.settled(copies, given, own, start)
            yield config, spec | _off_policy_spec(inputs, config), copies
        return
    with environments(env, early, 1, shrink, batched=True, like=like, made=first) as envs:
        given = with_own_size(envs, given)
        if earlier is not None:
            same_network(earlier, inputs.network)
            given = inherited(earlier, vars(config_of(earlier)), given, envs.spaces)
        traits = traits_of(envs, episodes > 0, own)._replace(data=inputs.data is not None)
        config = resolved(given, traits, name_of(envs.spaces["action"])).with_budget(traits.steps)
        shrink = shrink and not has_low_range_image(envs.observation_space)
        envs.configure(_local_size(config), config.frames, shrink)
        network = algorithm_named(str(config.algo)).describe_network(config)
        spec = spec_of(envs, config, traits, network) | ({"demos": episodes} if episodes else {})
        spec |= _off_policy_spec(inputs, config)
        if not config.env or (earlier and "inferred" in earlier.spec):
            spec["inferred"] = True
        yield config, spec, envs


def _off_policy_spec(inputs: Inputs, config: TrainConfig) -> Spec:
    """What a run records of its data and its extra loss."""
    spec: Spec = {} if inputs.extra_loss is None else {"extra_loss": True}
    if inputs.data is not None:
        spec["data"] = {"name": inputs.data.name, "steps": inputs.data.steps}
    if spec and not isinstance(config, OffPolicyConfig):
        raise PlayoutError(
            f"{config.algo} takes no {' or '.join(spec)}. Use an algorithm that learns from "
            "replay, such as dqn or sac."
        )
    return spec


@contextlib.contextmanager
def prepared(
    inputs: Inputs,
    config: TrainConfig,
    spec: Spec,
    envs: GymBatch | Copies,
    episodes: list[demos.Demo],
    say: Say,
    fresh: bool,
) -> Iterator[Training]:
    """`fresh` says that there is no checkpoint to restore."""
    if isinstance(envs, Copies):
        with _prepared_agents(inputs, config, spec, envs, say, fresh) as training:
            yield training
        return
    width, own = min(config.envs, MAX_EVALUATION_ENVS), imported_network(inputs.network)
    traits = traits_of(envs, bool(episodes), own is not None)._replace(data="data" in spec)
    with_own_size(envs, {"envs": config.envs})
    if episodes and type(envs) is not GymBatch:
        raise PlayoutError("--demos are played in one gymnasium.Env, not in a batched simulator.")
    if envs.left_out:
        say(f"Left out of the observation, as they are not numbers: {', '.join(envs.left_out)}.")
    with contextlib.ExitStack() as stack:
        others = None
        if config.eval:
            opened = evaluation_environments(
                inputs.env, inputs.eval_env, config, spec, envs, width, not fresh
            )
            others = stack.enter_context(opened)
        factory = others.factory(width) if others else None
        if isinstance(config, OffPolicyConfig) and config.backward_share:
            envs = stack.enter_context(contextlib.closing(_backward(envs, episodes, config)))
        setup = Setup(spec, traits, envs, factory, own, episodes, inputs.ray, say)
        setup = setup._replace(data=inputs.data, extra_loss=imported_loss(inputs.extra_loss))
        source = stack.enter_context(algorithm_named(str(config.algo)).source(config, setup))
        if fresh and config.start_from is not None:
            source.start_from(stored_weights(earlier_run(config.start_from), last=False))
        score = None
        if others is not None:
            score = source.score or (lambda w, seeds: others.playing(source.player(w), seeds))
        advice = None
        if type(envs) is GymBatch and not config.actors:
            advice = SlowSimulator(envs, isinstance(config, PPOConfig))
        yield Training(config.replace(source.chosen_settings()), spec, source, score, advice)


def _backward(envs: GymBatch, episodes: list[demos.Demo], config: OffPolicyConfig) -> GymBatch:
    if not episodes:
        raise PlayoutError("backward_share has no effect without --demos. Leave it out.")
    routes, settings = demos.routes(episodes, envs, config), (envs.frames, envs.shrink)
    return BackwardStarts(
        routes, config.backward_share, envs.make, envs.size, envs.episode_cap, *settings
    )


@contextlib.contextmanager
def _prepared_agents(
    inputs: Inputs, config: TrainConfig, spec: Spec, envs: Copies, say: Say, fresh: bool
) -> Iterator[Training]:
    own, loss = imported_network(inputs.network), imported_loss(inputs.extra_loss)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(multi_agent.open_source(envs, config, spec, own, loss, say))
        if fresh and config.start_from is not None:
            source.start_from(stored_weights(earlier_run(config.start_from), last=False))
        score = None
        if config.eval:
            given = inputs.env, inputs.eval_env
            opened = multi_agent.open_score(envs, given, config, spec, own, not fresh)
            score = stack.enter_context(opened)
        yield Training(config, spec, source, score)


def reopened(
    folder: RunFolder, config: TrainConfig, env: EnvSource | None, size: int
) -> contextlib.AbstractContextManager[GymBatch | Copies]:
    """The environments of a run that is to go on."""
    if "groups" in folder.spec:
        return multi_agent.same_agents(folder, config, env)
    return same_environments(folder, config, env, size)


@contextlib.contextmanager
def resume(
    folder: RunFolder,
    changes: Changes,
    say: Say,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    ray: str | None = None,
    eval_env: EnvSource | None = None,
    extra_loss: OwnLoss | str | None = None,
) -> Iterator[Trainer]:
    check_extra_loss(folder, extra_loss)
    data = logs.kept_log(folder)
    inputs = Inputs(env, same_network(folder, network), ray, eval_env, extra_loss, data)
    env_or_stand_in, changes = no_simulator.resumed(folder, env, changes, data)
    checkpoint, episodes = folder.load_checkpoint(), demos.kept_demos(folder)
    before = config_of(folder)
    config = before.extended(checkpoint, changes)
    if isinstance(before, PPOConfig) and (notice := before.rollout_change(config.actors)):
        say(notice)
    check_ray(ray, config.actors)
    check_eval_env(folder, config, eval_env)
    given = eval_env if config.eval_env else env
    with (
        reopened(folder, config, env_or_stand_in, _local_size(config)) as envs,
        prepared(inputs, config, folder.spec, envs, episodes, say, checkpoint is None) as training,
    ):
        yield training.task(folder, checkpoint, say, source_name(given) if given else None)


def _local_size(config: TrainConfig) -> int:
    return 1 if config.actors else config.envs


KIND = Kind("a run of `train`", "train", ADJUSTABLE, resume, load, evaluate, export, ".onnx")
