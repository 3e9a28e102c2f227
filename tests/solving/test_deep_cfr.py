"""Deep CFR's parts, against exact values and naive twins."""

import jax
import numpy as np
import pytest
from toy_games import Matrix, tree_of

from playout.learning.config import OptimizerConfig
from playout.nets.weights import Skeleton
from playout.solving import networks
from playout.solving.config import SolveConfig
from playout.solving.exploitability import evaluate_policy
from playout.solving.matches import duplicate
from playout.solving.memories import MergedMemory
from playout.solving.players import Mixture, Networks, Uniform, forward, regret_matching
from playout.solving.sources import open_game
from playout.solving.traversal import Traverser
from playout.solving.tree_rules import TreeRules

pytestmark = pytest.mark.unoptimized
KUHN = open_game("kuhn")
TREE = tree_of("kuhn", features=True)
ON_TREE = TreeRules(TREE, "kuhn")


def network(rules=KUHN, batch_size=64):
    return networks.Inputs(rules, 0, 11, batch_size).network(
        SolveConfig(hidden=(32,)), np.random.default_rng(0)
    )


def random_weights(seed, *stack):
    rng, shapes = np.random.default_rng(seed), Skeleton(network()).initial
    return {n: rng.normal(size=stack + w.shape).astype(np.float32) for n, w in shapes.items()}


def test_regret_matching_by_hand():
    advantages = np.array([[1.0, 3, -2], [-1, -3, 9], [0, 0, 0]])
    legal = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 1]], bool)
    assert regret_matching(advantages, legal).tolist() == [
        [0.25, 0.75, 0],
        [1, 0, 0],
        [0.5, 0, 0.5],
    ]


@pytest.mark.parametrize("layer_norm", [False, True])
def test_the_numpy_pass_is_the_networks_own(layer_norm):
    rng, config = np.random.default_rng(1), SolveConfig(hidden=(8, 8), layer_norm=layer_norm)
    skeleton = Skeleton(networks.Inputs(KUHN, 0, 11, 1).network(config, rng))
    weights = {n: rng.normal(size=w.shape).astype(np.float32) for n, w in skeleton.initial.items()}
    features = rng.random((5000, 11), np.float32)
    expected = jax.jit(lambda: skeleton.fill(weights)(features))()
    np.testing.assert_allclose(forward(weights, features), expected, atol=1e-4)


def test_illegal_actions_are_left_out_of_both_losses():
    batch = {"mask": np.array([[True, False, True]]), "target": np.array([[0.5, 0, 0.5]])}
    outputs = np.array([[1.5, 70.0, 1.5]])
    assert networks.squared_error(outputs, batch) == 2
    assert networks.cross_entropy(outputs, batch) == pytest.approx(np.log(2))


@pytest.mark.parametrize("seat", [0, 1])
def test_traversals_sample_the_counterfactual_regrets_of_the_networks(seat):
    """A regret times its state's own reach is what the seat gains by always taking that action."""
    current, count = [random_weights(3), random_weights(4)], 40_000
    for weights in current:
        weights["network/head.layer.bias"] += 60  # So that both actions are played everywhere.
    policy = Networks(KUHN, current, regret_matching).table(TREE)
    samples = Traverser(ON_TREE, 0.5).traverse(seat, current, count, [0])
    regrets = np.zeros((6, 2))
    for rows in samples.advantages:
        np.add.at(regrets, rows["observation"], rows["target"] * 0.5 / count)
    for own, key in enumerate(TREE.keys[TREE.of(seat)]):
        reach = policy[TREE.keys.index(key[0]), 0] if key.endswith("pb") else 1
        for action in (0, 1):
            changed = policy.copy()
            changed[6 * seat + own] = np.eye(2)[action]
            gain = (evaluate_policy(TREE, changed).value - evaluate_policy(TREE, policy).value) * (
                1 - 2 * seat
            )
            assert regrets[own, action] == pytest.approx(gain / reach, abs=0.01)
    for rows in samples.strategies:
        np.testing.assert_allclose(
            rows["target"], policy[TREE.of(1 - seat)][rows["observation"]], 1e-5
        )


def test_merged_rows_give_the_gradient_of_the_whole_memory():
    rng = np.random.default_rng(0)
    rows = {"observation": rng.integers(5, size=300), "mask": np.ones((300, 2), bool)}
    rows |= {"target": rng.normal(size=(300, 2)), "weight": rng.integers(1, 9, 300)}
    memory = MergedMemory(TREE.legal[:6])
    memory.add(rows, rng)
    merged = {name: column[0] for name, column in memory.sample(rng, (1, 64)).items()}
    whole = rows | {"observation": ON_TREE.features(0, rows["observation"])}
    fit, found = networks.TrainState(random_weights(0), None), []
    for rules, batch in ((ON_TREE, merged), (KUHN, whole)):
        regression = networks.Regression(network(rules), networks.squared_error, OptimizerConfig())
        found.append(jax.jit(regression.gradients)(fit, batch)[0])
    for name in fit.weights:
        np.testing.assert_allclose(found[0][name], found[1][name], atol=1e-3)


def test_a_merged_memory_beyond_a_batch_draws_by_weight():
    memory, rng = MergedMemory(np.ones((3, 1), bool)), np.random.default_rng(0)
    rows = {"observation": np.array([0, 2, 2]), "target": np.array([[5.0], [3], [0]])}
    memory.add(rows | {"weight": np.array([1, 1, 2])}, rng)
    drawn = memory.sample(rng, (4000, 2))
    assert set(drawn["target"].ravel()) == {5, 1}
    assert (drawn["observation"] == 2).mean() == pytest.approx(0.75, abs=0.02)


def test_the_exact_average_is_the_same_asked_tabulated_or_played():
    stacks = [random_weights(seed, 4) for seed in (5, 6)]
    mixture, uniform = Mixture(KUHN, stacks), TREE.normalized(np.zeros(25))

    def against_uniform(table):
        seated = [np.vstack([table[:6], uniform[6:]]), np.vstack([uniform[:6], table[6:]])]
        return (evaluate_policy(TREE, seated[0]).value - evaluate_policy(TREE, seated[1]).value) / 2

    singles = [[{name: w[t] for name, w in stack.items()} for stack in stacks] for t in range(4)]
    values = [against_uniform(Networks(KUHN, one, regret_matching).table(TREE)) for one in singles]
    table = mixture.table(TREE)
    assert against_uniform(table) == pytest.approx(np.average(values, weights=[1, 2, 3, 4]))
    played = duplicate(ON_TREE, Mixture(ON_TREE, stacks), Uniform(ON_TREE), 40_000, 0)
    assert played.mean() == pytest.approx(against_uniform(table), abs=0.015)
    first = KUHN.game.dealt(["J", "Q", "K"], "")
    later = KUHN.step(KUHN.step(first, np.zeros(3, int)), np.ones(3, int))
    rows = [TREE.keys.index(key) for key in KUHN.keys(later)]
    reached = table[:3, 0] > 0
    asked = mixture.probabilities(0, later, [(first, 0)])
    np.testing.assert_allclose(asked[reached], table[rows][reached], atol=1e-6)
    assert reached.any()


def test_traversing_a_game_needs_no_tree():
    rules = open_game(Matrix())
    zeros = Skeleton(
        networks.Inputs(rules, 0, 1, 1).network(SolveConfig(), np.random.default_rng(0))
    ).initial
    (rows,) = Traverser(rules, 1.0).traverse(0, [zeros, zeros], 50, [0]).advantages
    assert {tuple(row) for row in rows["target"].tolist()} == {(1.5, -1.5), (-1, 1)}
