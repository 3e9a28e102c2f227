"""Stable-Baselines3 or SBX on CartPole with RL Zoo's settings. It runs in the peers' venv."""

import argparse
import importlib
import json
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback


def mean_return(model: Any, name: str, seeds: range, width: int = 8) -> float:
    """Greedy episodes, eight at a time as Playout plays them."""
    total = 0.0
    envs = [gymnasium.make(name, disable_env_checker=True) for _ in range(width)]
    waiting = list(seeds)
    seen = np.zeros((width, *envs[0].observation_space.shape), np.float32)
    playing = [False] * width
    while waiting or any(playing):
        for i, env in enumerate(envs):
            if waiting and not playing[i]:
                seen[i], playing[i] = env.reset(seed=waiting.pop())[0], True
        actions = np.asarray(model.predict(seen, deterministic=True)[0])
        actions = actions if envs[0].action_space.shape else actions.ravel().tolist()
        for i, env in enumerate(envs):
            if playing[i]:
                seen[i], reward, terminated, truncated, _ = env.step(actions[i])
                total, playing[i] = total + float(reward), not (terminated or truncated)
    return total / len(seeds)


class StopAt(BaseCallback):
    def __init__(self, name: str, target: float, every: int, episodes: int) -> None:
        super().__init__()
        self.name, self.target = name, target
        self.every, self.episodes, self.confirmed = every, episodes, None

    def _on_step(self) -> bool:
        first = 1000 * self.num_timesteps
        if self.num_timesteps % self.every:
            return True
        if mean_return(self.model, self.name, range(first, first + self.episodes)) < self.target:
            return True
        score = mean_return(self.model, self.name, range(first + 500, first + 600))
        self.confirmed = score if score >= self.target else None
        return score < self.target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["sb3", "sbx"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--eval-every", type=int)
    args = parser.parse_args()
    library = importlib.import_module("stable_baselines3" if args.library == "sb3" else "sbx")
    model = library.DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=2.3e-3,
        batch_size=64,
        buffer_size=100_000,
        learning_starts=1000,
        gamma=0.99,
        target_update_interval=10,
        train_freq=256,
        gradient_steps=128,
        exploration_fraction=0.16,
        exploration_final_eps=0.04,
        policy_kwargs={"net_arch": [args.width, args.width]},
        seed=args.seed,
    )
    callback = StopAt("CartPole-v1", 475, args.eval_every, 16) if args.eval_every else None
    model.learn(args.steps, callback=callback)
    result = {"steps": model.num_timesteps, "updates": model._n_updates}
    print(json.dumps(result | {"confirmed": callback and callback.confirmed}))


if __name__ == "__main__":
    main()
