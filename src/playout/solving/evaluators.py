"""Evaluating a solver during its run, and choosing the policy that the run keeps."""

from playout.runs.files import Tree
from playout.solving import players
from playout.solving.config import TABULAR, SolveConfig
from playout.solving.exploitability import evaluate_policy
from playout.solving.matches import duplicate
from playout.solving.policy import pack_keys
from playout.solving.rules import Rules
from playout.solving.solver import Solver
from playout.solving.stats import GameStats
from playout.solving.tree import GameTree

_MATCH_MOVES = 20_000
_LONGEST_GAP = {"deep-cfr": 5, "nfsp": 50}


class ExactEvaluator:
    """For a game whose tree fits. The run keeps the best table, or the latest if it converges."""

    label, logarithmic = "exploitability", True

    def __init__(self, config: SolveConfig, rules: Rules, tree: GameTree) -> None:
        self._config, self._rules, self._tree = config, rules, tree
        self._states = {"keys": pack_keys(tree.keys), "legal": tree.legal}
        self.keeps_best = config.algo not in TABULAR or not tree.converges
        self.best: Tree = {}

    def gap(self, iterations: int) -> int:
        """Iterations until the next evaluation."""
        longest = _LONGEST_GAP.get(self._config.algo or "", iterations)
        return max(1, min(iterations // 10, longest))

    def evaluate(self, solver: Solver) -> tuple[float, Tree]:
        """The score for the status line, and the row for the metrics."""
        tables = {
            name: policy["table"]
            if "table" in policy
            else players.from_stored(policy, self._rules, dict).table(self._tree)
            for name, policy in solver.policies().items()
        }
        results = {name: evaluate_policy(self._tree, table) for name, table in tables.items()}
        result = results[self._config.average]
        row: Tree = {"exploitability": result.exploitability, "value": result.value}
        if self._tree.not_zero_sum:
            row["nash_conv"] = result.nash_conv
        if not self.keeps_best or row["exploitability"] <= self.best.get("exploitability", 1e308):
            policies = {name: {"table": table} for name, table in tables.items()}
            self.best = row | {"iterations": solver.iterations, "policies": policies}
            self.best["values"] = result.values
        if len(results) > 1:
            row = row | {f"exploitability_{name}": v.exploitability for name, v in results.items()}
        return row["exploitability"], row

    def policy(self, solver: Solver) -> Tree:
        return self.best | self._states


class MatchEvaluator:
    """With no tree: a short match against random play. The run keeps the latest networks."""

    label, logarithmic, keeps_best = "against random", False, False

    def __init__(self, config: SolveConfig, rules: Rules, stats: GameStats) -> None:
        self._config, self._rules = config, rules
        self._deals = max(8, round(_MATCH_MOVES / (2 * stats.moves + 1)))
        self.best: Tree = {}

    def gap(self, iterations: int) -> int:
        return max(1, iterations // 5)

    def evaluate(self, solver: Solver) -> tuple[float, Tree]:
        player = players.from_stored(solver.policies()[self._config.average], self._rules, dict)
        opponent = players.Uniform(self._rules)
        returns = duplicate(self._rules, player, opponent, self._deals, self._config.seed)
        mean = float(returns.mean())
        return mean, {"eval_return": mean, "eval_episodes": 2 * self._deals}

    def policy(self, solver: Solver) -> Tree:
        return {"iterations": solver.iterations, "policies": solver.policies()}


Evaluator = ExactEvaluator | MatchEvaluator
