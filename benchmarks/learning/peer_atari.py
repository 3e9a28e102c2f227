"""Stable-Baselines3's DQN on Pong with RL Zoo's settings. It runs in the peers' venv."""

import json
import sys

import ale_py
import gymnasium
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

if __name__ == "__main__":
    gymnasium.register_envs(ale_py)
    model = DQN(
        "CnnPolicy",
        VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=0), 4),
        learning_rate=1e-4,
        buffer_size=100_000,
        learning_starts=100,
        batch_size=32,
        train_freq=4,
        gradient_steps=1,
        target_update_interval=1000,
        exploration_fraction=0.1,
        exploration_final_eps=0.01,
        seed=0,
    )
    model.learn(int(sys.argv[1]))
    print(json.dumps({"steps": model.num_timesteps, "updates": model._n_updates}))
