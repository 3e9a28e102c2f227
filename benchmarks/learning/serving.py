"""CPU microseconds for `act` on one vector, and for each row of `act_batch` on 1,000."""

import tempfile
import time
import timeit
from collections.abc import Callable

import gymnasium as gym
import numpy as np

import playout
from benchmarks.common import table

CASES = [
    ("CartPole-v1", "dqn"),
    ("LunarLander-v3", "qrdqn"),
    ("Pendulum-v1", "sac"),
    ("Hopper-v5", "td3"),
]


def microseconds(call: Callable[[], object], number: int) -> float:
    """The least of seven rounds, after one that compiles. It counts the time of all threads."""
    return min(timeit.Timer(call, timer=time.process_time).repeat(8, number)[1:]) / number * 1e6


def measure(env: str, algo: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        policy = playout.load(
            playout.train(env, algo, steps=64, eval=False, out=folder, quiet=True)
        )
    one = gym.make(env).reset(seed=0)[0]
    many = one + np.random.default_rng(0).standard_normal((1000, len(one)), np.float32)
    single = microseconds(lambda: policy.act(one), 2000)
    batch = microseconds(lambda: policy.act_batch(many), 50) / len(many)
    return [env, algo, policy.spec["network"]["hidden"], f"{single:.1f}", f"{batch:.2f}"]


if __name__ == "__main__":
    table(["Environment", "Algorithm", "Layers", "act", "act_batch"], [measure(*c) for c in CASES])
