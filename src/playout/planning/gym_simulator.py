"""A Gymnasium environment as a simulator."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np

from playout.envs.make import classes_of, time_limit
from playout.envs.snapshots import AtariGame, is_atari, restorable
from playout.envs.spaces import ObservationCodec, describe_observations, encode_masks
from playout.envs.wrappers import with_mask_in_info
from playout.errors import PlayoutError
from playout.planning.action_repeat import check_finite
from playout.planning.actions import Actions
from playout.planning.contract import Held, Outcome, States
from playout.planning.replays import Frame
from playout.planning.states import boxed


class GymSimulator:
    """A `Simulator` and an `ActionRepeat`. One environment serves every state in turn.

    A state is a snapshot and its step count.
    """

    holds_actions = True

    def __init__(self, make: Callable[[], gym.Env], made: gym.Env | None = None) -> None:
        self._make, env = make, made or make()
        self.action_space = cast(gym.Space, getattr(env, "action_space", None))
        self._actions = Actions(self.action_space)
        self._game = restorable(with_mask_in_info(env))
        self.atari = isinstance(self._game, AtariGame)
        _check_settings(env, self.atari)
        self.observation_spec = describe_observations(self._game.observation_space)[0]
        self._codec = ObservationCodec(self.observation_spec)
        self.categorical = self._codec.categories > 0
        self.time_limit = time_limit(env)
        self.classes = classes_of(env)
        self._masked = False
        self.smooth = self.observation_spec.get("dtype", "").startswith("float")

    def reset(self, seed: int) -> Outcome:
        game, never = self._game, np.zeros(1, bool)
        game.reset(seed)
        self._masked = game.mask is not None
        if self._masked and not self._actions.count:
            raise PlayoutError("An action_mask needs a Discrete action space. Take it out of info.")
        observations, masks = self._encoded([game.observe()], [game.mask], never)
        self._seen, self._start = copy.deepcopy(game.observe()), game.save()
        return Outcome(self._saved(), observations, np.zeros(1), never, never, masks, never)

    def step(self, states: States, actions: np.ndarray) -> Outcome:
        return self.hold(states, actions, np.ones(len(actions), np.int64), False).outcome

    def hold(self, states: States, actions: np.ndarray, counts: np.ndarray, losses: bool) -> Held:
        rows = map(
            self._hold_one, states, self._each(actions), counts.tolist(), itertools.repeat(losses)
        )
        snapshots, seen, masks, *numbers = zip(*rows, strict=True)
        steps, rewards, last, terminated, truncated, lost = map(np.array, numbers)
        check_finite("rewards", rewards)
        observations, legal = self._encoded(list(seen), list(masks), terminated | truncated)
        now = Outcome(boxed(snapshots), observations, rewards, terminated, truncated, legal, lost)
        return Held(now, steps, last)

    def check_settable(self, set_state: object) -> None:
        """Raise unless `outcome_at` can work with this `set_state`."""
        if set_state is not None and not callable(set_state):
            raise PlayoutError(f"set_state must be a function, not {set_state!r}.")
        if set_state is None and self._game.core.vector() is None:
            raise PlayoutError(
                "A Controller cannot tell how to put this model in a state. Give it "
                "set_state=function, which is called with the unwrapped environment and the state."
            )

    def outcome_at(
        self,
        first: Outcome,
        state: object,
        set_state: Callable[[Any, States], object] | None,
        rng: np.random.Generator,
    ) -> Outcome:
        """`first`, from `reset`, with the environment put in `state` and given new randomness."""
        game, masks = self._game, None
        game.load(self._start)
        env = game.core.env
        env.np_random = np.random.default_rng(rng.integers(2**63))
        if set_state is None:
            game.core.set_vector(_vector(state, cast(np.ndarray, game.core.vector())))
        mask = None if set_state is None else set_state(env, state)
        if self._masked:
            if mask is None:
                raise PlayoutError("The model has an action_mask, so set_state must return it.")
            masks = self._encoded([self._seen], [mask], np.zeros(1, bool))[1]
        return first._replace(states=self._saved(), masks=masks)

    def render(self, states: States) -> np.ndarray:
        return self._game.draw(states[0][0])

    def plain_frames(self, seed: int, actions: np.ndarray, drawn: bool) -> Iterator[Frame]:
        """The same actions in a new, plain environment. See `replays.replay`."""
        with contextlib.closing(self._make()) as env:
            core: Any = env.unwrapped
            if drawn:
                core.render_mode = "rgb_array"

            def observed() -> np.ndarray:
                return self._codec.encode([core.ale.getRAM() if self.atari else observation])[0]

            observation, _ = env.reset(seed=seed)
            yield Frame(observed, 0.0, False, env.render)
            for action in actions:
                observation, reward, terminated, truncated, _ = env.step(
                    self._each(action[None])[0]
                )
                yield Frame(observed, _number(reward), bool(terminated or truncated), env.render)

    def frames_per_second(self) -> float:
        return 60 if self.atari else self._game.env.metadata.get("render_fps") or 30

    def close(self) -> None:
        self._game.env.close()

    def _saved(self) -> States:
        """The environment as it stands, as a batch of one state that has taken no step."""
        return boxed([(self._game.save(), 0)])

    def _each(self, actions: np.ndarray) -> list[int] | list[np.ndarray]:
        return actions.tolist() if self._actions.count else list(actions.copy())

    def _hold_one(
        self, state: States, action: int | np.ndarray, count: int, losses: bool
    ) -> tuple[object, ...]:
        game, (snapshot, time) = self._game, state
        game.load(snapshot)
        if self.time_limit is not None:
            count = min(count, self.time_limit - time)
        steps, total, lost = 0, 0.0, False
        while True:
            lives = game.lives
            reward, terminated, truncated = game.step(
                action if isinstance(action, int) else action.copy()
            )
            if type(reward) is not float:
                reward = _number(reward)
            steps, total = steps + 1, total + reward
            if (losses and reward < 0) or (lives and game.lives is not None and game.lives < lives):
                lost = True
            ended = terminated or truncated
            if steps >= count or ended or (lost and not steps % game.step_multiple):
                break
            if game.mask is not None and not np.ravel(game.mask)[action - self._actions.low]:
                break
        time += steps
        truncated = bool(truncated) or time == self.time_limit
        seen = game.observe()  # Copied, as an environment may write the next into the same array.
        seen = seen.copy() if type(seen) is np.ndarray else copy.deepcopy(seen)
        mask = None if game.mask is None else np.array(game.mask)
        state = game.save(), time
        return state, seen, mask, steps, total, reward, bool(terminated), truncated, lost

    def _encoded(
        self, seen: list[object], masks: list[object], ended: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        what, legal, count = "observation", None, self._actions.count
        try:
            observations = self._codec.encode(seen)
            what = "action_mask"
            if self._masked:
                masks = [np.ones(count, bool) if mask is None else mask for mask in masks]
                legal = encode_masks(masks, count)
                if not (legal.any(axis=1) | ended).all():
                    raise ValueError("allows no action, though the episode has not ended")
            elif any(mask is not None for mask in masks):
                raise ValueError("appears in info, but was not in the info from reset()")
        except ValueError as error:
            raise _fault(f"{what} {error}") from None
        return observations, legal


def _check_settings(env: gym.Env, direct: bool) -> None:
    core: Any = env.unwrapped
    if core.render_mode == "human":
        raise PlayoutError("Leave out render_mode: a planner trials every path. Use --window.")
    if is_atari(env) and (
        core.ale.getFloat("repeat_action_probability") or (direct and core._frameskip != 1)
    ):
        raise PlayoutError(
            "Atari is planned with frameskip=1 and repeat_action_probability=0, since sticky "
            "actions cannot be restored. --dt-unit sets how many frames an action lasts."
        )


def _vector(state: object, like: np.ndarray) -> np.ndarray:
    try:
        vector = np.array(state, np.float64)
    except (TypeError, ValueError):
        vector = None
    if vector is None or vector.shape != like.shape:
        found = f"a {type(state).__name__}" if vector is None else f"shape {vector.shape}"
        raise PlayoutError(
            f"act() takes the system's state, of shape {like.shape}, and not {found}. That is "
            "env.unwrapped.state, or in MuJoCo env.unwrapped.state_vector(). An observation often "
            "differs from it."
        )
    if not np.isfinite(vector).all():
        raise PlayoutError("The state holds NaN or infinity.")
    return vector


def _number(reward: SupportsFloat) -> float:
    try:
        return float(reward.item() if hasattr(reward, "item") else reward)
    except (TypeError, ValueError):
        raise _fault(f"reward is {reward!r}, which is not one number") from None


def _fault(what: str) -> PlayoutError:
    return PlayoutError(f"Bad value from the environment: its {what}. Fix the environment.")
