"""From the settings of `train` to its environments, and to what a run stores about them."""

import contextlib
import functools
from collections.abc import Callable, Iterator

from playout.envs.adapter import GymBatch
from playout.envs.make import Env, EnvSource, env_factory, is_registered
from playout.envs.snapshots import has_standard_wrappers, is_atari
from playout.envs.spaces import Spec, name_of, same_shapes
from playout.errors import PlayoutError
from playout.learning.algorithms.base import TrainConfig, Traits
from playout.runs.folder import RunFolder


def environments(
    env: EnvSource, config: TrainConfig, size: int, shrink: bool
) -> contextlib.closing[GymBatch]:
    """With `shrink`, images are averaged down before they are stored."""
    make = functools.partial(_preprocessed, env_factory(env, config.env_kwargs), config)
    return contextlib.closing(GymBatch(make, size, config.max_episode_steps, config.frames, shrink))


@contextlib.contextmanager
def same_environments(
    folder: RunFolder, config: TrainConfig, env: EnvSource | None, size: int
) -> Iterator[GymBatch]:
    """The run's environments, or the given ones if they have the run's spaces."""
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{folder.path} was trained on {config.env}, and opening a run never imports the code "
            "that it names. Give it again: --env module:Id, or env= in Python."
        )
    with environments(env or config.env, config, size, folder.spec.get("shrink", False)) as envs:
        for name, space in envs.spaces.items():
            if not same_shapes(space, folder.spec[name]):
                raise PlayoutError(
                    f"The environment's {name} space is {name_of(space)}, but {folder.path} was "
                    f"trained with {name_of(folder.spec[name])}. Give the same --env."
                )
        yield envs


def traits_of(envs: GymBatch, demos: bool, own_network: bool) -> Traits:
    images = any(leaf.image for leaf in envs.codec.leaves)
    atari = type(envs.first).__module__ == "playout.envs.atari"
    numbers = envs.codec.width + envs.actions.size
    return Traits(envs.spaces["action"]["type"], images, atari, demos, own_network, numbers)


def spec_of(envs: GymBatch, config: TrainConfig, traits: Traits, own: Spec) -> Spec:
    """The spaces, the preprocessing and the network. `own` is the algorithm's part of the last."""
    network = {
        "type": "mlp",
        "hidden": list(config.hidden),
        "layer_norm": config.layer_norm,
        "standardised": config.normalize_observations,
        "encoder": "own" if traits.own_network else config.encoder if traits.images else "flat",
    }
    preprocessing = {"frames": config.frames, "shrink": envs.shrink, "atari": traits.atari}
    return envs.spaces | preprocessing | {"network": network | own}


def _preprocessed(make: Callable[[], Env], config: TrainConfig) -> Env:
    """The environment, with the standard preprocessing if it is a bare Atari game's screen."""
    env = make()
    if not (is_atari(env) and has_standard_wrappers(env)):
        return env
    if len(env.observation_space.shape or ()) < 2 or env.get_wrapper_attr("continuous"):
        return env

    from playout.envs.atari import AtariPixels

    return AtariPixels(env, config.frame_skip, config.noops, config.idle_frames)
