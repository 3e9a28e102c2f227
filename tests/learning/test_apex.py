"""The learner's side of Ape-X, with actors that run in this process when they are asked."""

import contextlib
import pickle
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
from probes import Counter, Forbidden

from playout import WorkerError
from playout.envs.adapter import GymBatch
from playout.learning.algorithms.dqn import DQNAlgorithm, DQNTrainConfig
from playout.learning.apex import ApeX
from playout.learning.apex_actor import ApeXActor, Recipe, actor_epsilons
from playout.learning.source import completed
from playout.learning.train.environments import spec_of, traits_of
from playout.replay.blocks import transitions
from playout.runs.budget import ScheduleState

pytestmark = pytest.mark.unoptimized


class InlinePool:
    """Each of its workers fails at its call number `fail_at`, after doing the work."""

    def __init__(self, fail_at=None):
        self.fail_at, self.calls = fail_at, []

    def publish(self, value):
        return SimpleNamespace(fetch=lambda: value)

    def start(self, parcel):
        actor, mine = pickle.loads(pickle.loads(parcel)[1])(), []

        def call(method, *arguments):
            future, result = Future(), getattr(actor, method)(*arguments)
            mine.append(method)
            self.calls.append((method, arguments))
            if self.fail_at and len(mine) >= self.fail_at:
                future.set_exception(WorkerError("broken"))
            else:
                future.set_result(result)
            return future

        return SimpleNamespace(call=call, kill=lambda: None)


def parts(env, **settings):
    config = DQNTrainConfig(
        **{"actors": 2, "envs": 2, "hidden": [8], "prioritized": True} | settings
    )
    envs = GymBatch(env, 1)
    traits = traits_of(envs, demos=False, own_network=False)
    spec = spec_of(envs, config, traits, DQNAlgorithm().describe_network(config))

    def batch():
        return GymBatch(env, config.envs)

    recipe = Recipe(lambda: DQNAlgorithm().agent(config, spec, None), batch, batch)
    return config, recipe, ApeX(recipe.agent(), envs.reset(0), config)


@contextlib.contextmanager
def apex(pool, **settings):
    _, recipe, source = parts(Counter, **{"max_restarts": 99} | settings)
    with source.start_actors(pool, recipe, lambda text: None):
        yield source, source.events(lambda: ScheduleState(source.steps, 0.0, 0.0))


def test_the_ladder():
    assert actor_epsilons(DQNTrainConfig(actors=8, envs=1), 3) == pytest.approx([0.4**4])
    assert actor_epsilons(DQNTrainConfig(actors=2, envs=4), 1) == pytest.approx(
        0.4 ** np.array([5, 6, 7, 8])
    )
    assert actor_epsilons(DQNTrainConfig(actors=1, envs=1), 0) == [0.4]
    given = DQNTrainConfig(actors=2, envs=2, actor_epsilons=[0.1, 0.2, 0.3, 0.4])
    assert actor_epsilons(given, 1).tolist() == [0.3, 0.4]
    assert actor_epsilons(
        DQNTrainConfig(actors=2, envs=2, actor_epsilons=[0.5, 0]), 0
    ).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("settings", "steps", "epsilons"),
    [({}, 0, [1, 1]), ({"decay_to_ladder": False}, 1000, [0, 0.5]), ({}, 1000, [0.5, 0.75])],
)
def test_each_environment_explores_at_its_own_rate(settings, steps, epsilons):
    config, recipe, source = parts(Counter, actors=1, actor_epsilons=[0, 0.5], **settings)
    weights = {name: np.zeros_like(w) for name, w in source.weights.items()}  # Greedy is 0.
    ticket = InlinePool().publish((0, weights | {"scaling/reward": np.float32(1)}))
    actor = ApeXActor(recipe, config)
    actor.begin(0, [0], ticket)
    blocks = [actor.collect(ticket, ScheduleState(steps, 0.1, 0.1), 400).block for _ in range(10)]
    shares = np.hstack([block.action.reshape(2, -1) for block in blocks]).mean(axis=1)
    np.testing.assert_allclose(2 * shares, epsilons, atol=0.07)


def test_first_priorities_are_the_learners_td_errors():
    config, recipe, source = parts(Forbidden, n_step=1, block_steps=16)
    weights = source.weights | {"scaling/reward": np.float32(50)}
    ticket, actor = InlinePool().publish((7, weights)), ApeXActor(recipe, config)
    actor.begin(0, [0], ticket)
    delivery = actor.collect(ticket, ScheduleState(0, 0, 0), 40)
    batch = transitions(delivery.block, np.arange(40))
    q = recipe.agent().q.values(weights, np.uint8([[0], [1]]))
    first = batch["observation"][:, 0] == 0
    future = np.where(first, config.gamma * q[1, :2].max(), 0)  # Action 2 is illegal there.
    expected = (batch["return"] + future - q[batch["observation"][:, 0], batch["action"]]) / 50
    np.testing.assert_allclose(delivery.errors, expected, atol=1e-5)
    assert delivery.version == 7


@pytest.mark.parametrize("share", [1.0, 0.25])
def test_queues_and_the_replay_ratio_are_bounded(share):
    pool = InlinePool()
    with apex(pool, steps=4000, warmup=0, updates=2, min_update_share=share) as (source, events):
        while source.steps < 4000:
            next(events)
            ordered = sum(call[1][2] for call in pool.calls if call[0] == "collect")
            assert ordered - source.steps <= 2 * 2 * 128
            bursts = source.learner.updates / 2
            assert share * ((source.steps - 128) // 64) <= bursts <= source.steps / 64
    assert source.steps == ordered == 4000
    assert bursts <= share * 4000 / 64 + 1, "actors this fast leave only the least share"


def test_slow_failures_are_not_forgiven_without_work_between_them(monkeypatch):
    monkeypatch.setattr("playout.workers.supervised._EXPIRY_SECONDS", 0.0)
    hopeless = apex(InlinePool(fail_at=1), max_restarts=3)
    with hopeless as (_, events), pytest.raises(WorkerError, match="failed 4 times"):
        list(events)
    with apex(InlinePool(fail_at=7), max_restarts=1, warmup=10**6) as (source, events):
        while source.steps < 5000:
            metrics = next(events).metrics
    assert metrics["restarts"] > 4


def test_replacements_get_new_seeds_and_no_step_is_stored_twice():
    pool = InlinePool(fail_at=6)
    with apex(pool, steps=3000, warmup=500, block_steps=64) as (source, events):
        restarts = 0
        while source.steps < 3000:
            restarts = (next(events).metrics or {}).get("restarts", restarts)
        begun = [arguments for method, arguments in pool.calls if method == "begin"]
    assert restarts > 5 and len({tuple(seed) for _, seed, _ in begun}) == len(begun)
    assert begun[-1][2].fetch()[0] > 0, "a replacement starts from trained weights"
    replay = source.learner.replay
    batch, ids = replay.sample(np.random.default_rng(0), (50_000,))
    assert len(np.unique(batch["observation"], axis=0)) == len(np.unique(ids)) > 2000
    assert (batch["observation"][:, 0] == batch["next_observation"][:, 0]).all()


def test_shared_evaluation_equals_local_evaluation_even_through_failures():
    with apex(InlinePool(fail_at=3), actors=3) as (source, _):
        expected = completed(
            GymBatch(Counter, 1).playing(lambda view: np.zeros(1, int), range(10, 20))
        )
        for _ in range(3):
            played = completed(source.score(source.weights, range(10, 20)))
            np.testing.assert_array_equal(played[:2], expected[:2])
