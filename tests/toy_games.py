"""Games with known answers, games that break the contract, and OpenSpiel as an outside judge."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
from helpers import ROOT

from playout.solving.sources import open_game
from playout.solving.tree import flatten

Smuggler = runpy.run_path(str(ROOT / "examples/own_game.py"))["Smuggler"]

# Every neural test takes these shapes, so that few programs are compiled.
DEEP = {"hidden": (32,), "batch_size": 64, "updates": 20, "policy_updates": 20, "traversals": 200}
NFSP = {"hidden": (32,), "batch_size": 256, "episodes": 256, "buffer": 4000, "reservoir": 50_000}


def flags(settings):
    pairs = ((name, value[0] if name == "hidden" else value) for name, value in settings.items())
    return [f"--{name.replace('_', '-')}={value}" for name, value in pairs]


class Matrix:
    """Seat 0 picks a row in secret, and seat 1 a column. A state is the two picks, or -1."""

    def __init__(self, payoffs=((2, -1), (-1, 1))):
        self.payoffs = np.array(payoffs, float)
        self.actions = max(self.payoffs.shape)

    def initial(self, count):
        return np.full((count, 2), -1)

    def player(self, states):
        return np.array([0, 1, -2])[(states >= 0).sum(axis=1)]

    def legal(self, states):
        return np.arange(self.actions) < np.array(self.payoffs.shape)[self.player(states), None]

    def step(self, states, actions):
        states[np.arange(len(states)), self.player(states)] = actions
        return states

    def keys(self, states):
        return [("row", "column ♞")[seat] for seat in self.player(states)]

    def features(self, states):
        return np.ones((len(states), 1))

    def returns(self, states):
        won = self.payoffs[states[:, 0], states[:, 1]]
        return np.stack([won, -won], axis=1)


class Fragile(Smuggler):
    """Once the file `die` exists, it ends the first worker process that takes that file away."""

    def __init__(self):
        self.home, self.folder = os.getpid(), Path.cwd()

    def initial(self, count):
        if os.getpid() != self.home:
            try:
                (self.folder / "die").unlink()
            except FileNotFoundError:
                pass
            else:
                os._exit(1)
        return super().initial(count)


def tree_of(game, features=False):
    return flatten(open_game(game), 10**6, features)


def random_policy(tree, seed):
    """With some actions never played, so that parts of the tree go unreached."""
    rng = np.random.default_rng(seed)
    size = tree.sequences[-1]
    return tree.normalized(rng.random(size) * (rng.random(size) < 0.8))


def as_dict(tree, table):
    rows = zip(tree.keys, table.tolist(), tree.legal, strict=True)
    return {key: {a: p for a, p in enumerate(row) if legal[a]} for key, row, legal in rows}


def outside_exploitability(name, policy):
    """OpenSpiel's own figure for an exported file, or for its contents."""
    import pyspiel

    policy = policy if isinstance(policy, dict) else json.loads(Path(policy).read_text())
    table = {key: [(int(a), p) for a, p in row.items()] for key, row in policy.items()}
    return pyspiel.exploitability(pyspiel.load_game(name), table)
