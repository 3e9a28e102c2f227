"""Proximal policy optimisation (Schulman et al., 2017), for every kind of action.

Training takes turns: a rollout with fixed weights, and then one compiled update on it, which is a
scan over every epoch's minibatches.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, cast

import numpy as np

from playout.envs.contract import Step, View
from playout.envs.spaces import codec_of
from playout.errors import PlayoutError
from playout.learning import schedules
from playout.learning.agent import Batch, State
from playout.learning.algorithms.base import ATARI_STEPS, Algorithm, Setup, TrainConfig, Traits
from playout.learning.algorithms.lazy import (
    compiling,
    jax,
    jnp,
    networks,
    optax,
    optimizers,
    scaling,
    states,
)
from playout.learning.config import SMALL_GROUP, OptimizerConfig
from playout.learning.source import Ended, Report, Source, streams
from playout.nets.threads import fit_threads
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.runs.settings import Values, setting

if TYPE_CHECKING:
    from playout.envs.spaces import Spec
    from playout.learning.policy_function import PolicyFunction
    from playout.learning.rollouts import Collector, Rollout, StepCollector
    from playout.nets.weights import Weights

    _Learned = tuple[Weights, optax.OptState]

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

_METRICS = ("loss", "value_loss", "entropy", "kl", "clipped", "explained_variance")
_VALUE_SCALE = ("scaling/value_mean", "scaling/value_deviation")
# `target_kl` does not slow these.
_UNPACED = ("network/critic.", "network/central.", "network/log_deviation")
_STATE = "state/"
_FLOOR_WEIGHT = 5.0  # Of the squared shortfall in entropy.
_OBSERVED = 2**20  # Numbers of a crowd's rollout that go into the statistics.
_HEAD = "network/critic.head."
_VALUE_SCALE_STEP = 0.2  # How far each rollout moves that scale.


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


def advantages(
    rollout: Batch, values: jax.Array, next_values: jax.Array, gamma: float, gae_lambda: float
) -> jax.Array:
    """Generalised advantage estimates `[T, E]` (Schulman et al., 2016).

    A truncated episode bootstraps from its last observation, and no sum crosses an episode's end.
    """
    errors = rollout["reward"] + gamma * jnp.where(rollout["terminated"], 0.0, next_values) - values
    kept = jnp.where(rollout["terminated"] | rollout["truncated"], 0.0, gamma * gae_lambda)

    def back(later: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return (step[0] + step[1] * later,) * 2

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, kept), reverse=True)[1]


class PPO:
    """The learning rule. A minibatch is of sequences `[L, B, ...]`; with no memory, L is 1.

    A `sparse` rollout may have few real steps. They fill some minibatches; the rest are skipped.
    """

    def __init__(self, config: PPOConfig, function: PolicyFunction, sparse: bool = False) -> None:
        self.config, self.function, self._sparse = config, function, sparse
        self._optimizer = optimizers.clipped(optimizers.direction(config), config.grad_clip)
        self._update = compiling.compiled_update(self._scan)

    def init(self, statistics: Weights) -> State:
        network = self.function.skeleton.initial
        scale = dict(zip(_VALUE_SCALE, np.array([0, 1], np.float32), strict=True))
        moments = optimizers.first_moments(self._optimizer, network)
        return jax.device_put(State(network | statistics | scale, {}, moments, np.int32(0)))

    def update(
        self,
        state: State,
        rollout: Rollout,
        rate: float,
        pace: float,
        rng: np.random.Generator,
        floor: float = 0.0,
    ) -> tuple[State, dict[str, float]]:
        """Every epoch on one rollout, with the actor's learning rate multiplied by `pace`.

        `floor` is what is left of `entropy_floor`.
        """
        config, (steps, envs) = self.config, rollout["real"].shape
        count = -(-steps // config.sequence) * envs
        batches = min(count, -(-steps * envs // config.batch_size))
        # Minibatches differ by at most one sequence. `count` stands for none.
        order = np.full((config.epochs, -(-count // batches) * batches), count, np.int32)
        order, kept = order.reshape(config.epochs, batches, -1), np.arange(count)
        if self._sparse and rollout["real"].any():
            starts = np.arange(0, steps, config.sequence)
            kept = np.flatnonzero(np.logical_or.reduceat(rollout["real"], starts))
        used, place = -(-len(kept) // order.shape[2]), np.arange(len(kept))
        used = used if len(kept) < count else batches
        shuffled = rng.permuted(np.tile(kept, (config.epochs, 1)), axis=1)
        order[:, place % used, place // used] = shuffled
        state, summary = self._update(state, rollout, order, np.array([rate, pace, floor], "f"))
        return state, dict(zip(_METRICS, np.asarray(summary).tolist(), strict=True))

    def evaluate(self, weights: Weights, batch: Batch) -> tuple[jax.Array, ...]:
        """Each step's log-probability, entropy and scaled value `[L, B]`, and the carries."""
        network, shape = self.function.skeleton.fill(weights), batch["real"].shape
        rows = scaling.scale_observations(weights, _flat(batch["observation"]))
        features, carries = network.unroll(rows, batch.get("carry"), batch["ended"])
        mask = _flat(batch["mask"]) if "mask" in batch else None
        judged = self.function.judge(network, features, _flat(batch["action"]), mask)
        value = network.value(features, _scaled_state(weights, batch.get("state")))
        return *(x.reshape(shape) for x in (*judged, value)), carries

    def loss(self, weights: Weights, batch: Batch, floor: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The loss, and all but the last of `_METRICS`."""
        config, mean = self.config, functools.partial(_mean, real=batch["real"])
        log_chance, entropy, value, _ = self.evaluate(weights, batch)
        advantage = batch["advantage"] - mean(batch["advantage"])
        advantage = advantage / (jnp.sqrt(mean(advantage**2)) + 1e-8)
        log_ratio = jnp.clip(log_chance - batch["log_chance"], -20, 20)
        ratio = jnp.exp(log_ratio)
        bounded = jnp.clip(ratio, 1 - config.clip_range, 1 + config.clip_range)
        gain = mean(jnp.minimum(ratio * advantage, bounded * advantage))
        value_loss, entropy = mean((value - batch["target"]) ** 2), mean(entropy)
        loss = config.value_weight * value_loss - gain - config.entropy_weight * entropy
        if config.entropy_floor:
            loss += (
                _FLOOR_WEIGHT * jnp.maximum(floor * mean(self._largest(batch)) - entropy, 0) ** 2
            )
        divergence, clipped = mean(ratio - 1 - log_ratio), mean(ratio != bounded)
        return loss, jnp.stack([loss, value_loss, entropy, divergence, clipped])

    def _largest(self, batch: Batch) -> jax.Array:
        """The entropy `[L, B]` of drawing evenly from the legal actions."""
        ends = np.cumsum(self.function.actions.options)
        mask = batch.get("mask", jnp.ones((*batch["real"].shape, ends[-1]), bool))
        counts = jnp.stack([part.sum(axis=-1) for part in jnp.split(mask, ends[:-1], axis=-1)])
        return jnp.log(jnp.maximum(counts, 1)).sum(axis=0)

    def prepare(
        self, state: State, rollout: Batch, order: jax.Array
    ) -> tuple[Weights, Batch, jax.Array]:
        """The weights on the values' new scale, the sequences, and the explained variance.

        The weights and the statistics are those that played, so every ratio starts at 1.
        """
        config, weights, (steps, envs) = self.config, state.weights, rollout["real"].shape
        length = config.sequence
        columns = {
            name: rollout[name] for name in rollout.keys() - {"reward", "terminated", "truncated"}
        }
        columns["ended"] = rollout["terminated"] | rollout["truncated"]
        sequences = {name: _sequences(column, length) for name, column in columns.items()}
        if "carry" in sequences:
            sequences["carry"] = sequences["carry"][:, 0]

        def judged(picks: jax.Array) -> jax.Array:
            batch = _minibatch(sequences, picks)
            log_chance, _, value, carries = self.evaluate(weights, batch)
            network = self.function.skeleton.fill(weights)
            rows = scaling.scale_observations(weights, _flat(batch["next_observation"]))
            central = _scaled_state(weights, batch.get("next_state"))
            following = network.value(network.step(rows, carries)[0], central).reshape(value.shape)
            return jnp.stack([log_chance, value, following]).T

        count = len(sequences["real"])
        found = _flat(jax.lax.map(judged, jnp.arange(order.size).reshape(order.shape)))[:count]
        sequences = {name: x for name, x in sequences.items() if not name.startswith("next_")}
        sequences["log_chance"] = found[..., 0]
        mean, deviation = (weights[name] for name in _VALUE_SCALE)
        found = found.reshape(-1, envs, length, 3).swapaxes(1, 2).reshape(-1, envs, 3)[:steps]
        values, following = (mean + deviation * found[..., i] for i in (1, 2))
        gaps = advantages(rollout, values, following, config.gamma, config.gae_lambda)
        targets, average = values + gaps, functools.partial(_mean, real=rollout["real"])
        variance = average((targets - average(targets)) ** 2)
        explained = 1 - average((gaps - average(gaps)) ** 2) / jnp.maximum(variance, 1e-30)
        if config.normalize_rewards:
            weights = _rescaled(
                weights, average(targets), variance, (state.updates == 0) & (not config.start_from)
            )
            mean, deviation = (weights[name] for name in _VALUE_SCALE)
        # A shift of all values is fitted at once, as gradients would take long over it.
        bias = _HEAD + "bias"
        weights = weights | {bias: weights[bias] + average(gaps) / deviation}
        sequences["advantage"] = _sequences(gaps / deviation, length)
        sequences["target"] = _sequences((targets - mean) / deviation, length)
        return weights, sequences, explained

    def _scan(
        self, state: State, rollout: Batch, order: jax.Array, scheduled: jax.Array
    ) -> tuple[State, jax.Array]:
        rate, pace, floor = scheduled
        weights, sequences, explained = self.prepare(state, rollout, order[0])
        network = {name: weights[name] for name in self.function.skeleton.initial}
        paces = {name: pace for name in network if not name.startswith(_UNPACED)}

        def one(learned: _Learned, picks: jax.Array) -> tuple[_Learned, jax.Array]:
            def loss(network: Weights) -> tuple[jax.Array, jax.Array]:
                return self.loss(weights | network, _minibatch(sequences, picks), floor)

            gradients, summary = jax.grad(loss, has_aux=True)(learned[0])
            return optimizers.descend(
                self._optimizer, *learned, gradients, rate, (), paces
            ), summary

        def unless_empty(learned: _Learned, picks: jax.Array) -> tuple[_Learned, jax.Array]:
            skipped = learned, jnp.zeros(len(_METRICS) - 1)
            return jax.lax.cond(picks[0] < count, lambda: one(learned, picks), lambda: skipped)

        count, step = len(sequences["real"]), unless_empty if self._sparse else one
        (network, moments), summaries = jax.lax.scan(step, (network, state.optimizer), _flat(order))
        used = (order[0, :, 0] < count).sum()
        state = State(weights | network, {}, moments, state.updates + len(order) * used)
        return state, jnp.append(summaries[-order.shape[1] :].sum(axis=0) / used, explained)


def _scaled_state(weights: Weights, state: jax.Array | None) -> jax.Array | None:
    return None if state is None else scaling.scale_observations(_of_state(weights), _flat(state))


def _of_state(weights: Weights) -> Weights:
    """The statistics of a central critic's state, under the names that an observation's have."""
    return {name.removeprefix(_STATE): w for name, w in weights.items() if name.startswith(_STATE)}


def _flat(array: jax.Array) -> jax.Array:
    return array.reshape(-1, *array.shape[2:])


def _mean(values: jax.Array, real: jax.Array) -> jax.Array:
    return jnp.where(real, values, 0.0).sum() / jnp.maximum(real.sum(), 1)


def _sequences(column: jax.Array, length: int) -> jax.Array:
    """`[T, E, ...]` as `[sequences, length, ...]`. Zeros fill the last ones, so are not `real`."""
    column = jnp.pad(column, [(0, -len(column) % length)] + [(0, 0)] * (column.ndim - 1))
    return _flat(column.reshape(-1, length, *column.shape[1:]).swapaxes(1, 2))


def _minibatch(sequences: Batch, picks: jax.Array) -> Batch:
    taken = {
        name: jnp.take(column, picks, axis=0, mode="clip") for name, column in sequences.items()
    }
    batch = {name: x if name == "carry" else x.swapaxes(0, 1) for name, x in taken.items()}
    return batch | {"real": batch["real"] & (picks < len(sequences["real"]))}


def _rescaled(weights: Weights, mean: jax.Array, variance: jax.Array, first: jax.Array) -> Weights:
    """Move the scale of the values towards a rollout's, as PopArt does (van Hasselt et al., 2016).

    The critic's last layer makes up for the change, though its first, random spread is dropped.
    """
    old_mean, old_deviation = (weights[name] for name in _VALUE_SCALE)
    share, shift = jnp.where(first, 1.0, _VALUE_SCALE_STEP), mean - old_mean
    mean = old_mean + share * shift
    variance = share * variance + (1 - share) * (old_deviation**2 + share * shift**2)
    deviation = jnp.maximum(jnp.sqrt(variance), 1e-2 * jnp.abs(mean) + 1e-12)
    factor = jnp.where(first, 1.0, old_deviation / deviation)
    offset = (old_mean - mean) / deviation
    return weights | {
        **dict(zip(_VALUE_SCALE, (mean, deviation), strict=True)),
        _HEAD + "weight": weights[_HEAD + "weight"] * factor,
        _HEAD + "bias": weights[_HEAD + "bias"] * factor + offset,
    }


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
        self._central.start_from(_of_state(weights))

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
        central = {_STATE + name: array for name, array in self._central.weights().items()}
        return self._statistics.weights() | central
