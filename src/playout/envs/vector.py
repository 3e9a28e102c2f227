"""A Gymnasium `VectorEnv` as a batched environment, in any of its autoreset modes."""

import itertools
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, cast

import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from playout.envs.adapter import DEFAULT_EPISODE_CAP, GymBatch, bad_value_error, repeat_each_other
from playout.envs.contract import Measures, Played, State, Step, View
from playout.envs.episode import MAX_MEASURES, BadEnvValue
from playout.envs.make import Env, Info
from playout.envs.spaces import MASK_KEY, Observation, mask_columns
from playout.errors import PlayoutError, warn


class ArrayBatch(GymBatch):
    """Copies that one call steps together. A subclass gives `_begin` and `_move`."""

    _history: np.ndarray

    def start(self, seeds: list[int]) -> View:
        try:
            view = self._begin(seeds)
        except BadEnvValue as fault:
            raise bad_value_error("at a reset", fault) from None
        if self.frames > 1:
            self._history = np.repeat(view["observation"][:, None], self.frames, axis=1)
            view["history"] = self._history
        return view

    def step(self, actions: np.ndarray, exactly: object = None) -> Step:
        self._steps += 1
        try:
            step = self._move(actions)
        except BadEnvValue as fault:
            where = f"at step {self._steps} of its {self.size} copies"
            raise bad_value_error(where, fault) from None
        if self.frames > 1:
            rows, before = step.view["observation"][:, None], self._history[:, 1:]
            self._history = step.view["history"] = np.concatenate([before, rows], axis=1)
            if step.last is not None:
                ended, last = step.terminated | step.truncated, step.last["observation"][:, None]
                step.last["history"] = np.concatenate([before[ended], last], axis=1)
                self._history[ended] = rows[ended]
        return step

    def playing(
        self, act: Callable[[View], np.ndarray], seeds: range
    ) -> Generator[None, None, Played]:
        """Only each copy's first episode after a reset counts, so short ones are not favoured."""
        returns, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
        infos: list[Measures] = [{}] * len(seeds)
        copy = np.arange(self.size)
        for first in range(0, len(seeds), self.size):
            view = self.start([seeds[min(first + i, len(seeds) - 1)] for i in range(self.size)])
            going = np.flatnonzero(first + copy < len(seeds))
            for clock in range(self.episode_cap):
                yield
                step = self.step(act(view | {"copy": copy, "first": np.full(self.size, not clock)}))
                view, ended = step.view, step.terminated | step.truncated
                returns[first + going] += step.reward[going]
                lengths[first + going] += 1
                for row in going[ended[going]]:
                    infos[first + row] = self.measures[np.count_nonzero(ended[:row])]
                if not len(going := going[~ended[going]]):
                    break
            if len(going) and self.episode_cap == DEFAULT_EPISODE_CAP:
                warn(
                    f"Evaluation cut episodes off at {DEFAULT_EPISODE_CAP:,} steps. To score "
                    "longer ones, give --max-episode-steps."
                )
        outcomes: list[object] = list(zip(returns, lengths, strict=True))
        traces = [outcomes[row :: self.size] for row in range(min(self.size, len(seeds)))]
        return Played(returns, lengths, infos, repeat_each_other(traces))

    def _begin(self, seeds: list[int]) -> View:
        raise NotImplementedError

    def _move(self, actions: np.ndarray) -> Step:
        raise NotImplementedError

    def _with_mask(self, rows: np.ndarray, masks: Any, ending: np.ndarray | bool) -> View:
        """The view of these rows. Where an episode is `ending`, no action need be legal."""
        if masks is None and self._mask_columns:
            masks = np.hstack([rows[:, piece] for piece in self._mask_columns])
        if masks is None:
            return {"observation": rows}
        try:
            legal = self.actions.encode_masks(masks)
        except ValueError as error:
            raise BadEnvValue(f"action_mask {error}") from None
        if len(legal) != len(rows):
            raise BadEnvValue(f"action_mask has {len(legal):,} rows, and not {len(rows):,}")
        if not (self.actions.playable(legal) | ending).all():
            raise BadEnvValue("action_mask allows no action, though the episode has not ended")
        return {"observation": rows, "mask": legal}

    def configure(self, size: int, frames: int, shrink: bool) -> None:
        super().configure(size, frames, shrink)
        self._mask_columns = mask_columns(self.spaces | {"shrink": shrink})


class VectorBatch(ArrayBatch):
    """It has as many copies as the `VectorEnv`, whatever `size` is asked for.

    In the mode `NEXT_STEP`, a copy spends the step after an episode on its reset. Its view is then
    `idle`, and that step is given as a truncated episode of no reward, which learners leave out.
    """

    def __init__(
        self,
        make: Callable[[], Env],
        size: int,
        episode_cap: int | None = None,
        frames: int = 1,
        shrink: bool = False,
        first: Env | None = None,
    ) -> None:
        self._env = env = cast(VectorEnv[Any, Any, Any], make() if first is None else first)
        self.own_size = int(env.num_envs)
        super().__init__(make, self.own_size, episode_cap, frames, shrink, cast(Env, env))
        core = env.unwrapped
        self._of_copies = core if isinstance(core, SyncVectorEnv | AsyncVectorEnv) else None
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._ask_copies = bool(self.actions.options) and self._copies_have("action_masks")
        layers: list[object] = [env]
        while (inner := vars(layers[-1]).get("env")) is not None:
            layers.append(inner)
        normalizers = wrappers.vector.NormalizeObservation, wrappers.vector.NormalizeReward
        if any(isinstance(layer, normalizers) for layer in layers) or any(
            map(self._copies_have, ["obs_rms", "return_rms"])
        ):
            env.close()
            raise PlayoutError(
                "The VectorEnv has a wrapper that normalises observations or rewards, whose "
                "statistics a run cannot store. Take it out: Playout scales both by itself."
            )

    def configure(self, size: int, frames: int, shrink: bool) -> None:
        super().configure(self.own_size or size, frames, shrink)

    def save(self) -> State:
        return {"steps": self._steps}

    def restore(self, state: State) -> None:
        """A `VectorEnv` cannot be saved, so its episodes start over."""
        self._steps = state["steps"]

    def _spaces_of(self, env: Env) -> tuple[object, object]:
        return self._env.single_observation_space, self._env.single_action_space

    def _begin(self, seeds: list[int]) -> View:
        seed: Any = seeds if self._of_copies else seeds[0] % (2**31 - self.size)
        observations, info = self._reset(seed=seed)
        self._masked = self._masks(info) is not None or bool(self._mask_columns)
        self._latest = self._read(observations, info, False)
        if self._mode is AutoresetMode.NEXT_STEP:
            self._latest["idle"] = np.zeros(self.size, bool)
        return self._latest

    def _move(self, actions: np.ndarray) -> Step:
        outcome = self._env.step(self.actions.decode_batch(actions))
        if not (isinstance(outcome, tuple) and len(outcome) == 5 and isinstance(outcome[4], dict)):
            raise BadEnvValue(
                "step() did not return (observations, rewards, terminations, truncations, infos)"
            )
        observations, info = outcome[0], outcome[4]
        reward = checked_rewards(self._column("reward", outcome[1]))
        terminated = self._column("terminated", outcome[2]).astype(bool)
        truncated = self._column("truncated", outcome[3]).astype(bool)
        ending = ended = terminated | truncated
        if self._mode is AutoresetMode.NEXT_STEP:
            idle = self._latest["idle"]
            reward[idle], terminated[idle], truncated[idle] = 0.0, False, True
            ending, ended = ending & ~idle, ending | idle
        same_step = self._mode is AutoresetMode.SAME_STEP
        view = self._read(observations, info, False if same_step else ending)
        last = None
        if ended.any():
            last = {name: column[ended] for name, column in view.items()}
            if same_step:
                last, info = self._final(info, ended), info.get("final_info", info)
            self.measures = measures_of(info, ended)
            if self._mode is AutoresetMode.DISABLED:
                view = self._restarted(view, ended)
        if self._mode is AutoresetMode.NEXT_STEP:
            view["idle"] = ending
            if self._masked:
                view["mask"][ending] = True
        self._latest = view
        return Step(view, reward, terminated, truncated, last)

    def _reset(self, **arguments: Any) -> tuple[Observation, Info]:
        outcome = self._env.reset(**arguments)
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
            raise BadEnvValue("reset() did not return (observations, infos)")
        return outcome

    def _restarted(self, view: View, ended: np.ndarray) -> View:
        fresh = self._read(*self._reset(options={"reset_mask": ended.copy()}), ~ended)
        return {name: np.where(ended[:, None], fresh[name], view[name]) for name in view}

    def _final(self, info: Info, ended: np.ndarray) -> View:
        """The last view of each episode that ended, in the mode `SAME_STEP`."""
        if "final_obs" not in info:
            raise BadEnvValue("info has no final_obs, which the autoreset mode SAME_STEP asks for")
        final = info["final_obs"]
        if isinstance(final, list) or getattr(final, "dtype", None) == np.dtype(object):
            rows = self._rows("final_obs", list(itertools.compress(final, ended)), int(ended.sum()))
        else:
            rows = self._rows("final_obs", final, self.size)[ended]
        masks = _masks_in(info.get("final_info", {}), self.size, sum(self.actions.options))
        masks = None if masks is None or not self._masked else [*itertools.compress(masks, ended)]
        last = self._with_mask(rows, masks, True)
        return self._everything_legal(last) | last

    def _read(self, observations: Observation, info: Info, ending: np.ndarray | bool) -> View:
        rows = self._rows("observation", observations, self.size)
        view = self._with_mask(rows, self._masks(info), ending)
        if "mask" in view and not self._masked:
            raise BadEnvValue("action_mask appears in info, but was not in the info from reset()")
        return self._everything_legal(view) | view

    def _everything_legal(self, view: View) -> View:
        shape = len(view["observation"]), sum(self.actions.options)
        return {"mask": np.ones(shape, bool)} if self._masked and "mask" not in view else {}

    def _masks(self, info: Info) -> Sequence[object] | np.ndarray | None:
        if not self.actions.options:
            return None
        if MASK_KEY not in info and self._ask_copies and self._of_copies is not None:
            return self._of_copies.call("action_masks")
        if MASK_KEY not in info and hasattr(self._env.unwrapped, "action_masks"):
            return self._env.unwrapped.action_masks()
        return _masks_in(info, self.size, sum(self.actions.options))

    def _rows(self, name: str, observations: Observation, count: int) -> np.ndarray:
        try:
            rows = self.codec.encode_batch(observations)
        except (TypeError, ValueError) as error:
            raise BadEnvValue(f"{name} of each copy {error}") from None
        if len(rows) != count:
            raise BadEnvValue(f"{name} has {len(rows):,} rows, and not {count:,}")
        return rows

    def _column(self, name: str, values: object) -> np.ndarray:
        column = np.asarray(values)
        if column.shape not in ((self.size,), (self.size, 1)) or column.dtype.kind not in "biuf":
            raise BadEnvValue(
                f"{name} has shape {column.shape} and type {column.dtype}, and should be one "
                f"number for each copy: ({self.size},)"
            )
        return column.ravel()

    def _copies_have(self, name: str) -> bool:
        return self._of_copies is not None and all(self._of_copies.call("has_wrapper_attr", name))


def checked_rewards(rewards: np.ndarray) -> np.ndarray:
    """A copy in float64."""
    rewards = rewards.astype(np.float64)
    if not (good := np.abs(rewards) < 1e30).all():
        value = rewards[~good][0]
        raise BadEnvValue(f"reward is {'NaN' if np.isnan(value) else value}")
    return rewards


def measures_of(info: Info, ended: np.ndarray) -> list[Measures]:
    """The finite numbers and bools of each copy that `ended`, from Gymnasium's arrays by name."""
    found: list[Measures] = [{} for _ in range(np.count_nonzero(ended))]
    for name, values in info.items():
        if getattr(values, "shape", None) == ended.shape and values.dtype.kind in "biuf":
            given = np.asarray(info.get(f"_{name}", ended))[ended] & (str(name)[:1] != "_")
            for measures, value, has in zip(found, values[ended].tolist(), given, strict=True):
                if has and abs(value) < 1e150 and len(measures) < MAX_MEASURES:
                    measures[str(name)] = value
    return found


def _masks_in(info: Info, size: int, options: int) -> Sequence[object] | np.ndarray | None:
    """A mask for each copy, if `info` has any. A copy that gave none may take any action."""
    masks, given = info.get(MASK_KEY), info.get(f"_{MASK_KEY}", True)
    if masks is None or (np.all(given) and not isinstance(masks, Mapping)):
        return masks
    rows = enumerate(np.broadcast_to(given, size))
    return [_row(masks, row) if has else np.ones(options, bool) for row, has in rows]


def _row(batch: Any, row: int) -> object:
    if isinstance(batch, Mapping):
        return {key: _row(value, row) for key, value in batch.items()}
    return batch[row]
