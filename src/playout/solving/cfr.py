"""Tabular CFR with alternating updates: CFR+, and its discounted and predictive variants."""

from typing import NamedTuple

import numpy as np

from playout.kernels import kernel
from playout.replay.columns import Load
from playout.runs.files import Tree
from playout.runs.folder import Parts
from playout.solving.solver import Solver
from playout.solving.symmetry import SequenceForm, merged_form
from playout.solving.tree import GameTree

_WORK = 10**7  # Sequences and terminals in one call, so that a run can stop promptly.


class Variant(NamedTuple):
    """How iteration t treats the regrets and the average. The defaults are CFR+'s."""

    alpha: float = 0.0  # Positive regrets are multiplied by t^α / (t^α + 1), unless α is 0.
    negative: float = 0.0  # Negative regrets are multiplied by this.
    gamma: int = 1  # The policy has the weight t^γ in the average.
    prediction: float = 0.0  # How much of the last regret the next policy counts a second time.
    lookahead: float = 0.0  # The share of a state's value that is taken under its next policy.


VARIANTS = {
    "cfr": Variant(),  # Tammelin, 2014.
    "dcfr": Variant(1.5, 0.5, 2),  # Brown and Sandholm, 2019.
    "pdcfr": Variant(2.3, 0.5, 2, 0.15, 0.5),  # After Xu et al., 2024, with a damped prediction.
}


class CFRPlus(Solver):
    """Its state is a float64 regret and a sum for each sequence, and what the policy matches."""

    def __init__(self, tree: GameTree, algo: str = "cfr") -> None:
        self._tree, self._variant = tree, VARIANTS[algo]
        form = SequenceForm(tree.seats, tree.sequences, tree.parent, tree.terminals, tree.payoffs)
        # Merging changes the rounding, and CFR+ keeps to OpenSpiel's digits.
        unmerged = form, np.arange(tree.sequences[-1])
        self._form, self._merged = (
            unmerged if algo == "cfr" or tree.not_zero_sum else merged_form(tree)
        )
        self._regrets, self._sums, self._matched = np.zeros((3, self._form.sequences[-1]))
        self._decisions = int(np.count_nonzero(tree.player >= 0))

    def iterate(self, most: int) -> dict[str, float]:
        count = max(1, min(most, _WORK // (len(self._sums) + self._form.payoffs.shape[1])))
        state = self._regrets, self._matched, self._sums
        _iterate(*state, self.iterations, count, tuple(self._form), tuple(self._variant))
        self.iterations += count
        self.steps += self._tree.players * count * self._decisions
        return {}

    def policies(self) -> dict[str, Tree]:
        return {"exact": {"table": self._tree.normalized(self._sums[self._merged])}}

    def save(self) -> tuple[Tree, Parts]:
        predicted = {"matched": self._matched} if self._variant.prediction else {}
        return {"regrets": self._regrets, "sums": self._sums} | predicted, {}

    def restore(self, state: Tree, load: Load) -> None:
        self._regrets[:], self._sums[:] = state["regrets"], state["sums"]
        self._matched[:] = state.get("matched", np.maximum(self._regrets, 0))


@kernel(error_model="numpy")
def _iterate(
    regrets: np.ndarray,
    matched: np.ndarray,
    sums: np.ndarray,
    done: int,
    count: int,
    form: tuple[np.ndarray, ...],
    variant: tuple[float, ...],
) -> None:
    seats, sequences, parent, terminals, payoffs = form
    alpha, negative, gamma, prediction, lookahead = variant
    policy, plan, values = np.ones(len(sums)), np.ones(len(sums)), np.zeros(len(sums))
    players, endings = payoffs.shape
    for seat in range(players):
        _regret_matching(matched, policy, plan, form, seat)
    for t in range(done + 1, done + count + 1):
        positive, weight = t**alpha / (t**alpha + 1) if alpha else 1.0, float(t) ** gamma
        for seat in range(players):
            own, paid = terminals[seat], payoffs[seat]
            if players == 2:  # The usual case, without the inner loop.
                other = terminals[1 - seat]
                for terminal in range(endings):
                    values[own[terminal]] += paid[terminal] * plan[other[terminal]]
            else:
                for terminal in range(endings):
                    value = paid[terminal]
                    for k in range(players):
                        value *= 1.0 if k == seat else plan[terminals[k, terminal]]
                    values[own[terminal]] += value
            for state in range(seats[seat + 1] - 1, seats[seat] - 1, -1):
                value = total = improvement = 0.0
                for s in range(sequences[state], sequences[state + 1]):
                    value += policy[s] * values[s]
                for s in range(sequences[state], sequences[state + 1]):
                    gain = values[s] - value
                    regret = regrets[s] + gain
                    regrets[s] = regret * (positive if regret > 0 else negative)
                    matched[s] = max(regrets[s] + prediction * gain, 0.0)
                    total += matched[s]
                    improvement += matched[s] * gain
                    sums[s] += weight * plan[s]
                    values[s] = 0.0
                if lookahead and total > 0:
                    value += lookahead * improvement / total
                values[parent[state]] += value
            _regret_matching(matched, policy, plan, form, seat)


@kernel(error_model="numpy")
def _regret_matching(
    regrets: np.ndarray,
    policy: np.ndarray,
    plan: np.ndarray,
    form: tuple[np.ndarray, ...],
    seat: int,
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
