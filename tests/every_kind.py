"""A small run of every kind. As a script, it resumes one and kills itself at the first event."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from lessons import brake

import playout
from playout.problems import qec
from playout.problems.toric import kind as toric

_LOOP = {"steps": 1200, "envs": 2, "warmup": 32, "learn_every": 16, "updates": 1, "batch_size": 8}
_EVALUATION = {"eval_every": 100, "eval_episodes": 2, "confirm_episodes": 2}
_TRAIN = partial(playout.train, "CartPole-v1", hidden=[4], **_LOOP, **_EVALUATION)
_SPOT = {"oop": "TT+,AK,76s", "ip": "KQ,99-77", "pot": 10, "stack": 20}


class Case(NamedTuple):
    make: Callable
    answer: Callable  # From what `load` gives, to something that can be compared.
    more: dict  # A larger budget.
    code: dict = {}  # What a resume needs again.  # noqa: RUF012
    exact: bool = True  # A run that is stopped ends as an unbroken one.


def _fold(**options):
    Path("chains.txt").write_text("".join(f">{n}\nHPHPPHHPHPPH{'HPP' * n}\n" for n in range(9)))
    return playout.fold("chains.txt", steps=2000, workers=1, **options)


def _fit(**options):
    stim = pytest.importorskip("stim")
    model = stim.DetectorErrorModel("error(.1) D0 L0\nerror(.1) D0 D1\nerror(.1) D1")
    errors = np.random.default_rng(0).random((3, 500)) < [[0.05], [0.3], [0.3]]
    np.savetxt("shots.01", (errors.T @ [[1, 0, 1], [1, 1, 0], [0, 1, 0]]) % 2, "%d", "")
    return qec.train("shots.01", model, steps=10, **options)


def _values(policy):
    return policy.q_values([0, 0, 0.05, 0.1]).tolist()


CASES = {
    "train": Case(_TRAIN, _values, {"steps": 1400}),
    "seeds": Case(partial(_TRAIN, seeds=2, workers=1), _values, {"steps": 1400}, {"workers": 1}),
    "coach": Case(
        partial(
            playout.coach, "Pendulum-v1", brake, max_episode_steps=20, steps=1200, **_EVALUATION
        ),
        lambda policy: policy.act([1, 0, 0.5]).tolist(),
        {"steps": 1400},
        {"teacher": brake},
    ),
    "plan": Case(
        partial(playout.plan, "CartPole-v1", walkers=4, samples=300, episodes=9),
        lambda plan: len(plan.actions) == plan.score > 0,  # CartPole pays 1 a step.
        {"samples": 400},
        exact=False,
    ),
    "solve": Case(
        partial(playout.solve, "kuhn", iterations=200, eval_every=10),
        lambda policy: policy.hand("Q", moves="bet"),
        {"iterations": 300},
    ),
    "postflop": Case(
        partial(playout.postflop, "Ks8h5d2c", **_SPOT, stop_at=0, iterations=100, eval_every=5),
        lambda spot: spot.node("check").strategy,
        {"iterations": 120},
    ),
    "toric": Case(
        partial(toric.train, distance=3, depth=1, width=4, **_LOOP, **_EVALUATION),
        lambda decoder: np.hstack(decoder.correct(np.isin([range(18)], [0, 4]))).tolist(),
        {"steps": 1400},
    ),
    "qec": Case(_fit, lambda decoder: str(decoder.model), {"steps": 12}),
    "fold": Case(
        _fold, lambda folds: [fold.energy for fold in folds], {"steps": 4000}, exact=False
    ),
}

if __name__ == "__main__":
    kill = [lambda _: os.kill(os.getpid(), signal.SIGKILL)]
    playout.resume("run", callbacks=kill, quiet=True, **CASES[sys.argv[1]].code)
