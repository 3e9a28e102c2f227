"""A policy-and-value network with its scaling: all that a saved policy of PPO needs.

Each discrete dimension is categorical, and each Box dimension is normal. So an action is drawn by
adding noise to the actor's outputs: Gumbel noise to the logits, whose highest then wins, and normal
noise to the means. With no noise, that gives the greedy action.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.contract import View, network_input
from playout.learning.losses import best_action, log_chances, select
from playout.learning.scaling import observation_scaling, scale_observations
from playout.nets.devices import Acting
from playout.nets.direct import NumbaForward, best_options
from playout.nets.encoders import multiplications
from playout.nets.policy_value import PolicyValueNetwork
from playout.nets.runtime import cache_compilations
from playout.nets.weights import Skeleton, Weights

Rows = np.ndarray | jax.Array


class PolicyFunction:
    """The counterpart of `QFunction`. `memory` is the width of the carry, or 0 if there is none."""

    def __init__(self, network: PolicyValueNetwork, actions: ActionCodec) -> None:
        cache_compilations()
        self.skeleton, self.actions = Skeleton(network), actions
        self.memory = 0 if network.memory is None else len(np.asarray(network.memory.of_carry))
        self._logits, self._options = sum(actions.options), actions.options
        self._step = Acting(self.step, multiplications(network))
        self._direct = None
        if network.encoder is None and network.memory is None and not network.actor.torso.smooth:
            actor = network.actor
            self._direct = NumbaForward(
                actor.torso, actor.head, ("actor.torso", "actor.head"), observation_scaling
            )
        self._noise_scale: tuple[Weights | None, np.ndarray] = (None, np.empty(0))

    def step(
        self,
        weights: Weights,
        observations: Rows,
        mask: Rows | None = None,
        noise: Rows | None = None,
        carry: Rows | None = None,
    ) -> tuple[jax.Array, jax.Array | None, jax.Array]:
        """The actions, the new carry and the logits, as a pure function. Boxes are not clipped."""
        network = self.skeleton.fill(weights)
        rows = scale_observations(weights, jnp.asarray(observations))
        features, carry = network.step(rows, carry)
        outputs = network.actor(features)
        logits, means = outputs[:, : self._logits], outputs[:, self._logits :]
        if noise is not None and self.actions.dimensions:
            means = means + jnp.exp(network.log_deviation) * noise[:, self._logits :]
        if not self._logits:
            return means, carry, logits
        noisy = logits if noise is None else logits + noise[:, : self._logits]
        chosen = best_action(
            noisy, None if mask is None else jnp.asarray(mask), self.actions.options
        )
        if self.actions.dimensions:
            return jnp.concatenate([chosen.astype(jnp.float32), means], axis=1), carry, logits
        return chosen[:, 0] if self.actions.kind == "Discrete" else chosen, carry, logits

    def act(
        self,
        weights: Weights,
        observations: np.ndarray,
        mask: np.ndarray | None = None,
        noise: np.ndarray | None = None,
        carry: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The actions and the carry of `step`, compiled. New weights must come in a new dict."""
        direct = self._direct
        if direct is None or not direct.suits(observations):
            actions, new, _ = self._step(weights, observations, mask, noise, carry)
            return np.asarray(actions), None if new is None else np.asarray(new)
        outputs = direct.outputs(weights, observations)
        if noise is not None:
            if self._noise_scale[0] is not weights:
                spread = np.exp(np.asarray(weights.get("network/log_deviation", ()), np.float32))
                self._noise_scale = weights, np.append(np.ones(self._logits, np.float32), spread)
            outputs += noise * self._noise_scale[1]
        if not self._logits:
            return outputs, None
        chosen = best_options(outputs, mask, self._options)
        if self.actions.dimensions:
            return np.hstack([chosen, outputs[:, self._logits :]], dtype=np.float32), None
        return chosen.ravel() if self.actions.kind == "Discrete" else chosen, None

    def noise(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """Noise `[*shape, size]` that makes `act` draw from the policy."""
        noise = np.empty((*shape, self.actions.size), np.float32)
        if self._logits:
            noise[..., : self._logits] = rng.gumbel(size=(*shape, self._logits))
        if self.actions.dimensions:
            noise[..., self._logits :] = rng.standard_normal((*shape, self.actions.dimensions))
        return noise

    def first_carry(self, count: int) -> np.ndarray | None:
        return np.zeros((count, self.memory), np.float32) if self.memory else None

    def best(
        self, weights: Weights, observations: jax.Array, mask: Rows | None = None
    ) -> jax.Array:
        return self.step(weights, observations, mask)[0]

    def greedy(
        self, weights: Weights, observations: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        return self.act(weights, observations, mask)[0]

    def sample(
        self,
        weights: Weights,
        observations: np.ndarray,
        mask: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        return self.act(weights, observations, mask, self.noise(rng, len(observations)))[0]

    def player(self, weights: Weights) -> Callable[[View], np.ndarray]:
        """The greedy policy for an evaluation. It keeps a carry for each `copy` in its views."""
        if not self.memory:
            return lambda view: self.greedy(weights, network_input(view), view.get("mask"))
        kept = np.zeros((0, self.memory), np.float32)

        def play(view: View) -> np.ndarray:
            nonlocal kept
            copy = view["copy"]
            if copy.max() >= len(kept):
                kept = np.pad(kept, [(0, copy.max() + 1 - len(kept)), (0, 0)])
            carry = kept[copy] * ~view["first"][:, None]
            actions, kept[copy] = self.act(
                weights, network_input(view), view.get("mask"), carry=carry
            )
            return actions

        return play

    def judge(
        self,
        network: PolicyValueNetwork,
        features: jax.Array,
        actions: jax.Array,
        mask: jax.Array | None,
    ) -> tuple[jax.Array, jax.Array]:
        """The log-probability `[B]` of the actions as they were drawn, and the entropy `[B]`."""
        outputs, options = network.actor(features), self.actions.options
        actions = actions.reshape(len(actions), -1)
        log_chance = entropy = jnp.zeros(len(actions))
        if options:
            each = log_chances(outputs[:, : self._logits], mask, options)
            log_chance += len(options) * select(each, actions[:, : len(options)], options)
            entropy -= (jnp.exp(each) * each).sum(axis=1)
        if network.log_deviation is not None:
            gap = actions[:, len(options) :] - outputs[:, self._logits :]
            gap = gap * jnp.exp(-jnp.asarray(network.log_deviation))
            constant = jnp.sum(network.log_deviation + math.log(2 * math.pi) / 2)
            log_chance -= (gap * gap).sum(axis=1) / 2 + constant
            entropy += constant + self.actions.dimensions / 2
        return log_chance, entropy
