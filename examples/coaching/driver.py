"""A scripted driver for CarRacing-v3, to teach a policy that sees only pixels.

    playout coach CarRacing-v3 --teacher examples.coaching.driver:drive --steps 30000

A teacher that has a parameter named `env` is given the environment. This one reads the track and
the car from it, steers for a point on the centre line ahead, and slows down for bends.
"""

import numpy as np

TOP_SPEED, BEND_SPEED = 60.0, 40.0


def drive(observation, env):
    """Steering from −1 (left) to 1, then gas and brake from 0 to 1."""
    car, track = env.unwrapped.car.hull, np.array(env.unwrapped.track)
    centre_line, headings = track[:, 2:], track[:, 1]
    nearest = np.linalg.norm(centre_line - car.position, axis=1).argmin()

    right, ahead = car.GetLocalPoint(tuple(centre_line[(nearest + 5) % len(track)]))
    steering = np.clip(0.8 * np.arctan2(right, ahead), -1, 1)

    turn = headings[(nearest + 9) % len(track)] - headings[nearest]
    bend = min(1.0, abs(np.arctan2(np.sin(turn), np.cos(turn))))
    too_slow = TOP_SPEED + (BEND_SPEED - TOP_SPEED) * bend - car.linearVelocity.length
    return [steering, np.clip(too_slow / 30, 0, 0.6), np.clip(-too_slow / 40, 0, 0.5)]
