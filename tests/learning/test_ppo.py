"""PPO: its arithmetic against naive twins, and whole runs on tasks with known answers."""

import pickle
from pathlib import Path

import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
import onnxruntime
import pytest
from action_spaces import MIXED, MULTI, Match, numbers
from gymnasium import spaces
from helpers import assert_same_weights, interrupting, metrics
from scipy import stats

import playout
from playout.envs.adapter import GymBatch
from playout.learning import networks
from playout.learning.algorithms.ppo import PPOConfig
from playout.learning.optimizers import direction, first_moments
from playout.learning.ppo_update import PPO, advantages
from playout.learning.rollouts import StepCollector, rollout_noise

pytestmark = pytest.mark.unoptimized
QUICK = {"algo": "ppo", "hidden": (16,), "eval_episodes": 4, "quiet": True, "rollout_steps": 32}


class Forever(gym.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


class Cue(gym.Env):
    """Shows a bit at the start, and pays for it two to four steps later."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.left = self.np_random.integers([2, 3]) + np.array([0, 2])
        return self.bit, {}

    def step(self, action):
        self.left -= 1
        over = self.left < 0
        return 2 + (self.left <= 0), float(over and action == self.bit), over, False, {}


def played(make, memory=0, steps=7):
    """A function with random weights, and a rollout of it on three environments."""
    envs, rng = GymBatch(make, 3), np.random.default_rng(0)
    network = {"hidden": [8], "layer_norm": True, "memory": memory, "deviation": 2.0}
    function = networks.build_policy(envs.spaces | {"network": network}, rng, None)
    weights = {
        name: value + rng.normal(0, 0.3, value.shape).astype(np.float32)
        for name, value in function.skeleton.initial.items()
    }
    collector = StepCollector(function, envs, steps, rng)
    for _ in range(2):  # The second begins in mid-episode.
        while (rollout := collector.take()) is None:
            collector.advance(weights, 0)
    return function, weights, rollout


def test_advantages_agree_with_sums_within_each_episode():
    rng = np.random.default_rng(0)
    reward, values, following = rng.normal(size=(3, 12, 4)).astype(np.float32)
    terminated, truncated = rng.random((2, 12, 4)) < 0.2
    wanted = np.zeros((12, 4))
    for t, e in np.ndindex(12, 4):
        for k in range(t, 12):
            error = reward[k, e] + 0.9 * following[k, e] * ~terminated[k, e] - values[k, e]
            wanted[t, e] += (0.9 * 0.8) ** (k - t) * error
            if terminated[k, e] or truncated[k, e]:
                break
    rollout = {"reward": reward, "terminated": terminated, "truncated": truncated}
    np.testing.assert_allclose(advantages(rollout, values, following, 0.9, 0.8), wanted, atol=1e-5)


def test_a_time_limit_is_bootstrapped_from():
    settings = {"gamma": 0.9, "max_episode_steps": 5, "steps": 8000}
    policy = playout.load(playout.train(Forever, **QUICK | settings), last=True)
    weights = policy.weights
    value = policy.function.skeleton.fill(weights).critic(np.zeros((1, 1))).item()
    value = weights["scaling/value_mean"] + weights["scaling/value_deviation"] * value
    assert float(value) == pytest.approx(10, abs=0.1)


def test_a_rollout_holds_the_true_last_observation():
    _, _, rollout = played(Cue, steps=30)
    ended = rollout["terminated"]
    assert ended.any() and (rollout["next_observation"][ended] == 3).all()
    going = ~ended[:-1]
    assert (rollout["next_observation"][:-1][going] == rollout["observation"][1:][going]).all()


def test_the_log_probability_is_of_the_drawn_action_under_its_mask():
    mask = [0, 1, 0, 1, 1, 0, 1, 1, 1, 0, 0, 1, 1]
    function, weights, rollout = played(lambda: Match(MIXED, mask), steps=20)
    rows, actions, masks = (
        np.concatenate(rollout[name]) for name in ("observation", "action", "mask")
    )
    assert (np.abs(actions[:, 4:]) > 1).any() and function.actions.legal(actions, masks).all()
    network = function.skeleton.fill(weights)
    outputs = np.asarray(network.actor(rows.astype(np.float32)), float)
    normal = stats.norm(outputs[:, 13:], np.exp(network.log_deviation))
    chance, entropy = normal.logpdf(actions[:, 4:]).sum(axis=1), normal.entropy().sum(axis=1)
    for dimension, part in enumerate(np.split(np.exp(outputs[:, :13]) * mask, [3, 6, 9], axis=1)):
        chance += np.log(part[range(60), actions[:, dimension].astype(int)] / part.sum(axis=1))
        entropy += stats.entropy(part, axis=1)  # 0 for the first, which has one legal option.
    found = function.judge(network, rows.astype(np.float32), actions, masks)
    np.testing.assert_allclose(found, [chance, entropy], atol=1e-4)
    noise = function.noise(np.random.default_rng(1), 60)
    compiled = function.step(weights, rows, masks, noise)[0]
    np.testing.assert_allclose(function.act(weights, rows, masks, noise)[0], compiled, atol=1e-5)


@pytest.mark.parametrize("hold", [0, 8])
def test_drawn_actions_follow_the_policy(hold):
    function, weights, _ = played(Cue)
    noise = rollout_noise(function, np.random.default_rng(0), (200, 100), hold)
    actions = function.act(weights, np.zeros((20_000, 1)), None, np.concatenate(noise))[0]
    chances = jax.nn.softmax(function.step(weights, np.zeros((1, 1)))[2])
    assert actions.mean() == pytest.approx(float(chances[0, 1]), abs=0.03)
    kept = (noise[1:] == noise[:-1]).mean(axis=(0, 2))
    assert (kept[::2].mean(), kept[1::2].max()) == pytest.approx((hold and 7 / 8, 0), abs=0.02)


def test_the_loss_sees_the_carries_that_acted_and_survives_a_minibatch_of_one_row():
    function, weights, rollout = played(Cue, memory=4)
    assert not rollout["carry"][1:][rollout["terminated"][:-1]].any() and rollout["carry"][0].any()
    config = PPOConfig(recurrent=True, sequence_steps=3, batch_size=1, epochs=1)
    rule = PPO(config, function)
    ended = rollout["terminated"]
    carries = rule.evaluate(weights, rollout | {"carry": rollout["carry"][0], "ended": ended})[3]
    carries = carries.reshape(7, 3, 4) * ~ended[..., None]
    np.testing.assert_allclose(carries[:-1], rollout["carry"][1:], atol=1e-5)
    state = rule.init({})
    state = state._replace(weights=state.weights | weights)
    # Seven steps are sequences of 3, 3 and 1. At a rate of 0, every ratio has to be 1.
    state, found = rule.update(state, rollout, 0.0, 1.0, np.random.default_rng(0))
    assert int(state.updates) == 9 and abs(found["kl"]) < 1e-6
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, found)))


def test_an_entropy_below_its_floor_costs_the_square_of_the_shortfall():
    mask = [0, 1, 0, 1, 1, 0, 1, 1, 1, 0]  # It leaves 1, 2 and 3 options.
    function, weights, rollout = played(lambda: Match(MULTI, mask))
    zeros = np.zeros(rollout["real"].shape, np.float32)
    batch = rollout | {"ended": rollout["terminated"]}
    batch |= dict.fromkeys(["advantage", "log_chance", "target"], zeros)
    rule = PPO(PPOConfig(entropy_floor=1), function)
    (free, summary), (low, _), (high, _) = (rule.loss(weights, batch, x) for x in (0, 0.01, 1))
    assert low == free and summary[2] < np.log(6) - 0.01
    np.testing.assert_allclose(high - free, 5 * (np.log(6) - summary[2]) ** 2, rtol=1e-3)


def test_muon_levels_a_hidden_layers_step_and_leaves_the_rest_to_adam():
    gradient = np.diag(np.float32([4, -1, 0.3]))
    weights = dict.fromkeys(["network/actor.torso.layers.0.weight", "network/actor.head.weight"])
    gradients, rule = dict.fromkeys(weights, gradient), direction(PPOConfig(optimizer="muon"))
    steps = rule.update(gradients, first_moments(rule, gradients), gradients)[0]
    hidden, head = (steps[name] for name in weights)
    np.testing.assert_allclose(hidden, 5 * np.sign(gradient), rtol=0.35)
    np.testing.assert_allclose(head, np.sign(gradient), rtol=1e-4)


def test_the_update_scales_observations_as_the_rollout_did(monkeypatch):
    acted, learned = [], []
    advance, update = StepCollector.advance, PPO.update

    def acting(self, weights, hold):
        acted.append(float(weights["scaling/mean"][0]))
        return advance(self, weights, hold)

    def learning(self, state, *arguments):
        learned.append(float(state.weights["scaling/mean"][0]))
        return update(self, state, *arguments)

    monkeypatch.setattr(StepCollector, "advance", acting)
    monkeypatch.setattr(PPO, "update", learning)
    run = playout.train("CartPole-v1", steps=1024, **QUICK)
    del learned[0]  # It only compiles the update.
    assert len(set(learned)) == 3 and acted[32:] == np.repeat(learned[1:], 32).tolist()
    # The first rollout has no statistics yet, and its policy does not read its input.
    function = playout.load(run).function
    assert not function.step(function.skeleton.initial, np.ones((1, 4)))[2].any()


def test_a_mixed_space_selects_ppo_and_is_learned_served_and_exported():
    def make():
        return Match(MIXED)

    settings = QUICK | {"algo": None, "learning_rate": 5e-3}
    run = playout.train(make, steps=8000, **settings)
    policy, best = pickle.loads(pickle.dumps(playout.load(run))), make().best
    session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx"))
    names = [output.name for output in session.get_outputs()]
    assert names == ["action.gear", "action.more", "action.push", "logits"]
    exported, batch = session.run(None, {"observation": [0, 1]}), policy.act_batch([0, 1])
    for state in range(2):
        action = numbers(policy.act(state))
        np.testing.assert_allclose(action, numbers(best[state]), atol=0.25)
        np.testing.assert_allclose(numbers(tuple(x[state] for x in exported[:3])), action, 1e-4)
        np.testing.assert_allclose(batch["push"][state], action[4:], 1e-4)
    drawn = policy.act_batch([0] * 50, deterministic=False)["push"]
    assert drawn.std(axis=0).all()
    assert playout.evaluate(run, 9, env=make, epsilon=1).mean_return < -1
    tuned = playout.train(make, start_from=run.run, steps=512, **settings | {"learning_rate": 1e-4})
    assert tuned.best_return > -0.5
    with pytest.raises(playout.PlayoutError, match="no values"):
        policy.q_values(0)


def test_a_forbidden_option_is_never_taken():
    mask = [0, 1, 0, 1, 1, 0, 1, 1, 1, 0]

    def allowed(action):
        return action[0] == 0 and action[1] != 2 and action[2] != 5

    run = playout.train(lambda: Match(MULTI, mask, allowed), steps=1024, **QUICK)
    assert 0 < metrics(run.run, "training")[-1]["entropy"] <= np.log(2 * 3)


def test_a_recurrent_policy_remembers_until_it_is_reset_and_resumes_exactly():
    settings = QUICK | {"recurrent": True, "memory": 8, "steps": 6000, "learning_rate": 5e-3}
    run = playout.train(Cue, out="whole", **settings)
    assert playout.evaluate(run, 50, env=Cue).mean_return == 1
    policy = playout.load(run)
    session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx"))
    state = np.zeros((2, 8), np.float32)
    for step, seen in enumerate([[1, 0], [2, 2], [0, 1], [2, 2], [2, 2], [3, 3]]):
        actions = policy.act_batch(seen, first=[step == 2] * 2)
        state = state * (step != 2)
        exported, _, state = session.run(None, {"observation": seen, "state": state})
        assert exported.tolist() == actions.tolist()
    assert actions.tolist() == [0, 1]
    with pytest.raises(playout.PlayoutError, match="reset"):
        policy.act(0)
    for bit in range(2):
        policy.reset()
        policy.act(bit), policy.act(2)
        assert pickle.loads(pickle.dumps(policy)).act(3) == bit
    with pytest.raises(KeyboardInterrupt):
        playout.train(interrupting(Cue, 2000), out="broken", **settings)
    playout.resume("broken", env=Cue, quiet=True)
    assert_same_weights("whole", "broken")


def test_seeds_and_their_report():
    result = playout.train("CartPole-v1", steps=1024, seeds=2, workers=1, **QUICK)
    assert [run.updates for run in result.runs] == [40, 40]
    assert "explained" in Path(playout.report(result, "page.html")).read_text("utf-8")


class Spot(gym.Env):
    """Which half of a picture is lit?"""

    observation_space, action_space = spaces.Box(0, 255, (36, 36, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.picture = self.np_random.integers(2), np.zeros((36, 36, 3), np.uint8)
        self.picture[:, 18 * self.side : 18 * self.side + 18] = 200
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.side), True, False, {}


def own(shape, key):
    return eqx.nn.Sequential(
        [eqx.nn.Lambda(jax.numpy.ravel), eqx.nn.Linear(int(np.prod(shape)), 4, key=key)]
    )


@pytest.mark.parametrize("settings", [{"frames": 2}, {"network": own}])
def test_it_learns_from_pictures(settings):
    assert playout.train(Spot, steps=768, **QUICK | settings).best_return == 1


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPole-v1", {"rollout_steps": 2**24, "envs": 60_000}, r"A rollout of .* takes .* GB"),
        ("CartPole-v1", {"memory": 8}, "memory needs --recurrent"),
        ("CartPole-v1", {"n_step": 3}, "this run is ppo"),
        (lambda: Match(MIXED), {"algo": "sac"}, "Use --algo ppo"),
    ],
)
def test_refusals(env, settings, message):
    with pytest.raises(playout.PlayoutError, match=message):
        playout.train(env, **{"algo": "ppo"} | settings)
