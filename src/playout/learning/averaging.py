"""A running average of the weights that act (Polyak and Juditsky, 1992).

Each update moves the policy a little at random, and a body that balances can fall over because of
it. The average has far less of that noise. It is evaluated and delivered, and never learns or
collects steps, so it does not change training.
"""

import jax
import jax.numpy as jnp
import numpy as np

from playout.nets.weights import Weights

_LONGEST_SHARE = 0.1  # Of the updates so far. An early policy changes fast, and must not lag.


def averaged(average: Weights, latest: Weights, burst: int, updates: int, horizon: int) -> Weights:
    """The average after a `burst`, which brought the number of `updates` to this.

    It is empty at first. Critics and the statistics for scaling are left out.
    """
    names = [n for n in latest if n.startswith("network/") and not n.startswith("network/critics.")]
    acting = {name: latest[name] for name in names}
    rate = min(1.0, burst / min(horizon, _LONGEST_SHARE * updates))
    return _moved(average or acting, acting, np.float32(rate))


@jax.jit
def _moved(average: Weights, latest: Weights, rate: jax.Array) -> Weights:
    """A weight that has been pruned is zero in the average too."""
    return {
        name: jnp.where(new == 0, 0.0, average[name] + rate * (new - average[name]))
        for name, new in latest.items()
    }
