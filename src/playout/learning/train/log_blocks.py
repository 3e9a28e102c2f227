"""From logged steps to blocks of replay, with every value checked against the spaces."""

import functools
from collections.abc import Callable

import numpy as np

from playout.envs.actions import ActionCodec, ActionPart
from playout.envs.adapter import GymBatch
from playout.envs.spaces import ObservationCodec, encode_masks, name_of
from playout.errors import PlayoutError
from playout.learning.algorithms.off_policy import OffPolicyConfig
from playout.learning.train.logs import MASKS, Log
from playout.replay.blocks import Block, Columns, block_of
from playout.runs.task import Say

_BLOCK_STEPS = 4096
_BOUND_SLACK = 1e-6  # Of a bound, for actions that were rounded to float32.


def logged(log: Log, envs: GymBatch, config: OffPolicyConfig, say: Say) -> list[Block]:
    """The steps as `envs` would have shown them."""
    before, after = (
        {"observation": _observations(log, name, envs)}
        for name in ("observations", "next_observations")
    )
    actions = _actions(log, envs.actions)
    terminated, truncated = (log.arrays[name] != 0 for name in ("terminations", "truncations"))
    if "mask" in envs.reset(config.seed):
        before["mask"], after["mask"] = _masks(log, actions, envs.actions, say)

    ended = terminated | truncated
    jumps = (after["observation"][:-1] != before["observation"][1:]).any(axis=1) & ~ended[:-1]
    if jumps.any():
        say(
            f"In {log.name}, {np.count_nonzero(jumps):,} steps (the first in row {jumps.argmax()}) "
            "do not lead to the next row, though no episode ends there. They count as truncated."
        )
    ended |= np.append(jumps, True)
    rewards = log.arrays["rewards"].astype(np.float64)
    rewards = np.sign(rewards) if config.clip_rewards else rewards

    def block(start: int, stop: int) -> Block:
        def part(view: Columns) -> Columns:
            return {name: column[start:stop] for name, column in view.items()}

        rows = slice(start, stop)
        steps = actions[rows], rewards[rows], terminated[rows], ended[rows]
        return block_of(part(before), part(after), *steps, config.recorded_steps, config.gamma)

    ends = np.flatnonzero(ended) + 1
    stops = ends[np.diff(ends // _BLOCK_STEPS, append=-1) != 0].tolist()
    return list(map(block, [0, *stops], stops))


def _observations(log: Log, name: str, envs: GymBatch) -> np.ndarray:
    codec = envs.codec
    rows = np.empty((log.steps, codec.width), codec.dtype)
    for leaf in codec.leaves:
        key = "/".join([name, *map(str, leaf.path)])
        rows[:, leaf.columns] = _encoded(log, key, ObservationCodec(leaf.spec, envs.shrink).encode)
    return rows


def _actions(log: Log, codec: ActionCodec) -> np.ndarray:
    actions = codec.blank(log.steps)
    for part in codec.parts:
        key, encode = "/".join(["actions", *map(str, part.path)]), functools.partial(_within, part)
        actions.reshape(log.steps, -1)[:, part.columns] = _encoded(log, key, encode)
    return actions


def _within(part: ActionPart, values: np.ndarray) -> np.ndarray:
    """The part's encoded values. One outside a Box is refused, where the codec would clip it."""
    try:
        encoded = ActionCodec(part.spec).encode(values).reshape(len(values), -1)
        if part.continuous:
            rows = values.reshape(len(values), -1)
            slack = _BOUND_SLACK * np.maximum(np.abs(part.low), np.abs(part.high))
            if (rows < part.low - slack).any() or (rows > part.high + slack).any():
                raise ValueError
    except ValueError:
        shown = np.array2string(np.asarray(values[0]), threshold=8)
        raise ValueError(f"is {shown}, which is not in {name_of(part.spec)}") from None
    return encoded


def _masks(log: Log, actions: np.ndarray, codec: ActionCodec, say: Say) -> list[np.ndarray]:
    count = sum(codec.options)
    if not log.parts(MASKS[0]):
        say(f"There are no {MASKS[0]} in {log.name}, so every action counts as legal in it.")
        return [np.ones((log.steps, count), bool)] * 2
    masks = [_encoded(log, name, functools.partial(encode_masks, actions=count)) for name in MASKS]
    if not (legal := codec.legal(actions, masks[0])).all():
        raise log.fault("actions", int(legal.argmin()), f"is not legal by {MASKS[0]}")
    return masks


def _encoded(log: Log, name: str, encode: Callable[..., np.ndarray]) -> np.ndarray:
    """`encode` raises ValueError if any row is bad. The first such row is found by bisection."""
    if name not in log.arrays:
        raise PlayoutError(
            f"The spaces need an array {name}, and {log.name} has only {', '.join(log.arrays)}. "
            "Add it, or name the environment that the steps came from."
        )
    array = log.arrays[name]
    try:
        return encode(array)
    except ValueError as error:
        reason, first, stop = str(error), 0, len(array)
    while first < stop:
        middle = (first + stop + 1) // 2
        try:
            encode(array[first:middle])
            first = middle
        except ValueError as error:
            reason, stop = str(error), middle
            if stop - first == 1:
                break
    raise log.fault(name, first, reason)
