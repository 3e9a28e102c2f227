"""Playing actions from an episode's start, as a judge would."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from playout.planning.holding import holder


class Frame(NamedTuple):
    """The start, or one step. Call its functions before the next step, or not at all."""

    observe: Callable[[], np.ndarray]
    reward: float
    ended: bool
    draw: Callable[[], Any]


class Replayed(NamedTuple):
    score: float
    steps: int
    ended: bool


def replay(
    simulator: Any, seed: int, actions: Iterable[Any], drawn: bool = False
) -> Iterator[Frame]:
    """The start and then each step, until the actions or the episode end.

    Gymnasium's adapter plays them in a new, plain environment, which uses no snapshot.
    """
    play = getattr(simulator, "plain_frames", functools.partial(_stepped, simulator))
    for frame in play(seed, actions, drawn):
        yield frame
        if frame.ended:
            return


def judge(simulator: Any, seed: int, actions: Iterable[Any]) -> Replayed:
    score, steps, ended = 0.0, -1, False
    for frame in replay(simulator, seed, actions):
        score, steps, ended = score + frame.reward, steps + 1, frame.ended
    return Replayed(score, steps, ended)


def _stepped(simulator: Any, seed: int, actions: Iterable[Any], _drawn: bool) -> Iterator[Frame]:
    holding, once = holder(simulator), np.ones(1, np.int64)

    def frame() -> Frame:
        ended = bool((now.terminated | now.truncated)[0])
        return Frame(
            lambda: now.observations[0],
            now.rewards.item(),
            ended,
            lambda: simulator.render(now.states),
        )

    now = holding.reset(seed)
    yield frame()
    for action in actions:
        now = holding.hold(now.states, action[None], once, False).outcome
        yield frame()
