"""Proximal policy optimisation (Schulman et al., 2017), for every kind of action.

These are its settings and defaults. `ppo_update` has the learning rule, and `ppo_source` the loop.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from playout.errors import PlayoutError
from playout.learning.algorithms.base import ATARI_STEPS, Algorithm, Setup, TrainConfig, Traits
from playout.learning.algorithms.lazy import networks
from playout.learning.config import SMALL_GROUP, OptimizerConfig
from playout.learning.source import Source, streams
from playout.nets.threads import fit_threads
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.learning.policy_function import PolicyFunction

DEFAULTS: Values = {"hidden": (64, 64), "learning_rate": 1e-3, "grad_clip": 0.5}
IMAGES: Values = {"epochs": 4, "eval_episodes": 4, "confirm_episodes": 16}
ATARI: Values = {"frames": 4, "clip_rewards": True}
AGENTS: Values = {
    "activation": "silu",
    "layer_norm": False,
    "optimizer": "muon",
    "learning_rate": 3e-3,
    "gamma": 0.95,
    "gae_lambda": 0.3,
    "epochs": 4,
    "clip_range": 0.3,
    "target_kl": 0.04,
    "entropy_weight": 0.03,
}
CROWDS: Values = {"gae_lambda": 0.8, "epochs": 2, "entropy_floor": 0.95}
_AGENT_ROLLOUT, _AGENT_BATCH = 2304, 384  # Steps of all agents together, by default.
_AGENT_STEPS = 768  # The most steps in such a rollout, unless there are very many copies.
_ROLLOUT = 1024  # Steps in all, by default.
_SHORTEST = 32  # Steps of each environment, however many there are.
_MOST_MINIBATCHES, _LARGEST_BATCH = 16, 65_536


@dataclass(frozen=True, kw_only=True)
class PPOConfig(TrainConfig, OptimizerConfig):
    """Proximal policy optimisation."""

    rollout_steps: int = setting(
        128,
        f"steps of each environment in a rollout; it follows --envs, to make {_ROLLOUT} in all",
        low=1,
        high=2**24,
    )
    epochs: int = setting(10, "passes over each rollout", low=1, high=1000)
    batch_size: int = setting(256, "transitions in each update", low=1, high=2**24)
    gae_lambda: float = setting(0.95, "λ of the advantages", low=0, high=1)
    clip_range: float = setting(0.2, "change of an action's probability that still counts", above=0)
    entropy_weight: float = setting(
        0.01, "weight of the bonus for entropy; 0 with Box actions", low=0
    )
    entropy_floor: float = setting(
        0.0, "share of the largest entropy that discrete actions keep at first", low=0, high=1
    )
    entropy_fraction: float = setting(
        0.3, "share of the budget in which that floor falls to 0", low=0, high=1
    )
    value_weight: float = setting(0.5, "weight of the critic's loss", above=0)
    target_kl: float = setting(
        0.02, "divergence per rollout above which the actor's learning rate falls; 0 is no limit",
        low=0,
    )  # fmt: skip
    deviation: float = setting(0.5, "of Box actions at the start, in half their range", above=0)
    hold_noise: float = setting(
        16.0, "steps for which half of the environments keep their noise, while no reward is found",
        low=0,
    )  # fmt: skip
    activation: Literal["relu", "silu"] = setting("relu", "after each hidden layer")
    central_critic: bool = setting(True, "with many agents, let the critic see the whole state")
    recurrent: bool = setting(False, "give the policy a memory of its episode")
    memory: int = setting(64, "width of that memory", low=1, high=4096)
    sequence_steps: int = setting(16, "steps that its gradient goes back", low=1, high=2**16)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in () if self.recurrent else ("memory", "sequence_steps"):
            if getattr(self, name) != getattr(PPOConfig, name):
                raise PlayoutError(f"{name} needs --recurrent.")

    @property
    def rollout(self) -> int:
        """The steps in a rollout, over all environments."""
        return self.rollout_steps * self.envs * max(self.actors, 1)

    def rollout_change(self, actors: int) -> str | None:
        """What a resume with this many `actors` does to the size of a rollout, if anything."""
        rollout = self.replace({"actors": actors}).rollout
        if rollout == self.rollout:
            return None
        return (
            f"A rollout now has {rollout:,} steps in place of {self.rollout:,}, since each actor "
            "keeps the run's envs and rollout_steps. That changes how PPO learns. A new run with "
            "--start-from and --actors divides the usual rollout among them."
        )

    @property
    def sequence(self) -> int:
        """How many consecutive steps stay together in a minibatch."""
        return min(self.sequence_steps, self.rollout_steps) if self.recurrent else 1


class PPOAlgorithm(Algorithm[PPOConfig]):
    settings, spaces = PPOConfig, ("Discrete", "Box", "MultiDiscrete", "Mixed")
    tables: ClassVar = {
        "For ppo": DEFAULTS,
        "For ppo with images": IMAGES,
        "For ppo on Atari from pixels, also": ATARI | {"steps": ATARI_STEPS},
        "For ppo with many agents": AGENTS,
        f"With more than {SMALL_GROUP}, also": CROWDS,
    }

    def defaults(self, traits: Traits, given: Values) -> Values:
        defaults = DEFAULTS | (IMAGES if traits.images else {}) | (ATARI if traits.atari else {})
        defaults |= {"hidden": ()} if traits.own_network else {}
        defaults |= {"entropy_weight": 0.0} if traits.actions in ("Box", "Mixed") else {}
        actors = given.get("actors") or 1
        envs = given.get("envs") or max(1, TrainConfig.envs // actors)
        length = given.get("rollout_steps") or max(_SHORTEST, _ROLLOUT // (envs * actors))
        rows = length * envs * actors
        batch = min(max(PPOConfig.batch_size, rows // _MOST_MINIBATCHES), _LARGEST_BATCH)
        return defaults | {"envs": envs, "rollout_steps": length, "batch_size": batch}

    def many_agent_defaults(self, traits: Traits, given: Values) -> Values:
        agents = given["envs"] * traits.agents
        length = min(_AGENT_ROLLOUT // agents, _AGENT_STEPS // given["envs"])
        length = given.get("rollout_steps") or max(_SHORTEST, length)
        batch = min(max(_AGENT_BATCH, length * agents // _MOST_MINIBATCHES), _LARGEST_BATCH)
        defaults = AGENTS | (CROWDS if traits.agents > SMALL_GROUP else {})
        if traits.actions in ("Box", "Mixed"):
            defaults |= {"entropy_weight": 0.0, "entropy_floor": 0.0}
        if given.get("start_from"):
            defaults |= {"entropy_floor": 0.0}
        if traits.images or traits.own_network:  # Muon's rate is too high for an encoder.
            defaults |= {"optimizer": "adam", "learning_rate": 1e-3, "layer_norm": True}
        return defaults | {"rollout_steps": length, "batch_size": batch}

    def describe_network(self, config: PPOConfig) -> Spec:
        memory = config.memory * config.recurrent
        return {"deviation": config.deviation, "memory": memory, "activation": config.activation}

    def function(
        self, spec: Spec, rng: np.random.Generator, own: networks.OwnNetwork | None
    ) -> PolicyFunction:
        return networks.build_policy(spec, rng, own)

    @contextlib.contextmanager
    def source(self, config: PPOConfig, setup: Setup) -> Iterator[Source]:
        from playout.learning.ppo_source import PPOSource
        from playout.learning.ppo_update import PPO
        from playout.learning.rollouts import open_collector, rollout_bytes

        if config.entropy_floor and setup.traits.actions in ("Box", "Mixed"):
            raise PlayoutError("entropy_floor is for discrete actions alone. Leave it out.")
        if setup.demos:
            raise PlayoutError(
                "PPO learns only from its own steps. Leave out --demos, or use --algo dqn or sac."
            )
        make = functools.partial(self.function, setup.spec, streams(config.seed, 0), setup.network)
        function = make()
        size = rollout_bytes(function, setup, config)
        network = function.skeleton.fill(function.skeleton.initial)
        fit_threads(config.batch_size * networks.multiplications(network))
        if config.steps and config.steps < config.rollout:
            first = config.rollout // len(setup.spec.get("agents", [0]))
            setup.say(
                f"Nothing is learned before the first rollout ends, at step {first:,}. "
                "Raise --steps, or lower --rollout-steps."
            )
        with open_collector(function, make, setup, config) as collector:
            source = PPOSource(PPO(config, function, "agents" in setup.spec), collector, setup.spec)
            source.memory_bytes, source.score = size, getattr(collector, "score", None)
            with contextlib.closing(source):
                yield source
