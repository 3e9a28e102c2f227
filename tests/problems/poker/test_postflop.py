"""The postflop solver against a naive twin, a linear program and the exact judge of `solve`."""

import functools
import itertools
import json
import math
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import playout
from playout import PlayoutError
from playout.cli.main import main
from playout.errors import PlayoutWarning
from playout.problems.poker import equity, hand_value
from playout.problems.poker.cards import spell
from playout.problems.poker.hands import ALL_HANDS
from playout.problems.poker.postflop import capacity, solution
from playout.problems.poker.postflop.config import PostflopConfig
from playout.problems.poker.postflop.ranges import parse_range
from playout.problems.poker.postflop.spot import read_spot
from playout.solving.exploitability import evaluate_policy
from playout.solving.sources import open_game
from playout.solving.tree import flatten

DECK = [spell([card]) for card in range(52)]
RANGES = {
    "oop": "22+,A2s+,K9s+,Q9s+,J9s+,T8s+,98s,87s,76s,ATo+,KJo+",
    "ip": "JJ-22,AQs-A2s,KTs+,QTs+,JTs,T9s,98s,87s,76s,65s,AQo-ATo,KQo,QJo:0.5",
}
BY_HAND = {"board": "2c2d2h3s3c", "oop": "AA,44", "ip": "KK", "pot": 100, "stack": 100, "bets": "a"}
SUITED = {"board": "Ks8s5s", "oop": "AA,KQs,76s", "ip": "AK,88,QJs", "pot": 10, "stack": 20}


def solve(**settings):
    return playout.postflop(**{"quiet": True, "workers": 1} | settings)


def weights(text):
    found = parse_range(text)
    return {spell(ALL_HANDS[hand]): found[hand] for hand in np.flatnonzero(found)}


@functools.cache
def strength(seven):
    return hand_value("".join(seven))


def cards(text):
    return {text[at : at + 2] for at in range(0, len(text), 2)}


class Naive:
    """The spot as a `Game` whose states number its histories. It deals hands, and counts chips.

    Its keys are `hand|line`. Sizes are one share of the pot and all-in, and raises are all-in.
    """

    actions = 3

    def __init__(self, board, oop, ip, pot, stack, share):
        self.pot, self.stack, self.share, self.nodes = pot, stack, Fraction(share), [None]
        deals = {
            (a, b): x * y
            for (a, x), (b, y) in itertools.product(weights(oop).items(), weights(ip).items())
            if len(cards(a + b + board)) == 4 + len(board) // 2
        }
        self.names = {}
        children = [self.street(hands, board, (), 0) for hands in deals]
        self.nodes[0] = (-1, children, np.array([*deals.values()]) / sum(deals.values()))

    def add(self, *node):
        self.nodes.append(node)
        return len(self.nodes) - 1

    def street(self, hands, board, line, each):
        if each == self.stack:
            return self.close(hands, board, line, each)
        return self.act(hands, board, line, [each, each], each, 0, True)

    def close(self, hands, board, line, each):
        if len(board) == 10:
            one, other = (strength(frozenset(cards(hand + board))) for hand in hands)
            return self.add(-2, [], np.sign(one - other) * (self.pot / 2 + each))
        left = [card for card in DECK if card not in cards("".join(hands) + board)]
        children = [self.street(hands, board + card, (*line, card), each) for card in left]
        return self.add(-1, children, np.full(len(left), 1 / len(left)))

    def act(self, hands, board, line, chips, before, seat, first):
        moves, high = {}, max(chips)

        def put(name, total):
            after = [total, high] if seat == 0 else [high, total]
            moves[name] = self.act(hands, board, (*line, name), after, before, 1 - seat, False)

        if chips[seat] < high:
            moves["fold"] = self.add(-2, [], (2 * seat - 1) * (self.pot / 2 + chips[seat]))
            moves["call"] = self.close(hands, board, (*line, "call"), high)
            if high < self.stack:
                put(f"raise {self.stack - before}", self.stack)
        else:
            if first:
                put("check", high)
            else:
                moves["check"] = self.close(hands, board, (*line, "check"), high)
            bet = max(1, math.floor(self.share * (self.pot + 2 * high) + Fraction(1, 2)))
            for total in sorted({min(high + bet, self.stack), self.stack}):
                put(f"bet {total - before}", total)
        self.names[", ".join(line)] = list(moves)
        return self.add(seat, list(moves.values()), f"{hands[seat]}|{', '.join(line)}")

    def initial(self, count):
        return np.zeros(count, int)

    def player(self, states):
        return np.array([self.nodes[state][0] for state in states])

    def legal(self, states):
        return np.array([np.arange(3) < len(self.nodes[state][1]) for state in states])

    def step(self, states, actions):
        return np.array([self.nodes[s][1][a] for s, a in zip(states, actions, strict=True)], int)

    def chances(self, states):
        rows = [self.nodes[state][2] for state in states]
        return np.array([np.pad(row, (0, 64 - len(row))) for row in rows])

    def keys(self, states):
        return [self.nodes[state][2] for state in states]

    def returns(self, states):
        return np.array([[self.nodes[state][2], -self.nodes[state][2]] for state in states])


def linear_program(tree):
    """Seat 0's value in the sequence form."""
    size, states = int(tree.sequences[-1]), len(tree.parent)
    owner = np.repeat(np.arange(states), np.diff(tree.sequences))
    flow = sparse.csr_array((np.ones(size - 1), (owner, np.arange(1, size))), (states, size))
    flow = flow - sparse.csr_array((np.ones(states), (np.arange(states), tree.parent)), flow.shape)
    empty = sparse.eye_array(1, size)
    own, other = (sparse.vstack([empty, flow[tree.of(seat)]]) for seat in (0, 1))
    payoffs = sparse.csr_array((tree.payoffs[0], tuple(tree.terminals)), (size, size))
    duals = other.shape[0]
    found = linprog(
        -np.eye(1, size + duals, size)[0],
        A_ub=sparse.hstack([-payoffs.T, other.T]),
        b_ub=np.zeros(size),
        A_eq=sparse.hstack([own, sparse.csr_array((own.shape[0], duals))]),
        b_eq=np.eye(1, own.shape[0])[0],
        bounds=[(0, None)] * size + [(None, None)] * duals,
    )
    return -found.fun


def check_against_the_naive_game(spot, share, iterations):
    naive = Naive(**spot, share=share)
    tree = flatten(open_game(naive), 10**6)
    run = solve(**spot, bets=f"{100 * share}%,a", raises="a", stop_at=0, iterations=iterations)
    exported = json.loads(Path(playout.export(run, "spot.json")).read_text())
    assert exported["complete"]
    assert naive.names.items() <= {k: v["actions"] for k, v in exported["nodes"].items()}.items()
    table = np.zeros(tree.legal.shape)
    for row, key, legal in zip(table, tree.keys, tree.legal, strict=True):
        hand, line = key.split("|")
        row[legal] = exported["nodes"][line]["strategy"][hand]
    judged = evaluate_policy(tree, table / table.sum(axis=1, keepdims=True))
    assert run.exploitability == pytest.approx(judged.exploitability, abs=5e-3)
    assert run.value == pytest.approx(spot["pot"] / 2 + judged.value, abs=5e-3)
    return run, tree


@pytest.mark.parametrize(
    ("board", "oop", "ip", "stack", "iterations"),
    [
        ("Ks8h5d2cJh", "AsAh,KdQd:0.5,76s", "KdJd,KcTc,AhQh:0.3,8s8d", 35, 500),
        ("Ks8s5h2h", "AdAc,7d6d,7c6c", "KdQc,KcQd", 14, 300),  # Clubs and diamonds are alike.
        ("Ks8s5s", "AdAc", "7s6d,7s6c", 5, 30),  # Some runouts leave a player with no hand.
    ],
)
def test_a_tiny_spot_agrees_with_the_exact_judge_and_a_linear_program(
    board, oop, ip, stack, iterations
):
    spot = {"board": board, "oop": oop, "ip": ip, "pot": 10, "stack": stack}
    run, tree = check_against_the_naive_game(spot, 0.75, iterations)
    assert run.exploitability < 0.02
    assert run.value == pytest.approx(5 + linear_program(tree), abs=2 * run.exploitability + 1e-4)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(1, 60), st.integers(1, 20))
def test_any_river_is_judged_as_the_naive_game_is(seed, pot, stack, iterations):
    rng = np.random.default_rng(seed)
    deck = [str(card) for card in rng.permutation(DECK[28:])]
    oop, ip = (
        ",".join(f"{''.join(rng.choice(deck[5:14], 2, False))}:{w / 4}" for w in (1, 2, 3, 4, 4))
        for _ in range(2)
    )
    spot = {"board": "".join(deck[:5]), "oop": oop, "ip": ip, "pot": pot, "stack": stack}
    check_against_the_naive_game(spot, 0.25, iterations)


@pytest.mark.parametrize(
    ("board", "bets", "value", "within"),
    [("Ks8h5d2cJh", "50%,100%,a", 57.640, 0.010), ("Ks8h5d2c", "50%,100%", 59.939, 0.019)],
)
def test_the_reference_spots(board, bets, value, within):
    run = solve(board=board, **RANGES, pot=100, stack=400, bets=bets, raises="2.5x", stop_at=0.1)
    assert run.stop_reason == "stop_at" and run.exploitability <= 0.1
    assert run.value == pytest.approx(value, abs=within + run.exploitability)
    assert run.tree_bytes < 17e6
    judged = playout.evaluate(run)
    assert (judged.value, judged.exploitability) == (run.value, run.exploitability)


def test_the_spot_worked_by_hand(capsys):
    flags = [f"--{name}={value}" for name, value in BY_HAND.items() if name != "board"]
    assert main(["postflop", BY_HAND["board"], *flags, "--stop-at", "0.005", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["value"] == pytest.approx(75, abs=0.01)
    spot = playout.load(result["run"])
    root, facing = spot.node(), spot.node("all-in")
    assert root.frequencies == pytest.approx({"check": 0.25, "bet 100": 0.75}, abs=0.01)
    assert root.values["oop"]["AsAh"] == pytest.approx(150, abs=1)
    assert root.action_values["4s4h"] == pytest.approx({"check": 0, "bet 100": 0}, abs=1)
    assert (facing.player, facing.pot, facing.stacks) == ("ip", 200, {"oop": 0, "ip": 100})
    assert facing.frequencies["call"] == pytest.approx(0.5, abs=0.01)
    assert facing.equities["ip"]["KsKh"] == pytest.approx(1 / 3, abs=0.01)
    assert sum(facing.ranges["oop"].values()) == pytest.approx(9, abs=0.1)
    assert spot.node("bet, fold").values["oop"]["4s4h"] == pytest.approx(200)


def test_locks_worked_by_hand():
    spot = playout.load(solve(**BY_HAND, stop_at=0.01))
    folds = spot.lock("bet 100", {"fold": 1}, quiet=True)
    assert folds.value == pytest.approx(100, abs=0.02)  # Everything bets, and takes the pot.
    calls = playout.load(folds).lock("b100", {"call": 1}, quiet=True)
    assert calls.value == pytest.approx(100, abs=0.02)  # Aces win 200, and fours give up.
    both = playout.load(calls).lock("", {"44": {"bet": 0.5, "check": 0.5}}, quiet=True)
    assert both.value == pytest.approx(75, abs=0.02) and both.exploitability <= 0.01
    strategy = playout.load(both).node().strategy
    assert strategy["4s4h"] == pytest.approx({"check": 0.5, "bet 100": 0.5}, abs=1e-5)
    assert strategy["AsAh"]["bet 100"] > 0.99


def test_a_lock_on_one_card_leaves_the_equal_cards_free():
    locks = {"x x 2h": {"bet": 1}, "x": {"AdKd": {"bet": 1}}}
    for count in (1, 2):
        fixed = SUITED | {"locks": dict(list(locks.items())[:count]), "iterations": 4}
        on, off = solve(**fixed), solve(**fixed, isomorphism=False)
        assert on.value == pytest.approx(off.value, abs=1e-3)
        assert on.exploitability == pytest.approx(off.exploitability, abs=1e-3)
        spot = playout.load(on)
        assert spot.node("x x 2h").frequencies["check"] == 0
        assert spot.node("x x 2d").frequencies["check"] > 0.01


def test_isomorphism_and_threads_change_nothing():
    fixed = SUITED | {"iterations": 6, "stop_at": 0}
    one, two, off = solve(**fixed), solve(**fixed, workers=2), solve(**fixed, isomorphism=False)
    assert (one.value, one.exploitability) == (two.value, two.exploitability)
    assert one.value == pytest.approx(off.value, abs=1e-3) and one.tree_bytes < off.tree_bytes / 2
    assert one.exploitability == pytest.approx(off.exploitability, abs=1e-3)


@pytest.fixture(scope="module")
def suited(tmp_path_factory):
    return playout.load(solve(**SUITED, iterations=8, out=tmp_path_factory.mktemp("suited")))


@pytest.mark.parametrize(
    "line", ["", "b c", "x x Qh", "b c Ad x", "x b c Qd x x Ah", "x x 7h x x 6d b", "b r c Qh Jd"]
)
def test_queries_add_up_on_any_line(suited, line):
    node = suited.node(line)
    pairs = [
        (a, b, x * y)
        for (a, x), (b, y) in itertools.product(*(each.items() for each in node.ranges.values()))
        if not cards(a) & cards(b)
    ]
    values = node.values
    mean = sum(w * (values["oop"][a] + values["ip"][b]) for a, b, w in pairs)
    assert mean / sum(w for *_, w in pairs) == pytest.approx(node.pot, rel=1e-4)
    first = suited.node().ranges.values()
    deals = sum(
        x * y
        for (a, x), (b, y) in itertools.product(*(each.items() for each in first))
        if len(cards(a + b + node.board)) == 4 + len(node.board) // 2
    )
    assert node.chance == pytest.approx(sum(w for *_, w in pairs) / deals)
    assert not any(cards(hand) & cards(node.board) for hand in node.ranges["oop"])
    for hand, chances in node.strategy.items():
        mixed = sum(chance * node.action_values[hand][a] for a, chance in chances.items())
        assert mixed == pytest.approx(values[node.player][hand], abs=1e-3)
    for hand in list(node.ranges["oop"])[::4]:
        met = [
            (equity(hand, node.board, other), weight)
            for other, weight in node.ranges["ip"].items()
            if not cards(hand) & cards(other)
        ]
        expected = np.average([share for share, _ in met], weights=[w for _, w in met])
        assert node.equities["oop"][hand] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "line", "actions"),
    [
        ({"bets": "35%,34%,1%,900%,a"}, "", "check,bet 1,bet 3,bet 4,bet 50"),
        ({"bets": "50%", "raises": "2.5x,60%,1.1x"}, "b", "fold,call,raise 10,raise 13,raise 17"),
        ({"bets": "50%", "raises": "2x"}, "b r r", "fold,call,raise 40"),
        ({"bets": "50%", "raises": "2x", "all_in_at": 80}, "b r r", "fold,call,raise 50"),
        ({"max_raises": 1}, "b r", "fold,call"),
        ({"bets": "none / 20%"}, "x", "check,bet 2"),
        ({"river_bets": "100%"}, "bet 8, call, 2♥", "check,bet 26"),
    ],
)
def test_sizes(changes, line, actions):
    small = {"board": "Ks8h5d2c", "oop": "AA", "ip": "KK", "pot": 10, "stack": 50, "iterations": 1}
    assert playout.load(solve(**small | changes)).node(line).actions == actions.split(",")


def test_ranges_as_people_paste_them():
    counts = {"TT+": 30, "ATs+": 16, "QQ-88": 30, "A9s-A6s": 16, "T9s-65s": 20, "AK": 16, "AsAh": 1}
    assert {text: len(weights(text)) for text in counts} == counts
    assert weights("JTs+,KQo+,Q9s+") == weights("JTs,QJs,KQs,AKs,KQo,AKo,Q9s,QTs")
    assert weights("aa : 0.5, a10s+\r\n kqo ,\n") == weights("AA:0.5,ATs+,KQo")


def test_the_narrower_of_two_items_holds_in_a_range_and_in_a_lock():
    expected = weights("KK+") | weights("AA:0.5") | {"AsAh": 0.25}
    for items in itertools.permutations(["AA:0.5", "KK+", "AsAh:0.25"]):
        assert weights(",".join(items)) == expected
    assert weights("AA:0.5,AA") == weights("AA")
    locks = {"": {"44": {"bet": 0.3, "check": 0.7}, "any": {"check": 1}}}
    strategy = playout.load(solve(**BY_HAND, locks=locks)).node().strategy
    assert strategy["4s4h"] == pytest.approx({"check": 0.7, "bet 100": 0.3}, abs=1e-12)
    assert strategy["AsAh"]["check"] == 1


def test_a_strategy_against_an_empty_range_comes_with_a_warning():
    node = playout.load(solve(**BY_HAND, locks={"": {"check": 1}})).node("bet")
    with pytest.warns(PlayoutWarning, match="never plays 'bet 100'"):
        assert len(node.strategy) == 6
    assert node.chance == 0


def test_the_short_sums_of_a_long_run_do_not_drift():
    """Rounding them to the nearest leaves 0.001 chips, and float32 leaves 0.00013."""
    given = {"pot": 100, "stack": 400, "bets": "50%,100%,a", "raises": "2.5x"}
    solver = read_spot(PostflopConfig(board="Ks8h5d2cJh", **RANGES, **given)).solver(1)
    for _ in range(10_000):
        solver.iterate()
    assert solver.judge().exploitability < 0.0005


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"board": "Ks8x5d"}, "'8x'.*not a card.*character 3"),
        ({"board": "Ks 8h ks"}, "Ks appears twice.*character 7"),
        ({"board": "Ks8h"}, "3, 4 or 5"),
        ({"oop": "AA,KZ"}, "'KZ' at character 4 of --oop"),
        ({"oop": "AA,\nKK:1.5"}, "line 2, character 1 of --oop has a weight outside"),
        ({"ip": "QQ, AsAs"}, "character 5 of --ip has As twice"),
        ({"ip": "2c2d,2h2s"}, "--ip is empty after the board"),
        ({"oop": "AsAh", "ip": "AsKd"}, "shares a card"),
        ({"oop": "AsAh", "ip": "AsKd,QdQc:0.000001"}, "rounding would hide the rest"),
        ({"bets": "50%, 2x"}, "character 6 of --bets"),
        ({"bets": "1/3"}, "fraction"),
        ({"pot": None}, "needs --pot"),
        ({"locks": {"bet 7": {"fold": 1}}}, "not one of the actions at the start: check, bet 100"),
        ({"locks": {"bet": {"fold": 0.5}}}, "sum to 0.5"),
        ({"locks": {"bet": {"AA": {"fold": 1}}}}, "IP acts there"),
        ({"locks": {"bet fold": {"fold": 1}}}, "No player acts"),
        (
            {"board": "Qh7h4s", **RANGES, "stack": 3000, "bets": "10%,33%,60%", "memory_gb": 8},
            r"needs about .* GB.*drop 10%.* from --bets",
        ),
    ],
)
def test_bad_input_is_refused_before_there_is_a_folder(changes, message):
    with pytest.raises(PlayoutError, match=message):
        solve(**BY_HAND | changes, out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize("stack", [400, 4000])
def test_the_size_is_known_before_the_tree_is_built(stack):
    given = {"board": "Ks8h5d2c", "pot": 100, "stack": stack, "bets": "33%,75%", "raises": "3x,60%"}
    spot = read_spot(PostflopConfig(**given, **RANGES))
    hands = capacity._hands_by_street(spot.runouts, spot.ranges)
    assert capacity.tree_bytes(spot.betting, hands) == pytest.approx(spot.solver(1).nbytes, rel=0.2)


def test_a_run_in_many_parts_resumes_exactly_and_opens_without_its_checkpoints(monkeypatch):
    monkeypatch.setattr(solution, "_LEAST_PIECE", 100_000)
    whole = solve(**SUITED, iterations=4)
    run = playout.resume(solve(**SUITED, iterations=2, out="run"), iterations=4, quiet=True)
    shutil.rmtree("run/checkpoints")
    assert playout.evaluate(run).exploitability == whole.exploitability
    parts = sorted(Path("run/policy").iterdir())
    assert len(parts) > 2 and all(part.name.startswith("solver-4-") for part in parts)
    parts[1].unlink()
    with pytest.raises(PlayoutError, match="is missing"):
        playout.load(run)


def test_an_export_states_its_depth():
    run = solve(**SUITED, iterations=1)
    exported = json.loads(Path(playout.export(run, "spot.json", depth=3)).read_text())
    assert (exported["depth"], exported["complete"]) == (3, False)
    assert max(line.count(",") for line in exported["nodes"]) == 2
    assert sum(line.startswith("check, check, ") for line in exported["nodes"]) == 49
