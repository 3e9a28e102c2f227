"""The hold'em bot that solves as it plays, and the local best response over whole ranges."""

import functools
import io
import json

import numpy as np
import pytest
from helpers import ROOT

import playout
from playout.cli.main import main
from playout.problems.poker import betting, range_response, resolving
from playout.problems.poker.betting import CALL, DOUBLE, FOLD, HALF
from playout.problems.poker.cards import parse_cards
from playout.problems.poker.games import Baseline
from playout.problems.poker.holdem import Holdem, after
from playout.problems.poker.local_best_response import local_best_response
from playout.problems.poker.resolving import Resolver
from playout.solving.players import Player
from playout.solving.sources import open_game

GAME, RULES = Holdem(), open_game("holdem")
CALLER = Baseline(RULES, GAME.MOVES, raises=False)


@pytest.fixture(autouse=True)
def _few_iterations(monkeypatch):
    monkeypatch.setattr(resolving, "ITERATIONS", {4: 3, 5: 40})


def test_it_folds_the_worst_hand_and_keeps_the_best_whatever_the_other_holds():
    deals = [f"{own} {other} AhKh7c9dQh" for own in ("JhTh", "3s2c") for other in ("AsAd", "5c4c")]
    states = GAME.with_cards(np.array([parse_cards(deal) for deal in deals]))
    bot, moves = Resolver(CALLER), [CALL] * 6 + [DOUBLE]
    assert bot.probabilities(0, states).tolist() == CALLER.probabilities(0, states).tolist()
    policy = bot.probabilities(0, functools.reduce(after, moves, states))
    assert policy[0, FOLD] < 0.01 and policy[2, CALL] < 0.01 and policy[2, FOLD] > 0.5
    assert policy[::2].tolist() == policy[1::2].tolist()


def test_it_has_a_legal_policy_on_lines_that_the_trained_one_never_plays():
    rng, bot = np.random.default_rng(0), Resolver(CALLER)
    for _ in range(4):
        states = GAME.sample(GAME.initial(1), rng.bit_generator.random_raw(1))
        states = functools.reduce(after, [DOUBLE, CALL, HALF, CALL], states)
        while (seat := states[0, betting.PLAYER]) >= 0:
            policy, legal = bot.probabilities(seat, states)[0], GAME.legal(states)[0]
            assert policy[legal].sum() == pytest.approx(1) and not policy[~legal].any()
            states = after(states, rng.choice(np.flatnonzero(legal[1:])[:2] + 1))


class Folder(Player):
    def probabilities(self, seat, states, past=()):
        return np.eye(5)[1 - GAME.legal(states)[:, 0]]


def test_the_range_response_takes_every_blind_from_a_bot_that_folds(monkeypatch):
    monkeypatch.setattr(range_response, "_WORTH", {})
    assert range_response.range_response(Folder(), 1, 0, int) == pytest.approx([1.5], abs=1e-4)


@pytest.mark.parametrize("hand", ["AsQd", "Kh5h", "7d6d", "5c4d", "9s9c"])
def test_the_range_response_wins_with_each_hand_what_the_dealt_one_does(hand, monkeypatch):
    cards = parse_cards(f"{hand} JsJc Qh7h2c3s9d")
    monkeypatch.setattr(Holdem, "sample", lambda *_: GAME.with_cards(np.array([cards])))
    monkeypatch.setattr(range_response, "_WORTH", {})
    monkeypatch.setattr(range_response, "_WORTH_ELSEWHERE", 1e-9)
    board = range_response._Board(cards[4:])
    own = np.isin(board.states[:, betting.HOLES : betting.HOLES + 2], cards[:2]).all(axis=1)
    responder = range_response._Responder(CALLER, board, 0, np.random.default_rng(0))
    won = 1081 * responder.value(board.states, own, np.ones(len(own), np.float32), [], 1.0)
    assert won == pytest.approx(local_best_response(CALLER, 1, 0, int, seats=(0,))[0], abs=1e-3)


def test_the_commands_resolve(monkeypatch, capsys):
    run = str(ROOT / "tests/data/format-1-deep-cfr")
    flags = ["--episodes=2", "--lbr-deals=1", "--against=call", "--json"]
    results = []
    for extra in ([], ["--resolve"]):
        assert main(["eval", run, *flags, *extra]) == 0
        results.append(json.loads(capsys.readouterr().out)["local_best_response"])
    assert results[0]["deals"] == results[1]["deals"] == 1 and results[0] != results[1]
    monkeypatch.setattr("sys.stdin", io.StringIO("call\n" * 30))
    assert main(["play", run, "--resolve", "--games=2", "--seed=1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["games"] == 2
    with pytest.raises(playout.PlayoutError, match="--resolve is for holdem"):
        playout.evaluate(ROOT / "tests/data/format-1-cfr", resolve=True)
