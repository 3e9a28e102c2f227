"""Move a crane's load two metres and leave it hanging still, with a model that is wrong.

The real rope is longer than the model's, the real motor is weaker, and a wind pushes the load.
A plan that is made once and then played misses the target. A controller plans again at each step.
"""

import gymnasium
import numpy as np

import playout

TICK, STEPS, TARGET = 0.1, 80, 2.0
PUSH = gymnasium.spaces.Box(-1, 1, (1,))


def crane(rope, motor, wind=0.0):
    """A step function. A state is the trolley's place and speed, and the rope's angle and rate."""

    def step(states, actions):  # A row for each state.
        x, speed, angle, rate = states.T
        push = motor * actions[:, 0]
        rate = rate + TICK * ((wind - push) * np.cos(angle) - 9.8 * np.sin(angle)) / rope
        speed = speed + TICK * push
        x, angle = x + TICK * speed, angle + TICK * rate
        cost = np.abs(x - TARGET) + 0.3 * speed**2 + 2 * rate**2
        return np.stack([x, speed, angle, rate], axis=1), -cost, False

    return step


def drive(act):
    """Step the real crane, and give how far from the target it stops."""
    real, state = crane(rope=1.2, motor=1.6, wind=0.3), np.zeros(4)
    for _ in range(STEPS):
        state = real(state[None], act(state)[None])[0][0]
    return abs(state[0] - TARGET)


if __name__ == "__main__":
    model = playout.BatchSimulator(crane(rope=1.0, motor=2.0), np.zeros(4), PUSH)
    once = iter(playout.plan(model, "icem", max_episode_steps=STEPS, quiet=True).actions)
    print(f"Planned once, the miss in metres is {drive(lambda state: next(once)):.3f}")
    controller = playout.Controller(model)
    print(f"In closed loop, it is {drive(controller.act):.3f}")
