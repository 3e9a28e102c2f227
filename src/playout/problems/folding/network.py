"""The network that all residues share: noisy, dueling, and with quantile outputs."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.layers import Linear, NoisyLinear
from playout.problems.folding.residues import PER_ACTION, STAY, SURROUNDINGS

QUANTILES = 51
_SIGMA = 0.2


class ResidueNetwork(eqx.Module):
    """Observations of `ResidueEnv` to quantiles `[B, actions, 51]`.

    One small network scores every action from what that move would do, so what is learned of a
    move holds in every direction. The noisy layer brings the residue's surroundings to that
    scorer, so one draw of its noise applies to all of a residue's actions.
    """

    context: Linear
    leaning: NoisyLinear  # The noisy layer. Stored weights carry these names.
    move: Linear
    hidden: Linear
    summary: Linear
    advantage: Linear
    value: Linear

    def __init__(self, actions: int, width: int, rng: np.random.Generator) -> None:
        self.context = Linear(SURROUNDINGS + actions, width, rng)
        self.leaning = NoisyLinear(width, width, rng, _SIGMA)
        self.move, self.hidden = Linear(PER_ACTION, width, rng), Linear(width, width, rng)
        self.summary = Linear(2 * width, width, rng)
        self.advantage, self.value = Linear(width, QUANTILES, rng), Linear(width, QUANTILES, rng)

    def __call__(self, observations: jax.Array, key: jax.Array | None = None) -> jax.Array:
        rows = observations.astype(jnp.float32)
        effects = rows[:, SURROUNDINGS:].reshape(len(rows), -1, PER_ACTION)
        legal = (effects[..., 0] > 0) | (jnp.arange(effects.shape[1]) == STAY)
        seen = jnp.concatenate([rows[:, :SURROUNDINGS], effects[..., -1]], axis=1)
        context = jax.nn.relu(self.context(seen))
        features = _each(self.move, effects) + self.leaning(context, key)[:, None]
        features = jax.nn.relu(_each(self.hidden, jax.nn.relu(features)))
        typical = jnp.einsum("ba,baw->bw", legal / legal.sum(axis=1, keepdims=True), features)
        summary = jax.nn.relu(self.summary(jnp.concatenate([context, typical], axis=1)))
        baseline = self.value(summary) - self.advantage(typical)
        return _each(self.advantage, features) + baseline[:, None]


def _each(layer: Linear, inputs: jax.Array) -> jax.Array:
    """The layer on `[B, actions, inputs]`. As one matrix, its gradient is several times faster."""
    return layer(inputs.reshape(-1, inputs.shape[2])).reshape(*inputs.shape[:2], -1)
