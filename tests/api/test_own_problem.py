"""Right results on environments as people really write them."""

import json
import shutil
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from habits import Days, Jobs, JobsInDict, Licensed, OldReset, OldStep, Side, flipped
from helpers import SMALL, SMALL_FLAGS, command, metrics

import playout
from playout import PlayoutError, PlayoutWarning
from playout.cli.main import main
from playout.learning.scaling import ignoring_constants, scale_observations

pytestmark = pytest.mark.unoptimized
QUICK = SMALL | {"steps": 1500, "eval_every": 500}


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("side") / "run"
    return playout.train(Side, env_kwargs={"tariff": 20.0}, out=out, **QUICK)


@pytest.fixture
def run(_trained):
    return shutil.copytree(_trained.run, "run")


@pytest.mark.parametrize("tariff", [20.001, 0, -1e6])
def test_a_reading_that_never_varied_has_no_effect(run, tariff):
    with pytest.warns(PlayoutWarning, match=r"observation\[1\] was always 20"):
        assert playout.evaluate(run, env=Side, env_kwargs={"tariff": tariff}).mean_return == 1
    policy = playout.load(run)
    assert (policy.q_values([0.7, tariff]) == policy.q_values([0.7, 20])).all()


def test_nor_has_it_in_a_policy_of_the_first_release():
    stored = {"mean": [0.5, 20, 0, 0], "deviation": [2, 2e-5, 1, 1], "clip": [10, 10, 10, 2**24]}
    weights = ignoring_constants({f"scaling/{k}": np.float32(v) for k, v in stored.items()})
    assert scale_observations(weights, np.float32([2.5, 21, 5, 3])).tolist() == [1, 0, 0, 3]


def test_eval_says_when_inputs_are_far_from_those_of_training(run):
    with warnings.catch_warnings(action="error"):
        playout.evaluate(run, env=Side)
    done = command("eval", run, "--env", "habits:Side", "--env-kwargs", '{"spread": 100}')
    assert "playout: warning: Some inputs are far" in done.stderr
    assert "observation[0]" in done.stderr and "100% of the steps" in done.stderr


def test_kept_policies_are_scored_again_on_an_environment_that_is_given(run):
    assert playout.resume(run, env=Side, quiet=True).best_return == 1
    assert playout.resume(run, env=flipped, quiet=True).best_return == 0
    result = playout.resume(run, env=flipped, steps=1600, quiet=True)
    assert result.best_return == playout.evaluate(run, env=flipped).mean_return == 0
    assert playout.resume(run, env=Side, quiet=True).best_return == 1


def test_a_registered_run_is_scored_again_when_it_goes_back_to_its_own_environment():
    first = playout.train("CartPole-v1", out="run", **QUICK)
    doubled = partial(gym.wrappers.TransformReward, func=lambda reward: 2 * reward)
    other = playout.resume("run", env=lambda: doubled(gym.make("CartPole-v1")), quiet=True)
    assert other.best_return == 2 * first.best_return
    with pytest.warns(PlayoutWarning, match="The run went on in"):
        playout.evaluate("run", 1)
    assert playout.resume("run", quiet=True).best_return == first.best_return


@pytest.mark.parametrize(("episodes", "mean"), [(100, 49.5), (8, 3.5)])
def test_copies_that_repeat_each_other_give_the_true_mean(episodes, mean):
    with pytest.warns(PlayoutWarning, match="repeat each other.*--envs 1"):
        playout.train(Days, steps=100, out="run", quiet=True)
    with pytest.warns(PlayoutWarning, match="repeat each other.*--envs 1"):
        assert playout.evaluate("run", episodes, env=Days).mean_return == mean
    with warnings.catch_warnings(action="error"):
        assert playout.evaluate("run", episodes, env=Days, envs=1).mean_return == mean


@pytest.mark.parametrize("env", [Jobs, JobsInDict])
def test_every_way_of_giving_a_mask_is_obeyed(env):
    assert playout.train(env, out="run", **QUICK).best_return == 4
    assert playout.plan(env, walkers=4, samples=200, quiet=True).score == 4
    assert playout.evaluate(lambda _, mask: np.argmax(mask), 3, env=env).mean_return == 4
    policy, only = playout.load("run"), np.eye(4, dtype=np.int8)
    if env is Jobs:
        assert policy.act_batch(np.zeros((4, 4)), only).tolist() == [0, 1, 2, 3]
        return
    assert [policy.act({"action_mask": mask, "note": ""}) for mask in only] == [0, 1, 2, 3]
    assert policy.act_batch({"action_mask": only}).tolist() == [0, 1, 2, 3]
    session = onnxruntime.InferenceSession(playout.export("run", "policy.onnx"))
    assert session.run(None, {"observation.action_mask": only})[0].tolist() == [0, 1, 2, 3]


def test_text_in_an_observation_is_left_out_with_a_notice(capsys):
    playout.train(JobsInDict, steps=10)
    assert "not numbers: note." in capsys.readouterr().err


def test_normalising_wrappers_are_left_out_with_the_clipping_that_follows_them():
    def normalized():
        env = gym.wrappers.NormalizeObservation(Side(spread=100, prize=50.0))
        env = gym.wrappers.TransformObservation(env, lambda x: x.clip(-1, 0), env.observation_space)
        env = gym.wrappers.ClipReward(gym.wrappers.NormalizeReward(env), -10, 10)
        return gym.wrappers.RecordEpisodeStatistics(env)

    with pytest.warns(PlayoutWarning, match="NormalizeObservation.*NormalizeReward.*by itself"):
        result = playout.train(normalized, **QUICK)
    policy = playout.load(result)
    assert result.best_return == 50 and (policy.act([-70, 20]), policy.act([70, 20])) == (0, 1)


@pytest.mark.parametrize("env", [OldReset, OldStep])
def test_the_old_gym_interface_is_named(env):
    with pytest.raises(PlayoutError, match=r"old Gym interface.*Shimmy"):
        playout.train(env, **QUICK)


def test_stored_arguments_go_only_to_an_environment_that_takes_them():
    result = playout.train(Side, env_kwargs={"prize": 7.0}, **QUICK)
    assert playout.evaluate(result, env=Side).mean_return == 7
    assert playout.evaluate(result, env=lambda: Side()).mean_return == 1
    assert playout.evaluate(result, env="habits:flipped").mean_return == 0


@pytest.mark.parametrize("actors", [0, 1])
def test_another_environment_chooses_the_policy(actors):
    result = playout.train(Side, eval_env=partial(Side, prize=5.0), actors=actors, **QUICK)
    assert result.best_return == 5 and metrics(result, "training")[-1]["return"] <= 1
    assert result.best_info == {"cost": 3, "is_success": 1}
    assert metrics(result, "training")[-1]["info.cost"] == 3
    with pytest.raises(PlayoutError, match="Give it again: --eval-env"):
        playout.resume(result, env=Side)


def test_evaluation_arguments_change_the_training_ones_and_the_hint_repeats_them(capsys):
    flags = ["--env-kwargs", '{"prize": 4}', "--eval-env-kwargs", '{"flipped": true}']
    assert main(["train", "habits:Side", "--steps", "8", "--out", "run", *flags]) == 0
    assert """--env-kwargs '{"prize": 4, "flipped": true}'""" in capsys.readouterr().out
    flip = playout.evaluate("run", env=Side, env_kwargs={"prize": 4, "flipped": True})
    assert flip.mean_return + playout.evaluate("run", env=Side).mean_return == 4


def test_other_spaces_are_refused_before_there_is_a_run(run, tmp_path):
    for wrong in (
        {"eval_env": "CartPole-v1", "env": Side},
        {"start_from": run, "env": "CartPole-v1"},
    ):
        with pytest.raises(PlayoutError, match=r"observation space is Box\(4,\).*Box\(2,\)"):
            playout.train(**wrong, **QUICK)
    with pytest.raises(PlayoutError, match=r"has hidden \(32,\), not \(8,\)"):
        playout.train(Side, start_from=run, hidden=[8])
    assert not (tmp_path / "runs").exists()


def test_a_simulator_that_can_exist_only_once():
    for settings in ({}, {"envs": 1}, {"eval": False}):
        with pytest.raises(RuntimeError) as caught:
            playout.train(Licensed, **QUICK, **settings)
        assert "--envs 1 --no-eval" in caught.value.__notes__[0]
    result = playout.train(Licensed, envs=1, eval=False, **QUICK)
    assert (result.best_return, result.best_steps) == (None, 1500)
    assert metrics(result, "evaluation") == []
    assert playout.resume(result, env=Licensed, steps=1600, quiet=True).best_steps == 1600
    assert playout.evaluate(result, env=Licensed).mean_return == 1


def test_the_last_policy_is_kept_beside_the_best(run):
    # The second half of training teaches the opposite of what evaluation pays for.
    playout.train(flipped, eval_env=Side, start_from=run, out="tuned", **QUICK | {"steps": 4000})
    assert metrics("tuned", "evaluation")[0]["steps"] == 0
    shutil.rmtree("tuned/checkpoints")
    assert playout.evaluate("tuned", env=Side).mean_return == 1
    assert playout.evaluate("tuned", env=Side, last=True).mean_return == 0
    assert playout.load("tuned", last=True).act([0.7, 20]) == 0


def test_fine_tuning_is_scored_afresh_and_starts_from_the_same_values(run):
    result = playout.train(flipped, start_from=run, steps=8, quiet=True)
    assert result.best_return == 0
    values = (playout.load(one).q_values([0.7, 20]) for one in (run, result))
    np.testing.assert_array_equal(*values)


def test_measures_reach_eval_the_report_and_tensorboard(tmp_path):
    flags = ["--steps", 1500, "--tensorboard", "--out", "run", *SMALL_FLAGS]
    assert "is_success 1" in command("train", "habits:Side", *flags).stdout
    row = metrics("run", "evaluation")[-1]
    assert (row["eval_info.is_success"], row["eval_info.cost"]) == (1, 3)
    done = command("eval", "run", "--env", "habits:flipped", "--json")
    assert json.loads(done.stdout)["info"] == {"cost": 3, "is_success": 0}
    assert "eval_info.is_success" in (tmp_path / playout.report("run", "page.html")).read_text()
    assert b"training/info.is_success" in next(tmp_path.glob("run/tensorboard/*")).read_bytes()


def test_a_heuristic_is_scored_on_the_seeds_of_a_run():
    def lean(observation):
        return int(observation[2] + observation[3] > 0)

    expected, env = [], gym.make("CartPole-v1")
    for seed in range(7, 12):
        observation, steps, ended = env.reset(seed=seed)[0], 0, False
        while not ended:
            observation, _, *ends, _ = env.step(lean(observation))
            steps, ended = steps + 1, any(ends)
        expected.append(steps)
    assert playout.evaluate(lean, 5, 7, env="CartPole-v1").returns == expected
    with pytest.raises(PlayoutError, match=r"chose 2, which is not in Discrete\(2\)"):
        playout.evaluate(lambda _: 2, env="CartPole-v1")
    with pytest.raises(PlayoutError, match="together with --env"):
        playout.evaluate(lean)


def test_a_heuristic_on_the_command_line(tmp_path, capsys):
    (tmp_path / "rules.py").write_text("def sign(x):\n    return int(x[0] > 0)\n")
    assert main(["eval", "rules:sign", "--env", "habits:Side", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["info"]["is_success"] == 1


def test_stable_baselines_names_are_answered_with_ours(capsys):
    for theirs, ours in {"total_timesteps": "steps", "policy_kwargs": "hidden"}.items():
        with pytest.raises(PlayoutError, match=f"Stable-Baselines3's name.* use {ours}"):
            playout.train("CartPole-v1", **{theirs: 1})
    assert main(["train", "CartPole-v1", "--learning-starts", "5"]) == 2
    assert "use --warmup." in capsys.readouterr().err


def test_a_flag_that_is_set_only_on_success_counts_as_false_elsewhere():
    class Terse(Side):
        def step(self, action):
            *outcome, info = super().step(action)
            return *outcome, {"won": True, "prize": 4.0} if info["is_success"] else {}

    result = playout.evaluate(lambda _: 1, env=Terse)
    assert 0.3 < result.info["won"] == result.mean_return < 0.7 and result.info["prize"] == 4


def test_days_that_repeat_are_noticed_behind_noise_and_in_a_batch(run):
    class Noisy(Side):
        day = -1

        def step(self, action):
            self.day += 1
            return super().step(action)[0], float(self.day), True, False, {}

    with pytest.warns(PlayoutWarning, match="played in turn"):
        assert playout.evaluate(run, env=Noisy).mean_return == 49.5
    with pytest.warns(PlayoutWarning, match="batched simulator repeat"):
        playout.evaluate(run, env=lambda: gym.vector.SyncVectorEnv([Noisy] * 8))


def test_clipping_further_out_goes_with_its_normaliser():
    def normalized():
        env = gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(Side(prize=50.0)))
        env = gym.wrappers.TransformObservation(env, lambda x: x.clip(-1, 0), env.observation_space)
        return gym.wrappers.ClipReward(env, -10, 10)

    with pytest.warns(PlayoutWarning):
        assert playout.evaluate(lambda x: int(x[0] > 0), env=normalized).mean_return == 50


def test_one_simulator_cannot_also_be_the_evaluation_environment():
    env = Side()
    with pytest.raises(PlayoutError, match="same environment twice"):
        playout.train(lambda: env, eval_env=lambda: env, envs=1, **QUICK)


def test_evaluation_arguments_on_resume():
    settings = QUICK | {"steps": 8, "eval_env_kwargs": {"prize": 2.0}}
    other = playout.train(Side, eval_env=Side, **settings)
    again = playout.resume(other, env=Side, eval_env=lambda: Side(prize=2.0), quiet=True)
    assert again.best_return == other.best_return
    with pytest.raises(PlayoutError, match="is evaluated with"):
        playout.resume(playout.train(Side, **settings), env=lambda: Side())


def test_a_heuristic_takes_an_episode_cap():
    assert playout.evaluate(lambda _: 0, 2, env="CartPole-v1", max_episode_steps=3).returns == [
        3,
        3,
    ]


def _log(observations, actions):
    ends = np.ones(len(actions), bool)
    steps = {"observations": observations, "next_observations": observations, "actions": actions}
    return steps | {"rewards": 1.0 * ends, "terminations": ends, "truncations": ~ends}


def test_data_counts_in_the_statistics_of_a_run_that_is_fine_tuned(run):
    seen = np.column_stack([np.ones(100), np.arange(100.0)])
    data = _log(seen, np.arange(100) % 2)
    tuned = playout.train(Side, start_from=run, data=data, steps=0, pretrain_updates=16, eval=False)
    assert playout.load(tuned).weights["scaling/clip"][1] > 0


def test_spaces_that_were_inferred_too_narrow_are_named():
    data = _log(np.arange(100) % 16, np.arange(100) % 2)
    narrow = playout.train(data=data, pretrain_updates=16, quiet=True)
    with pytest.warns(
        PlayoutWarning, match=r"Discrete\(2\), though the environment has Discrete\(4\)"
    ):
        playout.evaluate(narrow, 1, env="FrozenLake-v1")
    with (
        pytest.warns(PlayoutWarning),
        pytest.raises(PlayoutError, match=r"Discrete\(64\).*Discrete\(16\)"),
    ):
        playout.evaluate(narrow, 1, env="FrozenLake8x8-v1")
