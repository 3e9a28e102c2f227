"""A value as a distribution over fixed atoms (Bellemare, Dabney and Munos, 2017)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

_PRIOR_SLOPE = 8.0  # At first, the outermost atoms are this many nats less likely than 0.


@dataclass(frozen=True)
class Support:
    """`count` atoms from `-limit` to `limit`, whose square roots are evenly spaced.

    They lie closest around 0, so one support serves both small and large values.
    """

    count: int
    limit: float

    @property
    def atoms(self) -> np.ndarray:
        roots = np.linspace(-1, 1, self.count, dtype=np.float32)
        return self.limit * roots * np.abs(roots)

    @property
    def prior(self) -> np.ndarray:
        """The logits that a network's outputs are added to. They favour the atoms close to 0."""
        return -_PRIOR_SLOPE * np.abs(np.linspace(-1, 1, self.count, dtype=np.float32))

    def chances(self, outputs: jax.Array) -> jax.Array:
        """Of the atoms, from a network's outputs. Both are `[B, count]`."""
        return jax.nn.softmax(outputs + self.prior)

    def mean(self, outputs: jax.Array) -> jax.Array:
        return self.chances(outputs) @ self.atoms

    def cross_entropy(self, outputs: jax.Array, chances: jax.Array) -> jax.Array:
        return -(chances * jax.nn.log_softmax(outputs + self.prior)).sum(axis=1)

    def project(self, values: jax.Array, chances: jax.Array) -> jax.Array:
        """The chances `[B, count]` of the atoms, for `values` `[B, N]` with these `chances`.

        Each value's chance is shared between the atoms on either side, so that the mean is kept.
        A value beyond the limit counts as the limit.
        """
        rows, half = len(values), (self.count - 1) / 2
        shares = jnp.clip(values / self.limit, -1, 1)
        place = (jnp.sign(shares) * jnp.sqrt(jnp.abs(shares)) + 1) * half
        below = jnp.clip(place.astype(jnp.int32), 0, self.count - 2)
        low, high = (root * jnp.abs(root) for root in (below / half - 1, (below + 1) / half - 1))
        upper = (chances * (shares - low) / (high - low)).ravel()
        index = (below + np.arange(rows)[:, None] * self.count).ravel()
        total = jnp.zeros(rows * self.count)
        total = total.at[index].add(chances.ravel() - upper, mode="promise_in_bounds")
        return total.at[index + 1].add(upper, mode="promise_in_bounds").reshape(rows, -1)
