"""Adapts the habits of people's own environments: where masks are given, and normalising."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import wrappers

from playout.envs.actions import Action
from playout.envs.make import Env, Info
from playout.envs.spaces import MASK_KEY, Observation
from playout.errors import warn

# Each wrapper with running statistics, and the one that usually clips its output.
_NORMALIZERS: dict[type, type] = {
    wrappers.NormalizeObservation: wrappers.TransformObservation,
    wrappers.NormalizeReward: wrappers.TransformReward,
}


class MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Copies the mask to `info`, from a Dict observation or from a method `action_masks`."""

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        return self._with_mask(self.env.reset(seed=seed))

    def step(self, action: Action) -> tuple[Observation, SupportsFloat, bool, bool, Info]:
        return self._with_mask(self.env.step(action))

    def _with_mask(self, outcome: Any) -> Any:
        """An outcome of the wrong form is passed on, for the adapter to refuse."""
        if not (isinstance(outcome, tuple) and isinstance(outcome[-1], dict)):
            return outcome
        observation, info = outcome[0], outcome[-1]
        if MASK_KEY in info:
            return outcome
        if isinstance(observation, Mapping) and MASK_KEY in observation:
            return *outcome[:-1], info | {MASK_KEY: observation[MASK_KEY]}
        mask = self.env.get_wrapper_attr("action_masks")
        return *outcome[:-1], info | {MASK_KEY: mask() if callable(mask) else mask}


def with_mask_in_info(env: Env) -> Env:
    """The environment, wrapped only if it gives a mask in another way than through `info`."""
    seen, actions = getattr(env, "observation_space", None), getattr(env, "action_space", None)
    in_observation = isinstance(seen, gym.spaces.Dict) and MASK_KEY in seen.spaces
    masked = in_observation or env.has_wrapper_attr("action_masks")
    return MaskInInfo(env) if masked and not isinstance(actions, gym.spaces.Box) else env


def without_normalizers(env: Env) -> Env:
    """The environment without wrappers that keep running statistics, which a run cannot store.

    A wrapper that transforms the output of one goes too, since it expects those units.
    """
    layers = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    dropped: list[Env] = []
    for normalizer, clip in _NORMALIZERS.items():
        for depth, layer in enumerate(layers):
            if isinstance(layer, normalizer):
                clips = [outer for outer in layers[:depth] if isinstance(outer, clip)]
                same = [
                    c
                    for c in clips
                    if clip is wrappers.TransformReward or _shape(c) == _shape(layer)
                ]
                dropped += [layer, *same]
    if not dropped:
        return env
    kept = [layer for layer in layers if layer not in dropped]
    for wrapper, inner in zip(kept, kept[1:], strict=False):  # noqa: RUF007
        vars(wrapper)["env"] = inner
    warn(
        f"Playout leaves out {' and '.join(type(layer).__name__ for layer in dropped)}, because it "
        "scales observations and rewards by itself, and stores the statistics in the policy. "
        "Returns are in the environment's true units, and the policy takes raw observations."
    )
    return kept[0]


def _shape(env: Env) -> tuple[int, ...] | None:
    return env.observation_space.shape
