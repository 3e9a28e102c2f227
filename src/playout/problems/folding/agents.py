"""Mean-field residue agents: their training, and rollouts of their policy."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from playout.envs.contract import View
from playout.learning.algorithms.dqn import DQNConfig
from playout.learning.algorithms.mean_field import Cooling, MeanFieldDQN
from playout.learning.config import LoopConfig
from playout.learning.loop import Loop
from playout.learning.source import Report, streams
from playout.nets.threads import fit_threads
from playout.nets.weights import Weights, check_shapes
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.network import ResidueNetwork
from playout.problems.folding.protein import Protein
from playout.problems.folding.residues import ResidueEnv, action_count
from playout.problems.folding.solver import BestFold
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts

_AGENTS = 160  # About this many are stepped together, in as many chains as that makes.
_STEPS_PER_UPDATE = 128
_BURST = 8
_BUFFER = 60_000

ResiduePolicy = Callable[[ResidueEnv, View, np.random.Generator], np.ndarray]
"""A policy: an action for every residue."""


def make_agent(protein: Protein, config: FoldConfig) -> MeanFieldDQN:
    assert config.temperature_start and config.temperature_end
    fit_threads(0)  # No product here is large enough to be worth sharing between threads.
    actions = action_count(protein)
    network = ResidueNetwork(actions, config.width, streams(config.seed, 0))
    rule = DQNConfig(noisy=True, tau=0.005, learning_rate=config.learning_rate, grad_clip=10)
    cooling = Cooling(config.temperature_start, config.temperature_end, 0.5)
    return MeanFieldDQN(rule, network, actions, cooling)


class AgentSolver:
    """A `Solver` that trains the agents, and keeps the best fold that they pass through.

    A step is one residue's choice of a move.
    """

    def __init__(self, protein: Protein, config: FoldConfig, best: BestFold) -> None:
        self._envs = envs = ResidueEnv(protein, config, max(1, _AGENTS // len(protein)), best)
        period = _BURST * _STEPS_PER_UPDATE
        settings = LoopConfig(
            seed=config.seed, envs=envs.size, warmup=2 * period, learn_every=period,
            updates=_BURST, gamma=0.95, n_step=1, buffer=_BUFFER, prioritized=True,
            normalize_observations=False, normalize_rewards=False,
        )  # fmt: skip
        self._loop = Loop(make_agent(protein, config), envs, settings)
        self._events: Iterator[Report] | None = None

    @property
    def steps(self) -> int:
        return self._loop.steps

    @property
    def weights(self) -> Weights:
        return self._loop.learner.state.weights

    def advance(self, _allowance: float, schedule: Callable[[], ScheduleState]) -> Tree | None:
        self._events = self._events or self._loop.events(schedule)
        if (metrics := next(self._events).metrics) is None:
            return None
        del metrics["epsilon"]
        mean = float(self._envs.energies.mean())
        return metrics | {"updates": self._loop.learner.updates, "mean_energy": mean}

    def close(self) -> None:
        self._events = None

    def save(self) -> tuple[Tree, Parts]:
        state, parts = self._loop.save()
        return state | {"weights": self.weights}, parts

    def restore(self, state: Tree, load: Callable[[str], Tree]) -> None:
        self._loop.restore(state, load)


def trained_policy(protein: Protein, config: FoldConfig, weights: Weights) -> ResiduePolicy:
    """The agents' policy at the final temperature, with no noise in the network."""
    agent = make_agent(protein, config)
    check_shapes(weights, agent.q.skeleton.initial)
    return lambda _envs, view, rng: agent.draw(weights, view, agent.cooling.end, rng)


class Rollout(NamedTuple):
    """Chains that a policy moved, from fresh starts."""

    energies: np.ndarray  # [rounds + 1, chains]
    moves: np.ndarray  # [rounds + 1, chains]: how many have been made by then.


def rollout(
    protein: Protein, config: FoldConfig, policy: ResiduePolicy, chains: int, rounds: int, seed: int
) -> Rollout:
    """The same seed gives every policy the same starts."""
    unending, rng = dataclasses.replace(config, rounds=rounds + 1), streams(seed, 3)
    envs = ResidueEnv(protein, unending, chains, BestFold(len(protein)))
    view = envs.reset(seed)
    energies, moves = [envs.energies.copy()], [envs.moves_made.copy()]
    for _ in range(rounds):
        view = envs.step(policy(envs, view, rng)).view
        energies.append(envs.energies.copy())
        moves.append(envs.moves_made.copy())
    return Rollout(np.array(energies), np.array(moves))
