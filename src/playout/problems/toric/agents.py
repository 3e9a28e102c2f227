"""The two ways to train the network. Both run in the library's own loop, from its replay."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from playout.envs.contract import View
from playout.learning import schedules
from playout.learning.agent import Agent, Batch, Exploration, State
from playout.learning.algorithms.dqn import DQN
from playout.learning.compiling import compiled_update
from playout.learning.muon import muon
from playout.learning.optimizers import clipped, descend, direction, first_moments
from playout.learning.state import first_state
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights
from playout.problems.toric.config import ToricConfig
from playout.problems.toric.network import ToricNetwork
from playout.runs.budget import ScheduleState

_QUBITS_PER_TD_ERROR = 10.0  # At weight 1, a TD error counts as much as this many qubits' labels.


def make_agent(config: ToricConfig, network: ToricNetwork) -> Agent:
    of_stacks = muon(lambda _, weight: weight.ndim == 3)
    optimizer = of_stacks if config.optimizer == "muon" else direction(config)
    if config.algo == "hindsight":
        return Hindsight(config, network, optimizer)
    qubits = 2 * config.distance**2
    weight = config.hindsight_weight * qubits / _QUBITS_PER_TD_ERROR

    def second_head(_values: jax.Array, logits: jax.Array, batch: Batch) -> jax.Array:
        return weight * hindsight_loss(logits, batch["label"])

    return DQN(
        config,
        network,
        3 * qubits,
        extra_loss=second_head if weight else None,
        optimizer=optimizer,
        guided=(config.guided, config.guided_fraction),
    )


def hindsight_loss(logits: jax.Array, errors: jax.Array) -> jax.Array:
    """The mean cross-entropy of each shot, from `[B, qubits, 4]` and its true error."""
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(errors, 4)).sum(axis=2).mean(axis=1)


class Hindsight:
    """The `Agent` that trains the DQN's second head alone.

    It needs no target network and no pass to act, so a sample costs half as much. In training it
    takes the environment's `guide` action. `Decoder` decodes with the trained head.
    """

    action = DQN.action

    def __init__(
        self, config: ToricConfig, network: ToricNetwork, optimizer: optax.GradientTransformation
    ) -> None:
        cache_compilations()
        optimizer = clipped(optimizer, config.grad_clip)
        self._config, self._optimizer, self._skeleton = config, optimizer, Skeleton(network)
        self._burst = compiled_update(self._scan)
        self._errors = jax.jit(self._losses)

    def init(self, scaling: Weights) -> State:
        network = self._skeleton.initial
        optimizer = first_moments(self._optimizer, network)
        return first_state(network | scaling, {}, optimizer)

    def exploration(self, moment: ScheduleState) -> Exploration:
        return Exploration(epsilon=0.0, guided=1.0)

    def act(
        self,
        weights: Weights,
        view: View,
        exploration: Exploration | None = None,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        if exploration is not None:
            return view["guide"]
        _, logits = self._skeleton.fill(weights)(view["observation"])
        chances = np.asarray(jax.nn.softmax(logits))[..., 1:].reshape(view["mask"].shape)
        return np.where(view["mask"], chances, -1.0).argmax(axis=1)

    def errors(self, weights: Weights, batch: Batch) -> np.ndarray:
        return np.asarray(self._errors(weights, batch))

    def update(
        self, state: State, batches: Batch, moment: ScheduleState, rng: np.random.Generator
    ) -> tuple[State, np.ndarray, dict[str, float]]:
        rate = schedules.learning_rate(self._config, moment.fraction)
        used = {name: batches[name] for name in batches.keys() & {"observation", "label", "weight"}}
        state, losses = self._burst(state, used, np.float32(rate))
        errors = np.asarray(losses)
        return state, errors, {"loss": float(errors.mean()), "learning_rate": rate}

    def _losses(self, weights: Weights, batch: Batch) -> jax.Array:
        _, logits = self._skeleton.fill(weights)(batch["observation"])
        return hindsight_loss(logits, batch["label"])

    def _scan(self, state: State, batches: Batch, rate: jax.Array) -> tuple[State, jax.Array]:
        def loss(network: Weights, batch: Batch) -> tuple[jax.Array, jax.Array]:
            losses = self._losses(network, batch)
            return jnp.mean(losses * batch.get("weight", 1.0)), losses

        def one_update(state: State, batch: Batch) -> tuple[State, jax.Array]:
            network = {name: state.weights[name] for name in self._skeleton.initial}
            gradients, losses = jax.grad(loss, has_aux=True)(network, batch)
            network, optimizer = descend(self._optimizer, network, state.optimizer, gradients, rate)
            return State(state.weights | network, {}, optimizer, state.updates + 1), losses

        return jax.lax.scan(one_update, state, batches)
