"""What the algorithms that learn from replay share: settings, defaults and the loop."""

from __future__ import annotations

import abc
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from playout.envs.spaces import codec_of
from playout.errors import PlayoutError
from playout.learning.algorithms.base import Algorithm, Setup, TrainConfig, Traits
from playout.learning.algorithms.lazy import direct, networks, scaling
from playout.learning.config import (
    DEFAULT_BUFFER,
    SMALL_GROUP,
    DemoConfig,
    LoopConfig,
    PruningConfig,
    TDConfig,
)
from playout.learning.source import Source, actors_pool, streams
from playout.nets.threads import fit_threads
from playout.runs.settings import Settings, Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.learning.agent import Agent
    from playout.learning.networks import OwnNetwork
    from playout.workers.contract import Pool

IMAGES: Values = {
    "batch_size": 32,
    "learn_every": 64,
    "updates": 16,
    "learning_rate": 5e-4,
    "eval_episodes": 4,
    "confirm_episodes": 16,
}
DEMOS: Values = {"warmup": 0, "epsilon_start": 0.1}
FINE_TUNING: Values = {"epsilon_start": 0.05}
_FINE_TUNING_WARMUP = 10_000
_BURST_ROWS, _WARMUP_ROWS, _REPLAY_BYTES = 8192, 20_000, 5 * 10**8  # With many agents.


@dataclass(frozen=True, kw_only=True)
class HindsightConfig(Settings):
    """Goals."""

    her: bool = setting(False, "hindsight replay: learn from the goals that episodes did reach")
    her_share: float = setting(0.8, "share of each batch that gets such a goal", low=0, high=1)


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(
    TrainConfig, LoopConfig, TDConfig, PruningConfig, DemoConfig, HindsightConfig
):
    """The settings of every algorithm that learns from replay."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.her and self.her_share != HindsightConfig.her_share:
            raise PlayoutError("her_share has no effect without --her. Add that, or leave it out.")

    @property
    def recorded_steps(self) -> int:
        """Hindsight sums its returns as it samples, since they depend on the goal."""
        return 1 if self.her else self.n_step

    @property
    def random_steps(self) -> int:
        return 0 if self.start_from else self.warmup


C = TypeVar("C", bound=OffPolicyConfig)


class OffPolicy(Algorithm[C]):
    """An `Agent` in the single loop, or in Ape-X."""

    her_defaults: ClassVar[Values] = {}
    fine_tuning_defaults: ClassVar[Values] = {}
    data_defaults: ClassVar[Values] = DEMOS

    @abc.abstractmethod
    def agent(self, config: C, spec: Spec, own: OwnNetwork | None) -> Agent:
        """The learning rule, on a network with fresh weights."""

    @abc.abstractmethod
    def own_defaults(self, traits: Traits, given: Values) -> Values:
        """Those that follow from the spaces. `defaults` adds those for demos and actors."""

    def defaults(self, traits: Traits, given: Values) -> Values:
        defaults = self.own_defaults(traits, given)
        defaults |= self.data_defaults if traits.data else {}
        if given.get("her"):
            defaults |= self.her_defaults | (IMAGES if traits.images else {})
        defaults |= DEMOS if traits.demos else {}
        if given.get("start_from"):
            # Updates on a small replay would make the policy forget what it knows.
            warmup = min(_FINE_TUNING_WARMUP, (given.get("steps") or traits.steps) // 10)
            defaults |= FINE_TUNING | {"warmup": warmup}
            defaults |= {} if traits.images else self.fine_tuning_defaults
        if actors := given.get("actors"):
            # The more episodes run at once, the more steps pass before any of them ends.
            defaults |= {"envs": max(2, 8 // actors)}
            # Priorities pay when steps outrun the updates. Otherwise they only unsettle learning.
            outrun = given.get("min_update_share", 1) < 1
            asked = bool(given.keys() & {"alpha", "beta", "beta_end"})
            other = given.get("her") or given.get("recency")
            defaults |= {"prioritized": (outrun or asked) and not other}
        values = defaults | given
        if values.get("prioritized") and "recency" in defaults:  # New rows get the top priority.
            defaults["recency"] = 0.0
        start, end = values.get("epsilon_start", 1), values.get("epsilon_end", 0.03)
        if start < end:  # One end of the schedule takes the other's default along with it.
            defaults |= {"epsilon_start": end, "epsilon_end": start}
        if defaults.get("buffer"):
            # It is short on purpose, but has to hold a few rounds of however many environments.
            rounds = 4 * self.settings.build(defaults | given | {"buffer": None}).smallest_buffer
            defaults["buffer"] = max(defaults["buffer"], rounds)
        return defaults

    def many_agent_defaults(self, traits: Traits, given: Values) -> Values:
        # A crowd fills replay sooner. Its updates come more often, and are larger. Yet its agents
        # share their surroundings, so the usual updates for each row would overfit.
        period = max(given["envs"], min(LoopConfig.learn_every, _BURST_ROWS // traits.agents))
        warmup = max(period, min(LoopConfig.warmup, _WARMUP_ROWS // traits.agents))
        batch = 256 if traits.agents > SMALL_GROUP and not traits.images else 64
        return {"learn_every": period, "warmup": warmup, "batch_size": batch}

    def for_group(self, config: C, group: Spec, groups: int) -> Values:
        size, codec = len(group["agents"]), codec_of(group)
        changes = {"learn_every": config.learn_every * size, "warmup": config.warmup * size}
        least = 4 * size * config.replace({"buffer": None}).smallest_buffer  # Idle rows count.
        fitting = _REPLAY_BYTES // (groups * codec.width * codec.dtype.itemsize)
        if config.buffer is not None and config.buffer < least:
            raise PlayoutError(
                f"buffer must be at least {least:,} for the {size:,} agents of the group "
                f"{group['name']!r}, not {config.buffer:,}."
            )
        return changes | {"buffer": config.buffer or max(least, min(DEFAULT_BUFFER, fitting))}

    @contextlib.contextmanager
    def source(self, config: C, setup: Setup) -> Iterator[Source]:
        with (
            actors_pool(setup.ray, config.actors) as pool,
            self._source(config, setup, pool) as loop,
        ):
            yield loop

    @contextlib.contextmanager
    def _source(self, config: C, setup: Setup, pool: Pool | None) -> Iterator[Source]:
        from playout.learning.apex import open_source
        from playout.learning.apex_actor import Recipe
        from playout.learning.extra_loss import ExtraLoss
        from playout.learning.goals import EnvGoals
        from playout.learning.train.demos import replayed
        from playout.learning.train.log_blocks import logged
        from playout.replay.hindsight import Hindsight

        goals = EnvGoals(setup.envs, config.clip_rewards) if config.her else None
        blocks = replayed(setup.demos, setup.envs, config) if setup.demos else []
        blocks += logged(setup.data, setup.envs, config, setup.say) if setup.data else []
        make = functools.partial(self.agent, config, setup.spec, setup.network)
        recipe = Recipe(make, setup.envs.factory(config.envs), setup.evaluation_envs)
        groups = networks.scaling_groups(setup.spec)
        with open_source(make(), setup.envs, recipe, config, pool, setup.say, groups) as loop:
            if goals is not None:
                hindsight = Hindsight(goals, config.her_share, config.n_step, config.gamma)
                loop.learner.hindsight = hindsight
            if blocks:
                loop.demonstrate(config, blocks)
                blocks.clear()  # Replay has its own copy.
            if setup.extra_loss is not None:
                function = self.function(setup.spec, streams(config.seed, 0), setup.network)
                loop.learner.add_loss(ExtraLoss(setup.extra_loss, function, setup.spec["action"]))
            usual = self.defaults(setup.traits, {"actors": config.actors, "her": config.her})
            for unused in config.unused_settings(usual):
                setup.say(unused)
            yield loop

    def network(self, config: C, spec: Spec, own: OwnNetwork | None) -> networks.Network:
        """A network with the first weights of this seed."""
        network = networks.build_network(spec, streams(config.seed, 0), own)
        # A network that acts through JAX needs a second thread, or it waits for a running burst.
        if not config.overlaps or direct.NumbaForward.of(network, scaling.observation_scaling):
            fit_threads(config.batch_size * networks.largest_pass(network))
        return network

    def function(
        self, spec: Spec, rng: np.random.Generator, own: OwnNetwork | None
    ) -> networks.QFunction | networks.ActorFunction:
        return networks.function_of(networks.build_network(spec, rng, own))
