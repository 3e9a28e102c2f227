"""PPO's training loop: a rollout with fixed weights, and then one update on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

import jax
import numpy as np

from playout.envs.contract import Step, View
from playout.envs.spaces import Spec, codec_of
from playout.learning import compiling, networks, scaling, schedules
from playout.learning import state as states
from playout.learning.ppo_update import PPO, STATE_PREFIX, state_statistics
from playout.learning.source import Ended, Report, Source, streams
from playout.nets.weights import Weights
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

if TYPE_CHECKING:
    from playout.learning.rollouts import Collector, Rollout, StepCollector

_OBSERVED = 2**20  # Numbers of a crowd's rollout that go into the statistics.


class PPOSource(Source):
    """Takes rollouts from a collector, and updates on each.

    With a `StepCollector` it is `Stepwise`.
    """

    def __init__(self, rule: PPO, collector: Collector, spec: Spec) -> None:
        self._rule, self._config, self._collector = rule, rule.config, collector
        groups = networks.scaling_groups(spec) if self._config.normalize_observations else None
        self._statistics, self._width = scaling.Statistics(groups, False), codec_of(spec).width
        layout = networks.state_layout(spec) if self._config.normalize_observations else None
        self._central = scaling.Statistics(np.ones(layout.width) if layout else None, False)
        self._state = rule.init(self._scaling())
        self._rng = streams(self._config.seed, 2)
        self._updates, self._pace, self._hold = 0, 1.0, 0.0
        self._precompiler, self._crowd = compiling.Precompiler(), "agents" in spec

    @property
    def weights(self) -> Weights:
        return self._state.weights

    @property
    def updates(self) -> int:
        return self._updates

    def events(self, now: Callable[[], ScheduleState]) -> Iterator[Report]:
        config, blank = self._config, getattr(self._collector, "blank", None)
        if blank and (config.steps is None or config.steps >= config.rollout):
            rollout, rng = blank(), np.random.default_rng(0)
            self._precompiler.start(lambda s: self._rule.update(s, rollout, 0, 1, rng), self._state)
        while True:
            yield self._report(*self._collector.advance(self.weights, self._hold), now)

    def act(self, moment: ScheduleState) -> np.ndarray:
        return cast("StepCollector", self._collector).act(self.weights, self._hold)

    def observe(self, actions: np.ndarray, step: Step, moment: ScheduleState) -> Report:
        played = cast("StepCollector", self._collector).observe(actions, step)
        return self._report(*played, lambda: moment)

    def close(self) -> None:
        self._precompiler.wait()

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        return self._rule.function.player(weights)

    def start_from(self, weights: Weights) -> None:
        self._state = states.with_weights(self._state, weights)
        self._statistics.start_from(weights)
        self._central.start_from(state_statistics(weights))

    def save(self) -> tuple[Tree, Parts]:
        learner = {
            "agent": states.saved_state(self._state, self.steps),
            "rng": self._rng.bit_generator.state,
            "statistics": self._statistics.save(),
            "central": self._central.save(),
            "pace": self._pace,
            "hold": self._hold,
        }
        return {"steps": self.steps, "learner": learner, "collector": self._collector.save()}, {}

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> bool:
        self.steps, learner = state["steps"], state["learner"]
        self._state = states.restored_state(learner["agent"], self._state)
        self._rng.bit_generator.state = learner["rng"]
        self._statistics.restore(learner["statistics"])
        self._central.restore(learner.get("central") or self._central.save())
        self._updates, self._pace, self._hold = (
            int(self._state.updates),
            learner["pace"],
            learner["hold"],
        )
        return self._collector.restore(state["collector"])

    def _report(
        self, steps: int, episodes: list[Ended], now: Callable[[], ScheduleState]
    ) -> Report:
        self.steps += steps
        rollout = self._collector.take()
        if rollout is None or not rollout["real"].any():
            return Report(episodes, None)
        return Report(episodes, self._learn(rollout, now()))

    def _learn(self, rollout: Rollout, moment: ScheduleState) -> dict[str, float]:
        config, first = self._config, self._updates == 0 and not self._config.start_from
        if config.clip_rewards:
            rollout["reward"] = np.sign(rollout["reward"])
        if first:  # The first policy ignores its input, so the statistics do not change it.
            self._observe(rollout)
        rate = schedules.learning_rate(config, moment.fraction)
        self._precompiler.wait()
        floor = schedules.linear(config.entropy_floor, 0, moment.furthest, config.entropy_fraction)
        self._state, metrics = self._rule.update(
            self._state, rollout, rate, self._pace, self._rng, floor
        )
        if not math.isfinite(metrics["loss"]):
            raise states.diverged(self.steps)
        self._updates = int(self._state.updates)
        if not first:
            self._observe(rollout)
        metrics["learning_rate"] = rate * self._pace
        if config.target_kl:
            wanted = config.target_kl / max(metrics["kl"], 1e-12)
            self._pace = min(1.0, self._pace * min(max(wanted**0.25, 0.5), 1.2))
        rewards = rollout["reward"][rollout["real"]]
        found = rollout["terminated"].any() or (rewards > 0).any() or (rewards != rewards[:1]).any()
        self._hold = 0.0 if found else config.hold_noise
        return metrics

    def _observe(self, rollout: Rollout) -> None:
        """Take in a rollout's observations, for the rollouts after it."""
        picks = np.argwhere(rollout["real"])[:: self._statistics.stride]
        if self._crowd and len(picks) > (most := max(256, _OBSERVED // self._width)):
            picks = self._rng.choice(picks, most, replace=False)
        rows = rollout["observation"][*picks.T]
        if len(rows):
            self._statistics.observe(rows.reshape(len(rows), -1, self._width)[:, -1], np.zeros(0))
        if "state" in rollout:
            self._central.observe(rollout["state"][rollout["real"]], np.zeros(0))
        weights = self._state.weights | jax.device_put(self._scaling())
        self._state = self._state._replace(weights=weights)

    def _scaling(self) -> Weights:
        central = {STATE_PREFIX + name: array for name, array in self._central.weights().items()}
        return self._statistics.weights() | central
