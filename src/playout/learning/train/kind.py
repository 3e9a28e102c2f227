"""Runs of kind `train`: starting one, and what `resume`, `load` and `evaluate` do with it."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from playout.envs.adapter import GymBatch
from playout.envs.images import has_low_range_image
from playout.envs.make import (
    EnvSource,
    check_no_import,
    import_user_module,
    is_registered,
    source_name,
    stored_kwargs,
    with_render_mode,
)
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError, warn
from playout.learning.algorithms import algorithm_named
from playout.learning.algorithms.base import Setup, TrainConfig, Traits
from playout.learning.algorithms.off_policy import OffPolicyConfig
from playout.learning.config import ADJUSTABLE
from playout.learning.evaluation import evaluate_policy
from playout.learning.source import Score, Source, streams
from playout.learning.train import demos, logs, no_simulator
from playout.learning.train.defaults import checked_early, own_settings, resolved
from playout.learning.train.environments import (
    environments,
    evaluation_environments,
    same_environments,
    spec_of,
    traits_of,
    with_own_size,
)
from playout.learning.train.fine_tuning import earlier_run, inherited
from playout.runs.budget import Changes
from playout.runs.config import merge_config
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.settings import Values
from playout.runs.task import Kind, Say
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork
    from playout.learning.policy import Policy
    from playout.learning.trainer import Trainer
    from playout.nets.weights import Weights

_MAX_EVALUATION_ENVS = 32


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

    def task(
        self, folder: RunFolder, checkpoint: Tree | None, say: Say, scored_on: str | None = None
    ) -> Trainer:
        from playout.learning.trainer import Trainer

        subject = f"{self.config.algo} on {self.config.env or self.spec['data']['name']}"
        return Trainer(
            folder, self.config, checkpoint, subject, self.source, self.score, say, scored_on
        )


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
    episodes = [] if plans is None else demos.read_demos(plans)
    with (
        settled(inputs, given, len(episodes)) as (config, spec, envs),
        prepared(inputs, config, spec, envs, episodes, say, fresh=True) as training,
        create(out, "train", training.config, spec, episodes, inputs.data) as folder,
    ):
        if not config.env:
            say(no_simulator.notice(spec))
        yield training.task(folder, None, say)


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
) -> Iterator[tuple[TrainConfig, Spec, GymBatch]]:
    """The settings with the defaults that suit the environment, the spec, and the environments."""
    (given, early), own = checked_early(given), inputs.network is not None
    earlier = None if early.start_from is None else earlier_run(early.start_from)
    shrink = earlier.spec.get("shrink", False) if earlier else early.encoder == "small" and not own
    env = inputs.env or early.env or no_simulator.stand_in(inputs.data, earlier)
    like = earlier.spec if earlier else None
    with environments(env, early, 1, shrink, batched=True, like=like) as envs:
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
    envs: GymBatch,
    episodes: list[demos.Demo],
    say: Say,
    fresh: bool,
) -> Iterator[Training]:
    """`fresh` says that there is no checkpoint to restore."""
    width, own = min(config.envs, _MAX_EVALUATION_ENVS), _imported(inputs.network)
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
        setup = Setup(spec, traits, envs, factory, own, episodes, inputs.ray, say)
        setup = setup._replace(data=inputs.data, extra_loss=_imported_loss(inputs.extra_loss))
        source = stack.enter_context(algorithm_named(str(config.algo)).source(config, setup))
        if fresh and config.start_from is not None:
            source.start_from(_weights(earlier_run(config.start_from), last=False))
        score = None
        if others is not None:
            score = source.score or (lambda w, seeds: others.playing(source.player(w), seeds))
        yield Training(config.replace(source.chosen_settings()), spec, source, score)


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
    config = config_of(folder).extended(checkpoint, changes)
    check_ray(ray, config.actors)
    check_eval_env(folder, config, eval_env)
    given = eval_env if config.eval_env else env
    with (
        same_environments(folder, config, env_or_stand_in, _local_size(config)) as envs,
        prepared(inputs, config, folder.spec, envs, episodes, say, checkpoint is None) as training,
    ):
        yield training.task(folder, checkpoint, say, source_name(given) if given else None)


def check_eval_env(folder: RunFolder, config: TrainConfig, eval_env: EnvSource | None) -> None:
    if eval_env is None and config.eval_env and not is_registered(config.eval_env):
        raise PlayoutError(
            f"{folder.path} is evaluated on {config.eval_env}, and opening a run never imports the "
            "code that it names. Give it again: --eval-env module:Id, or eval_env= in Python."
        )
    if eval_env is not None and config.eval_env is None:
        raise PlayoutError(
            f"{folder.path} has no evaluation environment of its own. Leave out --eval-env, or "
            "train a new run with --start-from."
        )


def check_extra_loss(folder: RunFolder, extra_loss: OwnLoss | str | None) -> None:
    if extra_loss is None and "extra_loss" in folder.spec:
        raise PlayoutError(
            f"{folder.path} was trained with an extra loss, and a run stores no code. Give it "
            "again: --extra-loss module:function, or extra_loss= in Python."
        )
    if extra_loss is not None and "extra_loss" not in folder.spec:
        raise PlayoutError(
            f"{folder.path} was trained with no extra loss. Leave it out, or train a new run with "
            "--start-from."
        )


def load(
    folder: RunFolder,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    last: bool = False,
) -> Policy:
    weights, own = _weights(folder, last), same_network(folder, network)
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


def _weights(folder: RunFolder, last: bool) -> Weights:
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
    opened = functools.partial(same_environments, folder, config, env, stored=False)
    policy = functools.partial(load, folder, network=network, last=last)
    size = envs or min(config.envs, _MAX_EVALUATION_ENVS)
    return evaluate_policy(folder, policy, opened, size, seeds, video, epsilon)


def export(
    folder: RunFolder,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    last: bool = False,
) -> bytes:
    return load(folder, env=env, network=network, last=last).to_onnx()


def config_of(folder: RunFolder) -> TrainConfig:
    settings = algorithm_named(folder.settings(first=True)["algo"]).settings
    config = folder.config(settings, ADJUSTABLE, own_settings)
    return config.with_budget(Traits(atari=folder.spec.get("atari", False)).steps)


def same_network(folder: RunFolder, network: OwnNetwork | str | None) -> OwnNetwork | None:
    """The user's network, which has to be given if and only if the run was trained with one."""
    needed = folder.spec["network"].get("encoder") == "own"
    if needed and network is None:
        raise PlayoutError(
            f"{folder.path} was trained with a network of your own, and opening a run never "
            "imports code. Give it again: --network module:function, or network= in Python."
        )
    if network is not None and not needed:
        raise PlayoutError(
            f"{folder.path} was trained with a built-in network. Leave out --network."
        )
    return _imported(network)


def _imported(network: OwnNetwork | str | None) -> OwnNetwork | None:
    """The user's network, or the function that makes it, which `module:name` may stand for."""
    if not isinstance(network, str):
        return network
    if (found := _named(network)) is None:
        raise PlayoutError(
            f"There is no network named {network!r}. Give --network module:function, where the "
            "function takes (shape, key) and makes an Equinox module. For images, see --encoder."
        )
    return found


def _imported_loss(loss: OwnLoss | str | None) -> OwnLoss | None:
    found = _named(loss) if isinstance(loss, str) else loss
    if loss is not None and not callable(found):
        raise PlayoutError(
            "extra_loss must be a function of (network, batch), or name one as module:function, "
            f"and {loss!r} does not."
        )
    return found


def _named(source: str) -> Any:
    """Whatever `module:name` stands for, or None."""
    module, _, name = source.rpartition(":")
    return getattr(import_user_module(module), name, None) if module else None


def _local_size(config: TrainConfig) -> int:
    return 1 if config.actors else config.envs


KIND = Kind("a run of `train`", "train", ADJUSTABLE, resume, load, evaluate, export, ".onnx")
