"""Hold'em's rules against a dealer who counts chips, and local best response."""

import numpy as np
import pytest

from playout.problems.poker import betting, evaluator, hand_value
from playout.problems.poker.cards import parse_cards
from playout.problems.poker.games import Baseline
from playout.problems.poker.holdem import Holdem
from playout.problems.poker.local_best_response import local_best_response
from playout.solving.matches import duplicate, summary
from playout.solving.players import Player, Uniform
from playout.solving.rules import pick
from playout.solving.sources import open_game

GAME, RULES = Holdem(), open_game("holdem")
CALLER = Baseline(RULES, GAME.MOVES, raises=False)


class Dealer:
    """A naive twin, which moves chips between two stacks and a pot."""

    def __init__(self):
        self.stacks, self.front, self.pot = [199, 198], [1, 2], 0
        self.seat = self.street = self.turn = self.last_raise = 0
        self.over, self.folded = False, None

    def options(self):
        """From each legal action to the chips that it costs."""
        owed = max(self.front) - self.front[self.seat]
        options = {0: 0, 1: owed} if owed else {1: 0}
        for action, share in ((2, 0.5), (3, 1), (4, 2)) if self.turn < 3 else ():
            size = max(int(share * (self.pot + sum(self.front) + owed)), self.last_raise, 2)
            cost = min(owed + size, self.stacks[self.seat])
            if cost not in options.values():
                options[action] = cost
        return options

    def act(self, action):
        cost, high = self.options()[action], max(self.front)
        self.stacks[self.seat] -= cost
        self.front[self.seat] += cost
        self.last_raise, self.turn = max(self.front) - high, self.turn + 1
        self.over, self.folded, self.seat = action == 0, self.seat, 1 - self.seat
        if action == 1 and self.turn > 1:
            self.over, self.folded = self.street == 3 or 0 in self.stacks, None
            self.pot, self.front = self.pot + sum(self.front), [0, 0]
            self.street, self.seat, self.turn = self.street + 1, 1, 0

    def settle(self, values):
        winners = [s for s in (0, 1) if values[s] == max(values)]
        winners = winners if self.folded is None else [1 - self.folded]
        pot = self.pot + sum(self.front)
        return [stack + pot / len(winners) * (s in winners) for s, stack in enumerate(self.stacks)]


def test_chips_are_conserved_in_a_million_random_hands():
    """The dealer replays each distinct betting and result once, and that stands for all like it."""
    rng, endings = np.random.default_rng(0), {}
    for _ in range(20):
        cards = evaluator.deal(rng.bit_generator.random_raw(50_000))
        one, other = (hand_value(np.hstack([cards[:, s : s + 2], cards[:, 4:]])) for s in (0, 2))
        states, code = GAME.with_cards(cards, strengths=False), np.sign(one - other) + 2
        code = code.astype(np.int64)
        while len(states):
            actions = pick(GAME.legal(states).astype(np.float32), rng.random(len(states)))
            states, code = GAME.step(states, actions), 6 * code + actions
            over = GAME.player(states) == -2
            won = GAME.returns(states[over])
            assert not won.sum(axis=1).any()
            for both in np.unique(code[over] * 512 + won[:, 0] + 200).tolist():
                assert endings.setdefault(both // 512, both % 512) == both % 512
            states, code = states[~over], code[~over]
    kinds = set()
    for code, stack in endings.items():
        result, *actions = map(int, np.base_repr(code, 6))
        dealer = Dealer()
        for action in actions:
            assert not dealer.over
            dealer.act(action)
        assert dealer.over and min(dealer.stacks) >= 0
        assert dealer.settle([result, 2]) == [stack, 400 - stack]
        kinds.add((dealer.stacks == [0, 0], dealer.folded is None and result == 2))
    assert len(kinds) == 4  # All in or not, and split or not.


def test_turns_and_legal_moves_are_the_dealers():
    rng = np.random.default_rng(1)
    for state in GAME.sample(GAME.initial(500), np.arange(500, dtype=np.uint64))[:, None]:
        dealer = Dealer()
        while not dealer.over:
            legal = list(dealer.options())
            assert GAME.player(state)[0] == dealer.seat
            assert np.flatnonzero(GAME.legal(state)[0]).tolist() == legal
            action = rng.choice(legal + [1] * 4)
            dealer.act(action)
            state = GAME.step(state, np.array([action]))
        assert GAME.player(state)[0] == -2


def test_a_player_sees_neither_the_other_hand_nor_the_cards_to_come():
    board = "Qh7h2c"
    deals = [f"{other} AsKd {board} {rest}" for other, rest in (("2s2d", "3s4s"), ("9c8c", "AhAd"))]
    states = GAME.with_cards(np.array([parse_cards(deal) for deal in deals]))
    states = np.concatenate([states, GAME.dealt(["KdAs"], board)])
    for action in (betting.POT, betting.CALL):
        states = GAME.step(states, np.full(3, action))
    assert GAME.keys(states) == ["AsKd|Qh7h2c|pot call"] * 3
    assert len(np.unique(GAME.features(states), axis=0)) == 1
    assert len({GAME.view(state, 1) for state in states[:2]}) == 1


def test_deals_are_uniform():
    cards = evaluator.deal(np.random.default_rng(0).bit_generator.random_raw(52_000))
    assert (np.diff(np.sort(cards), axis=1) > 0).all()
    counts = np.array([np.bincount(place) for place in cards.T])
    assert np.abs(counts - 1000).max() < 140


def test_duplicate_deals_cancel_the_luck_of_the_cards():
    raises = Baseline(RULES, GAME.MOVES, raises=True)
    assert not duplicate(RULES, CALLER, raises, 200, 0).any()
    match = summary("random", duplicate(RULES, raises, Uniform(RULES), 2000, 0))
    assert 0 < match.low < match.mean_return < match.high


class Folder(Player):
    def probabilities(self, seat, states, past=()):
        return np.eye(5)[1 - GAME.legal(states)[:, 0]]


def test_local_best_response_takes_every_blind_from_a_bot_that_folds():
    assert local_best_response(Folder(), 10, 0, int, 0).tolist() == [1.5] * 10


def test_local_best_response_wins_from_a_caller_without_seeing_its_cards(monkeypatch):
    assert summary("", local_best_response(CALLER, 60, 0, int)).low > 2

    def results(other):
        cards = np.array([parse_cards(f"AsQd {other} Qh7h2c3s9d")])
        monkeypatch.setattr(Holdem, "sample", lambda *_: GAME.with_cards(cards))
        return local_best_response(CALLER, 1, 0, int, 0, seats=(0,))

    assert results("QsQc") == pytest.approx(results("5c4d")) and results("QsQc") > 0
