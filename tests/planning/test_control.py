"""iCEM, Fractal Monte Carlo's memory, and the controller."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from toys import Table, Walk, cheapest_order, homing, ordering, plain_score

import playout
from playout import BatchSimulator, Controller, PlayoutError
from playout.cli.plan import describe
from playout.planning.gym_simulator import GymSimulator
from playout.planning.icem import mppi_weights
from playout.planning.locomotion import Locomotion, gym_simulator
from playout.planning.noise import coloured
from playout.planning.rollouts import shifted

LINE = gym.spaces.Box(-1, 1, (1,))
SMALL = {"walkers": 24, "horizon": 6}


def line(space=LINE):
    def step(states, actions):
        states = states + actions.reshape(-1, 1)
        return states, -np.abs(states[:, 0]), False

    return BatchSimulator(step, np.full(1, 4.0), space)


def plan(env, algo=None, **settings):
    return playout.plan(env, algo, quiet=True, **settings)


@pytest.mark.parametrize("exponent", [0, 1, 2])
def test_noise_has_unit_variance_and_the_slope_asked_for(exponent):
    noise = coloured(np.random.default_rng(0), exponent, (4000, 17))
    power = np.square(np.abs(np.fft.fft(noise))).mean(axis=0)
    assert noise.var(axis=0) == pytest.approx(1, abs=0.1)
    assert power[2] / power[8] == pytest.approx(4**exponent, rel=0.1)


def test_mppi_weights_and_a_shift_by_hand():
    assert mppi_weights(np.array([3.0, 1.0]), 2 / np.log(3)) == pytest.approx([0.75, 0.25])
    assert mppi_weights(np.array([5.0, 5.0]), 1e-300).tolist() == [0.5, 0.5]
    assert shifted(np.array([[1, 2, 3, 4]]), 2).tolist() == [[3, 4, 4, 4]]


@pytest.mark.parametrize("settings", [{}, {"weighting": "mppi"}, {"memory": False}])
def test_icem_nears_the_optimum_within_its_budget(settings):
    result = plan(line(), "icem", max_episode_steps=8, horizon=4, **settings)
    assert -7.5 < result.score <= -6 and result.samples <= 8 * 64 * 4  # The best is 3 + 2 + 1.


def test_icem_with_a_prior_a_period_and_no_bounds():
    def perfect(seen, masks, rng):
        return -seen

    assert plan(line(), "icem", prior=perfect, max_episode_steps=8, **SMALL).score == -6
    held = plan(line(), "icem", dt_unit=2, max_episode_steps=8, **SMALL).actions
    assert (held[::2] == held[1::2]).all()
    free = line(gym.spaces.Box(-np.inf, np.inf, (1,)))
    assert plan(free, "icem", max_episode_steps=4, horizon=2).score > -6
    assert plan(line(), "icem", walkers=1, max_episode_steps=3).steps == 3


@pytest.mark.parametrize("env", ["CartPole-v1", line(gym.spaces.Box(-1, 1, (1,), int))])
def test_icem_on_other_actions_names_the_planners_that_fit(env, tmp_path):
    with pytest.raises(PlayoutError, match="wave, fmc, shooting or uct"):
        plan(env, "icem")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("algo", ["icem", "fmc"])
def test_a_remembered_plan_is_never_given_up_for_a_worse_one(algo):
    """The episode ends within the horizon, so every plan is whole."""

    def step(states, actions):
        states = states + np.c_[actions, np.ones(len(actions))]
        return states, np.cos(3 * states[:, 0] + states[:, 1]), states[:, 1] == 8

    model, state, earned, expected = (
        BatchSimulator(step, np.zeros(2), LINE),
        np.zeros((1, 2)),
        0,
        [],
    )
    controller = Controller(model, algo, walkers=12, horizon=8)
    for time in range(8):
        action, ahead, total = controller.act(state[0]), state, earned
        for planned in controller.plan[: 8 - time]:
            ahead, reward, _ = step(ahead, planned[None])
            total = total + reward[0]
        expected.append(total)
        state, reward, _ = step(state, action[None])
        earned += reward[0]
    assert (np.diff(expected) > -1e-9).all() and expected[-1] > expected[0]


def test_with_no_reward_in_sight_fmc_leaves_where_it_has_been():
    def step(states, actions):
        states = np.clip(states + 2 * actions[:, None] - 1, 0, None)
        return states, -1.0, states[:, 0] == 20

    hall, settings = BatchSimulator(step, np.zeros(1, int), 2), {"walkers": 12, "horizon": 3}
    assert plan(hall, "fmc", max_episode_steps=40, **settings).finished
    assert plan(hall, "fmc", max_episode_steps=40, memory=False, **settings).score == -40


def test_a_stored_plan_resumes_with_the_papers_form_and_settings_choose_it():
    shutil.copytree(ROOT / "tests/data/interrupted/plan-fmc", "old")
    stopped = playout.load("old").actions.tolist()
    settings = {"walkers": 8, "horizon": 8, "max_episode_steps": 20}
    again = plan("CartPole-v1", "fmc", memory=False, smoothness=0, **settings)
    assert again.actions.tolist()[: len(stopped)] == stopped
    playout.resume("old", quiet=True)
    assert "memory = false" in Path("old/config.toml").read_text()


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("HalfCheetah", {"ctrl_cost_weight": 0.3, "frame_skip": 2, "max_episode_steps": 30}),
        ("Hopper", {"healthy_state_range": (-4, 4), "healthy_reward": 2}),
        ("Walker2d", {"terminate_when_unhealthy": False}),
        ("Swimmer", {"exclude_current_positions_from_observation": False}),
    ],
)
def test_runners_step_to_the_bit_as_gymnasium_does(name, kwargs):
    pytest.importorskip("mujoco")

    def make():
        return gym.make(f"{name}-v5", **kwargs)

    fast, slow, rng = gym_simulator(make), GymSimulator(make), np.random.default_rng(0)
    assert type(fast) is Locomotion
    ours, theirs = fast.reset(0), slow.reset(0)
    while not ours.ended[0] and theirs.states[0][1] < 60:
        action, count = np.float32(rng.uniform(-1, 1, (1, *fast.action_space.shape))), np.array([4])
        ours = fast.hold(ours.states, action, count, False).outcome
        theirs = slow.hold(theirs.states, action, count, False).outcome
        assert all(np.array_equal(a, b) for a, b in zip(ours[1:], theirs[1:], strict=True))


@pytest.mark.parametrize("algo", ["icem", "fmc"])
def test_whole_rollouts_give_the_plan_that_single_steps_do(algo):
    pytest.importorskip("mujoco")
    settings = {"max_episode_steps": 30, "walkers": 6, "horizon": 12, "dt_unit": 3}
    stepwise = plan("Hopper-v5", algo, end=lambda now: False, **settings)
    whole = plan("Hopper-v5", algo, **settings)
    assert (whole.actions == stepwise.actions).all() and whole.samples == stepwise.samples


def test_icem_on_mujoco_replays_in_plain_gymnasium():
    pytest.importorskip("mujoco")
    result = plan("Swimmer-v5", "icem", env_kwargs={"max_episode_steps": 5}, **SMALL)
    saved = json.loads(Path(result.run, "episode.json").read_text())
    assert plain_score(saved, np.float32) == result.score > 0


@pytest.mark.parametrize("algo", ["icem", "fmc", "shooting", "uct"])
def test_the_controller_holds_a_system_that_differs_from_its_model(algo, tmp_path):
    settings = {} if algo == "icem" else {"dt_mean": 1}
    controller, state = (
        Controller(line(), algo, walkers=24, horizon=2, **settings),
        np.full(1, -3.0),
    )
    for _ in range(15):
        state = state + 0.7 * controller.act(state) + 0.1
    assert abs(state[0]) < 0.5 and not list(tmp_path.iterdir())


def test_the_controller_balances_a_heavier_pole_and_repeats_itself_after_a_reset():
    controller, played = Controller("CartPole-v1", walkers=12, horizon=16), []
    for steps in (50, 10):
        real = gym.make("CartPole-v1")
        real.unwrapped.length = 0.7
        real.reset(seed=3)
        controller.reset()
        for _ in range(steps):
            played.append(controller.act(real.unwrapped.state))
            assert not real.step(played[-1])[2]
    assert played[:10] == played[50:] and 0 < controller.samples <= 10 * 12 * 16


def test_the_controller_plans_from_the_mujoco_state_that_it_is_given():
    pytest.importorskip("mujoco")
    real = gym.make("HalfCheetah-v5")
    real.reset(seed=5)
    for _ in range(9):
        observation = real.step(np.ones(6))[0]
    foreseen = []
    controller = Controller(
        "HalfCheetah-v5", walkers=1, horizon=1, reward=lambda now: foreseen.append(now) or 0
    )
    with pytest.raises(PlayoutError, match=r"shape \(18,\).*state_vector"):
        controller.act(observation)
    reward = real.step(controller.act(real.unwrapped.state_vector()))[1]
    assert foreseen[-1].rewards[0] == pytest.approx(reward, abs=1e-5)


def test_the_controller_with_masks_structured_states_and_set_state():
    costs = [[0, 1, 9, 9], [9, 0, 9, 1], [9, 9, 0, 9], [9, 9, 1, 0]]
    controller, order = Controller(ordering(costs), horizon=3), [0]
    for _ in range(3):
        order.append(controller.act((np.isin(range(4), order), order[-1])))
    assert order == [0, 1, 3, 2] and cheapest_order(costs) == 3
    action = Controller(homing(), **SMALL).act({"position": [-9, 9], "time": 28})
    assert action[0] > 0 > action[1]

    def set_state(env, state):
        env.s = state
        return env.action_mask(state)

    taxi = Controller("Taxi-v4", set_state=set_state, walkers=16, horizon=2)
    assert taxi.act(gym.make("Taxi-v4").unwrapped.encode(0, 0, 4, 0)) == 5  # It drops off.
    with pytest.raises(PlayoutError, match="must return it"):
        Controller("Taxi-v4", set_state=lambda env, state: None).act(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Controller(line(), "wave"), "cannot control"),
        (lambda: Controller("CartPole-v1", "icem"), "wave, fmc, shooting or uct"),
        (lambda: Controller(line(), samples=9), "walkers × horizon"),
        (lambda: Controller(line(), horizn=9), "horizon"),
        (lambda: Controller(line(), settle=2), "no effect on icem"),
        (lambda: Controller(line(), set_state=print), "Gymnasium model"),
        (lambda: Controller(Walk), "set_state=function"),
        (lambda: Controller(lambda: Walk("lock"), set_state=print), "cannot be copied"),
        (lambda: Controller(line()).act([1, 2]), "does not fit"),
        (lambda: Controller(line()).act([np.nan]), "NaN"),
        (lambda: Controller(homing()).act({"position": [0, 0]}), "does not fit"),
        (lambda: Controller("Pendulum-v1").act([1, 0, 0]), "observation often differs"),
    ],
)
def test_the_controller_refuses_bad_input(call, message):
    with pytest.raises(PlayoutError, match=message):
        call()


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 3), st.sampled_from([0, 2]))
def test_memory_keeps_to_legal_actions_and_to_the_budget(seed, walkers, unit, std):
    settings = {"walkers": walkers, "horizon": 6, "dt_unit": unit, "dt_std": std, "seed": seed}
    controller, order = Controller(ordering(np.ones((5, 5))), **settings), [0]
    for _ in range(4):
        order.append(controller.act((np.isin(range(5), order), order[-1])))
    assert sorted(order) == list(range(5)) and controller.samples <= 4 * walkers * 6


@pytest.mark.parametrize(
    ("env", "algo", "better"),
    [
        ("Pendulum-v1", "wave", "icem"),
        ("Pendulum-v1", "icem", None),
        ("MountainCar-v0", "wave", None),
        ("MountainCar-v0", "fmc", "wave"),
        ("MountainCarContinuous-v0", "wave", None),
        (line(gym.spaces.Discrete(1, start=1)), "wave", "fmc"),
        (Table(np.ones((30, 2))), "fmc", None),
    ],
)
def test_the_closing_message_names_a_planner_that_suits_better(env, algo, better):
    settings = {"samples": 400} if algo == "wave" else {"horizon": 4}
    result = plan(env, algo, walkers=4, max_episode_steps=20, **settings)
    message = describe(result, {})[1]
    assert result.better_algo == better and ("--algo" in message) == bool(better)
    assert better is None or f"--algo {better}" in message
