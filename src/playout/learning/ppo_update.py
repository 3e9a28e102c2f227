"""PPO's update on one rollout: one compiled scan over every epoch's minibatches."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.learning import compiling, optimizers, scaling
from playout.learning.agent import Batch, State
from playout.learning.state import first_state
from playout.nets.weights import Weights

if TYPE_CHECKING:
    from playout.learning.algorithms.ppo import PPOConfig
    from playout.learning.policy_function import PolicyFunction
    from playout.learning.rollouts import Rollout

    _Learned = tuple[Weights, optax.OptState]

_METRICS = ("loss", "value_loss", "entropy", "kl", "clipped", "explained_variance")
_VALUE_SCALE = ("scaling/value_mean", "scaling/value_deviation")
# `target_kl` does not slow these.
_UNPACED = ("network/critic.", "network/central.", "network/log_deviation")
STATE_PREFIX = "state/"
_FLOOR_WEIGHT = 5.0  # Of the squared shortfall in entropy.
_HEAD = "network/critic.head."
_VALUE_SCALE_STEP = 0.2  # How far each rollout moves that scale.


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
        return first_state(network | statistics | scale, {}, moments)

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
    return (
        None
        if state is None
        else scaling.scale_observations(state_statistics(weights), _flat(state))
    )


def state_statistics(weights: Weights) -> Weights:
    """The statistics of a central critic's state, under the names that an observation's have."""
    return {
        name.removeprefix(STATE_PREFIX): w
        for name, w in weights.items()
        if name.startswith(STATE_PREFIX)
    }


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
