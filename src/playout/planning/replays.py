"""Replaying actions from an episode's start, to score or film them."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.planning.action_repeat import as_action_repeat
from playout.planning.contract import Simulator, States
from playout.runs.episodes import Episode
from playout.runs.video import render_frame, stride, write_video


class Frame(NamedTuple):
    """The start, or one step. Call its functions before the next step, or not at all."""

    observe: Callable[[], np.ndarray]
    reward: float
    ended: bool
    draw: Callable[[], object]


class Replayed(NamedTuple):
    score: float
    steps: int
    ended: bool
    rewards: np.ndarray  # Of each step.


def replay(
    simulator: Simulator, seed: int, actions: np.ndarray, drawn: bool = False
) -> Iterator[Frame]:
    """The start and then each step, until the actions or the episode end.

    Gymnasium's adapter plays them in a new, plain environment, which uses no snapshot.
    """
    play = getattr(simulator, "plain_frames", functools.partial(_stepped, simulator))
    for frame in play(seed, actions, drawn):
        yield frame
        if frame.ended:
            return


def replay_score(simulator: Simulator, seed: int, actions: np.ndarray) -> Replayed:
    score, steps, ended, rewards = 0.0, -1, False, np.zeros(len(actions) + 1)
    for frame in replay(simulator, seed, actions):
        score, steps, ended = score + frame.reward, steps + 1, frame.ended
        rewards[steps] = frame.reward
    return Replayed(score, steps, ended, rewards[1 : steps + 1])


def render(simulator: Simulator, states: States) -> object:
    """The picture of a batch of one state, from a simulator that has passed `check_drawing`."""
    return getattr(simulator, "render")(states)  # noqa: B009


def check_drawing(simulator: Simulator, seed: int) -> None:
    if not hasattr(simulator, "render"):
        raise PlayoutError("The simulator has no render. Leave out --video and --window.")
    render_frame(lambda: render(simulator, as_action_repeat(simulator).reset(seed).states))


def film(simulator: Simulator, episode: Episode, path: Path) -> None:
    rate = getattr(simulator, "frames_per_second", lambda: 30)()
    every, rate = stride(path, len(episode.actions), rate)
    frames = replay(simulator, episode.seed, episode.actions, drawn=True)
    skipped = len(episode.actions) % every  # So that the last frame is shown.
    write_video(path, (f.draw() for f in itertools.islice(frames, skipped, None, every)), rate)


def _stepped(simulator: Simulator, seed: int, actions: np.ndarray, _drawn: bool) -> Iterator[Frame]:
    stepper, once = as_action_repeat(simulator), np.ones(1, np.int64)

    def frame() -> Frame:
        draw = functools.partial(render, simulator, now.states)
        return Frame(lambda: now.observations[0], now.rewards.item(), bool(now.ended[0]), draw)

    now = stepper.reset(seed)
    yield frame()
    for action in actions:
        now = stepper.hold(now.states, action[None], once, False).outcome
        yield frame()
