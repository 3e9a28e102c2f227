"""The teacher who is a person at a window."""

import os
import time
from typing import Any

import numpy as np

from playout.envs.spaces import Spec
from playout.errors import PlayoutError, require
from playout.learning.coach.config import KeyboardConfig
from playout.learning.coach.keys import key_codes, key_map
from playout.learning.coach.screen import Screen
from playout.learning.coach.shapes import rest_action
from playout.learning.coach.teachers import Advice, Scene
from playout.runs.video import render_frame
from playout.runs.window import Window

_LISTEN_SECONDS = 0.02


class KeyboardTeacher:
    """Shows each scene for a frame, and answers it with the keys that were down in that time.

    Making one checks all that can be checked. The window opens with the first scene.
    """

    def __init__(self, env: Any, space: Spec, config: KeyboardConfig, title: str) -> None:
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

    def advise(self, scene: Scene, rng: np.random.Generator) -> Advice:
        self._screen.draw(scene, self.picture(), self._paused)
        self._listen()
        while (left := self._due - time.monotonic()) > 0 and not self.closed:
            time.sleep(min(left, _LISTEN_SECONDS))
            self._listen()
        # A late frame is not made up for by hurrying the next.
        self._due = max(self._due, time.monotonic() - 0.1 * self._period) + self._period

        pressed = [self._signs[code] for code in self._held | self._tapped]
        signs = np.sign(sum(pressed, np.zeros(len(self._rest))))
        ending, self._ending, self._tapped = self._ending, False, set()
        advice = Advice(paused=self._paused or self.closed, end_episode=ending)
        if scene.driving:
            return advice._replace(action=np.where(signs, signs, self._rest).astype(np.float32))
        self._screen.note(signs, scene.steps)
        return advice._replace(signs=signs)

    def wait(self, reason: str) -> None:
        if time.monotonic() >= self._due:
            self._screen.announce(reason)
            self._listen()
            self._due, self._tapped = time.monotonic() + 5 * _LISTEN_SECONDS, set()

    def picture(self) -> np.ndarray | None:
        """The environment's own picture, if it draws one."""
        return render_frame(self._env.render) if self._env.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._pygame.display.quit()

    def _listen(self) -> None:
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


def _pygame_with_a_display() -> Any:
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
