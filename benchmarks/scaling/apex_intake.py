"""How many transitions the learner takes in with updates off, and what each costs it."""

import functools
import pickle
import time
from typing import Any

import numpy as np

from benchmarks.common import parser, table
from playout.envs.contract import Step, View
from playout.learning.algorithms.dqn import DQNAlgorithm, DQNTrainConfig
from playout.learning.apex import open_source
from playout.learning.apex_actor import Recipe
from playout.learning.source import actors_pool
from playout.nets.threads import allow_process_settings, fit_threads
from playout.replay.blocks import Recorder
from playout.runs.budget import ScheduleState

ENVS = 64


class Noise:
    """Observations that cost nothing to make, so that the learner is what is measured."""

    size = ENVS

    def __init__(self, width: int) -> None:
        view = {"observation": np.random.default_rng(0).random((ENVS, width), np.float32)}
        never = np.zeros(ENVS, bool)
        self._step = Step(view, np.ones(ENVS), never, never, None)

    def reset(self, seed: int) -> View:
        return self._step.view

    def step(self, actions: np.ndarray) -> Step:
        return self._step

    def set_progress(self, fraction: float) -> None:
        pass


def bytes_per_transition(config: DQNTrainConfig, width: int) -> float:
    envs, block = Noise(width), None
    recorder, actions = Recorder(envs.reset(0), config.n_step, 0.99), np.zeros(ENVS, np.int32)
    for _ in range(4):
        for _ in range(config.block_steps // ENVS):
            recorder.record(actions, *envs.step(actions))
        block = recorder.take()
    return len(pickle.dumps(block)) / config.block_steps + 4  # and its priority


def measure(width: int, block: int, ray: str | None, seconds: float) -> list[Any]:
    config = DQNTrainConfig(
        actors=2, envs=ENVS, block_steps=block, prioritized=True, warmup=10**12, hidden=(16,),
        buffer=10**8 // (4 * width + 16),
    )  # fmt: skip
    algorithm = DQNAlgorithm()
    spec: dict[str, Any] = {
        "observation": {"type": "Box", "shape": [width], "dtype": "float32"},
        "action": {"type": "Discrete", "n": 4, "start": 0},
        "network": {"hidden": [16], "layer_norm": True} | algorithm.describe_network(config),
    }
    recipe = Recipe(
        functools.partial(algorithm.agent, config, spec, None), functools.partial(Noise, width)
    )
    scaled = np.ones(width, bool)
    with (
        actors_pool(ray, config.actors) as pool,
        open_source(recipe.agent(), recipe.envs(), recipe, config, pool, print, scaled) as source,
    ):
        events = source.events(lambda: ScheduleState(source.steps, 0.0, 0.0))
        while source.steps < 50 * block:
            next(events)
        steps, wall, cpu = source.steps, time.perf_counter(), time.process_time()
        while time.perf_counter() < wall + seconds:
            next(events)
        steps = source.steps - steps
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    sent = bytes_per_transition(config, width)
    return [width, block, f"{steps / wall:,.0f}", f"{cpu / steps * 1e6:.2f}", f"{sent:,.0f}"]


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--ray", help="the address of a running cluster, for the actors")
    flags.add_argument("--seconds", type=float, default=4)
    args = flags.parse_args()
    allow_process_settings()
    fit_threads(0)
    cases = [(8, 128), (8, 1024), (8, 4096), (1000, 1024)]
    rows = [measure(width, block, args.ray, args.seconds) for width, block in cases]
    header = ["Floats observed", "Block", "Transitions a second", "Learner µs each", "Bytes each"]
    table(header, rows)


if __name__ == "__main__":
    main()
