"""Saving and restoring a Gymnasium environment in mid-episode.

`deepcopy` silently restarts an Atari game, and a copy of a MuJoCo environment diverges, so each
family has its own method. The planner checks it against an unrestored environment before use.
"""

import copy
from collections.abc import Collection
from typing import Any, SupportsFloat, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from numpy.typing import ArrayLike

from playout.envs.actions import Action
from playout.envs.make import Env
from playout.envs.spaces import Observation
from playout.errors import PlayoutError

Snapshot = Any
"""What a `save` gives. Only the matching `load` reads it."""

_Unwrapped = Any
"""An environment with its family's own attributes, which `gymnasium.Env` does not declare."""

T = TypeVar("T")

_STANDARD = (OrderEnforcing, PassiveEnvChecker, TimeLimit)


class DeepCopy:
    """Snapshots of an environment without its wrappers. Subclasses have faster or exact ways."""

    def __init__(self, env: _Unwrapped) -> None:
        self.env = env

    def save(self) -> Snapshot:
        """The environment must not be stepped again before a `load`."""
        return self.env

    def load(self, snapshot: Snapshot) -> None:
        self.env = _copy(snapshot, [snapshot])

    def vector(self) -> np.ndarray | None:
        """The state as numbers, in a family that has such a form."""
        return None

    def set_vector(self, vector: np.ndarray) -> None:
        raise NotImplementedError


class _ClassicControl(DeepCopy):
    """These replace their state at each step, and never write into it."""

    def __init__(self, env: _Unwrapped) -> None:
        super().__init__(env)
        self._noisy = getattr(env, "torque_noise_max", 0) > 0

    def save(self) -> Snapshot:
        return self.env.state, self.env.np_random.bit_generator.state if self._noisy else None

    def load(self, snapshot: Snapshot) -> None:
        self.env.state, self.env.steps_beyond_terminated = snapshot[0], None
        if self._noisy:
            self.env.np_random.bit_generator.state = snapshot[1]

    def vector(self) -> np.ndarray:
        return np.asarray(getattr(self.env, "state", ()))

    def set_vector(self, vector: np.ndarray) -> None:
        self.env.state = vector


class _Atari(DeepCopy):
    def save(self) -> Snapshot:
        return self.env.ale.cloneState()

    def load(self, snapshot: Snapshot) -> None:
        self.env.ale.restoreState(snapshot)


class _MuJoCo(DeepCopy):
    """Rewards read positions that date from before the last step, so those are saved too."""

    _DERIVED = ("xpos", "xipos", "xquat", "site_xpos", "geom_xpos", "subtree_com")
    _FIXED = ("model", "data", "mujoco_renderer", "render_mode")

    def __init__(self, env: _Unwrapped) -> None:
        import mujoco

        super().__init__(env)
        self._mujoco, self._parts = mujoco, mujoco.mjtState.mjSTATE_INTEGRATION
        self._size = mujoco.mj_stateSize(env.model, self._parts)
        self._own = not type(env).__module__.startswith("gymnasium.")

    def save(self) -> Snapshot:
        env, state = self.env, np.empty(self._size)
        self._mujoco.mj_getState(env.model, env.data, state, self._parts)
        derived = [getattr(env.data, name).copy() for name in self._DERIVED]
        own = {n: v for n, v in vars(env).items() if n not in self._FIXED} if self._own else {}
        return state, derived, own

    def load(self, snapshot: Snapshot) -> None:
        env, (state, derived, own) = self.env, snapshot
        self._mujoco.mj_setState(env.model, env.data, state, self._parts)
        for name, values in zip(self._DERIVED, derived, strict=True):
            getattr(env.data, name)[:] = values
        if own:
            env.__dict__.update(_copy(own, [env], [env, env.model, env.data]))

    def vector(self) -> np.ndarray:
        return self.env.state_vector()

    def set_vector(self, vector: np.ndarray) -> None:
        self.env.set_state(*np.split(vector, [self.env.model.nq]))


class Restorable:
    """A Gymnasium environment that can `save` and `load`. Every step follows a `load`.

    `observation`, `mask` and `lives` are those after the latest step or reset.
    """

    step_multiple = (
        1  # A lost life ends a repeated action only after a multiple of this many steps.
    )

    def __init__(self, env: Env) -> None:
        self.env, self.observation_space = env, getattr(env, "observation_space", None)
        self.observation: Observation = None
        self.mask: ArrayLike | None = None
        self.lives: int | None = None
        self._original = env.unwrapped
        self.core = _snapshot_class(self._original)(self._original)
        self._plain = has_standard_wrappers(env)
        self._wrappers: Env | None = None

    def reset(self, seed: int) -> None:
        self.core.env = self._original
        outcome = self.env.reset(seed=seed)
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
            raise _bad_return("reset() did not return (observation, info)")
        self.observation, info = outcome
        self.mask, self.lives = info.get("action_mask"), info.get("lives")
        if not self._plain:
            self._wrappers = _copy(self.env, _layers(self.env), [self._original])
        # The original stays apart from its copies, so that it can be reset again.
        self.core.load(self.core.save())

    def step(self, action: Action) -> tuple[SupportsFloat, bool, bool]:
        """The reward and the end flags. With the standard wrappers, the time limit is left out."""
        env = self._wrappers or self.core.env
        outcome = env.step(action)
        try:
            self.observation, reward, terminated, truncated, info = outcome
            self.mask, self.lives = info.get("action_mask"), info.get("lives")
        except (TypeError, ValueError, AttributeError):
            raise _bad_return(
                "step() did not return (observation, reward, terminated, truncated, info)"
            ) from None
        return reward, terminated, truncated

    def observe(self) -> Observation:
        return self.observation

    def save(self) -> Snapshot:
        if self._wrappers:
            _layers(self._wrappers)[-1].env = None
        return self.core.save(), self._wrappers, self.lives

    def load(self, snapshot: Snapshot) -> None:
        core, wrappers, self.lives = snapshot
        self.core.load(core)
        if wrappers:
            self._wrappers = _copy(wrappers, _layers(wrappers))
            _layers(self._wrappers)[-1].env = self.core.env

    def draw(self, snapshot: Snapshot) -> np.ndarray:
        self.load(snapshot)
        env = self.core.env
        env.render_mode = "rgb_array"
        if isinstance(self.core, _Atari):
            env.ale.act(0)  # The screen is stale after a restore.
        elif isinstance(self.core, _MuJoCo):
            self.core._mujoco.mj_forward(env.model, env.data)
        return env.render()


class AtariGame(Restorable):
    """Steps the emulator directly: a step is one frame, and the observation is the RAM."""

    step_multiple = 4  # So that plans suit the usual frame skip.

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        game = atari_core(env)
        self._ale, self._actions = game.ale, game._action_set
        self.observation_space = gym.spaces.Box(0, 255, (self._ale.getRAMSize(),), np.uint8)
        self._seed, self._start = 0, -1
        self._ram: np.ndarray | None = None
        self._first_frames: dict[int, Snapshot] | None = None

    def reset(self, seed: int) -> None:
        """Q*bert and Tetris start in the middle of a frame, which a snapshot does not record."""
        super().reset(seed)
        ale, tries = self._ale, []
        self._seed, self._start, self._ram = seed, ale.getEpisodeFrameNumber(), ale.getRAM()
        start = ale.cloneState()
        for _ in range(2):
            for _ in range(self.step_multiple):
                ale.act(self._actions[0])
            tries.append(ale.getRAM())
            ale.restoreState(start)
        self._first_frames = None if np.array_equal(*tries) else {}

    def step(self, action: Action) -> tuple[SupportsFloat, bool, bool]:
        ale, self._ram = self._ale, None
        if self._first_frames is not None and ale.getEpisodeFrameNumber() == self._start:
            reward = self._first_frame(action, self._first_frames)
        else:
            reward = ale.act(self._actions[action])
        self.lives = ale.lives()
        if ale.game_over():
            return reward, ale.game_over(with_truncation=False), ale.game_truncated()
        return reward, False, False

    def observe(self) -> Observation:
        return self._ale.getRAM() if self._ram is None else self._ram

    def _first_frame(self, action: int, known: dict[int, Snapshot]) -> int:
        """Play the first frame from a real reset, once for each action, and cache the result."""
        if action not in known:
            self.env.reset(seed=self._seed)
            reward = self._ale.act(self._actions[action])
            known[action] = (self._ale.cloneState(), reward, self._ale.getRAM())
        state, reward, self._ram = known[action]
        self._ale.restoreState(state)
        return reward


def restorable(env: Env) -> Restorable:
    direct = is_atari(env) and has_standard_wrappers(env) and not atari_core(env).continuous
    return AtariGame(env) if direct else Restorable(env)


def atari_core(env: Env) -> _Unwrapped:
    """The `ale_py.AtariEnv` under the wrappers."""
    return env.unwrapped


def is_atari(env: Env) -> bool:
    return type(env.unwrapped).__module__ == "ale_py.env"


def has_standard_wrappers(env: Env) -> bool:
    """Whether it has only the wrappers that `gymnasium.make` adds."""
    return all(type(layer) in _STANDARD for layer in _layers(env))


def _snapshot_class(env: _Unwrapped) -> type[DeepCopy]:
    if type(env).__module__.startswith("gymnasium.envs.classic_control."):
        return _ClassicControl
    if is_atari(env):
        return _Atari
    families = {kind.__module__ for kind in type(env).__mro__}
    if "gymnasium.envs.mujoco.mujoco_env" in families:
        return _MuJoCo
    if type(env).__getstate__ is EzPickle.__getstate__ and not hasattr(env, "__deepcopy__"):
        raise _uncopyable(f"a copy of {type(env).__name__} starts afresh, as Box2D's do")
    return DeepCopy


def _layers(env: object) -> list[_Unwrapped]:
    layers = []
    while isinstance(env, gym.Wrapper):
        layers.append(env)
        env = env.env
    return layers


def _copy(value: T, owners: Collection[object], shared: Collection[object] = ()) -> T:
    """A deep copy that shares `shared`, and those attributes of `owners` that never change."""
    memo = {id(item): item for item in shared}
    for owner in owners:
        toy = type(owner).__module__.startswith("gymnasium.envs.toy_text.")
        for name, item in vars(owner).items():
            frozen = isinstance(item, np.ndarray) and not item.flags.writeable
            if frozen or isinstance(item, gym.Space | EnvSpec) or (toy and name == "P"):
                memo[id(item)] = item
    try:
        return copy.deepcopy(value, memo)
    except Exception as error:
        raise _uncopyable(f"{type(error).__name__}: {error}") from error


def _bad_return(what: str) -> PlayoutError:
    return PlayoutError(f"The environment's {what}, as Gymnasium asks. Fix the environment.")


def _uncopyable(reason: str) -> PlayoutError:
    return PlayoutError(
        f"The environment cannot be copied in mid-episode, so it does not restore exactly "
        f"({reason}). Give it a faithful __deepcopy__, or write a simulator. Or learn with "
        "`playout train`, which copies nothing."
    )
