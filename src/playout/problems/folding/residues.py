"""The environment in which every residue is an agent, and all of them move at once."""

import numpy as np

from playout.envs.contract import Step, View
from playout.learning.algorithms.mean_field import NOBODY, mean_action
from playout.problems.folding import moves
from playout.problems.folding.chain import bonds_of, lay_out, new_chains
from playout.problems.folding.config import AgentsConfig
from playout.problems.folding.protein import Protein
from playout.problems.folding.sequences import CLASSES
from playout.problems.folding.solver import BestFold
from playout.runs.files import Tree

STAY = 0
REACH = 10
"""How far along the chain, on each side, a residue shares in the energy of others."""

SURROUNDINGS = 2 * len(CLASSES) + 5
"""Columns about the residue itself, which come first in an observation."""

PER_ACTION = 6
"""Columns that follow for each action. The first is 0 for an illegal move, and the last is ā."""


def action_count(protein: Protein) -> int:
    """Staying, and each step for a pull on either side."""
    return 1 + 2 * len(protein.lattice.steps)


class ResidueEnv:
    """A `BatchedEnv` with a row for each residue of `chains` copies of a protein.

    A step is a round. Its moves are made in the chain's order, from a first residue that shifts
    by one each round. A move is dropped if its site has been taken, or if it would shift or be
    anchored to a residue that has already moved.

    A residue's local energy is its own contact energy, plus `sharing` times that of the residues
    near it along the chain, which its pulls move. Its reward is the fall in that energy. Summed
    with a discount, the reward ranks policies just as the energy itself would.
    """

    def __init__(self, protein: Protein, config: AgentsConfig, chains: int, best: BestFold) -> None:
        self.size = chains * len(protein)
        self.actions = action_count(protein)
        self._protein, self._config, self._best = protein, config, best
        self._chains = new_chains(protein, chains)
        self._unit = protein.unit
        self._kinds = np.tile(protein.kinds, chains)
        self._firsts = np.arange(chains)[:, None, None] * len(protein)
        self.moves_made = np.zeros(chains, np.int64)
        core, index = np.pad(protein.hydrophobic, 2), np.arange(len(protein))
        self._starts = np.maximum(index - REACH, 0)
        self._stops = np.minimum(index + REACH + 1, len(protein))
        fixed = [np.eye(len(CLASSES))[protein.kinds], (index == 0) | (index == index[-1])]
        fixed += [(core[1:-3] * 0.5 + core[3:-1] * 0.5), (core[:-4] * 0.5 + core[4:] * 0.5)]
        self._fixed = np.tile(np.column_stack(fixed), (chains, 1))

    def reset(self, seed: int) -> View:
        self._seed, self._episodes = seed, 0
        return self._restart()

    def step(self, actions: np.ndarray) -> Step:
        n, before = len(self._protein), self._local_energies
        self._last = np.array(actions, np.int64)
        for k, chain in enumerate(self._chains):
            chosen = self._last[k * n : (k + 1) * n]
            change, made = moves.apply_moves(chain, chosen, self._round % n, np.zeros(n, bool))
            self.energies[k] += change
            self.moves_made[k] += made
            if self.energies[k] < self._best.energy:
                self._best.offer(int(self.energies[k]), bonds_of(chain))
        self._round += 1
        view = self._observe()
        reward = before - self._local_energies
        never, over = np.zeros(self.size, bool), self._round >= self._config.rounds
        if not over:
            return Step(view, reward, never, never, None)
        self._episodes += 1
        return Step(self._restart(), reward, never, ~never, view)

    def bonds(self) -> np.ndarray:
        return np.array([bonds_of(chain) for chain in self._chains])

    def set_progress(self, fraction: float) -> None:
        pass

    def save(self) -> Tree:
        counts = {"seed": self._seed, "episodes": self._episodes, "round": self._round}
        return counts | {"bonds": self.bonds(), "last": self._last}

    def restore(self, state: Tree) -> View:
        self._seed, self._episodes = state["seed"], state["episodes"]
        return self._resume(state["bonds"], state["last"], state["round"])

    def close(self) -> None:
        pass

    def _restart(self) -> View:
        rng, protein = np.random.default_rng([self._seed, self._episodes]), self._protein
        bonds = [protein.lattice.directed_walk(len(protein), rng) for _ in self._chains]
        return self._resume(np.array(bonds), np.full(self.size, NOBODY), 0)

    def _resume(self, bonds: np.ndarray, last: np.ndarray, played: int) -> View:
        protein = self._protein
        for chain, row in zip(self._chains, bonds, strict=True):
            lay_out(chain, row)
        self.energies = np.array([protein.energy(protein.lattice.walk(row)) for row in bonds])
        self._last, self._round = last, played
        return self._observe()

    def _local_energy(self, own: np.ndarray) -> np.ndarray:
        """From each residue's own contact energy, in units of the typical contact."""
        sharing, n = self._config.sharing, len(self._protein)
        sums = np.zeros((len(self._chains), n + 1), np.int64)
        np.cumsum(own.reshape(-1, n), axis=1, out=sums[:, 1:])
        near = (sums[:, self._stops] - sums[:, self._starts]).ravel() - own
        return (own + sharing * near) / ((1 + sharing) * self._unit)

    def _observe(self) -> View:
        protein, chains, n = self._protein, len(self._chains), len(self._protein)
        effects = np.zeros((chains, n, self.actions, moves.EFFECTS), np.float32)
        around = np.empty((chains, n, len(protein.lattice.steps)), np.int64)
        radii = np.empty((chains, n), np.float32)
        for k, chain in enumerate(self._chains):
            moves.observe(chain, effects[k], around[k], radii[k])
        neighbours = np.where(around < n, around + self._firsts, NOBODY).reshape(self.size, -1)
        touching = (around < n) & (np.abs(around - np.arange(n)[:, None]) > 1)
        agent, side = np.nonzero(touching.reshape(self.size, -1))
        cells = agent * len(CLASSES) + self._kinds[neighbours[agent, side]]
        contacts = np.bincount(cells, minlength=self.size * len(CLASSES)).reshape(self.size, -1)
        self._local_energies = self._local_energy(
            (contacts * protein.pairs[self._kinds]).sum(axis=1)
        )

        dragged, gain, own_gain, spread, outward = effects.reshape(self.size, self.actions, -1).T
        self.gains = gain.T
        mask = (dragged > 0).T.copy()
        mask[:, STAY] = True
        mean = mean_action(neighbours, self._last, self.actions).T * self._config.mean_action
        columns = [np.log1p(dragged), gain / self._unit, own_gain / self._unit]
        columns += [np.arcsinh(spread / 4), outward, mean]
        own = [self._fixed, contacts / 2, self._local_energies / 4, np.log1p(radii.ravel())]
        observation = np.column_stack([*own, np.stack(columns).T.reshape(self.size, -1)])
        return {"observation": observation.astype(np.float16), "mask": mask}
