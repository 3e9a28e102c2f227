"""From what a user names to a simulator."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playout.envs.actions import ActionCodec, describe_actions
from playout.envs.make import env_factory, source_name
from playout.envs.snapshots import is_atari
from playout.envs.spaces import codec_of, name_of, same_shapes
from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.gym_simulator import GymSimulator
from playout.runs.folder import RunFolder, RunPath

_EXACT_ATARI = {"frameskip": 1, "repeat_action_probability": 0.0}


class Opened(NamedTuple):
    simulator: Any
    make: Callable[[], Any]  # Makes another, in a worker.
    env_kwargs: dict[str, Any]  # What plain Gymnasium needs to play the plan.


def name(source: Any) -> str:
    if _is_simulator(source):
        return f"{type(source).__module__}:{type(source).__qualname__}"
    if isinstance(source, gym.Env):
        raise PlayoutError(
            "Planning needs more than one copy of the environment, so give its id, or a function "
            "that makes it, such as `lambda: MyEnv()`."
        )
    return source_name(source)


@contextlib.contextmanager
def opened(source: Any, kwargs: dict[str, Any]) -> Iterator[Opened]:
    name(source)
    if _is_simulator(source):
        if kwargs:
            raise PlayoutError("env_kwargs has no use with a simulator that is already made.")
        yield Opened(source, lambda: source, kwargs)
        return
    if isinstance(source, str) and source.startswith("ALE/"):
        kwargs = _EXACT_ATARI | kwargs
    made = env_factory(source, kwargs, simulators=True)()
    if _is_simulator(made):  # As in `playout plan module:function`.
        yield Opened(made, env_factory(source, kwargs, simulators=True), kwargs)
        return
    if isinstance(source, str) and is_atari(made) and made.spec and made.spec.id in source:
        exact = _EXACT_ATARI | kwargs  # An older id, such as ale_py:PongNoFrameskip-v4.
        if exact != kwargs:
            made.close()
            kwargs, made = exact, env_factory(source, exact)()
    make = env_factory(source, kwargs)
    with contextlib.closing(GymSimulator(make, made)) as simulator:
        yield Opened(simulator, functools.partial(GymSimulator, make), kwargs)


def policy_prior(run: RunPath, simulator: Any, epsilon: float) -> Callable[..., np.ndarray]:
    """A prior that follows a trained policy, but for a share `epsilon` of random actions."""
    from playout.api import gym_runs

    folder = RunFolder(run)
    if folder.kind != "train" or not isinstance(simulator, GymSimulator):
        raise PlayoutError("--prior takes a run of `playout train`, and a Gymnasium environment.")
    spaces = {
        "observation": simulator.observation_spec,
        "action": describe_actions(simulator.action_space),
    }
    for what, space in spaces.items():
        if not same_shapes(space, folder.spec[what]):
            raise PlayoutError(
                f"The planner's {what} space is {name_of(space)}, but {run} was trained with "
                f"{name_of(folder.spec[what])}. Train the prior on the same (on Atari, the RAM)."
            )
    shrinks = any(leaf.shrinks for leaf in codec_of(folder.spec).leaves)
    if shrinks or folder.spec.get("frames", 1) > 1:
        raise PlayoutError(
            f"A walker has one plain observation, and {run} was trained on stacked frames or "
            "shrunken images. Train the prior with --frames 1 and --encoder nature."
        )
    policy, actions = gym_runs.load(folder), Actions(simulator.action_space)
    codec = ActionCodec(folder.spec["action"])

    def prior(observations: np.ndarray, masks: Any, rng: np.random.Generator) -> np.ndarray:
        view = {"observation": observations} | ({} if masks is None else {"mask": masks})
        random = actions.draw(rng, len(observations), masks)
        explores = rng.random(len(random)) < epsilon
        chosen = np.reshape(codec.decode(policy.act_batch(view)), random.shape)
        chosen[explores] = random[explores]
        return chosen.astype(random.dtype)

    return prior


def _is_simulator(source: Any) -> bool:
    return hasattr(source, "step") and not isinstance(source, gym.Env | type)
