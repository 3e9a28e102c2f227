"""Runs of kind `train`: starting one, and what `resume`, `load` and `evaluate` do with it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from playout.envs.adapter import GymBatch
from playout.envs.images import has_low_range_image
from playout.envs.make import (
    EnvSource,
    check_no_import,
    import_user_module,
    is_registered,
    source_name,
    with_render_mode,
)
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.algorithms import algorithm_named
from playout.learning.algorithms.base import Setup, TrainConfig, Traits
from playout.learning.config import ADJUSTABLE
from playout.learning.evaluation import evaluate_policy
from playout.learning.source import Score, Source, streams
from playout.learning.train import demos
from playout.learning.train.defaults import checked_early, own_settings, resolved
from playout.learning.train.environments import (
    environments,
    same_environments,
    spec_of,
    traits_of,
)
from playout.runs.budget import Changes
from playout.runs.config import merge_config
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.settings import Values
from playout.runs.task import Kind, Say
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.learning.networks import OwnNetwork
    from playout.learning.policy import Policy
    from playout.learning.trainer import Trainer

_MAX_EVALUATION_ENVS = 32


class Inputs(NamedTuple):
    """What training needs, and a run does not store."""

    env: EnvSource | None
    network: OwnNetwork | str | None
    ray: str | None


class Training(NamedTuple):
    """Training that is ready to go. All that could be refused has been built, but no folder."""

    config: TrainConfig
    spec: Spec
    source: Source
    score: Score

    def task(self, folder: RunFolder, checkpoint: Tree | None, say: Say) -> Trainer:
        from playout.learning.trainer import Trainer

        subject = f"{self.config.algo} on {self.config.env}"
        return Trainer(folder, self.config, checkpoint, subject, self.source, self.score, say)


def requested(
    inputs: Inputs, settings: Values, file: RunPath | None, out: RunPath | None, has_demos: bool
) -> Values:
    """The user's settings over those of the file. Mistakes are refused before any slow work."""
    given = settings | {"env": None if inputs.env is None else source_name(inputs.env)}
    given = merge_config(file, {name: value for name, value in given.items() if value is not None})
    if not given.get("env"):
        raise PlayoutError("Name an environment, as in: playout train CartPole-v1")
    given, early = checked_early(given)
    if early.steps == 0 and not has_demos:
        raise PlayoutError("steps must be at least 1, unless there are --demos to learn from.")
    check_ray(inputs.ray, early.actors)
    if inputs.env is None:
        check_no_import(early.env, file)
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
        prepared(inputs, config, spec, envs, episodes, say) as training,
        create(out, "train", training.config, spec, episodes) as folder,
    ):
        yield training.task(folder, None, say)


@contextlib.contextmanager
def create(
    out: RunPath | None, kind: str, config: TrainConfig, spec: Spec, episodes: list[demos.Demo]
) -> Iterator[RunFolder]:
    with RunFolder.create(out, config.env.rpartition(":")[2], kind, config, spec) as folder:
        demos.keep_demos(folder, episodes)
        yield folder


@contextlib.contextmanager
def settled(
    inputs: Inputs, given: Values, episodes: int
) -> Iterator[tuple[TrainConfig, Spec, GymBatch]]:
    """The settings with the defaults that suit the environment, the spec, and the environments."""
    (given, early), own = checked_early(given), inputs.network is not None
    shrink = early.encoder == "small" and not own
    with environments(inputs.env or early.env, early, 1, shrink) as envs:
        traits = traits_of(envs, episodes > 0, own)
        config = resolved(given, traits, name_of(envs.spaces["action"])).with_budget(traits.steps)
        shrink = shrink and not has_low_range_image(envs.first.observation_space)
        envs.configure(_local_size(config), config.frames, shrink)
        network = algorithm_named(str(config.algo)).describe_network(config)
        spec = spec_of(envs, config, traits, network) | ({"demos": episodes} if episodes else {})
        yield config, spec, envs


@contextlib.contextmanager
def prepared(
    inputs: Inputs,
    config: TrainConfig,
    spec: Spec,
    envs: GymBatch,
    episodes: list[demos.Demo],
    say: Say,
) -> Iterator[Training]:
    width, own = min(config.envs, _MAX_EVALUATION_ENVS), _imported(inputs.network)
    traits = traits_of(envs, bool(episodes), own is not None)
    setup = Setup(spec, traits, envs, envs.factory(width), own, episodes, inputs.ray, say)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(algorithm_named(str(config.algo)).source(config, setup))
        score = source.score
        if score is None:
            others = stack.enter_context(contextlib.closing(envs.copies(width)))
            score = lambda weights, seeds: others.playing(source.player(weights), seeds)  # noqa: E731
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
) -> Iterator[Trainer]:
    inputs, checkpoint = Inputs(env, same_network(folder, network), ray), folder.load_checkpoint()
    config = config_of(folder).extended(checkpoint, changes)
    check_ray(ray, config.actors)
    with (
        same_environments(folder, config, env, _local_size(config)) as envs,
        prepared(inputs, config, folder.spec, envs, demos.kept_demos(folder), say) as training,
    ):
        yield training.task(folder, checkpoint, say)


def load(
    folder: RunFolder, *, env: EnvSource | None = None, network: OwnNetwork | str | None = None
) -> Policy:
    weights, own = folder.load_policy()["weights"], same_network(folder, network)
    if env is not None:
        with same_environments(folder, config_of(folder), env, 1):
            pass
    from playout.learning.policy import Policy

    # A user's network may draw arrays that are no weights, and so are not stored, from its key.
    first = folder.settings(first=True)
    function = algorithm_named(first["algo"]).function(folder.spec, streams(first["seed"], 0), own)
    return Policy(folder.spec, weights, function)


def evaluate(
    folder: RunFolder,
    seeds: range,
    *,
    env: EnvSource | None = None,
    env_kwargs: Values | str | None = None,
    network: OwnNetwork | str | None = None,
    video: Path | None = None,
    epsilon: float = 0.0,
) -> Evaluation:
    config = config_of(folder)
    if env_kwargs is not None:
        config = config.replace({"env_kwargs": env_kwargs})
    if video is not None and (env or is_registered(config.env)):
        drawing = with_render_mode(env or config.env, config.env_kwargs)
        config = config.replace({"env_kwargs": drawing})
    size = min(config.envs, _MAX_EVALUATION_ENVS, len(seeds))
    with same_environments(folder, config, env, size) as envs:
        return evaluate_policy(folder, load(folder, network=network), envs, seeds, video, epsilon)


def export(
    folder: RunFolder, *, env: EnvSource | None = None, network: OwnNetwork | str | None = None
) -> bytes:
    return load(folder, env=env, network=network).to_onnx()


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
    module, _, name = network.rpartition(":")
    found = getattr(import_user_module(module), name, None) if module else None
    if found is None:
        raise PlayoutError(
            f"There is no network named {network!r}. Give --network module:function, where the "
            "function takes (shape, key) and makes an Equinox module. For images, see --encoder."
        )
    return found


def _local_size(config: TrainConfig) -> int:
    return 1 if config.actors else config.envs


KIND = Kind("a run of `train`", "train", ADJUSTABLE, resume, load, evaluate, export, ".onnx")
