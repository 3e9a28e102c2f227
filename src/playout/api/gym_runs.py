"""Runs of kind `train`: from settings and a Gymnasium environment to a trainer or a policy."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from playout.api import demos
from playout.api.config import TrainConfig
from playout.envs.adapter import GymBatch
from playout.envs.make import EnvSource, env_factory, is_registered
from playout.envs.spaces import Spec, name_of, same_shapes
from playout.errors import PlayoutError
from playout.learning.budget import ADJUSTABLE, NOT_STARTED, extended, with_budget
from playout.learning.results import Evaluation, TrainResult
from playout.nets.threads import fit_threads
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.signals import StopRequest
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.dqn import DQN
    from playout.learning.policy import Policy
    from playout.learning.sitting import Sitting

_MAX_EVALUATION_ENVS = 32


def train(
    config: TrainConfig,
    env: EnvSource,
    out: RunPath | None,
    ray: str | None,
    plans: Any,
    stop: StopRequest,
    quiet: bool,
) -> TrainResult:
    episodes = [] if plans is None else demos.read_demos(plans)
    with _environments(env, config, _local_size(config)) as envs:
        if envs.spaces["action"]["type"] != "Discrete":
            raise PlayoutError(
                f"{config.algo} needs a Discrete action space, and {config.env} has "
                f"{name_of(envs.spaces['action'])}. Wrap it so that it offers a list of actions."
            )
        config = with_budget(config)
        spec: Spec = envs.spaces | {"network": _network_spec(config)}
        spec |= {"demos": len(episodes)} if episodes else {}
        name = config.env.rpartition(":")[2]
        with (
            _sitting(config, spec, envs, ray, episodes, stop, quiet) as sitting,
            RunFolder.create(out, name, "train", sitting.config, spec) as run,
        ):
            if episodes:
                demos.keep_demos(run, episodes)
            return sitting.train(run)


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: EnvSource | None,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> TrainResult:
    config = with_budget(run.config(TrainConfig, ADJUSTABLE))
    checkpoint = run.load_checkpoint()
    config = extended(config, checkpoint or NOT_STARTED, changes)
    check_ray(ray, config.actors)
    episodes = demos.kept_demos(run)
    with (
        _same_environments(run, config, env, _local_size(config)) as envs,
        _sitting(config, run.spec, envs, ray, episodes, stop, quiet) as sitting,
    ):
        return sitting.train(run, checkpoint)


def load(run: RunFolder, env: EnvSource | None = None) -> "Policy":
    weights = run.load_policy()["weights"]
    if env is not None:
        with _same_environments(run, run.config(TrainConfig, ADJUSTABLE), env, 1):
            pass
    from playout.learning.policy import Policy

    return Policy(run.spec, weights)


def evaluate(run: RunFolder, seeds: range, env: EnvSource | None, env_kwargs: Any) -> Evaluation:
    config = run.config(TrainConfig, ADJUSTABLE)
    if env_kwargs is not None:
        config = dataclasses.replace(config, env_kwargs=env_kwargs)
    size = min(config.envs, _MAX_EVALUATION_ENVS, len(seeds))
    with _same_environments(run, config, env, size) as envs:
        played = envs.play(load(run).act_batch, seeds)
    assert played is not None
    returns, lengths = played
    mean, spread = float(returns.mean()), float(returns.std())
    return Evaluation(str(run.path), mean, spread, returns.tolist(), lengths.tolist(), seeds.start)


def _network_spec(config: TrainConfig) -> Spec:
    return {
        "type": "mlp",
        "hidden": list(config.hidden),
        "layer_norm": config.layer_norm,
        "dueling": config.dueling,
        "noise": config.noisy_sigma if config.noisy else None,
        "quantiles": config.quantiles if config.algo == "qrdqn" else None,
    }


def _environments(env: EnvSource, config: TrainConfig, size: int) -> contextlib.closing[GymBatch]:
    make = env_factory(env, config.env_kwargs)
    return contextlib.closing(GymBatch(make, size, config.max_episode_steps))


@contextlib.contextmanager
def _same_environments(
    run: RunFolder, config: TrainConfig, env: EnvSource | None, size: int
) -> Iterator[GymBatch]:
    """The run's environments, or the given ones if they have the run's spaces."""
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{run.path} was trained on {config.env}, and opening a run never imports the code "
            "that it names. Give it again: --env module:Id, or env= in Python."
        )
    with _environments(env or config.env, config, size) as envs:
        for name, space in envs.spaces.items():
            if not same_shapes(space, run.spec[name]):
                raise PlayoutError(
                    f"The environment's {name} space is {name_of(space)}, but {run.path} was "
                    f"trained with {name_of(run.spec[name])}. Give the same --env."
                )
        yield envs


def _local_size(config: TrainConfig) -> int:
    return 1 if config.actors else config.envs


def _agent(config: TrainConfig, spec: Spec) -> "DQN":
    from playout.learning import losses
    from playout.learning.dqn import DQN
    from playout.learning.loop import streams
    from playout.learning.policy import build_network

    network = build_network(spec, streams(config.seed, 0))
    extra = losses.imitation if "demos" in spec else None
    return DQN(config, network, spec["action"]["n"], extra_loss=extra)


@contextlib.contextmanager
def _sitting(
    config: TrainConfig,
    spec: Spec,
    envs: GymBatch,
    ray: str | None,
    episodes: list[demos.Demo],
    stop: StopRequest,
    quiet: bool,
) -> Iterator["Sitting"]:
    from playout.learning.apex import ApeX
    from playout.learning.apex_actor import Recipe
    from playout.learning.sitting import Sitting, open_source

    agent, progress = _agent(config, spec), Progress(quiet)
    fit_threads(config.batch_size * sum(w.size for w in agent.q.skeleton.initial.values()))
    width = min(config.envs, _MAX_EVALUATION_ENVS)
    recipe = Recipe(
        functools.partial(_agent, config, spec),
        functools.partial(GymBatch, envs.make, config.envs, envs.episode_cap),
        functools.partial(GymBatch, envs.make, width, envs.episode_cap),
    )
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(
            open_source(agent, envs, recipe, config, ray, progress.say, envs.codec.continuous)
        )
        if episodes:
            source.learner.demonstrate(config, demos.rebuilt(episodes, envs.make, config))
        if isinstance(source, ApeX):
            score = source.score
        else:
            judges = stack.enter_context(contextlib.closing(envs.twin(width)))

            def score(weights: Any, seeds: range, stop: Callable[[], bool]) -> Any:
                return judges.play(functools.partial(agent.act, weights), seeds, stop)

        yield Sitting(f"{config.algo} on {config.env}", config, source, score, stop, progress)
