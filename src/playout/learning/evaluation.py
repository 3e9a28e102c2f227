"""Playing a stored policy in Gymnasium, for its returns and for a video."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View, mean_measures
from playout.envs.make import Env
from playout.errors import PlayoutError, warn
from playout.learning.drift import Drift
from playout.learning.source import completed
from playout.runs.folder import RunFolder
from playout.runs.results import Evaluation
from playout.runs.video import render_frame, stride, write_video

if TYPE_CHECKING:
    from playout.learning.policy import Policy

_USUAL_RATE = 30

Act = Callable[[View], np.ndarray]


def evaluate_policy(
    run: RunFolder,
    load: Callable[[], "Policy"],
    open_envs: Callable[[int], AbstractContextManager[GymBatch]],
    size: int,
    seeds: range,
    video: Path | None = None,
    epsilon: float = 0.0,
) -> Evaluation:
    """One episode for each seed, on `size` copies. The first is filmed.

    `epsilon` is the chance of a random action at each step.
    """
    # A random action must not depend on the episodes beside it.
    size = 1 if epsilon else min(size, len(seeds))
    with open_envs(size) as envs:
        policy = load()
        drift = Drift(policy.weights, envs.codec)

        def greedy(view: View) -> np.ndarray:
            drift.observe(view["observation"])
            return policy.act_encoded(view)

        def acting(seed: int) -> Act:
            return _epsilon_greedy(greedy, envs, epsilon, seed) if epsilon else greedy

        if video is not None:  # One that cannot draw is refused before the episodes.
            if type(envs) is not GymBatch:
                raise PlayoutError("--video films one gymnasium.Env. Give one with --env.")
            let_draw(envs.first)
            envs.first.reset(seed=seeds[0])
            render_frame(envs.first.render)
        turns = [range(seed, seed + 1) for seed in seeds] if epsilon else [seeds]
        played = [completed(envs.playing(acting(turn[0]), turn)) for turn in turns]
    if played[0].repeated:
        with open_envs(1) as envs:
            together, played = played[0], [completed(envs.playing(greedy, seeds))]
        if played[0].repeated and np.ptp(played[0].returns):  # A batch has a size of its own.
            warn(
                "The copies of the batched simulator repeat each other's episodes, whatever their "
                "seeds, so the mean is over few of them. Choose each episode by its seed."
            )
        elif not np.allclose(together.returns, played[0].returns, rtol=1e-3):
            warn(
                "The copies of the environment repeat each other's episodes, whatever their seeds. "
                "So these were played in turn on one copy, as with --envs 1."
            )
    if video is not None:
        with open_envs(1) as envs:
            let_draw(envs.first)
            every, rate = stride(video, int(played[0].lengths[0]), frame_rate(envs.first))
            write_video(video, _pictures(envs, acting(seeds[0]), seeds[:1], every), rate)
    drift.warn()
    returns, lengths = (np.concatenate([part[i] for part in played]) for i in range(2))
    info = mean_measures(info for part in played for info in part.infos)
    return dataclasses.replace(Evaluation.of(run.path, returns, lengths, seeds.start), info=info)


def _epsilon_greedy(greedy: Act, envs: GymBatch, epsilon: float, seed: int) -> Act:
    rng, actions = np.random.default_rng([seed, 1]), envs.actions

    def act(view: View) -> np.ndarray:
        best = greedy(view)  # A policy with a memory has to see every step.
        if rng.random() >= epsilon:
            return best
        # A VectorEnv has all of its copies here, of which only the first counts.
        drawn = actions.random(rng, view["mask"][0] if "mask" in view else None)
        return np.concatenate([drawn, best[1:]])

    return act


def let_draw(env: Env) -> None:
    """Gymnasium's own environments read their mode each time that they draw."""
    core = getattr(env, "unwrapped", env)
    if getattr(core, "render_mode", None) != "rgb_array":
        core.render_mode = "rgb_array"


def frame_rate(env: Env) -> float:
    core = getattr(env, "unwrapped", env)
    skip = getattr(env, "skip", None) or getattr(core, "_frameskip", None)
    if hasattr(core, "ale") and isinstance(skip, int):
        return 60 / skip
    return getattr(env, "metadata", {}).get("render_fps") or _USUAL_RATE


def _pictures(envs: GymBatch, act: Act, seeds: range, every: int) -> Iterator[np.ndarray]:
    for step, _ in enumerate(envs.playing(act, seeds)):
        if step % every == 0:
            yield render_frame(envs.first.render)
    yield render_frame(envs.first.render)
