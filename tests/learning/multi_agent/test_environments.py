"""What PettingZoo gives, as the rows that a group learns from; and what is refused."""

import numpy as np
import pytest
from crowds import Base, Duel, Echo, Secret, Shifts, Unlike
from gymnasium.spaces import Box, Discrete, Text
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.utils.conversions import parallel_to_aec

import playout
from playout.cli.main import main
from playout.learning.algorithms.mean_field import NOBODY, mean_action
from playout.learning.multi_agent import training
from playout.learning.multi_agent.batch import MultiAgentBatch
from playout.learning.multi_agent.copies import Copies
from playout.nets.policy_value import PooledState, StateLayout
from playout.replay.blocks import Recorder, transitions


def spec_of(make, **settings):
    return training.settled(Copies(make, make(), None), settings, False, None)[1]


def batch_of(make, size=1, cap=None, **settings):
    copies = Copies(make, make(), cap)
    return MultiAgentBatch(copies, spec_of(make, **settings), size, np.random.default_rng(0))


def step(batch):
    return batch.step([view["mask"].argmax(axis=1) for view in batch.views])


@pytest.mark.parametrize(
    ("make", "settings", "groups"),
    [
        (Base, {}, {"a": ["a_0", "a_1", "a_2"]}),
        (Unlike, {}, {"crew": ["crew_0", "crew_1"], "pilot": ["pilot"]}),
        (Duel, {}, {"red+blue": ["red_0", "red_1", "blue_0", "blue_1"]}),
        (Duel, {"share": "teams"}, {"red": ["red_0", "red_1"], "blue": ["blue_0", "blue_1"]}),
        (Base, {"share": "none"}, {"a_0": ["a_0"], "a_1": ["a_1"], "a_2": ["a_2"]}),
        (Base, {"groups": {"ends": "a_[02]"}}, {"ends": ["a_0", "a_2"], "a_1": ["a_1"]}),
        (lambda: Base(["p_0", "p_1"]), {}, {"p": ["p_0", "p_1"]}),
        (
            lambda: Base(["../x", "..\\x"]),
            {"share": "none"},
            {"___x": ["../x"], "___x+": ["..\\x"]},
        ),
    ],
)
def test_agents_are_grouped(make, settings, groups):
    assert {g["name"]: g["agents"] for g in spec_of(make, **settings)["groups"]} == groups


def test_an_agents_life_is_its_own_episode_and_the_dead_are_not_bootstrapped_from():
    batch = batch_of(Shifts, 2, algo="dqn")
    recorder, finished = Recorder(batch.views[0], 2, 0.5), []
    for _ in range(7):  # Shifts itself checks who is asked to act, and their masks.
        actions = batch.views[0]["mask"].argmax(axis=1)
        (outcome,), ended = batch.step([actions])
        recorder.record(actions, *outcome)
        finished += ended
    block = recorder.take(flush=True)
    rows = transitions(block, np.arange(len(block.row)))
    assert np.isfinite(rows["next_observation"]).all()
    found = np.column_stack([rows["observation"][:, -1], rows["return"], rows["discount"]])
    two, cut = [1.5, 0.25], [1, 0.5]
    lives = {0: [two, two, cut, two, cut], 1: [[1, 0]], 2: [two] * 4 + [cut]}
    assert found.tolist() == 2 * [[agent, *row] for agent, life in lives.items() for row in life]
    assert [(end.episode.score, end.episode.length) for end in finished] == [(11 / 3, 7)] * 2


def test_a_cap_truncates_whoever_is_there():
    batch = batch_of(Shifts, cap=2)
    step(batch)
    (outcome,), (end,) = step(batch)  # Worker 2 has just come, and never acts.
    assert outcome.truncated[0] and not outcome.terminated.any() and end.episode.score == 1.5


def test_frames_and_states_are_each_agents_own():
    batch = batch_of(Base, 2, frames=2)
    before = batch.views[0]
    np.testing.assert_array_equal(before["history"][:, 0], before["history"][:, 1])
    after = step(batch)[0][0].view
    np.testing.assert_array_equal(after["history"][:, 0], before["observation"])
    for copy in range(2):  # Each agent's observation, and that it is there.
        rows = slice(3 * copy, 3 * copy + 3)
        whole = [x for seen in after["observation"][rows, :3] for x in (*seen, 1)]
        assert after["state"][rows].tolist() == [whole] * 3


def test_a_state_comes_before_the_observations_unless_it_repeats_them():
    class Repeating(Base):
        def state(self):
            return np.eye(3)[list(self.cues.values())]

    assert spec_of(Repeating)["state"]["layout"] == {"flat": 0, "groups": [[3, 4]]}
    assert spec_of(Secret)["state"]["layout"] == {"flat": 1, "groups": [[3, 4]]}
    assert spec_of(lambda: spaced(Box(0, 1, (600,))))["state"] is None


def test_a_pooled_state_agrees_with_reading_one_agent_at_a_time():
    rng = np.random.default_rng(0)
    pooled = PooledState(StateLayout(2, [[3, 4], [1, 2]]), True, rng)
    state = rng.normal(size=(2, 16)).astype(np.float32)

    def read(reader, x):
        for layer in reader.layers:
            x = x @ layer.weight + layer.bias
            x = x / (1 + np.exp(-x))
        return x

    for row, found in zip(state, pooled(state), strict=True):
        blocks = np.hstack([row[2:14].reshape(3, 4), np.eye(3)])
        three = np.array([read(pooled.readers[0], block) for block in blocks])
        one = read(pooled.readers[1], np.append(row[14:], 1))
        wanted = [*row[:2], *three.max(axis=0), *three.mean(axis=0), *one, *one]
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_independent_critics_get_no_state():
    assert "state" not in batch_of(Base, central_critic=False).views[0]


def test_a_crowds_central_state_does_not_grow_with_it():
    view = batch_of(lambda: Echo(500)).views[0]
    np.testing.assert_allclose(view["state"][7], [*view["observation"].mean(axis=0), 1], 1e-5)


@pytest.mark.parametrize("make", [Echo, lambda: Base([f"a_{i}" for i in range(20)])])
def test_the_mean_action_is_of_the_neighbours_or_else_of_all_others(make):
    batch, actions = batch_of(make, algo="mean-field"), np.arange(20) ** 2 % 3
    assert not batch.views[0]["observation"][:, 3:].any()
    chosen = np.eye(3)[actions]
    wanted = np.roll(chosen, 1, axis=0) if make is Echo else (chosen.sum(axis=0) - chosen) / 19
    np.testing.assert_allclose(batch.step([actions])[0][0].view["observation"][:, 3:], wanted, 1e-6)


@settings(max_examples=25)
@given(st.lists(st.integers(NOBODY, 2), min_size=1, max_size=9))
def test_the_mean_of_all_others_is_that_of_listing_them(actions):
    count = len(actions)
    others = np.where(np.eye(count, dtype=bool), NOBODY, np.arange(count))
    np.testing.assert_allclose(*(mean_action(n, np.array(actions), 3) for n in (None, others)))


def broken(part, change):
    """`change` edits that part of the outcome of step 3."""

    class Broken(Base):
        def step(self, actions):
            outcome = super().step(actions)
            if self.clock == 3:
                change(self if part is None else outcome[part])
            return outcome

    return Broken


FAULTS = [
    (1, lambda r: r.pop("a_1"), "'a_1' has acted, and got no reward"),
    (1, lambda r: r.update(a_1=np.nan), "'a_1' got the reward NaN"),
    (1, lambda r: r.update(a_2=[1, 2]), r"'a_2' got the reward \[1, 2\]"),
    (1, lambda r: r.update(ghost=0), "'ghost' is among the rewards"),
    (0, lambda o: o.update(ghost=o["a_0"]), "'ghost' is among the observations"),
    (None, lambda env: env.agents.append("ghost"), "'ghost' is in agents"),
    (0, lambda o: o.pop("a_2"), "'a_2' has no observation"),
    (
        0,
        lambda o: o.update(a_1=np.array([0, np.nan, 0])),
        "'a_1' has an observation that holds NaN",
    ),
    (0, lambda o: o.update(a_1=np.zeros(4)), "'a_1' has an observation that has shape"),
    (
        4,
        lambda i: i["a_1"].update(action_mask=[0, 0, 0]),
        "'a_1' has an action_mask that allows no",
    ),
    (4, lambda i: i["a_1"].update(action_mask=[0, 1]), "'a_1' has an action_mask that is not one"),
    (4, lambda i: i["a_1"].update(neighbours=["x"]), "'a_1' has the neighbour 'x'"),
]


@pytest.mark.parametrize(("part", "change", "message"), FAULTS)
def test_a_bad_value_is_named_with_its_agent_and_step(part, change, message):
    batch = batch_of(broken(part, change), 2, algo="mean-field")
    with pytest.raises(playout.PlayoutError, match=rf"step 3 .*step 6 of the run.*agent {message}"):
        for _ in range(3):
            step(batch)


def test_a_truncated_agent_needs_its_last_observation():
    batch = batch_of(broken(0, dict.clear), cap=3)
    with pytest.raises(playout.PlayoutError, match="'a_0' is truncated, and has no last"):
        for _ in range(3):
            step(batch)


def test_a_bad_value_in_an_evaluation_is_named_too():
    with pytest.raises(playout.PlayoutError, match=r"step 3 .* seed 7: agent 'a_1' has acted"):
        playout.evaluate(lambda seen: dict.fromkeys(seen, 0), 1, 7, env=broken(*FAULTS[0][:2]))


def test_a_reward_for_an_agent_that_is_away_gets_a_warning():
    class Posthumous(Shifts):
        def step(self, actions):
            outcome = super().step(actions)
            outcome[1][3] = 5.0
            return outcome

    with pytest.warns(playout.PlayoutWarning, match="do not act"):
        step(batch_of(Posthumous))


def test_a_turn_based_environment_is_converted_or_pointed_to_solve(capsys):
    def named(seen):
        return {agent: int(cue.argmax()) for agent, cue in seen.items()}

    assert playout.evaluate(named, 2, env=lambda: parallel_to_aec(Base())).returns == [5, 5]
    assert main(["train", "pettingzoo.classic.tictactoe.tictactoe:env"]) == 2
    assert "playout solve" in capsys.readouterr().err


def spaced(observation=None, action=None):
    env = Base()
    env.observation_space = lambda _: observation or Box(0, 1, (3,))
    env.action_space = lambda _: action or Discrete(3)
    return env


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Unlike, {"groups": {"all": "*"}}, "action space of 'pilot'"),
        (Base, {"groups": {"x": "b_*"}}, "matches no agent"),
        (Base, {"groups": {"x": "a_0", "y": "a_*"}}, "'a_0' is in both"),
        (Base, {"groups": {"../x": "a_0"}}, "names of letters"),
        (lambda: Echo(65), {"share": "none"}, "65 groups"),
        (lambda: Base([]), {}, "possible_agents"),
        (lambda: spaced(Text(3)), {}, "agent 'a_0'"),
        (Unlike, {"algo": "dqn"}, "Use --algo ppo"),
        (lambda: spaced(action=Box(0, 1)), {"algo": "mean-field"}, "needs a Discrete"),
        (Base, {"algo": "mean-field", "epsilon_end": 0.1}, "no effect in mean-field"),
        (Base, {"eval_against": "random"}, "two teams"),
        (Unlike, {"entropy_floor": 0.5}, "for discrete actions"),
        (Base, {"actors": 2}, "--actors is for one agent"),
        (Base, {"envs": 30_000}, "--envs 21,845 or fewer"),
        (Base, {"algo": "dqn", "buffer": 500}, "for the 3 agents"),
        ("CartPole-v1", {"algo": "mean-field"}, "has one"),
        ("CartPole-v1", {"share": "none"}, "share is for the many agents"),
        ("CartPole-v1", {"algo": "ppo", "central_critic": False}, "is for the many agents"),
    ],
)
def test_what_is_refused_leaves_no_run(env, settings, message, tmp_path):
    with pytest.raises(playout.PlayoutError, match=message):
        playout.train(env, **settings, out=tmp_path / "run", quiet=True)
    assert not (tmp_path / "run").exists()


def test_what_needs_one_agent_says_so():
    with pytest.raises(playout.PlayoutError, match="is a PettingZoo environment"):
        playout.plan(Base, quiet=True)
