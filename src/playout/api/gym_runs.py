"""Runs of kind `train`: from settings and a Gymnasium environment to a trainer or a policy."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from playout.api import demos
from playout.api.config import TrainConfig
from playout.api.evaluating import evaluate_policy
from playout.api.gym_setup import (
    build_agent,
    environments,
    own_network,
    shrinks,
    spec_of,
    traits_of,
)
from playout.api.train_defaults import Traits, check_algorithm, provisional, resolved
from playout.envs.adapter import GymBatch
from playout.envs.images import has_low_range_image
from playout.envs.make import EnvSource, is_registered, with_render_mode
from playout.envs.spaces import Spec, name_of, same_shapes
from playout.errors import PlayoutError
from playout.learning.budget import ADJUSTABLE, NOT_STARTED, extended, with_budget
from playout.learning.results import TrainResult
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.results import Evaluation
from playout.runs.signals import StopRequest
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.policy import Policy
    from playout.learning.sitting import Sitting

_MAX_EVALUATION_ENVS = 32


class Job(NamedTuple):
    """What a sitting needs, and a run does not store."""

    env: EnvSource | None
    network: Any
    ray: str | None
    stop: StopRequest
    quiet: bool


def train(job: Job, given: dict[str, Any], out: RunPath | None, plans: Any) -> TrainResult:
    """`given` are the user's own settings."""
    episodes = [] if plans is None else demos.read_demos(plans)
    with (
        settled(job, given, len(episodes)) as (config, spec, envs),
        sitting(job, config, spec, envs, episodes) as ready,
        RunFolder.create(out, config.env.rpartition(":")[2], "train", ready.config, spec) as run,
    ):
        if episodes:
            demos.keep_demos(run, episodes)
        return ready.train(run)


@contextlib.contextmanager
def settled(
    job: Job, given: dict[str, Any], episodes: int
) -> Iterator[tuple[TrainConfig, Spec, GymBatch]]:
    """The settings with the defaults that suit the environment, the spec, and the environments."""
    early, own = provisional(given), job.network is not None
    with environments(job.env or early.env, early, 1, shrinks(early, own)) as envs:
        traits = traits_of(envs, episodes > 0, own)
        config = with_budget(resolved(given, traits), traits.steps)
        check_algorithm(config, traits, name_of(envs.spaces["action"]))
        shrink = envs.shrink and not has_low_range_image(envs.first.observation_space)
        envs.configure(_local_size(config), config.frames, shrink)
        yield (
            config,
            spec_of(envs, config, traits) | ({"demos": episodes} if episodes else {}),
            envs,
        )


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: EnvSource | None,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> TrainResult:
    job = Job(env, _same_network(run, changes.pop("network", None)), ray, stop, quiet)
    usual = Traits(atari=run.spec.get("atari", False)).steps
    config = with_budget(run.config(TrainConfig, ADJUSTABLE), usual)
    checkpoint = run.load_checkpoint()
    config = extended(config, checkpoint or NOT_STARTED, changes)
    check_ray(ray, config.actors)
    episodes = demos.kept_demos(run)
    with (
        _same_environments(run, config, env, _local_size(config)) as envs,
        sitting(job, config, run.spec, envs, episodes) as ready,
    ):
        return ready.train(run, checkpoint)


def load(run: RunFolder, env: EnvSource | None = None, network: Any = None) -> "Policy":
    weights, own = run.load_policy()["weights"], _same_network(run, network)
    if env is not None:
        with _same_environments(run, run.config(TrainConfig, ADJUSTABLE), env, 1):
            pass
    from playout.learning.loop import streams
    from playout.learning.networks import build_network, function_of
    from playout.learning.policy import Policy

    # A user's network may draw arrays that are no weights, and so are not stored, from its key.
    seed = 0 if own is None else run.config(TrainConfig, ADJUSTABLE).seed
    function = function_of(build_network(run.spec, streams(seed, 0), own))
    return Policy(run.spec, weights, function)


def evaluate(
    run: RunFolder,
    seeds: range,
    env: EnvSource | None,
    env_kwargs: Any,
    network: Any = None,
    **options: Any,
) -> Evaluation:
    config = run.config(TrainConfig, ADJUSTABLE)
    if env_kwargs is not None:
        config = dataclasses.replace(config, env_kwargs=env_kwargs)
    if "video" in options and (env or is_registered(config.env)):
        drawing = with_render_mode(env or config.env, config.env_kwargs)
        config = dataclasses.replace(config, env_kwargs=drawing)
    size = min(config.envs, _MAX_EVALUATION_ENVS, len(seeds))
    with _same_environments(run, config, env, size) as envs:
        return evaluate_policy(run, load(run, network=network), envs, seeds, **options)


def check_code(run: RunFolder, config: TrainConfig, job: Job) -> None:
    """Refuse a job that lacks the user's own code, or whose environment is another."""
    _same_network(run, job.network)
    with _same_environments(run, config, job.env, 1):
        pass


def _same_network(run: RunFolder, network: Any) -> Any:
    needed = run.spec["network"].get("encoder") == "own"
    if needed and network is None:
        raise PlayoutError(
            f"{run.path} was trained with a network of your own, and opening a run never imports "
            "code. Give it again: --network module:function, or network= in Python."
        )
    if network is not None and not needed:
        raise PlayoutError(f"{run.path} was trained with a built-in network. Leave out --network.")
    return own_network(network)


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
    with environments(env or config.env, config, size, run.spec.get("shrink", False)) as envs:
        for name, space in envs.spaces.items():
            if not same_shapes(space, run.spec[name]):
                raise PlayoutError(
                    f"The environment's {name} space is {name_of(space)}, but {run.path} was "
                    f"trained with {name_of(run.spec[name])}. Give the same --env."
                )
        yield envs


def _local_size(config: TrainConfig) -> int:
    return 1 if config.actors else config.envs


@contextlib.contextmanager
def sitting(
    job: Job, config: TrainConfig, spec: Spec, envs: GymBatch, episodes: list[demos.Demo]
) -> Iterator["Sitting"]:
    from playout.learning.apex import ApeX
    from playout.learning.apex_actor import Recipe
    from playout.learning.networks import scaling_groups
    from playout.learning.sitting import Sitting, open_source

    width = min(config.envs, _MAX_EVALUATION_ENVS)
    recipe = Recipe(
        functools.partial(build_agent, config, spec, own_network(job.network)),
        envs.factory(config.envs),
        envs.factory(width),
    )
    agent, progress = recipe.agent(), Progress(job.quiet)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(
            open_source(agent, envs, recipe, config, job.ray, progress.say, scaling_groups(spec))
        )
        if episodes:
            source.learner.demonstrate(config, demos.rebuilt(episodes, envs, config))
        if isinstance(source, ApeX):
            score = source.score
        else:
            judges = stack.enter_context(contextlib.closing(envs.copies(width)))

            def score(weights: Any, seeds: range, stop: Callable[[], bool]) -> Any:
                return judges.play(functools.partial(agent.act, weights), seeds, stop)

        title = f"{config.algo} on {config.env}"
        usual = resolved({}, traits_of(envs, bool(episodes), job.network is not None))
        yield Sitting(title, config, source, score, job.stop, progress, usual)
