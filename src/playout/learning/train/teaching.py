"""Choosing what to do with plans, by trying imitation before the run starts.

A wave's actions are random wherever they do not matter, and on many tasks a policy that imitates
them is no better than chance, and learns more slowly afterwards.
"""

import enum
from collections.abc import Callable

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View
from playout.learning.algorithms.base import TrainConfig
from playout.learning.backward import Route
from playout.learning.source import Source, completed, streams
from playout.runs.settings import Values

_OWN_CHOICE = ("imitation", "imitation_fraction", "pretrain_updates", "demo_share")
_EPISODES = 8
_WORKS = 0.25  # The share of the way from random play to the plans, that imitation must go.
_LARGEST_REWARDS = 3
_SPARSE = 0.8  # The share of a plan's rewards that so few steps pay.

BACKWARD: Values = {"backward_share": 0.5, "imitation": 0.0, "pretrain_updates": 0}


class Method(enum.Enum):
    """Each value is what the user is told."""

    IMITATION = "Training starts from that policy."
    BACKWARD = "Rewards are sparse, so some episodes start along the plans instead."
    NONE = "Rewards are frequent, so the plans are left out. To use them, set --imitation."


def is_open(given: Values) -> bool:
    """Whether the user's settings leave the method to a trial."""
    chosen = any(name in given for name in (*_OWN_CHOICE, "backward_share", "start_from"))
    return not chosen and given.get("steps") != 0 and given.get("eval", True)


def tried(
    source: Source, envs: GymBatch, routes: list[Route], config: TrainConfig
) -> tuple[Method, str]:
    """The method that suits, and a notice. `source` is left pretrained."""
    while source.updates < source.pretraining:
        source.pretrain()
    rng = streams(config.seed, 0)
    first = int(rng.integers(2**30, 2**31))  # Not the plans' seeds, which imitation has seen.
    seeds = range(first, first + _EPISODES)

    def at_random(view: View) -> np.ndarray:
        masks = view.get("mask", [None] * envs.size)
        return np.concatenate([envs.actions.random(rng, mask) for mask in masks])

    imitated = _mean_return(envs, source.player(source.weights), seeds[: config.eval_episodes])
    chance = _mean_return(envs, at_random, seeds)
    planned = float(np.mean([route.rewards.sum() for route in routes]))
    sparse = chance == 0 < planned or any(map(is_sparse, routes))
    method = Method.BACKWARD if sparse else Method.NONE
    if imitated - chance > _WORKS * abs(planned - chance):
        method = Method.IMITATION
    scores = (
        f"The plans score {planned:.4g}, imitating them {imitated:.4g}, and chance {chance:.4g}."
    )
    return method, f"{scores} {method.value}"


def is_sparse(route: Route) -> bool:
    """Whether a few steps pay nearly all, or every step costs the same until a goal is reached."""
    sizes = np.sort(np.abs(route.rewards))
    if route.terminated and route.rewards[0] < 0 and len(set(route.rewards[:-1].tolist())) == 1:
        return True
    return bool(sizes[-_LARGEST_REWARDS:].sum() > _SPARSE * sizes.sum() and route.rewards.max() > 0)


def _mean_return(envs: GymBatch, act: Callable[[View], np.ndarray], seeds: range) -> float:
    return float(completed(envs.playing(act, seeds)).returns.mean())
