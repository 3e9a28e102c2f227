"""An extra loss term, which tells a DQN that CartPole looks the same in a mirror."""

import jax.numpy as jnp
import numpy as np

import playout


def symmetry(network, batch):
    """Pushing left is worth as much as pushing right in the mirrored state. A loss per row."""
    seen = batch["observation"]
    return jnp.square(network(seen) - network(-seen)[:, ::-1]).sum(axis=1)


def asymmetry(run):
    """The mean difference between the values of some states and of their mirror images."""
    values = playout.load(run, last=True).q_values
    states = np.random.default_rng(0).normal(0, 0.05, (100, 4))
    return np.mean([np.abs(values(state) - values(-state)[::-1]) for state in states])


if __name__ == "__main__":
    for loss in (None, symmetry):
        run = playout.train("CartPole-v1", steps=3000, extra_loss=loss)
        # A run stores no code, so `resume` needs the loss again. `load` and `evaluate` do not.
        run = playout.resume(run, steps=5000, extra_loss=loss)
        print(f"Return {run.best_return:.0f}, asymmetry {asymmetry(run):.3f}")
