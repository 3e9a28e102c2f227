"""A solved spot, as `playout.load` gives it."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from playout.errors import warn
from playout.problems.poker.cards import spell
from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.postflop.config import ADJUSTABLE, PostflopConfig
from playout.problems.poker.postflop.lines import Line
from playout.problems.poker.postflop.position import Position, slot_values
from playout.problems.poker.postflop.results import PostflopResult
from playout.problems.poker.postflop.solver import Solver
from playout.problems.poker.postflop.spot import read_spot
from playout.problems.poker.postflop.tree import DEAL, FOLD, PLAYERS
from playout.runs import runner
from playout.runs.folder import RunFolder, RunPath

# These are part of the stored format, as is the order of the solver's rows.
_PIECES, _LEAST_PIECE = 64, 2**18
HAND_NAMES = [spell(hand) for hand in ALL_HANDS.tolist()]

ByHand = dict[str, float]


class SpotNode:
    """The end of a line of play. Hands are named with the higher card first, as in `AsKd`."""

    def __init__(self, position: Position) -> None:
        self._position, place = position, position.place
        betting = position.solver.betting
        self.line, self.board = place.line, spell(place.board)
        self.player = PLAYERS[place.kind] if place.kind < FOLD else None
        self.actions = place.actions()
        undealt = [spell([card]) for card in range(52) if card not in place.board]
        self.cards = undealt if place.kind == DEAL else []
        self.pot = betting.pot + sum(place.chips)
        self.stacks = {name: betting.stack - place.chips[n] for n, name in enumerate(PLAYERS)}

    def __repr__(self) -> str:
        following = (
            f"{self.player} to act: {', '.join(self.actions)}" if self.player else "no action"
        )
        return f"<SpotNode {self.line!r} on {self.board}, pot {self.pot}, {following}>"

    @functools.cached_property
    def strategy(self) -> dict[str, dict[str, float]]:
        """`{hand: {action: chance}}` of the player to act."""
        if not self.player:
            return {}
        if not self._position.reach[1 - self._position.place.kind].any():
            warn(f"The other player never plays {self.line!r}, so this strategy is arbitrary.")
        return self._by_action(self._position.strategy)

    @functools.cached_property
    def chance(self) -> float:
        """How often the players take this line's actions, given its cards."""
        return self._position.chance()

    @functools.cached_property
    def frequencies(self) -> dict[str, float]:
        """`{action: chance}` over that player's range."""
        chances = self._position.frequencies().tolist() if self.player else []
        return dict(zip(self.actions, chances, strict=True))

    @functools.cached_property
    def ranges(self) -> dict[str, ByHand]:
        """`{player: {hand: weight}}`: the first weight, times the chance of playing this line."""
        return self._by_player(list(self._position.reach * self._position.solver.scales))

    @functools.cached_property
    def values(self) -> dict[str, ByHand]:
        """`{player: {hand: chips}}`: the share of `pot`, plus what it wins of later bets."""
        return self._by_player([self._position.values(player) for player in (0, 1)])

    @functools.cached_property
    def equities(self) -> dict[str, ByHand]:
        """`{player: {hand: share}}` of a showdown against the other's range here."""
        return self._by_player([self._position.equities(player) for player in (0, 1)])

    @functools.cached_property
    def action_values(self) -> dict[str, dict[str, float]]:
        """`{hand: {action: chips}}` of the player to act, counted as in `values`."""
        if not self.player:
            return {}
        position, player = self._position, self._position.place.kind
        slots, spent = slot_values([position], player), position.place.chips[player]
        after = [position.after_action(action) for action in range(len(self.actions))]
        values = [each.values(player, slots) + spent - each.place.chips[player] for each in after]
        return self._by_action(np.array(values))

    def _by_player(self, numbers: list[np.ndarray]) -> dict[str, ByHand]:
        return {
            name: {HAND_NAMES[h]: float(numbers[player][h]) for h in self._position.held(player)}
            for player, name in enumerate(PLAYERS)
        }

    def _by_action(self, numbers: np.ndarray) -> dict[str, dict[str, float]]:
        return {
            HAND_NAMES[hand]: dict(zip(self.actions, numbers[:, hand].tolist(), strict=True))
            for hand in self._position.held(self._position.place.kind)
        }


class SpotSolution:
    """The average strategies of a `postflop` run. `value` and `exploitability` are in chips."""

    def __init__(self, folder: RunFolder) -> None:
        self._config = folder.config(PostflopConfig, ADJUSTABLE)
        stored = folder.load_policy()
        self._solver = read_spot(self._config, solving=False).solver(self._config.workers)
        self.iterations: int = stored["iterations"]
        self._solver.iterations = self.iterations
        for name, piece in pieces_of(self._solver).items():
            part = folder.load_policy_part(name) if piece.start else stored
            stored_sums(self._solver, piece)[:] = part["sums"]
        self.value: float = stored.get("value", math.nan)
        self.exploitability: float = stored.get("exploitability", math.nan)
        if "value" not in stored:  # The run was killed, or is going on.
            self.value, self.exploitability = self._solver.judge()

    def __repr__(self) -> str:
        return (
            f"<SpotSolution on {spell(self._solver.runouts.cards[0])}, value {self.value:.5g}, "
            f"exploitability {self.exploitability:.3g}>"
        )

    def node(self, line: Line = "") -> SpotNode:
        """The node after a line such as `"check, bet 75, call, Jh"`."""
        return SpotNode(Position.start(self._solver).along(line))

    def lock(
        self,
        line: Line,
        strategy: Mapping[str, float] | Mapping[str, Mapping[str, float]],
        *,
        out: RunPath | None = None,
        callbacks: runner.Callbacks = None,
        quiet: bool = False,
        **settings: object,
    ) -> PostflopResult:
        """Solve the spot again as a new run, with this node fixed, and any earlier locks.

        `strategy` is `{action: chance}` for every hand, or `{range: {action: chance}}` for some.
        """
        from playout.problems.poker.postflop.kind import start

        locks = {self.node(old).line: kept for old, kept in self._config.locks.items()}
        locks[self.node(line).line] = strategy
        values = self._config.values() | {"locks": locks} | settings
        return runner.run(functools.partial(start, values, out), callbacks, quiet)


def pieces_of(solver: Solver) -> dict[str, slice]:
    """The stored parts of its arrays, by name. The policy's file holds the first itself."""
    size = max(len(solver.sums) // _PIECES + 1, _LEAST_PIECE)
    starts = range(0, len(solver.sums) if solver.iterations else 0, size)
    return {f"solver-{solver.iterations}-{n}": slice(at, at + size) for n, at in enumerate(starts)}


def stored_sums(solver: Solver, piece: slice) -> np.ndarray:
    """A view of some sums as bytes, three to each."""
    return solver.sums[piece].view(np.uint8)


def start_of(solution: SpotSolution) -> Position:
    return Position.start(solution._solver)
