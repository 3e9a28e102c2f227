"""Runs with many agents: what they learn, and what can be done with them."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from crowds import Base, Duel, Echo, Secret, Shifts, Unlike
from helpers import metrics
from PIL import Image
from safetensors.numpy import load_file

import playout
from playout.cli.main import main

QUICK = {"hidden": (16,), "envs": 4, "eval_episodes": 4, "confirm_episodes": 4, "quiet": True}
PPO = QUICK | {"rollout_steps": 16, "batch_size": 64, "epochs": 4, "learning_rate": 0.01}
ADAM = PPO | {"optimizer": "adam"}  # It compiles sooner than Muon.
DQN = QUICK | {"warmup": 40, "learn_every": 8, "updates": 4, "learning_rate": 0.01, "gamma": 0.5}


@pytest.fixture(scope="module")
def unlike(tmp_path_factory):
    return playout.train(Unlike, steps=2000, gamma=0, out=tmp_path_factory.mktemp("unlike"), **PPO)


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    settings = DQN | {"steps": 400, "eval_every": 100, "agent_ids": False}
    return playout.train(Duel, "dqn", out=tmp_path_factory.mktemp("duel"), **settings)


def by_hand(policy, env, seed, **options):
    """The mean return over agents, in PettingZoo's own loop."""
    (seen, infos), total = env.reset(seed=seed), 0.0
    policy.reset()
    while env.agents:
        actions = policy.act({agent: seen[agent] for agent in env.agents}, infos=infos, **options)
        seen, rewards, _, _, infos = env.step(actions)
        total += sum(rewards.values()) / len(env.possible_agents)
    return total


def test_agents_that_differ_each_learn_and_are_reported(unlike):
    result = playout.evaluate(unlike, 9, env=Unlike)
    assert result.groups["crew"] == 5 and result.groups["pilot"] > 4  # Chance: 0.6 and 1.7.
    assert result.mean_return == pytest.approx((10 + result.groups["pilot"]) / 3)
    assert result.info == {"clock": 5} and unlike.best_groups["crew"] == 5
    policy = pickle.loads(pickle.dumps(playout.load(unlike)))
    assert result.returns == pytest.approx([by_hand(policy, Unlike(), seed) for seed in range(9)])
    assert {"return.crew", "loss.pilot"} <= metrics(unlike.run, "training")[-1].keys()
    assert "eval_return.pilot" in Path(playout.report(unlike, "page.html")).read_text("utf-8")


def test_each_group_gets_a_model_and_a_video_is_made(unlike):
    paths, policy = playout.export(unlike, "p.onnx"), playout.load(unlike)
    assert paths == {"crew": "p.crew.onnx", "pilot": "p.pilot.onnx"}
    assert playout.export(unlike, "one.onnx", group="crew") == "one.onnx"
    for cue in np.eye(3, dtype=np.float32):
        actions = policy.act(dict.fromkeys(["crew_1", "pilot"], cue))
        crew = onnxruntime.InferenceSession(paths["crew"])
        assert crew.run(["action"], {"observation": [cue], "agent": [1]})[0] == actions["crew_1"]
        pilot = onnxruntime.InferenceSession(paths["pilot"]).run(None, {"observation": [cue]})
        np.testing.assert_allclose(pilot[0][0], actions["pilot"], atol=1e-5)
    playout.evaluate(unlike, 1, env=Unlike, video="crew.gif")
    assert Image.open("crew.gif").n_frames == 6


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        (np.zeros(3), "Pass dicts"),
        ({"crew_2": np.zeros(3)}, "no agent 'crew_2'"),
        ({"pilot": [0, np.nan, 0]}, "'pilot' has an observation that holds NaN"),
    ],
)
def test_a_policy_refuses_what_it_cannot_act_on(unlike, observations, message):
    with pytest.raises(playout.PlayoutError, match=message):
        playout.load(unlike).act(observations)


def test_a_group_is_one_call_of_its_network(unlike, monkeypatch):
    policy, sizes = playout.load(unlike), []
    for own in policy.policies:
        act = own.function.act
        monkeypatch.setattr(
            own.function, "act", lambda w, x, *r, act=act: sizes.append(len(x)) or act(w, x, *r)
        )
    joint = policy.act_batch([Unlike().reset(seed)[0] for seed in range(5)])
    assert sizes == [10, 5] and [len(actions) for actions in joint] == [3] * 5


def test_teams_play_themselves_and_then_others(duel, capsys):
    assert duel.best_steps == 400  # Self-play scores 0 whatever its skill, so the latest is kept.
    assert {"eval_return.team.red", "eval_return.red+blue"} <= metrics(duel.run)[-1].keys()
    flags = ["eval", duel.run, "--env", "crowds:Duel", "--episodes", "40", "--against"]
    assert main([*flags, "random", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["mean_return"] == pytest.approx(5 * 2 / 3, abs=0.35)
    assert result["match"]["wins"] == 40 and result["teams"].keys() == {"red", "blue"}
    assert result["match"]["opponent_return"] == pytest.approx(-result["mean_return"])
    assert main([*flags, duel.run, "--team", "blue"]) == 0
    assert "the same in 40" in capsys.readouterr().out
    alone = playout.evaluate(duel, 40, env=Duel, against="random", envs=1)
    assert alone.returns == result["returns"]

    def wrong(seen):
        return {agent: (int(cue.argmax()) + 1) % 3 for agent, cue in seen.items()}

    larger = playout.evaluate(duel, 2, env=lambda: Duel(5), against=wrong, team="red")
    assert larger.teams == {"red": 5}
    for options, message in [
        ({"team": "red"}, "Give that too"),
        ({"against": "random", "team": "green"}, "no team 'green'"),
        ({"env": "CartPole-v1"}, "has one agent"),
        ({"env": Unlike}, "action space of agent 'crew_0'"),
    ]:
        with pytest.raises(playout.PlayoutError, match=message):
            playout.evaluate(duel, **{"env": Duel} | options)


def test_a_run_starts_from_another_and_is_scored_against_random(duel):
    settings = DQN | {"steps": 100, "eval_against": "random", "stop_at": 2}
    result = playout.train(Duel, start_from=duel, **settings)
    assert (result.stop_reason, result.steps) == ("stop_at", 0)


def test_the_dead_are_worth_their_last_reward_and_the_cut_off_go_on():
    run = playout.train(Shifts, "dqn", steps=1600, agent_ids=False, eval=False, **DQN)
    (policy,) = playout.load(run).policies
    for mortal, value in [(1, 1), (0, 2)]:  # 1 + 0.5 + 0.25 + ...
        found = policy.q_values({"observation": [mortal], "action_mask": [1, 1, 0]})
        np.testing.assert_allclose(found[:2], value, atol=0.1)


def test_a_central_critic_knows_what_only_the_state_shows():
    run = playout.train(Secret, steps=640, gamma=0, eval=False, **ADAM)
    assert metrics(run.run)[-1]["explained_variance.a"] > 0.9  # From observations alone, 0.


def test_mean_field_agents_act_on_their_neighbours_last_actions():
    run = playout.train(Echo, "mean-field", steps=600, **DQN)
    assert playout.evaluate(run, 4, env=Echo).mean_return > 4.9  # Without ā, 1 + 1/3 + 3 at best.
    assert by_hand(playout.load(run), Echo(), 0) == pytest.approx(5)
    with pytest.warns(playout.PlayoutWarning, match="Pass infos="):
        playout.load(run).act(Echo().reset(0)[0])
    session = onnxruntime.InferenceSession(playout.export(run, "crowd.onnx"))
    inputs = {"observation": np.zeros((3, 3), np.float32), "mean_action": np.eye(3, dtype="f")}
    assert session.run(["action"], inputs)[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (Shifts, ADAM | {"recurrent": True, "memory": 4, "sequence_steps": 4, "frames": 2}),
        (Duel, DQN | {"algo": "dqn", "agent_ids": False, "share": "teams"}),
    ],
)
def test_a_run_that_is_stopped_in_mid_episode_ends_as_an_unbroken_one(env, settings):
    settings = settings | {"steps": 260, "eval_every": 100}
    playout.train(env, out="whole", **settings)
    playout.train(env, out="run", callbacks=[lambda _: True], **settings)
    with pytest.raises(playout.PlayoutError, match="is in only one"):
        playout.resume("run", env=Base, quiet=True)
    assert not playout.resume("run", env=env, quiet=True).episodes_restarted
    whole, resumed = (load_file(f"{run}/last.safetensors") for run in ("whole", "run"))
    assert whole.keys() == resumed.keys()
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)


def test_an_environment_that_ignores_its_seed_starts_new_episodes():
    class Unseeded(Duel):
        def reset(self, seed=None, options=None):
            return super().reset()

    run = playout.train(Unseeded, "dqn", steps=28, agent_ids=False, eval=False, **DQN)
    assert playout.resume(run, env=Unseeded, steps=80, quiet=True).episodes_restarted
