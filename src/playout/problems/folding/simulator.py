"""Folding by chain growth, as a batched `Simulator` for the planners."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from playout.errors import PlayoutError
from playout.planning.contract import Outcome
from playout.problems.folding.protein import Protein

_UNPLACED = 2**62


class Growth(NamedTuple):
    """N chains that are partly laid out. The first residue is at the origin."""

    sites: np.ndarray  # int64 [N, n], packed.
    placed: np.ndarray  # [N]
    energy: np.ndarray  # [N]
    tip: np.ndarray  # [N, dimensions]: the newest residue.
    core: np.ndarray  # [N, dimensions]: the sum of the placed hydrophobic residues.


class FoldSimulator:
    """Action k places the next residue one step k from the last, and earns the energy it saves.

    So the return of a whole chain is minus its energy. A chain that walls itself in ends early,
    with a return of −1 for each residue that is left. An observation is the newest residue's
    position, and its offset from the centre of the hydrophobic residues.
    """

    def __init__(
        self, sequence: str | Protein, lattice: str = "square", energy: str = "hp",
        amino: bool = False,
    ) -> None:  # fmt: skip
        if not isinstance(sequence, Protein):
            sequence = Protein.parse(sequence, lattice, energy, amino)
        self.protein = sequence
        if len(self.protein) < 2:
            raise PlayoutError("A chain of one residue has no step to take. Give a longer one.")
        self.steps = self.protein.lattice.steps
        self.action_space = spaces.Discrete(len(self.steps))
        self._strides = self.protein.lattice.pack(self.steps)
        self._hydrophobic = self.protein.hydrophobic
        self._core_sizes = np.maximum(self._hydrophobic.cumsum(), 1)

    def __deepcopy__(self, _memo: object) -> "FoldSimulator":
        return self  # It never changes, so a snapshot of the environment need not copy it.

    def reset(self, seed: int = 0) -> Outcome:
        sites = np.full((1, len(self.protein)), _UNPLACED)
        sites[0, 0] = 0
        origin = np.zeros((1, self.steps.shape[1]), np.int64)
        states = Growth(sites, np.ones(1, np.int64), np.zeros(1, np.int64), origin, origin)
        masks = np.ones((1, len(self.steps)), bool)
        return Outcome(states, self._observe(states), np.zeros(1), np.zeros(1, bool), masks=masks)

    def step(self, states: Growth, actions: np.ndarray) -> Outcome:
        protein, actions, new = self.protein, np.asarray(actions), states.placed
        if actions.dtype.kind not in "iu" or ((actions < 0) | (actions >= len(self.steps))).any():
            raise PlayoutError(f"An action is a whole number from 0 to {len(self.steps) - 1}.")
        tip = states.tip + self.steps[actions]
        site = protein.lattice.pack(tip)
        gaps = states.sites[:, : new.max()] - site[:, None]
        if not gaps.all() or new.max() == len(protein):
            raise PlayoutError("That site is taken, or the chain is whole. Keep to the mask.")

        change, masks = np.zeros(len(new), np.int64), np.ones((len(new), len(self.steps)), bool)
        for k, stride in enumerate(self._strides):
            row, other = np.divmod(np.flatnonzero(gaps == stride), gaps.shape[1])
            masks[row, k] = False
            contact = protein.pairs[protein.kinds[new[row]], protein.kinds[other]]
            change[row] += contact * (other < new[row] - 1)

        sites = states.sites.copy()
        sites[np.arange(len(new)), new] = site
        core = states.core + tip * self._hydrophobic[new, None]
        grown = Growth(sites, new + 1, states.energy + change, tip, core)
        left = len(protein) - grown.placed
        trapped = (left > 0) & ~masks.any(axis=1)
        rewards = np.where(trapped, states.energy - left, -change).astype(np.float64)
        return Outcome(grown, self._observe(grown), rewards, trapped | (left == 0), masks=masks)

    def _observe(self, states: Growth) -> np.ndarray:
        centre = states.core / self._core_sizes[states.placed - 1, None]
        return np.concatenate([states.tip, states.tip - centre], axis=1, dtype=np.float32)
