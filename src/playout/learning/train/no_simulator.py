"""Runs that have data and no environment: their spaces, and what stands in for the simulator."""

import functools
from collections.abc import Callable
from typing import NoReturn, SupportsFloat, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike

from playout.envs.actions import Action, ActionCodec, describe_actions
from playout.envs.make import Env, EnvSource, Info
from playout.envs.spaces import Observation, Spec, describe_observations, name_of
from playout.errors import PlayoutError, warn
from playout.learning.train.logs import MASKS, Log
from playout.runs.budget import Changes
from playout.runs.folder import RunFolder
from playout.runs.settings import Values

_NEED_A_SIMULATOR = ("steps", "actors", "stop_at", "her", "env_kwargs", "eval", "eval_env")
_MAX_ACTIONS = 100_000


def without_simulator(given: Values) -> Values:
    """The settings of such a run. Those that would need a simulator are refused."""
    for name in _NEED_A_SIMULATOR:
        if given.get(name):
            raise PlayoutError(
                f"--{name.replace('_', '-')} needs a simulator, and there is only --data. "
                "Name the environment too, or leave that out."
            )
    return given | {"steps": 0, "eval": False}


def notice(spec: Spec) -> str:
    return (
        f"From the data, observations are {name_of(spec['observation'])} and actions are "
        f"{name_of(spec['action'])}. With no simulator, the policy will be unevaluated."
    )


def resumed(
    folder: RunFolder, env: EnvSource | None, changes: Changes, log: Log | None
) -> tuple[EnvSource | None, Changes]:
    """The environment and the changes for a resume. Without a simulator, no step is added."""
    stored = folder.settings()
    if env is not None or stored["env"] or stored["steps"] != 0:
        return env, changes
    without_simulator(dict(changes))
    return stand_in(log), {**changes, "steps": 0}


def stand_in(log: Log | None, earlier: RunFolder | None = None) -> Callable[..., Env]:
    """Makes an environment that cannot be stepped, with the spaces of the data or of `earlier`."""
    assert log is not None
    if (known := earlier.spec if earlier else log.spaces) is None:
        observation, action = _observation_space(log), _action_space(log)
    else:
        observation, action = space_of(known["observation"]), space_of(known["action"])
    return functools.partial(_SpacesOnly, observation, action, bool(log.parts(MASKS[0])))


def space_of(spec: Spec) -> spaces.Space[Observation]:
    """A space with this description."""
    match spec["type"]:
        case "Dict":
            return spaces.Dict([(key, space_of(item)) for key, item in spec["items"]])
        case "Tuple":
            return spaces.Tuple(space_of(item) for _, item in spec["items"])
        case "Discrete":
            return spaces.Discrete(spec["n"], start=spec["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(spec["n"], start=spec["start"])
        case "MultiBinary":
            return spaces.MultiBinary(spec["shape"])
    if "low" not in spec:
        return _unbounded(tuple(spec["shape"]), spec["dtype"])
    low, high = (
        np.array(spec[end], spec["dtype"]).reshape(spec["shape"]) for end in ("low", "high")
    )
    return spaces.Box(low, high, dtype=spec["dtype"])


class _SpacesOnly(gym.Env[Observation, Action]):
    def __init__(
        self, observation: spaces.Space[Observation], action: spaces.Space[Action], masked: bool
    ) -> None:
        self.observation_space, self.action_space, self._masked = observation, action, masked

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        self.observation_space.seed(0)
        counts = ActionCodec(describe_actions(self.action_space)).options
        mask = np.ones(sum(counts), bool) if self._masked else None
        return self.observation_space.sample(), {"action_mask": mask}

    def step(self, action: Action) -> NoReturn:
        raise PlayoutError("This run has no simulator. Give it one with --env.")


class Narrowed(gym.Wrapper[Observation, Action, Observation, Action]):
    """An environment with a run's spaces, where data of its own could have given those.

    Data seldom reaches the very bounds of a Box, and does not say whether integers are categories.
    """

    _kept: slice | None = None  # Of the environment's masks.

    def __init__(self, env: Env, spec: Spec) -> None:
        super().__init__(env)
        seen = describe_observations(env.observation_space)[0]
        if _shapes(seen) == _shapes(spec["observation"]) and not _more_values(
            seen, spec["observation"]
        ):
            self.observation_space = space_of(spec["observation"])
        ours, theirs = spec["action"], describe_actions(env.action_space)
        narrower = False
        if ours["type"] == theirs["type"] == "Discrete":
            first = ours["start"] - theirs["start"]
            if 0 <= first <= theirs["n"] - ours["n"]:
                self.action_space, self._kept = space_of(ours), slice(first, first + ours["n"])
                narrower = ours["n"] < theirs["n"]
        elif ours["type"] == theirs["type"] == "Box" and len(ours["low"]) == len(theirs["low"]):
            low, high = (np.float32(theirs[end]) for end in ("low", "high"))
            if (low <= np.float32(ours["low"])).all() and (np.float32(ours["high"]) <= high).all():
                self.action_space = space_of(ours)
                narrower = bool((np.subtract(ours["high"], ours["low"]) < 0.9 * (high - low)).any())
        if narrower:
            warn(
                f"The policy keeps to the actions of its data, {name_of(ours)}, though the "
                f"environment has {name_of(theirs)}. To use them all, train on the data again, and "
                "name the environment."
            )

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._masked(info)

    def step(self, action: Action) -> tuple[Observation, SupportsFloat, bool, bool, Info]:
        if isinstance(space := self.env.action_space, spaces.Box):
            action = action.astype(space.dtype).reshape(space.shape)
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._masked(info)

    def _masked(self, info: Info) -> Info:
        mask = info.get("action_mask")
        if mask is None or self._kept is None:
            return info
        return info | {"action_mask": np.ravel(mask)[self._kept]}


def _more_values(found: Spec, known: Spec) -> bool:
    """Whether a Discrete part of a space has values that the one of the same shape lacks."""
    if "items" in found:
        parts = {str(key): item for key, item in known["items"]}
        return any(_more_values(item, parts[str(key)]) for key, item in found["items"])
    both = found["type"] == known["type"] == "Discrete"
    return both and found["start"] + found["n"] > known["start"] + known["n"]


def _shapes(spec: Spec) -> object:
    """What arrays of a space's values show of it."""
    if "items" in spec:
        return {str(key): _shapes(item) for key, item in spec["items"]}
    return [n for n in spec.get("shape", np.shape(spec.get("n", 0))) if n != 1]


def _observation_space(log: Log) -> spaces.Space[Observation]:
    """One integer a row is Discrete, and anything else is a Box."""
    following, tree = log.parts("next_observations"), dict[str, spaces.Space[Observation]]()
    for key, array in log.parts("observations").items():
        if array.ndim == 1 and array.dtype.kind != "f":
            tree[key] = _discrete(array, following.get(key, array))
        else:
            dtype = np.uint8 if array.dtype == np.uint8 else np.float32
            tree[key] = _unbounded(array.shape[1:], dtype)
    return _nested(tree)


def _nested(tree: dict[str, spaces.Space[Observation]]) -> spaces.Space[Observation]:
    """From spaces by their paths, such as "/arm/angle". Parts numbered from 0 are a Tuple's."""
    if "" in tree:
        return tree[""]
    parts: dict[str, dict[str, spaces.Space[Observation]]] = {}
    for path, space in tree.items():
        key, slash, rest = path[1:].partition("/")
        parts.setdefault(key, {})[slash + rest] = space
    if parts.keys() == set(map(str, range(len(parts)))):
        return spaces.Tuple(_nested(parts[str(index)]) for index in range(len(parts)))
    return spaces.Dict({key: _nested(part) for key, part in parts.items()})


def _action_space(log: Log) -> spaces.Space[Action]:
    """Integers are discrete, and floats are a Box that reaches as far as they do."""
    tree: dict[str, spaces.Space[Action]] = {}
    for key, array in log.parts("actions").items():
        rows = array.reshape(log.steps, -1)
        if array.dtype.kind == "f":
            if (rows == np.rint(rows)).all():
                raise PlayoutError(
                    f"In {log.name}, actions{key} are whole numbers saved as floats, and do not "
                    "show which space they are from. Save discrete actions as integers, or name "
                    "the environment, with --steps 0."
                )
            rows = (array if array.ndim > 1 else rows).astype(np.float32)
            tree[key] = spaces.Box(rows.min(axis=0), rows.max(axis=0))
            continue
        ranges = [_discrete(column) for column in rows.T]
        counts, starts = [int(r.n) for r in ranges], [int(r.start) for r in ranges]
        if sum(counts) > _MAX_ACTIONS:
            raise PlayoutError(
                f"In {log.name}, actions{key} span {sum(counts):,} integers, and the limit is "
                f"{_MAX_ACTIONS:,}. Number them from 0."
            )
        if len(ranges) > 1:
            if not key and MASKS[0] in log.arrays and log.arrays[MASKS[0]][0].size != sum(counts):
                raise PlayoutError(
                    f"In {log.name}, the masks have options that no action takes, so the action "
                    "space cannot be inferred. Name the environment, with --steps 0."
                )
            tree[key] = spaces.MultiDiscrete(counts, start=starts)
        elif not key and MASKS[0] in log.arrays:  # A mask also shows actions that were not taken.
            tree[key] = spaces.Discrete(log.arrays[MASKS[0]][0].size, start=starts[0])
        else:
            tree[key] = ranges[0]
    return _nested(tree)


def _discrete(*arrays: np.ndarray) -> spaces.Discrete:
    low = min(0, *(int(array.min()) for array in arrays))
    return spaces.Discrete(max(int(array.max()) for array in arrays) - low + 1, start=low)


def _unbounded(shape: tuple[int, ...], dtype: DTypeLike) -> spaces.Box:
    kind = np.dtype(dtype).kind
    low, high = (0.0, 1.0) if kind == "b" else (-np.inf, np.inf)
    if kind in "iu":
        low, high = np.iinfo(np.dtype(dtype).name).min, np.iinfo(np.dtype(dtype).name).max
    return spaces.Box(low, high, shape, cast(type[np.float32], dtype))
