"""Simultaneous moves, general sums and more players, against OpenSpiel and worked answers."""

import io
import json

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import expected_game_score, exploitability
from toy_games import Matrix, as_dict, random_policy, tree_of

import playout
from playout import PlayoutError
from playout.cli.main import main
from playout.solving.exploitability import evaluate_policy
from playout.solving.rules import seeds_from
from playout.solving.sources import open_game

THREE = "openspiel:kuhn_poker(players=3)"


class Dilemma(Matrix):
    """The prisoner's dilemma. Action 1 defects."""

    def returns(self, states):
        own = np.array([[3, 0], [5, 1]])
        return np.column_stack([own[states[:, 0], states[:, 1]], own[states[:, 1], states[:, 0]]])

    def features(self, states):
        return np.ones((len(states), 1))


@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker(players=3)",
        "first_sealed_auction(max_value=4,players=3)",
        "matrix_shapleys_game",
        "goofspiel(num_cards=3,players=3,points_order=descending)",
        "oshi_zumo(coins=3,size=1,horizon=3)",
    ],
)
def test_nash_conv_and_values_are_openspiels(name):
    tree, game = tree_of(f"openspiel:{name}"), pyspiel.load_game_as_turn_based(name)
    table, outside = random_policy(tree, 0), policies.TabularPolicy(game)
    for key, chances in as_dict(tree, table).items():
        outside.policy_for_key(key)[:] = [chances.get(a, 0) for a in range(table.shape[1])]
    ours = evaluate_policy(tree, table)
    assert ours.nash_conv == pytest.approx(exploitability.nash_conv(game, outside), abs=1e-9)
    values = expected_game_score.policy_value(game.new_initial_state(), [outside] * tree.players)
    assert ours.values == pytest.approx(values.tolist(), abs=1e-9)


def test_three_player_cfr_plus_has_openspiels_digits():
    game = pyspiel.load_game("kuhn_poker(players=3)")
    solver = pyspiel.CFRPlusSolver(game)
    for _ in range(30):
        solver.evaluate_and_update_policy()
    run = playout.solve(THREE, iterations=30, eval_every=30, quiet=True)
    assert run.nash_conv == pytest.approx(pyspiel.nash_conv(game, solver.average_policy()), 1e-6)
    assert not run.converges and run.exploitability == pytest.approx(run.nash_conv / 3)


def test_the_commands_on_three_players(capsys, monkeypatch):
    assert main(["solve", THREE, "--out", "run", "--iterations", "20"]) == 0
    out = capsys.readouterr().out
    assert "a NashConv of" in out and "Convergence is not promised" in out
    resumed = playout.resume("run", iterations=200, quiet=True)
    assert main(["eval", "run", "--against", "run", "--episodes", "50", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["nash_conv"] == pytest.approx(resumed.nash_conv) and resumed.nash_conv < 0.01
    assert result["returns"] == pytest.approx([0] * 50)  # The same game, seen from every seat.
    monkeypatch.setattr("sys.stdin", io.StringIO("pass\n" * 9))
    assert main(["play", "run", "--games", "3"]) == 0
    assert "You have seat 2." in capsys.readouterr().out
    assert main(["play", "run", "--seat", "3"]) == 2


def test_a_general_sum_game_of_ones_own():
    run = playout.solve(Dilemma, iterations=500, quiet=True)
    assert run.values == pytest.approx([1, 1], abs=1e-3) and run.nash_conv < 1e-3
    match = playout.evaluate(run, env=Dilemma, episodes=2000).matches[0]
    assert match.low < (5 + 1) / 2 < match.high  # It defects, against a coin.
    with pytest.raises(PlayoutError, match=r"limit of 2 nodes.*is not zero-sum \(one of"):
        playout.solve(Dilemma, max_nodes=2)


def test_a_constant_sum_converges():
    game = Matrix()
    game.returns = lambda states: Matrix().returns(states) + 5
    run = playout.solve(game, iterations=5000, quiet=True)
    assert run.converges and run.values == pytest.approx([5.2, 4.8], abs=1e-3)


@pytest.mark.parametrize("name", ["oshi_zumo", "markov_soccer", "goofspiel", "matrix_rps"])
def test_the_second_to_move_cannot_see_the_firsts_choice(name):
    rules = open_game(f"openspiel:{name}")
    states = rules.initial(1)
    rules.resolve_chance(states, seeds_from(np.random.default_rng(0)))
    after = rules.step(states.repeat(2), np.flatnonzero(rules.legal(states)[0])[:2])
    assert len({*rules.keys(after)}) == len({rules.game.view(state, 1) for state in after}) == 1
    np.testing.assert_array_equal(*rules.observe(after))
    assert rules.keys(after[:1]) != rules.keys(states) and not rules.game.open_moves


def test_a_large_simultaneous_game_goes_to_a_network():
    run = playout.solve("openspiel:oshi_zumo", iterations=1, episodes=16, hidden=[4], quiet=True)
    assert run.algo == "nfsp" and run.nash_conv is None
