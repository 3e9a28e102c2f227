"""Trained mean-field agents against policies that have learned nothing, from the same fresh starts.

In a round every residue chooses one move. A start's score is the lowest energy that it passes
through. The second figure stops each policy once it has made as many moves, not counting stays and
dropped ones, as the agents with ā made from that start; the policy may take more rounds for that.
"""

import os
import tempfile
import time
from typing import Any

import numpy as np

from benchmarks import common
from playout.api.folding import fold
from playout.envs.contract import View
from playout.problems.folding.agents import (
    ResiduePolicy,
    Rollout,
    make_agent,
    rollout,
    trained_policy,
)
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.protein import Protein
from playout.problems.folding.residues import ResidueEnv
from playout.problems.folding.state import sequence_states
from playout.runs.folder import RunFolder

CRAMBIN = "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYAN"
TASKS: dict[str, dict[str, Any]] = {
    "20-mer": {"source": "HPHPPHHPHPPHPHHPPHPH"},
    "crambin": {"source": CRAMBIN, "lattice": "fcc", "energy": "hhpnx"},
}
STARTS, FRESH_SEED, T_95 = 20, 1_000_000, 2.093  # Student's t for 19 degrees of freedom.
EXTRA_ROUNDS = 3  # How many times the rounds a policy may take to make as many moves.


def by_gain(temperature: float) -> ResiduePolicy:
    """π ∝ exp(gain / T). Near 0 it is greedy, and takes level moves as readily as it stays."""

    def policy(envs: ResidueEnv, view: View, rng: np.random.Generator) -> np.ndarray:
        scores = envs.gains / temperature + rng.gumbel(size=envs.gains.shape)
        return np.where(view["mask"], scores, -np.inf).argmax(axis=1)

    return policy


def interval(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {T_95 * values.std(ddof=1) / len(values) ** 0.5:.2f}"


def train(task: str, **settings: Any) -> tuple[Protein, FoldConfig, ResiduePolicy]:
    with tempfile.TemporaryDirectory() as out:
        began = time.process_time()
        result = fold(**TASKS[task], algo="mean-field", out=out, quiet=True, **settings)
        cpu, run = time.process_time() - began, RunFolder(out)
        config = run.config(FoldConfig)
        (state,) = sequence_states(run, config, run.load_policy())
    print(f"{settings}: {result.steps:,} steps, {cpu:.0f} CPU s, best {state.best.energy}")
    return state.protein, config, trained_policy(state.protein, config, state.weights)


def compare(task: str, rounds: int, **settings: Any) -> None:
    protein, config, agents = train(task, **settings)
    _, blind_config, blind = train(task, mean_action=False, **settings)
    untrained = trained_policy(protein, config, make_agent(protein, config).q.skeleton.initial)
    policies = {
        "Agents": (config, agents),
        "Agents without ā": (blind_config, blind),
        "Untrained agents": (config, untrained),
        "Random": (config, by_gain(np.inf)),
        "Greedy": (config, by_gain(1e-6)),
    }
    for heat in (0.15, 0.25, 0.4):
        policies[f"Boltzmann on the gain, T {heat}"] = config, by_gain(heat * protein.unit)
    rows, first = [], None
    for name, (own, policy) in policies.items():
        played: Rollout = rollout(protein, own, policy, STARTS, rounds, FRESH_SEED)
        first = first or played
        if (played.moves[-1] < first.moves[-1]).any():
            played = rollout(protein, own, policy, STARTS, EXTRA_ROUNDS * rounds, FRESH_SEED)
        lowest = played.energies[: rounds + 1].min(axis=0)
        matched = np.where(played.moves <= first.moves[-1], played.energies, 0).min(axis=0)
        short = int((played.moves[-1] < first.moves[-1]).sum())
        rows.append([
            name, interval(lowest), interval(lowest - first.energies.min(axis=0)),
            f"{lowest.min()} ({(lowest == lowest.min()).sum()})",
            f"{played.moves[rounds].mean():.0f}",
            interval(matched) + f" ({short} short of moves)" * bool(short),
        ])  # fmt: skip
        common.note(*rows[-1])
    header = ["Policy", f"In {rounds} rounds, 95%", "Less the agents', paired", "Lowest (starts)"]
    common.table([*header, "Moves made", "At equal moves made"], rows)


if __name__ == "__main__":
    os.environ.setdefault("PJRT_NPROC", "1")  # As the command does.
    parser = common.parser(__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--sharing", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    compare(**vars(parser.parse_args()))
