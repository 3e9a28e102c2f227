"""From the settings of `train` to its environments, its spec and its agent."""

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from playout.api.config import TrainConfig
from playout.api.train_defaults import Traits
from playout.envs.adapter import GymBatch
from playout.envs.make import EnvSource, env_factory, import_user_module
from playout.envs.snapshots import has_standard_wrappers, is_atari
from playout.envs.spaces import Spec
from playout.errors import PlayoutError

if TYPE_CHECKING:
    from playout.learning.agent import Agent


def environments(
    env: EnvSource, config: TrainConfig, size: int, shrink: bool
) -> contextlib.closing[GymBatch]:
    make = functools.partial(_prepared, env_factory(env, config.env_kwargs), config)
    return contextlib.closing(GymBatch(make, size, config.max_episode_steps, config.frames, shrink))


def shrinks(config: TrainConfig, own_network: bool) -> bool:
    """Whether images are averaged down before they are stored. That is part of `small`."""
    return config.encoder == "small" and not own_network


def traits_of(envs: GymBatch, demos: bool, own_network: bool) -> Traits:
    images = any(leaf.image for leaf in envs.codec.leaves)
    atari = type(envs.first).__module__ == "playout.envs.atari"
    numbers = envs.codec.width + envs.actions.size
    return Traits(envs.actions.continuous, images, atari, demos, own_network, numbers)


def spec_of(envs: GymBatch, config: TrainConfig, traits: Traits) -> Spec:
    """What a stored run knows of its spaces, its preprocessing and its network."""
    network: Spec = {
        "type": "mlp",
        "hidden": list(config.hidden),
        "layer_norm": config.layer_norm,
        "standardised": config.normalize_observations,
        "encoder": "own" if traits.own_network else config.encoder if traits.images else "flat",
    }
    if traits.box:
        network["temperature"] = config.temperature if config.algo == "sac" else None
    else:
        network["dueling"] = config.dueling
        network["noise"] = config.noisy_sigma if config.noisy else None
        network["quantiles"] = config.quantiles if config.algo == "qrdqn" else None
    preprocessing = {"frames": config.frames, "shrink": envs.shrink, "atari": traits.atari}
    return envs.spaces | preprocessing | {"network": network}


def own_network(network: Any) -> Any:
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


def build_agent(config: TrainConfig, spec: Spec, own: Any) -> "Agent":
    from playout.learning.loop import streams
    from playout.learning.networks import build_network, multiplications
    from playout.nets.threads import fit_threads

    network = build_network(spec, streams(config.seed, 0), own)
    fit_threads(config.batch_size * multiplications(network))
    sparse = config.sparsity > 0
    if config.algo in ("sac", "td3"):
        from playout.learning.actor_critic import ActorCritic
        from playout.learning.sac import SAC
        from playout.learning.td3 import TD3

        rule = SAC(config) if config.algo == "sac" else TD3(config)
        return ActorCritic(config, network, rule, sparse=sparse)

    from playout.learning.dqn import DQN
    from playout.learning.losses import imitation

    extra = imitation if "demos" in spec else None
    return DQN(config, network, spec["action"]["n"], extra_loss=extra, sparse=sparse)


def _prepared(make: Callable[[], Any], config: TrainConfig) -> gym.Env[Any, Any]:
    """The environment, with the standard preprocessing if it is a bare Atari game's screen."""
    env = make()
    if not (is_atari(env) and has_standard_wrappers(env)):
        return env
    if len(env.observation_space.shape) < 2 or env.unwrapped.continuous:
        return env

    from playout.envs.atari import AtariPixels

    return AtariPixels(env, config.frame_skip, config.noops, config.idle_frames)
