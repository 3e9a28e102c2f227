"""The tree, the judge and CFR+, against OpenSpiel and against answers worked by hand."""

import time

import numpy as np
import pyspiel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_games import Matrix, Smuggler, as_dict, outside_exploitability, random_policy, tree_of

from playout import PlayoutError
from playout.solving.cfr import CFRPlus
from playout.solving.exploitability import best_response_value, evaluate_policy, realization
from playout.solving.rules import pick, seeds_from
from playout.solving.sources import open_game
from playout.solving.stats import count_nodes
from playout.solving.symmetry import merged_form
from playout.solving.tree import NoTree, flatten
from playout.solving.tree_rules import TreeRules

# OpenSpiel 2.0.2: states a seat, nodes, and the exploitability of CFR+ after 0, 10, 100 iterations.
KNOWN = {
    "kuhn": (6, 58, 0.458333333, 0.0326871, 0.00119440),
    "leduc": (468, 9457, 2.373611111, 0.610439, 0.0134160),
    "openspiel:liars_dice": (12_288, 294_883, 0.780744323, 0.141601, 0.00490828),
}
VALUES = {"kuhn": -1 / 18, "leduc": -0.085606424, "openspiel:liars_dice": -7 / 258}


def solved(solver, iterations):
    while solver.iterations < iterations:
        solver.iterate(iterations - solver.iterations)
    return solver.policies()["exact"]["table"]


@pytest.mark.parametrize("name", KNOWN)
def test_cfr_plus_has_openspiels_digits(name):
    tree, (states, nodes, *figures) = tree_of(name), KNOWN[name]
    assert np.diff(tree.seats).tolist() == [states, states] and len(tree.player) == nodes
    solver = CFRPlus(tree)
    for iterations, figure in zip((0, 10, 100), figures, strict=True):
        assert evaluate_policy(tree, solved(solver, iterations)).exploitability == pytest.approx(
            figure, 5e-6
        )
    assert evaluate_policy(tree, solved(solver, 1000)).value == pytest.approx(
        VALUES[name], abs=5e-5
    )


@pytest.mark.parametrize("name", ["kuhn", "leduc"])
def test_the_small_pokers_are_openspiels_node_for_node(name):
    ours, theirs = tree_of(name, True), tree_of(f"openspiel:{name}_poker", True)
    for field in vars(ours).keys() - {"features"}:
        np.testing.assert_array_equal(getattr(ours, field), getattr(theirs, field), err_msg=field)
    # The features tell apart all states that differ in more than suits.
    assert len(np.unique(ours.features, axis=0)) == {"kuhn": 12, "leduc": 288}[name]


@pytest.mark.parametrize(
    "name",
    [
        "leduc_poker",
        "liars_dice(dice_sides=3)",
        "nim(pile_sizes=1;2;3)",
        "dark_hex(board_size=2)",
        "turn_based_simultaneous_game(game=goofspiel(num_cards=3,imp_info=True))",
    ],
)
def test_the_judge_agrees_with_openspiel(name):
    tree = tree_of(f"openspiel:{name}")
    for seed in range(2):
        table = random_policy(tree, seed)
        outside = outside_exploitability(name, as_dict(tree, table))
        assert evaluate_policy(tree, table).exploitability == pytest.approx(outside, abs=1e-9)


def test_a_best_response_wins_what_it_claims_and_nothing_wins_more():
    tree = tree_of("leduc")
    policy = random_policy(tree, 0)
    for seat, sign in ((0, 1), (1, -1)):
        value = best_response_value(tree, realization(tree, policy), seat)
        response = best_response(tree, policy, seat)
        assert sign * evaluate_policy(tree, response).value == pytest.approx(value)
        assert set(response[tree.of(seat)].ravel()) == {0, 1}
        response[tree.of(seat)] += 0.01 * (policy - response)[tree.of(seat)]
        assert sign * evaluate_policy(tree, response).value < value


def test_discounted_cfr_follows_openspiels():
    from open_spiel.python.algorithms import discounted_cfr, exploitability

    game = pyspiel.load_game("kuhn_poker")
    peer, tree = discounted_cfr.DCFRSolver(game), tree_of("kuhn")
    for _ in range(30):
        peer.evaluate_and_update_policy()
    ours = evaluate_policy(tree, solved(CFRPlus(tree, "dcfr"), 30)).exploitability
    assert ours == pytest.approx(exploitability.exploitability(game, peer.average_policy()))


def test_merging_finds_leducs_suits_and_keeps_the_value():
    tree = tree_of("leduc")
    assert np.diff(merged_form(tree)[0].seats).tolist() == [144, 144]  # Leduc without suits.
    for algo, iterations in (("dcfr", 1500), ("pdcfr", 900)):
        found = evaluate_policy(tree, solved(CFRPlus(tree, algo), iterations))
        assert found.exploitability < 1e-4 and found.value == pytest.approx(-0.0856064, abs=2e-4)


@settings(max_examples=25)
@given(st.sampled_from(["dcfr", "pdcfr"]), st.integers(1, 6), st.integers(0, 2**32))
def test_the_variants_solve_any_matrix_game(algo, size, seed):
    payoffs = np.random.default_rng(seed).integers(-2, 3, (size, size))
    table = solved(CFRPlus(tree_of(Matrix(payoffs)), algo), 2000)
    assert (payoffs @ table[1]).max() - (table[0] @ payoffs).min() < 0.02


def test_a_matrix_game_worked_by_hand():
    tree = tree_of(Matrix())
    table = solved(CFRPlus(tree), 20_000)
    np.testing.assert_allclose(table, [[0.4, 0.6], [0.4, 0.6]], atol=1e-3)
    assert evaluate_policy(tree, table).value == pytest.approx(0.2, abs=1e-4)


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 2**32))
def test_any_matrix_game_is_judged_by_its_rows_and_columns(rows, columns, seed):
    payoffs = np.random.default_rng(seed).integers(-3, 4, (rows, columns))
    tree = tree_of(Matrix(payoffs))
    for table, most in ((random_policy(tree, seed), 9), (solved(CFRPlus(tree), 2000), 0.02)):
        gap = (payoffs @ table[1, :columns]).max() - (table[0, :rows] @ payoffs).min()
        assert evaluate_policy(tree, table).exploitability == pytest.approx(gap / 2, abs=1e-12)
        assert gap < most


@pytest.mark.parametrize("game", ["leduc", Smuggler])
def test_playing_on_the_tree_is_playing_the_game(game):
    rules = open_game(game)
    tree, returns = flatten(rules, 10**5), []
    table, rows = random_policy(tree, 1), {key: row for row, key in enumerate(tree.keys)}
    for one in (rules, TreeRules(tree, "tree")):
        rng = np.random.default_rng(0)

        def choose(seat, states, games, one=one, rng=rng):
            return pick(table[[rows[key] for key in one.keys(states)]], rng.random(len(states)))

        returns.append(one.play(3000, choose, seeds_from(rng)))
    np.testing.assert_array_equal(*returns)
    assert (
        abs(returns[0].mean() - evaluate_policy(tree, table).value)
        < 4 * returns[0].std() / 3000**0.5
    )


def test_the_size_of_a_tree_is_estimated_and_its_limit_is_exact():
    assert count_nodes(open_game("openspiel:tic_tac_toe"), 1e9) == pytest.approx(549_946, 0.15)
    assert len(flatten(open_game("kuhn"), 58).player) == 58
    with pytest.raises(NoTree, match="limit of 57 nodes"):
        flatten(open_game("kuhn"), 57)


@pytest.mark.parametrize("name", ["chess", "go", "backgammon", "phantom_ttt", "connect_four"])
def test_a_large_tree_is_refused_without_being_walked(name):
    began = time.process_time()
    with pytest.raises(NoTree, match="limit of 3,000,000 nodes"):
        flatten(open_game(f"openspiel:{name}"), 3_000_000)
    assert time.process_time() - began < 10


def test_imperfect_recall_is_refused():
    with pytest.raises(NoTree, match="imperfect recall"):
        tree_of("openspiel:liars_dice_ir(dice_sides=3,recall_length=1)")


def test_the_neural_solvers_see_the_right_tensor():
    for name, tensor in (("kuhn_poker", "information_state"), ("tic_tac_toe", "observation")):
        rules = open_game(pyspiel.load_game(name))
        states = rules.initial(1)
        rules.resolve_chance(states, seeds_from(np.random.default_rng(0)))
        assert rules.observe(states)[0].tolist() == getattr(states[0], f"{tensor}_tensor")()
    rules = open_game("openspiel:dark_chess")
    with pytest.raises(PlayoutError, match="imperfect information"):
        rules.observe(rules.initial(1))


@pytest.mark.parametrize(
    ("method", "broken", "message"),
    [
        ("returns", lambda s: np.zeros((len(s), 1)), "one column for each seat"),
        ("returns", lambda s: np.zeros(len(s)), "returns must give shape"),
        ("returns", lambda s: np.full((len(s), 2), np.nan), "NaN"),
        ("player", lambda s: np.full(len(s), 32), "a seat below 32"),
        ("player", lambda s: np.full(len(s), -1), "needs chances or sample"),
        ("player", lambda s: np.full(len(s), -3), "player must give"),
        ("legal", lambda s: np.zeros((len(s), 2), bool), "no action"),
        ("keys", lambda s: [1] * len(s), "one string"),
        ("keys", lambda s: ["same"] * len(s), "two seats"),
        ("step", lambda s, a: s.astype(float), "turned states"),
        ("initial", lambda count: [0] * count, "NumPy array"),
    ],
)
def test_a_broken_game_is_refused_with_the_reason(method, broken, message):
    game = Matrix()
    setattr(game, method, broken)
    with pytest.raises(PlayoutError, match=message):
        tree_of(game)


def best_response(tree, policy, seat):
    """The policy with `seat` playing a pure best response, found from the last states up."""
    plan, response = realization(tree, policy), policy.copy()
    gains = tree.payoffs[seat] * plan[tree.terminals[1 - seat]]
    values = np.bincount(tree.terminals[seat], gains, len(plan))
    for state in reversed(range(tree.seats[seat], tree.seats[seat + 1])):
        own = values[tree.sequences[state] : tree.sequences[state + 1]]
        response[state] = 0
        response[state, np.flatnonzero(tree.legal[state])[own.argmax()]] = 1
        values[tree.parent[state]] += own.max()
    return response
