"""A live window."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from playout.errors import PlayoutError, require
from playout.runs.video import as_picture

if TYPE_CHECKING:
    from pygame import Surface

_FRAME_SECONDS = 1 / 30
_SHARE = 0.1  # Of the time, at most.
_SIZE = 600


class Window:
    """Shows pictures as they come. `closed` is set once the user has closed it."""

    def __init__(self) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self._pygame = pygame = require("pygame", "A window", "video")
        try:
            pygame.display.init()
            headless = pygame.display.get_driver() in ("offscreen", "dummy")
        except pygame.error:
            headless = None
        if headless is None or (headless and "SDL_VIDEODRIVER" not in os.environ):
            raise PlayoutError("There is no screen to open a window on. Use --video instead.")
        self.closed = False
        self._screen: Surface | None = None
        self._next = 0.0

    def show(self, draw: Callable[[], object], title: Callable[[], str]) -> None:
        """Both functions are called only if a new picture is due."""
        pygame, began = self._pygame, time.monotonic()
        if began < self._next:
            return
        picture = as_picture(draw())
        height, width = picture.shape[:2]
        if not pygame.display.get_init():  # An environment's `close` may have shut pygame down.
            pygame.display.init()
        if pygame.display.get_surface() is not self._screen or self._screen is None:
            zoom = max(1, _SIZE // max(height, width))
            self._screen = pygame.display.set_mode((zoom * width, zoom * height))
        surface = pygame.image.frombuffer(picture.tobytes(), (width, height), "RGB")
        self._screen.blit(pygame.transform.scale(surface, self._screen.get_size()), (0, 0))
        pygame.display.set_caption(title())
        pygame.display.flip()
        self.closed |= any(event.type == pygame.QUIT for event in pygame.event.get())
        self._next = began + max(_FRAME_SECONDS, min(1.0, (time.monotonic() - began) / _SHARE))

    def close(self) -> None:
        self._pygame.display.quit()
