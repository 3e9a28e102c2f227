"""From what a user names (an id, `module:Id` or a function) to Gymnasium environments."""

import contextlib
import dataclasses
import importlib
import importlib.util
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvCreator, EnvSpec, load_env_creator

from playout.errors import PlayoutError, did_you_mean, require

Env = gym.Env[Any, Any]
EnvSource = str | Callable[..., object]
Info = dict[str, Any]

OLD_GYM = (
    "That is the old Gym interface. Update the environment, or wrap it in Shimmy's "
    "GymV21CompatibilityV0 (pip install shimmy)"
)
_INSTALL_HINTS = {
    "box2d": 'pip install ".[box2d]" in Playout\'s folder, or pip install "gymnasium[box2d]"',
    "mujoco": 'pip install ".[mujoco]" in Playout\'s folder, or pip install "gymnasium[mujoco]"',
}


def source_name(source: EnvSource) -> str:
    """How a run records its environment. A name with a colon is the user's own code."""
    if isinstance(source, str):
        return source
    if not callable(source):
        raise PlayoutError(
            f"env must be a Gymnasium id or a function that makes the environment, not {source!r}. "
            "Training needs several copies, so pass something like `lambda: MyEnv()`."
        )
    named = getattr(source, "func", source)  # functools.partial
    return f"{named.__module__}:{getattr(named, '__qualname__', type(named).__name__)}"


def env_factory(
    source: EnvSource,
    kwargs: Mapping[str, object],
    simulators: bool = False,
    batched: bool = False,
    agents: bool = False,
) -> Callable[[], Env]:
    """A function that makes a new copy of the environment each time it is called.

    With `simulators`, the user's function may make anything that has a `step`. With `batched`, it
    may make a `VectorEnv`, or an environment written in JAX, which is given as a `JaxEnv`. With
    `agents`, it may make a PettingZoo environment, which is given as a parallel one.
    """
    name = source_name(source)
    maker = _resolve(source) if isinstance(source, str) else source

    registry = Registry()

    def make() -> Env:
        registry.restore()
        try:
            env = maker(**kwargs)
        except gym.error.DependencyNotInstalled as error:
            hints = [hint for key, hint in _INSTALL_HINTS.items() if key in str(error).lower()]
            remedy = f"Install it with {hints[0]}." if hints else str(error)
            raise PlayoutError(f"{name} needs a package that is missing. {remedy}") from None
        except Exception as error:
            if not isinstance(source, str):
                raise  # The caller's own function: its traceback is the best message.
            check = " Check --env-kwargs." if kwargs else ""
            raise PlayoutError(f"Cannot make {name}: {_summary(error)}.{check}") from error
        if is_parallel(env):
            if not agents:
                raise PlayoutError(
                    f"{name} is a PettingZoo environment, and this needs one with a single agent."
                )
            return cast(Env, _as_parallel(env, name))
        if isinstance(env, gym.vector.VectorEnv) or _is_jax(env):
            if batched:
                return cast(Env, env if isinstance(env, gym.vector.VectorEnv) else JaxEnv(env))
            if not simulators:
                raise PlayoutError(
                    f"{name} made a batched simulator, and this needs one gymnasium.Env."
                )
        if isinstance(env, gym.Env):
            old = not _takes(env.unwrapped.reset, "seed")
        else:
            old = any(kind.__module__ == "gym.core" for kind in type(env).__mro__)
        if old:
            raise PlayoutError(f"{name} does not have Gymnasium's reset(seed=...). {OLD_GYM}.")
        if not (isinstance(env, gym.Env) or (simulators and hasattr(env, "step"))):
            raise PlayoutError(
                f"{name} made a {type(env).__name__}. It has to make one gymnasium.Env."
            )
        return cast(Env, env)

    return make


class JaxEnv:
    """An environment with gymnax's interface, from itself or from a pair with its parameters."""

    def __init__(self, made: Any) -> None:
        pair = made if isinstance(made, tuple) else (made, getattr(made, "default_params", None))
        self.env, self.params = pair
        self.unwrapped = self  # It has no state, so one that is made twice is still two copies.


def is_parallel(made: object) -> bool:
    """Whether it has PettingZoo's interface. What `env_factory` gives is then a parallel one."""
    derived = any(kind.__module__ == "pettingzoo.utils.env" for kind in type(made).__mro__)
    return derived or (hasattr(made, "possible_agents") and not isinstance(made, gym.Env))


def _as_parallel(env: Any, name: str) -> object:
    if not hasattr(type(env), "agent_iter"):
        return env
    if not getattr(env, "metadata", {}).get("is_parallelizable"):
        raise PlayoutError(
            f"{name} is a game of turns, which PettingZoo cannot convert to a parallel one. "
            "Use `playout solve`, which takes OpenSpiel's games and your own. If its state changes "
            "only once all agents have moved, set is_parallelizable in its metadata."
        )
    conversions = require("pettingzoo.utils.conversions", "A turn-based environment", "pettingzoo")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*does not have a `render_mode`")
        return conversions.aec_to_parallel(env)


def _is_jax(made: object) -> bool:
    """In gymnax's interface, the spaces are methods."""
    env = made[0] if isinstance(made, tuple) and len(made) == 2 else made
    return not isinstance(env, gym.Env) and callable(getattr(env, "action_space", None))


def stored_kwargs(source: EnvSource | None, kwargs: dict[str, object]) -> dict[str, object]:
    """A run's arguments for an environment that is given again, unless it takes none of them."""
    maker = _resolve(source) if isinstance(source, str) else source
    return kwargs if not callable(maker) or any(_takes(maker, name) for name in kwargs) else {}


def _takes(function: Callable[..., object], name: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except TypeError:
        return False
    except ValueError:  # Compiled code has no signature.
        pass
    return True


def with_render_mode(source: EnvSource, kwargs: dict[str, object]) -> dict[str, object]:
    """The arguments with the mode in which the environment draws into arrays, if it takes that."""
    wanted = kwargs | {"render_mode": "rgb_array"}
    with (
        contextlib.suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        contextlib.closing(env_factory(source, wanted, agents=True)()) as env,
    ):
        return wanted if "rgb_array" in env.metadata["render_modes"] else kwargs
    return kwargs


class Registry:
    """Carries the ids that this process has registered to a worker, which never ran that code."""

    def __init__(self, specs: dict[str, bytes] | None = None) -> None:
        self._specs = specs or {}

    def __reduce__(self) -> tuple[object, ...]:
        specs = {}
        for name, spec in list(gym.registry.items()):
            entry = spec.entry_point
            if not str(entry).startswith("gymnasium."):
                with contextlib.suppress(Exception):  # An id that is not needed may not pickle.
                    if isinstance(entry, str) and entry.startswith("__main__:"):
                        creator = cast(EnvCreator, load_env_creator(entry))
                        spec = dataclasses.replace(spec, entry_point=creator)
                    specs[name] = cloudpickle.dumps(spec)
        return Registry, (specs,)

    def restore(self) -> None:
        while self._specs:
            name, data = self._specs.popitem()
            with contextlib.suppress(Exception):
                gym.registry.setdefault(name, cloudpickle.loads(data))


def check_no_import(env: str, config: object) -> None:
    """Refuse an environment that a config file names, if it would run code."""
    if ":" in env:
        raise PlayoutError(
            f"{config} names code to import ({env}), and a file is never trusted with that. "
            "Give the environment yourself, beside --config."
        )


def is_registered(name: str) -> bool:
    """Whether this names an environment without any import of the user's."""
    return ":" not in name and (_is_atari_id(name) or _newest(name) in gym.registry)


def time_limit(env: object) -> int | None:
    """The tightest TimeLimit wrapper's limit. An unregistered class has no spec."""
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)


def classes_of(env: Env) -> list[str]:
    """What identifies a task, whatever its wrappers: its classes, or its Atari game."""
    core = env.unwrapped
    if type(core).__module__ == "ale_py.env":
        return [f"AtariEnv:{vars(core)['_game']}"]
    general = ("gymnasium.core", "gymnasium.utils.ezpickle", "abc", "typing", "builtins")
    return [kind.__name__ for kind in type(core).__mro__ if kind.__module__ not in general]


def _is_atari_id(env_id: str) -> bool:
    """Such an id is registered by importing ale_py."""
    if re.fullmatch(r"ALE/.*|\w+NoFrameskip-v[04]", env_id):
        return True
    spec = gym.registry.get(env_id) or _atari_registry(env_id).get(env_id)
    return spec is not None and str(spec.entry_point).startswith("ale_py.")


def _atari_registry(env_id: str) -> Mapping[str, EnvSpec]:
    """The registry with ALE's games in it, if this id has the form of one and ALE is installed."""
    if re.fullmatch(r"\w+-v[045]", env_id) and importlib.util.find_spec("ale_py"):
        importlib.import_module("ale_py")
        return gym.registry
    return {}


def _remedy(env_id: str) -> str:
    """For an id that is not registered."""
    game = re.sub(r"(Deterministic)?-v[045]$", "", env_id)
    if f"ALE/{game}-v5" in _atari_registry(env_id):
        return f" Did you mean ALE/{game}-v5?"
    remedy = did_you_mean(env_id, gym.registry) or (
        " For your own, write module:Id, where importing the module registers Id."
    )
    if game != env_id and not importlib.util.find_spec("ale_py"):
        remedy += ' An Atari game needs pip install ".[atari]" in Playout\'s folder.'
    return remedy


def _newest(env_id: str) -> str:
    """An id without a version stands for the newest."""
    versions = [spec for spec in gym.registry.values() if spec.id.rpartition("-v")[0] == env_id]
    if env_id in gym.registry or not versions:
        return env_id
    return max(versions, key=lambda spec: spec.version or 0).id


def _resolve(source: str) -> Callable[..., object]:
    module_name, _, env_id = source.rpartition(":")
    module = import_user_module(module_name) if module_name else None
    if _is_atari_id(env_id):
        try:
            ale = importlib.import_module("ale_py")
            ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # It would print a banner.
        except ImportError:
            raise PlayoutError(
                f'{env_id} needs Atari: pip install ".[atari]" in Playout\'s folder, or '
                "pip install ale-py."
            ) from None
    if env_id not in gym.registry and callable(function := getattr(module, env_id, None)):
        return function
    env_id = _newest(env_id)
    if env_id not in gym.registry:
        raise PlayoutError(f"There is no environment named {env_id!r}.{_remedy(env_id)}")

    def make(**kwargs: Any) -> Env:
        # The adapter checks every step itself, and accepts more than Gymnasium's checker does.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*(is out of date|Overriding environment)")
            return gym.make(env_id, **{"disable_env_checker": True, **kwargs})

    return make


def import_user_module(name: str) -> ModuleType:
    """A module that the user has named."""
    here = str(Path.cwd())
    if here not in sys.path:  # `python` looks here, but an installed command does not.
        sys.path.append(here)
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in ("pettingzoo", "mpe2"):
            require(error.name, name, "pettingzoo")
        raise PlayoutError(
            f"Cannot import {name!r}: {_summary(error)}. "
            "In module:Id, the module must be installed or lie in the current folder."
        ) from error


def user_object(source: str) -> Any:
    """Whatever `module:name` stands for, or None."""
    module, _, name = source.rpartition(":")
    return getattr(import_user_module(module), name, None) if module else None


def _summary(error: Exception) -> str:
    text = str(error).partition(" was raised from the environment creator")[0]
    return f"{type(error).__name__}: {text}".rstrip(".")
