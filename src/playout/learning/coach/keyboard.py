"""The keyboard teacher: a person at a window."""

import os
import time
from types import ModuleType

import numpy as np

from playout.envs.make import Env
from playout.envs.spaces import Spec
from playout.errors import PlayoutError, require
from playout.learning.coach.config import KeyboardConfig
from playout.learning.coach.keys import key_codes, key_map
from playout.learning.coach.screen import Screen
from playout.learning.coach.shapes import rest_action
from playout.learning.coach.teachers import Feedback, StepInfo
from playout.runs.video import render_frame
from playout.runs.window import Window

_POLL_SECONDS = 0.02


class KeyboardTeacher:
    """Shows each step for a frame, and gives the keys that were down in that time as feedback.

    Making one checks the keys and the display. The window opens at the first step.
    """

    def __init__(self, env: Env, space: Spec, config: KeyboardConfig, title: str) -> None:
        self._rest = rest_action(space)
        keys = key_map(config.keys, len(self._rest))
        self._pygame = _pygame_with_a_display()
        self._escape, self._pause, self._end, *codes = key_codes(
            ["escape", config.pause_key, config.end_key, *keys], self._pygame
        )
        self._signs = dict(zip(codes, keys.values(), strict=True))
        self._screen = Screen(self._pygame, space, keys, config, title)
        self._env, self._period = env, 1 / config.fps
        if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        self.delay = round(config.delay * config.fps)
        self.closed = self._paused = self._ending = False
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # A tap can begin and end within one frame.
        self._due = 0.0

    def give_feedback(self, step: StepInfo, rng: np.random.Generator) -> Feedback:
        self._screen.draw(step, self.picture(), self._paused)
        self._poll()
        while (left := self._due - time.monotonic()) > 0 and not self.closed:
            time.sleep(min(left, _POLL_SECONDS))
            self._poll()
        # A late frame does not shorten the next.
        self._due = max(self._due, time.monotonic() - 0.1 * self._period) + self._period

        pressed = [self._signs[code] for code in self._held | self._tapped]
        signs = np.sign(sum(pressed, np.zeros(len(self._rest))))
        ending, self._ending, self._tapped = self._ending, False, set()
        feedback = Feedback(paused=self._paused or self.closed, end_episode=ending)
        if step.driving:
            return feedback._replace(action=np.where(signs, signs, self._rest).astype(np.float32))
        self._screen.note(signs, step.steps)
        return feedback._replace(signs=signs)

    def wait(self, reason: str) -> None:
        if time.monotonic() >= self._due:
            self._screen.announce(reason)
            self._poll()
            self._due, self._tapped = time.monotonic() + 5 * _POLL_SECONDS, set()

    def picture(self) -> np.ndarray | None:
        """The environment's own picture, if it draws one."""
        return render_frame(self._env.render) if self._env.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._pygame.display.quit()

    def _poll(self) -> None:
        pygame = self._pygame
        for event in pygame.event.get():
            key = getattr(event, "key", None)
            if event.type == pygame.QUIT or (event.type, key) == (pygame.KEYDOWN, self._escape):
                self.closed = True
            elif event.type == pygame.KEYUP:
                self._held.discard(event.key)
            elif event.type == pygame.KEYDOWN:
                self._paused ^= key == self._pause
                self._ending |= key == self._end
                if key in self._signs:
                    self._held.add(event.key)
                    self._tapped.add(event.key)


def _pygame_with_a_display() -> ModuleType:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    pygame = require("pygame", "The keyboard teacher", "video")
    try:
        Window()  # It starts the display and opens nothing.
    except PlayoutError:
        raise PlayoutError(
            "The keyboard teacher needs a display, and there is none. Run it on a desktop, or "
            "give a simulated teacher: --teacher RUN or --teacher module:function."
        ) from None
    return pygame
