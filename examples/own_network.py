"""Your own Equinox network, under Playout's DQN. It serves SAC and TD3 in the same way."""

import equinox as eqx
import jax

import playout


class Residual(eqx.Module):
    """From one observation to its features. Playout adds the head, and the batch axis."""

    entry: eqx.nn.Linear
    norm: eqx.nn.LayerNorm
    block: eqx.nn.MLP

    def __init__(self, shape, key):
        first, second = jax.random.split(key)
        self.entry = eqx.nn.Linear(shape[0], 64, key=first)
        self.norm = eqx.nn.LayerNorm(64)
        self.block = eqx.nn.MLP(64, 64, 64, 1, key=second)

    def __call__(self, observation):
        x = self.entry(observation)
        return jax.nn.relu(self.norm(x + self.block(x)))


if __name__ == "__main__":
    run = playout.train("CartPole-v1", network=Residual, stop_at=475)
    # A run stores weights and no code, so the network is given again.
    print("Mean return:", playout.evaluate(run, 20, network=Residual).mean_return)
