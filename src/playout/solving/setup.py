"""From a game and the settings that were asked for, to a solver and its resolved settings."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from playout.errors import PlayoutError
from playout.games import GAMES
from playout.nets.threads import fit_threads
from playout.replay.columns import check_fits, row_bytes
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.task import Say
from playout.solving.cfr import CFRPlus
from playout.solving.config import DEFAULT_ITERATIONS, DEFAULTS, MAX_TRAVERSAL, TABULAR, SolveConfig
from playout.solving.evaluators import Evaluator, ExactEvaluator, MatchEvaluator
from playout.solving.executor import open_executor
from playout.solving.rules import NotZeroSum, Rules
from playout.solving.solver import Solver
from playout.solving.sources import GameSource
from playout.solving.stats import GameStats, game_stats, observation_layout
from playout.solving.stored import check_tree, same_game
from playout.solving.traversal import Traverser
from playout.solving.tree import GameTree, NoTree, flatten
from playout.solving.tree_rules import TreeRules

# What the defaults allow for a game with long episodes or wide features.
_ITERATION_NODES = 400_000
_ITERATION_MOVES = 10_000
_MEMORY_BYTES = 250 * 10**6

_MAX_WEIGHTS = 20_000_000
_MAX_CELLS = 200_000_000


class Setup(NamedTuple):
    config: SolveConfig
    rules: Rules  # On the tree, if there is one and networks are to play.
    tree: GameTree | None
    stats: GameStats | None  # For the neural solvers.

    def spec(self) -> Tree:
        """What `run.json` says of the game."""
        return {
            "game": self.config.game,
            "actions": self.rules.actions,
            "players": self.tree.players if self.tree else 2,
            "average": self.config.average,
            "nodes": self.tree and len(self.tree.player),  # None: there is no tree.
            "survey": self.stats and self.stats._asdict(),
        }

    def evaluator(self) -> Evaluator:
        if self.tree is not None:
            return ExactEvaluator(self.config, self.rules, self.tree)
        assert self.stats is not None
        return MatchEvaluator(self.config, self.rules, self.stats)


def for_new_run(
    rules: Rules, values: Mapping[str, object], given: Collection[str], say: Say
) -> Setup:
    """`given` names the settings that were given directly, and so must have an effect."""
    asked = SolveConfig.build(values)
    given = [name for name in given if name != "workers" or asked.workers]
    algos = asked.algos_for(given)
    found = _survey(rules, asked, algos, say)
    tree, stats = (found, None) if isinstance(found, GameTree) else (None, found)
    if tree is not None and tree.not_zero_sum and algos[0] not in TABULAR:
        raise PlayoutError(
            f"{rules.name} {tree.not_zero_sum}, and deep-cfr and nfsp need a two-player zero-sum "
            "game. Give --algo cfr, with none of their settings."
        )
    if tree is not None and not tree.converges:
        say(f"{rules.name} {tree.not_zero_sum}, so convergence to an equilibrium is not promised.")
    algo = algos[0] if tree is not None or len(algos) == 1 else None
    defaults: dict[str, object] = {}
    if algo not in TABULAR:
        rules = rules if tree is None else TreeRules(tree, rules.name)
        stats = stats or game_stats(rules)
        algo = algo or ("deep-cfr" if stats.traversal <= MAX_TRAVERSAL else "nfsp")
        defaults = DEFAULTS.get((algo, tree is not None), {}) | {"merge": tree is not None}
        if asked.disk_gb:
            defaults["merge"] = False
        defaults |= _sized_defaults(SolveConfig.build(defaults), rules, stats)
    usual = defaults.get("iterations", DEFAULT_ITERATIONS[algo])
    defaults["iterations"] = usual if asked.minutes is None else None
    config = SolveConfig.build({**defaults, **values, "algo": algo})
    if algo != "deep-cfr":
        config = dataclasses.replace(config, average="exact" if algo in TABULAR else "network")
    setup = Setup(config, rules, tree, stats)
    _check_fits(setup, given)
    return setup


def for_stored_run(run: RunFolder, config: SolveConfig, env: GameSource | None) -> Setup:
    rules, spec = same_game(run, env), run.spec
    tree, stats = None, spec["survey"] and GameStats(**spec["survey"])
    if spec["nodes"]:
        try:
            tree = flatten(rules, config.max_nodes, features=stats is not None)
        except NoTree as reason:
            raise PlayoutError(f"{rules.name} is not the run's game: {reason}.") from None
        check_tree(run, tree)
    elif config.stop_at is not None:
        raise _cannot_stop_at(rules, "the run has no tree")
    return Setup(config, TreeRules(tree, rules.name) if tree and stats else rules, tree, stats)


def _cannot_stop_at(rules: Rules, reason: str) -> PlayoutError:
    return PlayoutError(
        f"{rules.name} has no exact exploitability for --stop-at: {reason}. "
        "Give --iterations or --minutes."
    )


@contextlib.contextmanager
def open_solver(setup: Setup, ray: str | None, say: Say) -> Iterator[Callable[[Path], Solver]]:
    """Start any workers. Gives a function from the run's folder to its solver."""
    config, rules, tree, stats = setup
    if stats is None:
        assert tree is not None
        yield lambda _: CFRPlus(tree, str(config.algo))
        return
    rows = min(config.batch_size, len(tree.keys) if tree else config.batch_size)
    fit_threads(rows * _weights(config, stats))
    if config.algo == "nfsp":
        from playout.solving.nfsp import NFSP
        from playout.solving.self_play import SelfPlay

        with open_executor(partial(SelfPlay, config, rules, stats), config, ray, say) as executor:
            yield lambda _: NFSP(config, rules, stats, executor)
    else:
        from playout.solving.deep_cfr import DeepCFR

        with open_executor(partial(Traverser, rules, stats.unit), config, ray, say) as executor:
            yield lambda run: DeepCFR(config, rules, stats, executor, run / "checkpoints/shards")


def _sized_defaults(usual: SolveConfig, rules: Rules, stats: GameStats) -> dict[str, int]:
    rows = max(1000, _MEMORY_BYTES // _row_bytes(rules))
    return {
        "traversals": min(usual.traversals, max(2, round(_ITERATION_NODES / stats.traversal))),
        "episodes": min(usual.episodes, max(16, round(_ITERATION_MOVES / stats.moves))),
        "reservoir": min(usual.reservoir, rows),
        "buffer": min(usual.buffer, rows),
    }


def _weights(config: SolveConfig, stats: GameStats) -> int:
    return sum(a * b for a, b in itertools.pairwise((stats.width, *config.hidden)))


def _row_bytes(rules: Rules) -> int:
    return row_bytes(observation_layout(rules)) + 4 * rules.actions + 4


def _survey(rules: Rules, asked: SolveConfig, algos: list[str], say: Say) -> GameTree | GameStats:
    """The game's tree, or its statistics if it has none and the run can do without."""
    try:
        return flatten(rules, asked.max_nodes, features=algos[0] not in TABULAR)
    except NoTree as error:
        reason = str(error)
    inexact = f"{rules.name} cannot be solved exactly, since {reason}."
    if not hasattr(rules.game, "features"):
        blind = getattr(rules.game, "no_features", "it has no `features`")
        raise PlayoutError(f"{inexact} Nor can --algo deep-cfr or nfsp see it, since {blind}.")
    if algos[-1] in TABULAR and rules.name in GAMES:  # Measuring hold'em would compile it first.
        raise PlayoutError(f"{inexact} Use --algo deep-cfr or --algo nfsp.")
    try:
        if hasattr(rules.game, "not_zero_sum"):
            raise NotZeroSum(rules.game.not_zero_sum)
        stats = game_stats(rules)
    except NotZeroSum as error:
        raise PlayoutError(
            f"{inexact} And deep-cfr and nfsp need a two-player zero-sum game, but {error}"
        ) from None
    if algos[-1] in TABULAR:
        deep = "--algo deep-cfr or " * (stats.traversal <= MAX_TRAVERSAL)
        raise PlayoutError(f"{inexact} Use {deep}--algo nfsp.")
    if asked.stop_at is not None:
        raise _cannot_stop_at(rules, reason)
    say(f"There will be no exact exploitability: {reason}.")
    return stats


def _check_fits(setup: Setup, given: Collection[str]) -> None:
    """Refuse, before there is a folder, what the solver would fail on."""
    config, rules, tree, stats = setup
    if stats is None:
        return
    cells = config.batch_size * (stats.width + sum(config.hidden))
    if _weights(config, stats) > _MAX_WEIGHTS or cells > _MAX_CELLS:
        raise PlayoutError(
            f"The networks are too large: the limits are {_MAX_WEIGHTS:,} weights each, and "
            f"{_MAX_CELLS:,} inputs and units in a batch. Lower --hidden or --batch-size."
        )
    if config.algo == "nfsp":
        check_fits(config.buffer, 2 * row_bytes(observation_layout(rules)))
        check_fits(config.reservoir, 2 * row_bytes(observation_layout(rules)), "--reservoir")
        return
    if stats.traversal > MAX_TRAVERSAL:
        raise PlayoutError(
            f"Deep CFR tries every move of one seat, and in {rules.name} that takes more than the "
            f"limit of {MAX_TRAVERSAL:,} nodes for each traversal. Use --algo nfsp."
        )
    if config.merge and (tree is None or config.disk_gb):
        raise PlayoutError("--merge needs a tree that fits, and no --disk-gb. Give --no-merge.")
    if config.merge and "reservoir" in given:
        raise PlayoutError("--reservoir has no effect while rows are merged. Add --no-merge.")
    if not config.merge:
        check_fits(config.reservoir, 4 * _row_bytes(rules), "--reservoir")
    check_fits(config.traversals, round(stats.traversal * _row_bytes(rules)), "--traversals")
    if config.disk_gb and config.disk_gb * 1e9 < 400 * _row_bytes(rules) + 10**5:
        raise PlayoutError("--disk-gb is too small to hold a few rows. Raise it, or give 0.")
