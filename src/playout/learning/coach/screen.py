"""Drawing the keyboard teacher's window."""

import functools
import time
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.spaces import Spec
from playout.learning.coach.config import KeyboardConfig
from playout.learning.coach.keys import KeyMap
from playout.learning.coach.teachers import StepInfo

if TYPE_CHECKING:
    from pygame import Font, Surface

SIZE = (920, 560)
STAGE = (16, 48, 600, 460)
_PANEL, _PANEL_WIDTH, _THUMBNAIL = 632, 272, 130
_MAX_ROWS = 8
_FRESH_SECONDS = 0.3

_BACKGROUND, _INSET = (24, 26, 32), (44, 48, 58)
_TEXT, _FAINT = (232, 234, 240), (150, 156, 170)
ACTION, FRESH = (90, 170, 255), (255, 190, 60)

Colour = tuple[int, int, int]


class Screen:
    """The environment on the left, and on the right the policy's input, action and feedback."""

    def __init__(
        self, pygame: ModuleType, space: Spec, keys: KeyMap, config: KeyboardConfig, title: str
    ) -> None:
        self._pygame, self._codec, self._keys, self._title = pygame, ActionCodec(space), keys, title
        self._rows = np.flatnonzero(np.any(list(keys.values()), axis=0))[:_MAX_ROWS].tolist()
        self._help = (
            f"Hold a key to correct the action.     {config.pause_key}: pause     "
            f"{config.end_key}: end the episode     escape: save and close"
        )
        self._last = np.zeros(self._codec.size)
        self._last_step, self._last_time = 0, 0.0

    def note(self, signs: np.ndarray, steps: int) -> None:
        if signs.any():
            self._last, self._last_step, self._last_time = signs, steps, time.monotonic()

    def draw(self, step: StepInfo, picture: np.ndarray | None, paused: bool) -> None:
        self._surface.fill(_BACKGROUND)
        counts = f"step {step.steps:,}     episode {step.episodes + 1:,}"
        self._write(f"{counts}     {step.corrections:,} corrections", 16, 16)
        self._write(self._help, 16, 526, _FAINT)
        pictures = step.pictures() if step.pictures else None
        if picture is None and pictures is not None:
            picture = _grey(pictures[0])
        self._surface.fill(_INSET, STAGE)
        if picture is None:
            self._numbers(step.observation)
        else:
            self._fit(picture, STAGE)
        top = STAGE[1] if pictures is None else self._thumbnails(pictures, step.frozen)
        self._actions(step.action, top)
        if paused:
            self._banner("Paused. Keys correct this very state.")
        elif step.driving:
            self._banner("Recording frames: you drive.")
        self._pygame.display.flip()

    def announce(self, text: str) -> None:
        self._banner(text)
        self._pygame.display.flip()

    @functools.cached_property
    def _surface(self) -> "Surface":
        """The window, which opens when it is first drawn on."""
        self._pygame.display.set_caption(self._title)
        return self._pygame.display.set_mode(SIZE)

    @functools.cached_property
    def _font(self) -> "Font":
        self._pygame.font.init()
        return self._pygame.font.Font(None, 21)

    def _thumbnails(self, pictures: tuple[np.ndarray, np.ndarray], frozen: bool) -> int:
        """Draws both pictures, and gives the height at which the next section starts."""
        lefts = _PANEL, _PANEL + _PANEL_WIDTH - _THUMBNAIL
        for left, picture, name in zip(lefts, pictures, ("Input", "Reconstruction"), strict=True):
            self._fit(_grey(picture), (left, STAGE[1], _THUMBNAIL, _THUMBNAIL))
            self._write(name, left, STAGE[1] + _THUMBNAIL + 5, _FAINT)
        state = "frozen" if frozen else "learning"
        self._write(f"The encoder is {state}", _PANEL, STAGE[1] + _THUMBNAIL + 24, _FAINT)
        return STAGE[1] + _THUMBNAIL + 58

    def _actions(self, action: np.ndarray, top: int) -> None:
        """A bar for each dimension, between the keys that push it, under the last correction."""
        fresh = time.monotonic() - self._last_time < _FRESH_SECONDS
        colour = FRESH if fresh else _FAINT
        told = f"Last correction at step {self._last_step:,}"
        self._write(told if self._last.any() else "No correction yet", _PANEL, top, colour)
        values = np.ravel(self._codec.decode(action[None])[0])
        pitch = min(56, (STAGE[1] + STAGE[3] - top - 28) // len(self._rows))
        height, middle = min(16, pitch - 20), _PANEL + _PANEL_WIDTH // 2
        for place, dimension in enumerate(self._rows):
            y = top + 28 + place * pitch
            less, more = self._keys_for(dimension, -1), self._keys_for(dimension, 1)
            between = middle + (self._font.size(less)[0] - self._font.size(more)[0]) // 2
            self._write(less, _PANEL, y, _FAINT)
            self._write(f"{values[dimension]:+.2f}", between, y, align=0.5)
            self._write(more, _PANEL + _PANEL_WIDTH, y, _FAINT, align=1)
            y += 17
            x = middle + float(action[dimension]) * (_PANEL_WIDTH / 2 - 20)
            self._surface.fill(_INSET, (_PANEL, y, _PANEL_WIDTH, height))
            self._surface.fill(ACTION, (x - 3, y, 6, height))
            if sign := float(self._last[dimension]):
                near, tip = x + 6 * sign, (x + 19 * sign, y + height / 2)
                arrow = [(near, y), (near, y + height - 1), tip]
                self._pygame.draw.polygon(self._surface, colour, arrow)

    def _keys_for(self, dimension: int, sign: int) -> str:
        names = ", ".join(name for name, signs in self._keys.items() if signs[dimension] == sign)
        return names if len(names) <= 17 else names[:15] + "..."

    def _numbers(self, observation: object) -> None:
        with np.printoptions(precision=3, suppress=True, linewidth=60, threshold=100):
            lines = [
                "The environment draws no picture. It shows:",
                "",
                *str(observation).split("\n"),
            ]
        for place, line in enumerate(lines[:19]):
            self._write(line[:72], STAGE[0] + 16, STAGE[1] + 16 + 22 * place)

    def _banner(self, text: str) -> None:
        self._surface.fill(_BACKGROUND, (_PANEL - 220, 8, 220 + _PANEL_WIDTH, 32))
        self._write(text, _PANEL + _PANEL_WIDTH, 16, FRESH, align=1)

    def _fit(self, picture: np.ndarray, box: tuple[int, int, int, int]) -> None:
        pygame, (height, width) = self._pygame, picture.shape[:2]
        image = pygame.image.frombuffer(picture.tobytes(), (width, height), "RGB")
        place = image.get_rect().fit(box)
        self._surface.blit(pygame.transform.scale(image, place.size), place)

    def _write(self, text: str, x: int, y: int, colour: Colour = _TEXT, align: float = 0) -> None:
        image = self._font.render(text, True, colour)
        self._surface.blit(image, (x - align * image.get_width(), y))


def _grey(pictures: np.ndarray) -> np.ndarray:
    """The newest plane of `[1, side, side, planes]`, as RGB bytes."""
    return np.repeat((255 * np.clip(pictures[0, :, :, -1:], 0, 1)).astype(np.uint8), 3, axis=2)
