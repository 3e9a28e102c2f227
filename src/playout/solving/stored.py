"""The policy of a stored `solve` run: loading, evaluating and exporting it."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from playout.errors import PlayoutError
from playout.learning.config import MAX_EPISODES
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.settings import check_argument
from playout.solving import players
from playout.solving.config import DEFAULT_NODES
from playout.solving.exploitability import evaluate_policy
from playout.solving.matches import duplicate, summary
from playout.solving.players import Player
from playout.solving.policy import GamePolicy, by_action, key_rows
from playout.solving.results import GameEvaluation
from playout.solving.rules import Rules
from playout.solving.sources import GameSource, built_in, is_own, open_game
from playout.solving.stats import observation_layout
from playout.solving.tree import GameTree, NoTree, flatten
from playout.solving.tree_rules import TreeRules

_LBR_DEALS = 500
_RESOLVING_LBR_DEALS = 20


class StoredPolicy:
    """A run's policy by one way of averaging. Its game is opened only when it is needed."""

    def __init__(
        self,
        run: RunFolder,
        env: GameSource | None = None,
        average: str | None = None,
        resolve: bool = False,
    ) -> None:
        if run.kind != "solve":
            raise PlayoutError(f"{run.path} is not a solved game. Give a run of `playout solve`.")
        self.run, self.name, self._env = run, run.spec["game"], env
        self.stored = run.load_policy()
        self.players: int = run.spec.get("players", 2)
        self.average = average or run.spec["average"]
        if self.average not in self.stored["policies"]:
            known = " or ".join(self.stored["policies"])
            raise PlayoutError(f"The average of {run.path} must be {known}, not {average!r}.")
        self.policy = self.stored["policies"][self.average]
        game = built_in(self.name)
        self._class = game.policy if game else GamePolicy
        self._baselines = {"random": players.Uniform, **(game.baselines if game else {})}
        self._lbr = game.local_best_response if game else None
        self._resolver: Player | None = None
        if resolve:
            if not (game and game.resolving):
                raise PlayoutError(f"--resolve is for holdem, and not {self.name}. Leave it out.")
            self._resolver, self._lbr = game.resolving(self.player())

    @functools.cached_property
    def rules(self) -> Rules:
        return same_game(self.run, self._env)

    def player(self, rules: Rules | None = None) -> Player:
        if self._resolver is not None:
            return self._resolver
        return players.from_stored(self.policy, rules or self.rules, lambda: key_rows(self.stored))

    def tree(self) -> GameTree:
        """Raises `NoTree`. A run that had a tree has one again, whatever its limit was."""
        nodes = self.run.spec["nodes"] or 0
        tree = flatten(self.rules, max(DEFAULT_NODES, 2 * nodes), features=not nodes)
        if nodes:
            check_tree(self.run, tree, self.stored)
        return tree

    def load(self) -> GamePolicy:
        if self._env is not None:
            _ = self.rules  # A game that is given is checked at once.
        return self._class(self.stored, self.average, lambda: self.rules)

    def evaluate(
        self,
        seeds: range,
        against: RunPath | Sequence[RunPath] | None,
        exact: bool | None,
        lbr_deals: int | None,
        quiet: bool,
    ) -> GameEvaluation:
        rules, found = self.rules, None
        against = against or list(self._baselines)
        names = [against] if isinstance(against, str | os.PathLike) else against
        lbr_deals = self._lbr_deals(lbr_deals)
        if exact is not False:
            try:
                tree = self.tree()
                found = evaluate_policy(tree, self.player().table(tree))
                suits = tree.features is not None or all(name in self._baselines for name in names)
                if suits and not tree.not_zero_sum:
                    rules = TreeRules(tree, self.name)  # The same games, played much faster.
            except NoTree as reason:
                if exact:
                    raise PlayoutError(
                        f"{self.name} has no exact exploitability: {reason}. Leave out --exact, "
                        f"for duplicate matches{', and local best response' if self._lbr else ''}."
                    ) from None
        player, played, lbr = self.player(rules), [], None
        opponents = [self._opponent(rules, name) for name in names]
        with Progress(quiet) as progress:
            for name, opponent in opponents:
                tick = _ticker(progress, f"against {name}", len(seeds))
                returns = duplicate(
                    rules, player, opponent, len(seeds), seeds.start, tick, self.players
                )
                played.append((summary(name, returns), returns))
            if self._lbr and lbr_deals:
                tick = _ticker(progress, name := "local best response", lbr_deals)
                lbr = summary(name, self._lbr(player, lbr_deals, seeds.start, tick))
        return GameEvaluation(
            run=str(self.run.path),
            exploitability=found.exploitability if found else None,
            value=found.value if found else None,
            matches=[match for match, _ in played],
            local_best_response=lbr,
            mean_return=played[0][0].mean_return,
            returns=played[0][1].tolist(),
            seed=seeds.start,
            nash_conv=found.nash_conv if found else None,
            values=tuple(found.values) if found else None,
        )

    def export(self) -> bytes:
        """The policy as JSON, `{information state: {action id: probability}}`, a state a line."""
        if "table" in self.policy:
            keys, legal = list(key_rows(self.stored)), self.stored["legal"]
            table = self.policy["table"]
        else:
            try:
                tree = self.tree()
            except NoTree as reason:
                raise PlayoutError(
                    f"{self.name} cannot be written as a table: {reason}. Ask the policy in "
                    "Python, with playout.load, or use `playout play`."
                ) from None
            keys, legal, table = tree.keys, tree.legal, self.player().table(tree)
        lines = (
            f" {json.dumps(key)}: {json.dumps(by_action(*row))}"
            for key, *row in zip(keys, table, legal, strict=True)
        )
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    def _opponent(self, rules: Rules, name: RunPath) -> tuple[str, Player]:
        if isinstance(name, str) and name in self._baselines:
            return name, self._baselines[name](rules)
        if not Path(name).expanduser().exists():
            known = ", ".join(self._baselines)
            raise PlayoutError(f"There is no opponent {name}. Give {known}, or a run.")
        other = StoredPolicy(RunFolder(name))
        if other.name != self.name and not (is_own(other.name) and is_own(self.name)):
            raise PlayoutError(f"{other.run.path} solves {other.name}, and not {self.name}.")
        if is_own(other.name):
            same_game(other.run, self.rules.game)
        return str(other.run.path), other.player(rules)

    def _lbr_deals(self, asked: int | None) -> int:
        if asked is None and self._resolver is not None:
            return _RESOLVING_LBR_DEALS
        if asked is None:  # A mixture runs every iteration's network on every hand, which is slow.
            return 0 if "mixture" in self.policy else _LBR_DEALS
        if asked and not self._lbr:
            raise PlayoutError(f"{self.name} has no local best response. Leave out --lbr-deals.")
        return check_argument("lbr_deals", asked, int, 0, MAX_EPISODES)


def same_game(run: RunFolder, env: GameSource | None) -> Rules:
    """The run's game, or the given one if it has the run's shapes."""
    name, stats = run.spec["game"], run.spec["survey"]
    if env is None and is_own(name):
        raise PlayoutError(
            f"{run.path} solves {name}, and opening a run never imports the code that it names. "
            "Give the game again: --env module:Name, or env= in Python."
        )
    rules = open_game(name if env is None else env)
    fits = rules.actions == run.spec["actions"] and (is_own(name) or rules.name == name)
    if fits and stats and env is not None:
        fits = observation_layout(rules)["observation"][0] == (stats["width"],)
    if not fits:
        raise PlayoutError(f"{run.path} solves {name}, and {rules.name} differs. Give that game.")
    return rules


def check_tree(run: RunFolder, tree: GameTree, stored: Tree | None = None) -> None:
    """Refuse a tree with other information states than the run's `stored` policy.

    If that is missing or damaged, as it may be before a resume, only the sizes can be compared.
    """
    same = len(tree.player) == run.spec["nodes"]
    with contextlib.suppress(PlayoutError):
        stored = stored or run.load_policy()
        same = np.array_equal(tree.legal, stored["legal"]) and tree.keys == list(key_rows(stored))
    if not same:
        raise PlayoutError(
            f"{run.path} was made on a game with other information states. Give the same game."
        )


def _ticker(progress: Progress, what: str, total: int) -> Callable[[int], None]:
    def tick(done: int) -> None:
        if progress.due():
            progress.show(done / total, f"{what}: {done:,} of {total:,} deals")

    return tick
