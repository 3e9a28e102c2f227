"""The guide's house on its test winter: a thermostat, trained policies, and the best possible."""

import statistics
import tempfile

import numpy as np

import playout
from benchmarks.common import table
from examples.heat_pump import COMFORT, HOURS, PRICES, House, thermostat

TEST = {"env": House, "env_kwargs": {"split": "test"}}


def optimum(seed: int) -> float:
    """By dynamic programming over the indoor temperature, with the weather known in advance."""
    house, indoor = House("test"), np.linspace(15, 26, 221)
    house.reset(seed=seed)
    value, power = np.zeros_like(indoor), np.arange(4)[:, None]
    for hour in reversed(range(HOURS)):
        outdoor = house.outdoor[hour]
        later = indoor + (power * (3 + 0.08 * outdoor) - house.heat_loss * (indoor - outdoor)) / 6
        discomfort = np.maximum(0, np.maximum(COMFORT[0] - later, later - COMFORT[1]))
        reward = -power * PRICES[hour % 24] - 2 * discomfort
        value = (reward + np.interp(later, indoor, value)).max(axis=0)
    return float(np.interp(20, indoor, value))


def trained(seed: int, **settings: float) -> str:
    validation = {"eval_env_kwargs": {"split": "validation"}, "quiet": True}
    with tempfile.TemporaryDirectory() as out:
        run = playout.train(House, seed=seed, steps=50_000, out=out, **validation, **settings)
        return f"{playout.evaluate(run, **TEST).mean_return:.1f}"


if __name__ == "__main__":
    seeds = (100, 101, 102)
    rows = [
        ["Thermostat", f"{playout.evaluate(thermostat, **TEST).mean_return:.1f}"],
        ["Defaults", ", ".join(trained(seed) for seed in seeds)],
        ["n_step 1, gamma 0.95", ", ".join(trained(seed, n_step=1, gamma=0.95) for seed in seeds)],
        ["Best possible", f"{statistics.fmean(map(optimum, range(100))):.1f}"],
    ]
    table(["Policy", "Mean return"], rows)
