"""Heat a house cheaply when electricity costs more at peak hours. docs/own-problem.md explains it.

The weather is synthetic, and stands in for a file of your own measurements.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import playout

HOURS = 48  # An episode is two days.
COMFORT = (19.0, 23.0)  # °C
PRICES = np.array([0.12] * 6 + [0.28] * 10 + [0.55] * 4 + [0.28] * 4)  # Of a kWh, by the hour.
WINTERS = {"train": [0, 1, 2, 3], "validation": [4], "test": [5]}


def winter(number: int) -> np.ndarray:
    """The outdoor temperature at each hour of 120 days."""
    rng, hours = np.random.default_rng(number), np.arange(120 * 24)
    spells = np.interp(hours, hours[::72], rng.normal(4, 4, len(hours[::72])))
    return spells + 3 * np.sin(2 * np.pi * (hours - 9) / 24) + rng.normal(0, 0.5, len(hours))


class House(gym.Env[np.ndarray, int]):
    """Each hour, run the heat pump at 0, 1, 2 or 3 kW."""

    observation_space = spaces.Box(-np.inf, np.inf, (5,))
    action_space = spaces.Discrete(4)

    def __init__(self, split: str = "train", heat_loss: float = 0.25) -> None:
        self.winters = [winter(number) for number in WINTERS[split]]
        self.heat_loss = heat_loss  # kW for each degree above the outdoor temperature.

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)  # The seed chooses the days, so every policy gets the same ones.
        weather = self.winters[self.np_random.integers(len(self.winters))]
        self.outdoor = weather[24 * self.np_random.integers(117) :]
        self.hour, self.indoor, self.bill, self.discomfort = 0, 20.0, 0.0, 0.0
        return self.observation(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, Any]:
        outdoor = self.outdoor[self.hour]
        heat = action * (3 + 0.08 * outdoor)  # A heat pump gives less in the cold.
        self.indoor += (heat - self.heat_loss * (self.indoor - outdoor)) / 6  # 6 kWh a degree.
        cost = action * PRICES[self.hour % 24]
        discomfort = max(COMFORT[0] - self.indoor, self.indoor - COMFORT[1], 0)
        self.hour += 1
        self.bill += cost
        self.discomfort += discomfort
        info = {
            "bill": self.bill,
            "degree_hours": self.discomfort,
            "is_success": self.discomfort < 1,
        }
        return self.observation(), -cost - 2 * discomfort, False, self.hour == HOURS, info

    def observation(self) -> np.ndarray:
        angle, price = 2 * np.pi * self.hour / 24, PRICES[self.hour % 24]
        readings = [self.indoor, self.outdoor[self.hour], price, np.sin(angle), np.cos(angle)]
        return np.array(readings, np.float32)


def thermostat(observation: np.ndarray) -> int:
    """Heats harder as the house nears the lower end of comfort."""
    return int(np.clip(np.ceil((20.0 - observation[0]) / 0.3), 0, 3))


if __name__ == "__main__":
    settings = {"steps": 50_000, "n_step": 1, "gamma": 0.95}
    run = playout.train(House, eval_env_kwargs={"split": "validation"}, **settings)
    for name, policy in {"thermostat": thermostat, "trained": run}.items():
        result = playout.evaluate(policy, env=House, env_kwargs={"split": "test"})
        print(
            name, {key: round(value, 2) for key, value in result.info.items()}, result.mean_return
        )
