"""Stable-Baselines3 or SBX on Pendulum with RL Zoo's settings. It runs in the peers' venv."""

import argparse
import importlib
import json

from peer_dqn import StopAt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["sb3", "sbx"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--eval-every", type=int)
    args = parser.parse_args()
    library = importlib.import_module("stable_baselines3" if args.library == "sb3" else "sbx")
    # Their defaults are a batch of 256, and one update a step after 100 random ones.
    network = {"net_arch": [args.width, args.width]}
    model = library.SAC(
        "MlpPolicy", "Pendulum-v1", learning_rate=1e-3, policy_kwargs=network, seed=args.seed
    )
    callback = StopAt("Pendulum-v1", -200, args.eval_every, 16) if args.eval_every else None
    model.learn(args.steps, callback=callback)
    result = {"steps": model.num_timesteps, "updates": model._n_updates}
    print(json.dumps(result | {"confirmed": callback and callback.confirmed}))


if __name__ == "__main__":
    main()
