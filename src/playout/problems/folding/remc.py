"""Replica exchange Monte Carlo with pull moves, after Thachuk, Shmygelska and Hoos (2007)."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from playout.problems.folding import moves
from playout.problems.folding.beam import Regrowth
from playout.problems.folding.chain import Chain, bonds_of, lay_out, new_chains
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.protein import Protein
from playout.problems.folding.solver import BestFold
from playout.runs.budget import ScheduleState
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.workers.pool import cores

_SWEEP = 8000  # Moves of each replica in a round: enough that waking a thread costs little.
_EXCHANGE_PASSES = 4
_LONG_CHAIN = 128  # Residues.


@dataclass
class _Replica:
    chain: Chain
    energy: int
    lowest: int  # The lowest energy of its last sweep, if that was below the best.
    sites: np.ndarray  # Of that fold.


class ReplicaExchange:
    """A `Solver`. A step is one move that is tried, whether or not it fits.

    In each round the replicas move on their own, spread over threads, and then neighbours in
    temperature may swap places. A round's random numbers follow from the seed and the steps so
    far, so the threads never change the result, and there is no random state to save.

    On a long chain a round also advances a beam search, which takes no steps. Its folds
    take the coldest replica's place when they are lower.
    """

    def __init__(self, protein: Protein, config: FoldConfig, best: BestFold) -> None:
        assert config.coldest and config.hottest
        self.steps = 0
        self._protein, self._seed, self._best = protein, config.seed, best
        ladder = np.geomspace(config.coldest, config.hottest, config.replicas)
        self._betas: list[float] = (1 / (protein.unit * ladder)).tolist()
        self._replicas = [
            _Replica(chain, 0, 0, np.zeros(len(protein), np.int64))
            for chain in new_chains(protein, config.replicas)
        ]
        rng = np.random.default_rng([config.seed, 0])
        self._lay_out([protein.lattice.directed_walk(len(protein), rng) for _ in ladder])
        self._sweep(deque([(0, 0, 0)]))  # It compiles now, before a sequence's time is set.
        self._regrowth = Regrowth(protein, config.seed) if len(protein) > _LONG_CHAIN else None
        self._extra_threads = min(config.workers or cores(), config.replicas) - 1
        self._threads = ThreadPoolExecutor(max(self._extra_threads, 1))

    def advance(self, allowance: float, _schedule: Callable[[], ScheduleState]) -> dict[str, int]:
        replicas, count = self._replicas, len(self._replicas)
        rng = np.random.default_rng([self._seed, 1, self.steps])
        total = int(min(allowance, count * _SWEEP))
        seeds = rng.integers(2**63, size=count).tolist()
        # They are taken from the hot end, where a sweep takes longest.
        jobs = deque((k, (total + count - 1 - k) // count, seeds[k]) for k in range(count))
        futures = [self._threads.submit(self._sweep, jobs) for _ in range(self._extra_threads)]
        if self._regrowth:
            self._regrowth.advance()
        self._sweep(jobs)
        for future in futures:
            if not future.cancel():
                future.result()
        self.steps += total
        leader = min(replicas, key=lambda replica: replica.lowest)
        if leader.lowest < self._best.energy:
            self._best.offer(leader.lowest, bonds_of(leader.chain, leader.sites))
        self._exchange(rng)
        if (beam := self._regrowth) and beam.collect() and beam.energy < replicas[0].energy:
            self._place(replicas[0], beam.fold)
        return {"coldest_energy": replicas[0].energy, "hottest_energy": replicas[-1].energy}

    def close(self) -> None:
        self._threads.shutdown()

    def save(self) -> tuple[Tree, Parts]:
        bonds = np.array([bonds_of(replica.chain) for replica in self._replicas])
        beam = {"regrowth": self._regrowth.save()} if self._regrowth else {}
        return {"steps": self.steps, "bonds": bonds} | beam, {}

    def restore(self, state: Tree, _load: Callable[[str], Tree]) -> None:
        self.steps = state["steps"]
        self._lay_out(list(state["bonds"]))
        if "regrowth" not in state:  # The run began without a beam, and so it goes on.
            self._regrowth = None
        elif self._regrowth:
            self._regrowth.restore(**state["regrowth"])

    def _lay_out(self, folds: list[np.ndarray]) -> None:
        for replica, bonds in zip(self._replicas, folds, strict=True):
            self._place(replica, bonds)

    def _place(self, replica: _Replica, bonds: np.ndarray) -> None:
        lay_out(replica.chain, bonds)
        replica.energy = self._protein.energy(self._protein.lattice.walk(bonds))
        self._best.offer(replica.energy, bonds)

    def _sweep(self, jobs: deque[tuple[int, int, int]]) -> None:
        """Move replicas until none is waiting. The compiled loop releases the GIL."""
        while True:
            try:
                k, count, seed = jobs.pop()
            except IndexError:
                return
            replica, lowest = self._replicas[k], self._best.energy
            replica.energy, replica.lowest = moves.metropolis(
                replica.chain, replica.energy, self._betas[k], count, seed, lowest, replica.sites
            )

    def _exchange(self, rng: np.random.Generator) -> None:
        replicas, betas = self._replicas, self._betas
        thresholds = rng.exponential(size=(_EXCHANGE_PASSES, len(betas))).tolist()
        for turn, allowed in enumerate(thresholds):
            for k in range(turn % 2, len(betas) - 1, 2):
                cold, hot = replicas[k : k + 2]
                if (betas[k] - betas[k + 1]) * (hot.energy - cold.energy) < allowed[k]:
                    replicas[k : k + 2] = hot, cold
