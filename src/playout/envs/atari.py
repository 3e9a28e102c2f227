"""Atari from pixels, prepared as in Mnih et al. (2015)."""

import functools

import gymnasium as gym
import numpy as np

from playout.envs.images import GREY, area_matrix
from playout.envs.make import Env, Info
from playout.envs.snapshots import atari_core
from playout.kernels import kernel

SIDE = 84
_DEFAULT_SKIP = 4


class AtariPixels(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    """A game that shows 84×84 grey bytes, the maximum of the last two frames of each step.

    A step lasts `skip` frames, or with None the game's own frame skip if it has one, and else 4.
    A game starts with 1 to `noops` idle frames, so that starts vary. It is played to its
    end, over all lives, and its rewards are not clipped. But it is cut off once `patience` frames
    have passed with no reward and no life lost, as when a policy never serves the ball.
    """

    def __init__(self, env: Env, skip: int | None, noops: int, patience: int = 0) -> None:
        super().__init__(env)
        game = atari_core(env)
        own = game._frameskip
        self.skip: int = skip or (own if isinstance(own, int) and own > 1 else _DEFAULT_SKIP)
        self.noops, self.patience = noops, patience
        self._idle = self._lives = 0
        self.life_lost = False  # In the latest step.
        self.observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self._ale, self._actions = game.ale, game._action_set
        self._screens = np.zeros((2, *game.ale.getScreenDims()), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[np.ndarray, Info]:
        _, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(1, self.noops + 1) if self.noops else 0):
            self._ale.act(0)
        self._idle, self._lives = 0, self._ale.lives()
        self._ale.getScreenGrayscale(self._screens[0])
        return _small(self._screens[:1]), info

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, Info]:
        ale, move, reward, taken = self._ale, self._actions[action], 0, 0
        for left in reversed(range(self.skip)):
            reward += ale.act(move)
            over = ale.game_over()
            if left < 2 or over:  # Sprites flicker, so one frame may not show them all.
                ale.getScreenGrayscale(self._screens[taken])
                taken += 1
            if over:
                break
        before, self._lives = self._lives, ale.lives()
        self._idle = 0 if reward or self._lives != before else self._idle + self.skip
        self.life_lost = self._lives < before
        ended = ale.game_over(with_truncation=False)
        cut_off = ale.game_truncated() or 0 < self.patience <= self._idle
        return _small(self._screens[:taken]), float(reward), ended, cut_off, {}


def from_screen(screen: np.ndarray) -> np.ndarray:
    """What `AtariPixels` shows for one whole screen, in colour or grey."""
    grey = np.rint(screen @ GREY) if screen.ndim == 3 else screen
    return _small(grey.astype(np.uint8)[None])


def _small(screens: np.ndarray) -> np.ndarray:
    return _shrink(screens, *_taps(screens.shape[1]), *_taps(screens.shape[2]))


@functools.cache
def _taps(source: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the source pixels under each target pixel, and their weights."""
    matrix = area_matrix(source, SIDE)
    count = int(np.count_nonzero(matrix, axis=1).max())
    index = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    return index.astype(np.uint32), np.take_along_axis(matrix, index, axis=1)


@kernel(fastmath=True)
def _shrink(
    screens: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    small = np.empty((len(rows), len(columns)), np.uint8)
    line = np.empty(screens.shape[2], np.float32)
    for i in range(len(rows)):
        line[:] = 0
        for tap in range(rows.shape[1]):
            first, last = screens[0, rows[i, tap]], screens[-1, rows[i, tap]]
            for x in range(len(line)):
                line[x] += row_weights[i, tap] * np.float32(max(first[x], last[x]))
        for j in range(len(columns)):
            total = np.float32(0.5)
            for tap in range(columns.shape[1]):
                total += column_weights[j, tap] * line[columns[j, tap]]
            small[i, j] = np.uint8(total)
    return small
