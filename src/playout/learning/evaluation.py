"""Playing a stored policy in Gymnasium, for its returns and for a video."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playout.envs.adapter import GymBatch
from playout.envs.contract import View
from playout.learning.source import completed
from playout.runs.folder import RunFolder
from playout.runs.results import Evaluation
from playout.runs.video import render_frame, stride, write_video

if TYPE_CHECKING:
    from playout.learning.policy import Policy

_USUAL_RATE = 30


def evaluate_policy(
    run: RunFolder,
    policy: "Policy",
    envs: GymBatch,
    seeds: range,
    video: Path | None = None,
    epsilon: float = 0.0,
) -> Evaluation:
    """One episode for each seed, of which the first is filmed.

    `epsilon` is the chance of a random action at each step.
    """

    def acting(seed: int) -> Callable[[View], np.ndarray]:
        return _wavering(policy, envs, epsilon, seed) if epsilon else policy.act_batch

    # A random action must not depend on the episodes beside it. Nor may the filmed one's rounding.
    alone = seeds if epsilon else seeds[: video is not None]
    with contextlib.closing(envs.copies(1)) if alone else contextlib.nullcontext(envs) as one:
        if video is not None:
            _let_draw(one.first)
            one.start([seeds[0]])
            render_frame(one.first.render)
        played = [completed(one.playing(acting(seed), range(seed, seed + 1))) for seed in alone]
        if rest := seeds[len(alone) :]:
            played.append(completed(envs.playing(policy.act_batch, rest)))
        returns, lengths = map(np.concatenate, zip(*played, strict=True))
        if video is not None:
            every, rate = stride(video, int(lengths[0]), _rate(one.first))
            write_video(video, _pictures(one, acting(seeds[0]), seeds[:1], every), rate)
    return Evaluation.of(run.path, returns, lengths, seeds.start)


def _wavering(
    policy: "Policy", envs: GymBatch, epsilon: float, seed: int
) -> Callable[[View], np.ndarray]:
    rng, actions = np.random.default_rng([seed, 1]), envs.actions

    def act(view: View) -> np.ndarray:
        if rng.random() >= epsilon:
            return policy.act_batch(view)
        if actions.continuous:
            return rng.uniform(-1, 1, (1, actions.size)).astype(np.float32)
        return rng.choice(np.flatnonzero(view.get("mask", np.ones(actions.size))), 1)

    return act


def _let_draw(env: Any) -> None:
    """Gymnasium's own environments read their mode each time that they draw."""
    if env.unwrapped.render_mode != "rgb_array":
        env.unwrapped.render_mode = "rgb_array"


def _rate(env: Any) -> float:
    skip = getattr(env, "skip", None) or getattr(env.unwrapped, "_frameskip", None)
    if hasattr(env.unwrapped, "ale") and isinstance(skip, int):
        return 60 / skip
    return env.metadata.get("render_fps") or _USUAL_RATE


def _pictures(
    envs: GymBatch, act: Callable[[View], np.ndarray], seeds: range, every: int
) -> Iterator[Any]:
    for step, _ in enumerate(envs.playing(act, seeds)):
        if step % every == 0:
            yield render_frame(envs.first.render)
    yield render_frame(envs.first.render)
