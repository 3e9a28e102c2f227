"""An environment written in JAX, with gymnax's interface, as a batched environment."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from playout.envs.contract import State, Step, View
from playout.envs.episode import BadEnvValue
from playout.envs.make import Env, JaxEnv
from playout.envs.spaces import Observation, in_row
from playout.envs.vector import ArrayBatch, checked_rewards, measures_of


class Copies(NamedTuple):
    """All that changes, with a leading axis for the copies."""

    key: jax.Array
    state: Any  # The environment's own tree of arrays.
    row: jax.Array  # The encoded observation.
    length: jax.Array  # Of the episode so far.


class Outcome(NamedTuple):
    """Of a step, before any reset."""

    row: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    measures: dict[str, jax.Array]


class JaxBatch(ArrayBatch):
    """`transition` is a pure function, so a whole rollout can be compiled around it.

    Each copy has its own random key, so an episode depends only on its seed and its actions.
    """

    state: Copies

    def __init__(
        self,
        make: Callable[[], Env],
        size: int,
        episode_cap: int | None = None,
        frames: int = 1,
        shrink: bool = False,
        first: Env | None = None,
    ) -> None:
        made = cast(JaxEnv, make() if first is None else first)
        self._env, self._params = made.env, made.params
        limit = getattr(self._params, "max_steps_in_episode", None)
        self._limit = None if limit is None else int(limit)
        super().__init__(make, size, episode_cap or self._limit, frames, shrink, cast(Env, made))
        self._start, self._transition = jax.jit(jax.vmap(self._first)), jax.jit(self.transition)

    def transition(self, copies: Copies, actions: jax.Array) -> tuple[Copies, Outcome]:
        """One step of every copy, on encoded actions. One that ends is reset."""
        return jax.vmap(self._one)(copies, self.actions.decode_batch(cast(Any, actions), jnp))

    def mask_of(self, rows: jax.Array) -> jax.Array | None:
        pieces = [rows[:, piece] for piece in self._mask_columns]
        return jnp.hstack(pieces) > 0 if pieces else None

    def view_of(self, rows: np.ndarray, ending: bool = False) -> View:
        if rows.dtype.kind == "f" and not np.isfinite(rows).all():
            raise BadEnvValue("observation holds NaN or infinity")
        return self._with_mask(rows, None, ending)

    def save(self) -> State:
        leaves = [np.asarray(_raw(leaf)) for leaf in jax.tree.leaves(self.state)]
        history = self._history if self.frames > 1 else None
        return {"steps": self._steps, "leaves": leaves, "history": history}

    def restore(self, state: State) -> View | None:
        self._steps, saved = state["steps"], state.get("leaves", [])
        self.reset(0)
        fresh, structure = jax.tree.flatten(self.state)
        if [_raw(leaf).shape for leaf in fresh] != [leaf.shape for leaf in saved]:
            return None
        leaves = [
            leaf if _raw(like) is like else jax.random.wrap_key_data(leaf)
            for like, leaf in zip(fresh, saved, strict=True)
        ]
        self.state = jax.device_put(jax.tree.unflatten(structure, leaves))
        self._history = state["history"]
        view = self.view_of(np.asarray(self.state.row))
        return view | ({"history": self._history} if self.frames > 1 else {})

    def close(self) -> None:
        """It holds only arrays."""

    def _spaces_of(self, env: Env) -> tuple[object, object]:
        found = self._env.observation_space(self._params), self._env.action_space(self._params)
        return _space(found[0]), _space(found[1])

    def _begin(self, seeds: list[int]) -> View:
        self.state = self._start(np.array(seeds, np.uint32))
        return self.view_of(np.asarray(self.state.row))

    def _move(self, actions: np.ndarray) -> Step:
        self.state, outcome = self._transition(self.state, actions)
        rows, reward, terminated, truncated = map(np.asarray, outcome[:4])
        ended, last = terminated | truncated, None
        if ended.any():
            last = self.view_of(rows[ended], ending=True)
            self.measures = measures_of(jax.device_get(outcome.measures), ended)
        view = self.view_of(np.asarray(self.state.row))
        return Step(view, checked_rewards(reward), terminated, truncated, last)

    def _first(self, seed: jax.Array) -> Copies:
        return self._fresh(*jax.random.split(jax.random.PRNGKey(seed)))

    def _fresh(self, key: jax.Array, of_reset: jax.Array) -> Copies:
        with _explained("reset"):
            observation, state = self._env.reset(of_reset, self._params)
        # Python's numbers get a type of their own, so that every step has the same signature.
        state = jax.tree.map(lambda leaf: jnp.array(leaf, jnp.asarray(leaf).dtype), state)
        return Copies(key, state, self._encoded(observation), jnp.zeros((), jnp.int32))

    def _one(self, copy: Copies, action: jax.Array) -> tuple[Copies, Outcome]:
        key, of_step, of_reset = jax.random.split(copy.key, 3)
        arguments, length = (of_step, copy.state, action, self._params), copy.length + 1
        with _explained("step"):
            observation, state, reward, *flags, info = self._env.step(*arguments)
            if len(flags) == 2:
                observation = info.get("final_observation", observation)
            elif hasattr(type(self._env), "step_env"):  # `step` has lost the last observation.
                observation, state, reward, *flags, info = self._env.step_env(*arguments)
        reward = _scalar("reward", reward).astype(jnp.float32)
        terminated = _scalar("terminated", flags[0]).astype(bool)
        truncated = length >= self.episode_cap
        if len(flags) == 2:
            truncated |= _scalar("truncated", flags[1]).astype(bool)
        elif self._limit is not None:  # Before gymnax 1.0, one flag stands for both.
            truncated |= length >= self._limit
            terminated &= length < self._limit
        measures = {
            name: jnp.asarray(value)
            for name, value in info.items()
            if jnp.isscalar(value) and name not in _OWN_INFO
        }
        going = Copies(key, state, self._encoded(observation), length)
        following = jax.tree.map(
            lambda new, old: jnp.where(terminated | truncated, new, old).astype(new.dtype),
            self._fresh(key, of_reset),
            going,
        )
        return following, Outcome(going.row, reward, terminated, truncated, measures)

    def _encoded(self, observation: Observation) -> jax.Array:
        """One row, as `ObservationCodec.encode` gives it."""
        columns = []
        for leaf in self.codec.leaves:
            name = "observation" + "".join(f"[{key!r}]" for key in leaf.path)
            try:
                values = jnp.asarray(functools.reduce(operator.getitem, leaf.path, observation))
            except (LookupError, TypeError):
                raise BadEnvValue(f"{name} is missing, or is not an array") from None
            if [n for n in values.shape if n != 1] != [n for n in leaf.shape if n != 1]:
                raise BadEnvValue(f"{name} has shape {values.shape}, and not {leaf.shape}")
            values = values.reshape(1, math.prod(leaf.shape))
            values = values - np.ravel(leaf.spec["start"]) if "start" in leaf.spec else values
            columns.append(in_row(leaf, values, jnp)[0].astype(self.codec.dtype))
        return jnp.concatenate(columns)


_OWN_INFO = ("discount", "terminated", "truncated", "final_observation")


@contextlib.contextmanager
def _explained(method: str) -> Iterator[None]:
    try:
        yield
    except jax.errors.JAXTypeError as error:
        error.add_note(f"The environment's {method}() has to work under jax.jit and jax.vmap.")
        raise


def _scalar(name: str, value: jax.Array) -> jax.Array:
    if jnp.size(value) != 1:
        raise BadEnvValue(f"{name} has shape {jnp.shape(value)}, and should be one number")
    return jnp.reshape(value, ())


def _raw(leaf: jax.Array) -> jax.Array:
    """The array, or the integers of a random key."""
    is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(leaf) if is_key else leaf


def _space(space: Any) -> object:
    """One of gymnax's spaces as Gymnasium's. Any other is left for the adapter to judge."""
    if isinstance(space, spaces.Space):
        return space
    if isinstance(parts := getattr(space, "spaces", None), Mapping):
        return spaces.Dict([(key, cast(Any, _space(part))) for key, part in parts.items()])
    if parts is not None:
        return spaces.Tuple([cast(Any, _space(part)) for part in parts])
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    if hasattr(space, "low"):
        shape = (space.shape,) if isinstance(space.shape, int) else tuple(space.shape)
        low, high = (
            np.broadcast_to(end, shape).astype(space.dtype) for end in (space.low, space.high)
        )
        return spaces.Box(low, high, shape, np.dtype(space.dtype).type)
    return space
