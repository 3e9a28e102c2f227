"""iCEM (Pinneri et al., 2020), with the weighting of MPPI (Williams et al., 2017) as an option.

It is the cross-entropy method over plans, with noise that is correlated in time, the last
decision's plan as the next one's start, and a few elites kept.
"""

import numpy as np

from playout.planning.defaults import check_algo
from playout.planning.noise import SmoothActions
from playout.planning.online import Decision
from playout.planning.rollouts import follow_plans, shifted
from playout.planning.states import join, take
from playout.planning.swarm import Row, Swarm, Walkers

_PRIOR_SHARE = 4  # One in this many of the first round's plans follows the prior, if there is one.


def mppi_weights(returns: np.ndarray, temperature: float) -> np.ndarray:
    """exp(return / λ), summing to 1. λ is `temperature` deviations of the returns."""
    with np.errstate(over="ignore"):
        weights = np.exp((returns - returns.max()) / (returns.std() or 1.0) / temperature)
    return weights / weights.sum()


class ICEM:
    """A `Decide`: the first action of the best plan of any round."""

    def __init__(self, swarm: Swarm) -> None:
        check_algo("icem", swarm.actions)
        self._swarm, self._config = swarm, swarm.config
        self._noise = SmoothActions(swarm.actions, swarm.config, swarm.rng)
        self._known: np.ndarray | None = None  # The last decision's mean, and then its elites.

    def __call__(self, start: Walkers, allowance: float) -> Decision | None:
        swarm, config, noise = self._swarm, self._config, self._noise
        if allowance < config.walkers * config.horizon:
            return None
        shape = (config.horizon, *swarm.actions.shape)
        mean, again = np.broadcast_to(noise.centre, shape), np.empty((0, *shape))
        if self._known is not None:
            known = shifted(self._known, config.period)
            mean, again = known[0], known[1:]
        deviation, rounds = noise.deviation, min(config.rounds, config.walkers)
        kept: list[tuple[np.ndarray, ...]] = []
        alive = 0
        for index in range(rounds):
            size = (config.walkers + rounds - 1 - index) // rounds
            plans = noise.around(mean, deviation, size)
            if index:
                again = mean[None] if index == rounds - 1 else again[:0]
            again = again[: size // 2]
            plans[: len(again)] = swarm.actions.rounded(again)
            guided = np.arange(size)[::-1] < size / _PRIOR_SHARE
            move = follow_plans(
                swarm, take(start, np.zeros(size, np.int64)), plans, np.full(size, config.horizon),
                guided if swarm.has_prior and not index else None,
            )  # fmt: skip
            alive += size - int(np.count_nonzero(move.dead))
            # The kept elites come first, so that a tie does not change the plan.
            tried = join([*kept, (plans, move.walkers.total - start.total[0], move.lost, move.won)])
            plans, returns, lost, won = take(tried, np.lexsort((~tried[3], -tried[1], tried[2])))
            kept = [take((plans, returns, lost, won), np.arange(len(lost))[: self._keeps])]
            mean, deviation = self._fit(plans, returns, lost, mean, deviation)
        if config.memory:
            self._known = np.concatenate([mean[None], plans[: config.kept_elites]])
        details: Row = {"expected": float(returns[0]), "action_std": deviation[0].tolist()}
        return Decision(plans[0, 0], alive, config.walkers, details, plans[0])

    @property
    def _keeps(self) -> int:
        return max(self._config.kept_elites, 1)

    def _fit(
        self,
        plans: np.ndarray,
        returns: np.ndarray,
        lost: np.ndarray,
        mean: np.ndarray,
        deviation: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next round's mean and deviation, from plans with the best first."""
        config = self._config
        count = int(np.count_nonzero(lost == lost[0]))
        if config.weighting == "mppi":  # As in its paper, the deviation stays.
            weights = mppi_weights(returns[:count], config.temperature)
            centre = np.tensordot(weights, plans[:count], 1)
            spread = np.broadcast_to(deviation, mean.shape)
        else:
            elites = plans[: min(config.elites, count)].astype(np.float64)
            centre, spread = elites.mean(axis=0), elites.std(axis=0)
        stays = config.momentum
        return stays * mean + (1 - stays) * centre, stays * deviation + (1 - stays) * spread
