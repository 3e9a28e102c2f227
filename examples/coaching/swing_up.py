"""A function teaches Pendulum-v1 to swing up, saying only "more" or "less"."""

import numpy as np

import playout


def swing_up(observation):
    """Pump energy in until the pendulum is near the top, and then balance it."""
    cosine, sine, speed = observation
    if cosine > 0.85:
        return [np.clip(-10 * np.arctan2(sine, cosine) - 2 * speed, -2, 2)]
    lacking = 15 * (1 - cosine) - speed**2 / 2
    return [np.clip(lacking * speed, -2, 2)]


if __name__ == "__main__":
    lesson = playout.coach("Pendulum-v1", swing_up, steps=5000, eval_episodes=0)
    print(f"{lesson.corrections} corrections. Doing nothing scores about -1200.")
    print("The policy scores", playout.evaluate(lesson, 20).mean_return)
