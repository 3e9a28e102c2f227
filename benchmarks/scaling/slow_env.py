"""CartPole with a simulator's wait in every step."""

import time
from typing import Any

import gymnasium


class Slow(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, wait: float = 0.002) -> None:
        super().__init__(gymnasium.make("CartPole-v1", disable_env_checker=True))
        self.wait = wait

    def step(self, action: Any) -> Any:
        time.sleep(self.wait)
        return super().step(action)
