"""CFR+ (Tammelin, 2014): alternating updates, regrets clipped at 0, and a linear average."""

import numba
import numpy as np

from playout.replay.columns import Load
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.solving.solver import Solver
from playout.solving.tree import GameTree

_WORK = 10**7  # Sequences and terminals in one call, so that a run can stop promptly.

_Form = tuple[np.ndarray, ...]
"""The sequence form: a tree's `seats`, `sequences`, `parent`, `terminals` and `payoffs`."""


class CFRPlus(Solver):
    """Its state is one float64 regret and one sum for each sequence."""

    def __init__(self, tree: GameTree) -> None:
        self._tree = tree
        self._regrets, self._sums = np.zeros((2, tree.sequences[-1]))
        self._decisions = int(np.count_nonzero(tree.player >= 0))

    def iterate(self, most: int) -> dict[str, float]:
        tree = self._tree
        count = max(1, min(most, _WORK // (len(self._sums) + len(tree.payoffs))))
        form = tree.seats, tree.sequences, tree.parent, tree.terminals, tree.payoffs
        _iterate(self._regrets, self._sums, self.iterations, count, form)
        self.iterations += count
        self.steps += 2 * count * self._decisions
        return {}

    def policies(self) -> dict[str, Tree]:
        return {"exact": {"table": self._tree.normalized(self._sums)}}

    def save(self) -> tuple[Tree, Parts]:
        return {"regrets": self._regrets, "sums": self._sums}, {}

    def restore(self, state: Tree, load: Load) -> None:
        self._regrets[:], self._sums[:] = state["regrets"], state["sums"]


@numba.njit(cache=True, error_model="numpy")
def _iterate(regrets: np.ndarray, sums: np.ndarray, done: int, count: int, form: _Form) -> None:
    seats, sequences, parent, terminals, payoffs = form
    policy, plan, values = np.ones(len(sums)), np.ones(len(sums)), np.zeros(len(sums))
    for seat in range(2):
        _regret_matching(regrets, policy, plan, form, seat)
    for t in range(done + 1, done + count + 1):
        for seat in range(2):
            own, other, sign = terminals[seat], terminals[1 - seat], 1.0 - 2.0 * seat
            for terminal in range(len(payoffs)):
                values[own[terminal]] += sign * payoffs[terminal] * plan[other[terminal]]
            for state in range(seats[seat + 1] - 1, seats[seat] - 1, -1):
                value = 0.0
                for s in range(sequences[state], sequences[state + 1]):
                    value += policy[s] * values[s]
                for s in range(sequences[state], sequences[state + 1]):
                    regrets[s] = max(regrets[s] + (values[s] - value), 0.0)
                    sums[s] += t * plan[s]
                    values[s] = 0.0
                values[parent[state]] += value
            _regret_matching(regrets, policy, plan, form, seat)


@numba.njit(cache=True, error_model="numpy")
def _regret_matching(
    regrets: np.ndarray, policy: np.ndarray, plan: np.ndarray, form: _Form, seat: int
) -> None:
    """One seat's regret matching, and the realization plan that follows from it."""
    seats, sequences, parent, _, _ = form
    for state in range(seats[seat], seats[seat + 1]):
        start, end, total = sequences[state], sequences[state + 1], 0.0
        for s in range(start, end):
            total += regrets[s]
        for s in range(start, end):
            policy[s] = regrets[s] / total if total > 0 else 1.0 / (end - start)
            plan[s] = plan[parent[state]] * policy[s]
