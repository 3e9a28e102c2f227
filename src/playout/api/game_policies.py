"""Using a solved game's run: loading, judging and exporting its policy."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from playout.api.games import POKER, is_own, open_game
from playout.errors import PlayoutError
from playout.learning.config import MAX_EPISODES
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.settings import check_argument
from playout.solving import players
from playout.solving.config import DEFAULT_NODES
from playout.solving.exploitability import judge
from playout.solving.matches import duplicate, summary
from playout.solving.players import Player
from playout.solving.policy import GamePolicy, by_action, key_rows
from playout.solving.results import GameEvaluation, Match
from playout.solving.rules import Rules
from playout.solving.survey import observation_layout
from playout.solving.tree import GameTree, NoTree, flatten
from playout.solving.tree_rules import TreeRules

_DEALS = 10_000
_MATCH_MOVES = 200_000  # A long game gets fewer deals by default.
_LBR_DEALS = 500
_LBR_FROM = 2  # The turn. Before it, the responder calls, to keep the bot in the hand.
_BASELINES = ("random", "call", "raise")


class StoredPolicy:
    """A run's policy by one way of averaging. Its game is opened only when it is needed."""

    def __init__(self, run: RunFolder, env: Any = None, average: str | None = None) -> None:
        if run.kind != "solve":
            raise PlayoutError(f"{run.path} is not a solved game. Give a run of `playout solve`.")
        self.run, self.name, self._env = run, run.spec["game"], env
        self.stored = run.load_policy()
        self.average = average or run.spec["average"]
        if self.average not in self.stored["policies"]:
            known = " or ".join(self.stored["policies"])
            raise PlayoutError(f"The average of {run.path} must be {known}, not {average!r}.")
        self.policy = self.stored["policies"][self.average]

    @functools.cached_property
    def rules(self) -> Rules:
        return same_game(self.run, self._env)

    def player(self, rules: Rules | None = None) -> Player:
        return players.stored(self.policy, rules or self.rules, lambda: key_rows(self.stored))

    def tree(self) -> GameTree:
        """Raises `NoTree`. A run that had a tree has one again, whatever its limit was."""
        nodes = self.run.spec["nodes"] or 0
        tree = flatten(self.rules, max(DEFAULT_NODES, 2 * nodes), features=not nodes)
        if nodes:
            self.check_tree(tree)
        return tree

    def check_tree(self, tree: GameTree) -> None:
        same = np.array_equal(tree.legal, self.stored["legal"])
        if not same or tree.keys != list(key_rows(self.stored)):
            raise PlayoutError(
                f"{self.run.path} was made on a game with other information states. "
                "Give the same game."
            )


def same_game(run: RunFolder, env: Any) -> Rules:
    """The run's game, or the given one if it has the run's shapes."""
    name, found = run.spec["game"], run.spec["survey"]
    if env is None and is_own(name):
        raise PlayoutError(
            f"{run.path} solves {name}, and opening a run never imports the code that it names. "
            "Give the game again: --env module:Name, or env= in Python."
        )
    rules = open_game(name if env is None else env)
    fits = rules.actions == run.spec["actions"] and (is_own(name) or rules.name == name)
    if fits and found and env is not None:
        fits = observation_layout(rules)["observation"][0] == (found["width"],)
    if not fits:
        raise PlayoutError(f"{run.path} solves {name}, and {rules.name} differs. Give that game.")
    return rules


def load(run: RunFolder, env: Any = None, average: str | None = None) -> GamePolicy:
    held, kind = StoredPolicy(run, env, average), GamePolicy
    if env is not None:
        _ = held.rules
    if held.name in POKER:
        from playout.problems.poker.policy import PokerPolicy

        kind = PokerPolicy
    return kind(held.stored, held.average, lambda: held.rules)


def default_episodes(run: RunFolder) -> int:
    moves = run.spec["survey"]["moves"] if run.spec["survey"] else 1
    return min(_DEALS, 100 * max(1, round(_MATCH_MOVES / (200 * moves))))


def evaluate(
    run: RunFolder,
    seeds: range,
    env: Any,
    env_kwargs: Any,
    *,
    against: RunPath | Sequence[RunPath] | None = None,
    average: str | None = None,
    exact: bool | None = None,
    lbr_deals: int | None = None,
    quiet: bool = True,
) -> GameEvaluation:
    if env_kwargs is not None:
        raise PlayoutError(f"{run.path} solves a game, which takes no --env-kwargs.")
    held = StoredPolicy(run, env, average)
    rules, verdict = held.rules, None
    known = _BASELINES if held.name in POKER else _BASELINES[:1]
    names: Any = against or known
    names = names if isinstance(names, list | tuple) else [names]
    lbr_deals = _lbr_deals(held, lbr_deals)
    if exact is not False:
        try:
            tree = held.tree()
            verdict = judge(tree, held.player().table(tree))
            if tree.features is not None or all(name in known for name in names):
                rules = TreeRules(tree, held.name)  # The same games, played much faster.
        except NoTree as reason:
            if exact:
                raise PlayoutError(
                    f"{held.name} has no exact exploitability: {reason}. Leave out --exact, for "
                    "duplicate matches"
                    + ", and local best response" * (held.name == "holdem")
                    + "."
                ) from None
    player = held.player(rules)
    opponents = [_opponent(held, rules, name, known) for name in names]
    with Progress(quiet) as progress:
        played = []
        for name, opponent in opponents:
            tick = _ticker(progress, f"against {name}", len(seeds))
            returns = duplicate(rules, player, opponent, len(seeds), seeds.start, tick)
            played.append((summary(name, returns), returns))
        responder = _respond(player, lbr_deals, seeds.start, progress) if lbr_deals else None
    return GameEvaluation(
        run=str(run.path),
        exploitability=verdict.exploitability if verdict else None,
        value=verdict.value if verdict else None,
        matches=[match for match, _ in played],
        local_best_response=responder,
        mean_return=played[0][0].mean_return,
        returns=played[0][1].tolist(),
        seed=seeds.start,
    )


def export(run: RunFolder, env: Any = None, average: str | None = None) -> bytes:
    """The policy as JSON, `{information state: {action id: probability}}`, a state a line."""
    held = StoredPolicy(run, env, average)
    if "table" in held.policy:
        keys, legal, table = list(key_rows(held.stored)), held.stored["legal"], held.policy["table"]
    else:
        try:
            tree = held.tree()
        except NoTree as reason:
            raise PlayoutError(
                f"{held.name} cannot be written as a table: {reason}. Ask the policy in Python, "
                "with playout.load, or use `playout play`."
            ) from None
        keys, legal, table = tree.keys, tree.legal, held.player().table(tree)
    lines = (
        f" {json.dumps(key)}: {json.dumps(by_action(*row))}"
        for key, *row in zip(keys, table, legal, strict=True)
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _opponent(
    held: StoredPolicy, rules: Rules, name: RunPath, known: Sequence[str]
) -> tuple[str, Player]:
    if name in known:
        if name == "random":
            return "random", players.Uniform(rules)
        from playout.problems.poker.baselines import Baseline

        return str(name), Baseline(rules, held.rules.game.MOVES, name == "raise")
    if not Path(name).expanduser().exists():
        raise PlayoutError(f"There is no opponent {name}. Give {', '.join(known)}, or a run.")
    other = StoredPolicy(RunFolder(name))
    if other.name != held.name and not (is_own(other.name) and is_own(held.name)):
        raise PlayoutError(f"{other.run.path} solves {other.name}, and not {held.name}.")
    if is_own(other.name):
        same_game(other.run, held.rules.game)
    return str(other.run.path), other.player(rules)


def _lbr_deals(held: StoredPolicy, asked: int | None) -> int:
    if asked is None:  # A mixture asks every iteration's network about every hand, which is slow.
        return _LBR_DEALS if held.name == "holdem" and "mixture" not in held.policy else 0
    if asked and held.name != "holdem":
        raise PlayoutError("Local best response is for holdem. Leave out --lbr-deals.")
    return check_argument("lbr_deals", asked, int, 0, MAX_EPISODES)


def _respond(player: Player, deals: int, seed: int, progress: Progress) -> Match:
    from playout.problems.poker.local_best_response import local_best_response

    name = "local best response"
    tick = _ticker(progress, name, deals)
    return summary(name, local_best_response(player, deals, seed, _LBR_FROM, tick))


def _ticker(progress: Progress, what: str, total: int) -> Callable[[int], None]:
    def tick(done: int) -> None:
        if progress.due():
            progress.show(done / total, f"{what}: {done:,} of {total:,} deals")

    return tick
