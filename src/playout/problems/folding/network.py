"""The network that all residues share: noisy, dueling, and with quantile outputs."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.layers import Linear, NoisyLinear
from playout.problems.folding.residues import PER_ACTION, STAY, SURROUNDINGS

QUANTILES = 51
_SIGMA = 0.1


class ResidueNetwork(eqx.Module):
    """Observations of `Residues` to quantiles `[B, actions, 51]`.

    One small network scores every action from what that move would do, so what is learned of a
    move holds in every direction.
    """

    context: Linear
    spread: Linear
    move: Linear
    hidden: Linear
    summary: Linear
    advantage: NoisyLinear
    value: NoisyLinear

    def __init__(self, actions: int, width: int, rng: np.random.Generator) -> None:
        self.context = Linear(SURROUNDINGS + actions, width, rng)
        self.spread, self.move = Linear(width, width, rng), Linear(PER_ACTION, width, rng)
        self.hidden, self.summary = Linear(width, width, rng), Linear(2 * width, width, rng)
        self.advantage = NoisyLinear(width, QUANTILES, rng, _SIGMA)
        self.value = NoisyLinear(width, QUANTILES, rng, _SIGMA)

    def __call__(self, observations: jax.Array, key: jax.Array | None = None) -> jax.Array:
        rows = observations.astype(jnp.float32)
        prospects = rows[:, SURROUNDINGS:].reshape(len(rows), -1, PER_ACTION)
        legal = (prospects[..., :1] > 0).at[:, STAY].set(True)
        seen = jnp.concatenate([rows[:, :SURROUNDINGS], prospects[..., -1]], axis=1)
        context = jax.nn.relu(self.context(seen))
        features = jax.nn.relu(self.move(prospects) + self.spread(context)[:, None])
        features = jax.nn.relu(self.hidden(features))
        typical = (features * legal).sum(axis=1) / legal.sum(axis=1)
        summary = jax.nn.relu(self.summary(jnp.concatenate([context, typical], axis=1)))
        first, second = (None, None) if key is None else jax.random.split(key)
        # One key for all actions: a residue has one draw of the weights, whatever it scores.
        score = jax.vmap(lambda rows: self.advantage(rows, first), in_axes=1, out_axes=1)
        baseline = self.value(summary, second) - self.advantage(typical, first)
        return score(features) + baseline[:, None]
