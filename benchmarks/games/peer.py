"""OpenSpiel's Deep CFR on Leduc: `peer.py pytorch|jax SECONDS`, in the peers' venv.

It iterates for that many CPU seconds, and then fits its average policy beyond them. It needs
open_spiel, with torch and dm-tree, or with jax and flax.
"""

import importlib
import json
import sys
import time

import pyspiel
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability


def main(backend: str, seconds: float) -> None:
    game = pyspiel.load_game("leduc_poker")
    solver = importlib.import_module(f"open_spiel.python.{backend}.deep_cfr").DeepCFRSolver(
        game,
        policy_network_layers=(64, 64, 64),
        advantage_network_layers=(64, 64, 64),
        num_iterations=1,
        num_traversals=1500,
        learning_rate=1e-3,
        batch_size_advantage=2048,
        batch_size_strategy=2048,
        policy_network_train_steps=5000,
        advantage_network_train_steps=750,
    )
    # Each call of `solve` goes on for one iteration. The average policy is fitted only once.
    fit_policy, solver._learn_strategy_network = solver._learn_strategy_network, lambda: None
    iterations, end = 0, time.process_time() + seconds
    while time.process_time() < end:
        solver.solve()
        iterations += 1
    fit_policy()
    average = policy.tabular_policy_from_callable(game, solver.action_probabilities)
    # Its network may leave some probability on illegal actions, which must not count against it.
    average.action_probability_array /= average.action_probability_array.sum(axis=1, keepdims=True)
    figure = exploitability.exploitability(game, average)
    print(
        json.dumps({"iterations": iterations, "exploitability": figure, "cpu": time.process_time()})
    )


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
