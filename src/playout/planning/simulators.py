"""Opening the simulator for an environment's name, a function, or a simulator object."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeGuard, cast

import gymnasium as gym

from playout.envs.make import EnvSource, env_factory, source_name
from playout.envs.snapshots import is_atari
from playout.errors import PlayoutError
from playout.planning.contract import Simulator
from playout.planning.locomotion import gym_simulator

Source = EnvSource | Simulator
"""A Gymnasium id, `module:name`, a function that makes an environment, or a simulator."""

_EXACT_ATARI: dict[str, object] = {"frameskip": 1, "repeat_action_probability": 0.0}


class Opened(NamedTuple):
    simulator: Simulator
    make: Callable[[], Simulator]  # Makes another, in a worker.
    env_kwargs: dict[str, object]  # What plain Gymnasium needs to play the plan.


def name(source: Source) -> str:
    if _is_simulator(source):
        return f"{type(source).__module__}:{type(source).__qualname__}"
    if isinstance(source, gym.Env):
        raise PlayoutError(
            "Planning needs more than one copy of the environment, so give its id, or a function "
            "that makes it, such as `lambda: MyEnv()`."
        )
    return source_name(cast(EnvSource, source))


@contextlib.contextmanager
def opened(source: Source, kwargs: dict[str, object]) -> Iterator[Opened]:
    name(source)
    if _is_simulator(source):
        if kwargs:
            raise PlayoutError("env_kwargs has no use with a simulator that is already made.")
        yield Opened(source, lambda: cast(Simulator, source), kwargs)
        return
    source = cast(EnvSource, source)
    if isinstance(source, str) and source.startswith("ALE/"):
        kwargs = _EXACT_ATARI | kwargs
    made = env_factory(source, kwargs, simulators=True)()
    if _is_simulator(made):  # As in `playout plan module:function`.
        make = env_factory(source, kwargs, simulators=True)
        yield Opened(made, cast("Callable[[], Simulator]", make), kwargs)
        return
    if isinstance(source, str) and is_atari(made) and made.spec and made.spec.id in source:
        exact = _EXACT_ATARI | kwargs  # An older id, such as ale_py:PongNoFrameskip-v4.
        if exact != kwargs:
            made.close()
            kwargs, made = exact, env_factory(source, exact)()
    make = env_factory(source, kwargs)
    with contextlib.closing(gym_simulator(make, made)) as simulator:
        yield Opened(simulator, functools.partial(gym_simulator, make), kwargs)


def _is_simulator(source: object) -> TypeGuard[Simulator]:
    return hasattr(source, "step") and not isinstance(source, gym.Env | type)
