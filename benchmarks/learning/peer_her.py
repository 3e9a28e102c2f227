"""Stable-Baselines3's HER on the goal tasks. It runs in the peers' venv.

Both make an update at every step. The settings that are not named here are the library's defaults.
"""

import argparse
import json

import torch
from goal_tasks import BitFlip, Reach, success_rate
from stable_baselines3 import DQN, SAC, HerReplayBuffer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, help="without it, the task is reaching")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    make = (lambda: BitFlip(args.bits)) if args.bits else Reach
    shared = {"replay_buffer_class": HerReplayBuffer, "seed": args.seed, "buffer_size": args.steps}
    if args.bits:
        own = {"learning_rate": 5e-4, "train_freq": 1, "learning_starts": 100, "batch_size": 32}
        own |= {"exploration_final_eps": 0.02, "target_update_interval": 500}
        model = DQN("MultiInputPolicy", make(), **own, **shared)
    else:
        own = {"learning_rate": 1e-3, "gamma": 0.95, "learning_starts": 1000}
        model = SAC(
            "MultiInputPolicy", make(), policy_kwargs={"net_arch": [64, 64]}, **own, **shared
        )
    model.learn(args.steps)
    success = success_rate(lambda seen: model.predict(seen, deterministic=True)[0], make())
    print(json.dumps({"success": success}))


if __name__ == "__main__":
    main()
