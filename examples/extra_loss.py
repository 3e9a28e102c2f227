"""An extra loss term, which makes a controller gentle on its motor.

It is the temporal term of CAPS (Mysore et al., 2021): one step's action should be near the next's.
"""

import gymnasium as gym
import jax.numpy as jnp
import numpy as np

import playout


def smoothness(network, batch):
    """`network` gives the actor's actions, in the environment's units. This is a loss per row."""
    change = network(batch["next_observation"]) - network(batch["observation"])
    return 10 * jnp.square(change).sum(axis=1)


def jerk(run):
    """The mean change of torque from one step to the next, over ten episodes."""
    policy, env, torques = playout.load(run), gym.make("Pendulum-v1"), np.zeros((10, 200))
    for episode, step in np.ndindex(torques.shape):
        if step == 0:
            observation, _ = env.reset(seed=episode)
        action = policy.act(observation)
        observation, torques[episode, step] = env.step(action)[0], action[0]
    return np.abs(np.diff(torques)).mean()


if __name__ == "__main__":
    for loss in (None, smoothness):
        run = playout.train("Pendulum-v1", steps=4000, extra_loss=loss)
        # A run stores no code, so `resume` needs the loss again. `load` and `evaluate` do not.
        run = playout.resume(run, steps=8000, extra_loss=loss)
        print(
            f"Return {playout.evaluate(run, 20).mean_return:.0f}, change of torque {jerk(run):.3f}"
        )
