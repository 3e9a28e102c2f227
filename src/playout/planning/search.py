"""One episode's search: builds the planner, and runs it to the end of its budget."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from playout.errors import PlayoutError
from playout.planning.action_repeat import as_action_repeat
from playout.planning.baselines import UCT, Shooting
from playout.planning.config import Hooks, ResolvedConfig, SearchConfig
from playout.planning.contract import ActionRepeat, Simulator
from playout.planning.defaults import resolved
from playout.planning.fmc import FractalMonteCarlo
from playout.planning.icem import ICEM
from playout.planning.online import Decide, Online
from playout.planning.swarm import Swarm, Walkers
from playout.planning.tree import Tree
from playout.planning.wave import Wave
from playout.runs.budget import Budget

DECIDERS: dict[str, Callable[[Swarm], Decide]]
DECIDERS = {"fmc": FractalMonteCarlo, "icem": ICEM, "shooting": Shooting, "uct": UCT}
_NO_HOOKS = Hooks()


class Search:
    """Plans the episode that `seed` starts, by default the config's. It makes no file.

    `Search(simulator, SearchConfig(samples=10_000)).run()` gives the reason for stopping, and
    leaves the plan in `actions()` and `planner.best()`.
    """

    def __init__(
        self,
        simulator: Simulator | ActionRepeat,
        config: SearchConfig,
        hooks: Hooks = _NO_HOOKS,
        seed: int | None = None,
    ) -> None:
        self.config = config = cast(ResolvedConfig, resolved(config))
        seed = config.seed if seed is None else seed
        self._swarm = swarm = Swarm(as_action_repeat(simulator), config, hooks, seed)
        self.rows = swarm.rows
        self._idle = [np.empty((0, *swarm.actions.shape), swarm.actions.dtype)]
        start = self._skip(swarm.start(seed))
        swarm.samples = 0
        decider = DECIDERS.get(config.algo)
        self.planner = Online(swarm, start, decider(swarm)) if decider else Wave(swarm, start)

    @property
    def samples(self) -> int:
        return self._swarm.samples

    def follow(self, actions: np.ndarray, samples: int) -> None:
        """Go on from an earlier search's `actions()` and `samples`."""
        swarm = self._swarm
        self.planner.follow(np.asarray(actions, swarm.actions.dtype)[self.config.skip :])
        swarm.samples, swarm.rng = samples, np.random.default_rng([self.config.seed, 2, samples])

    def step(self) -> str | None:
        """One iteration or decision. Gives the reason if the search is over."""
        return self.planner.advance((self.config.samples or math.inf) - self.samples)

    def run(self) -> str:
        """Search until it is over, and give the reason."""
        budget = Budget(None, self.config.minutes)
        while not (reason := self.step()):
            if budget.out_of_time():
                return "minutes"
        return reason

    def actions(self) -> np.ndarray:
        """The best path so far, with an action for each step from the episode's start."""
        path = self.planner.path()
        return np.concatenate([*self._idle, *([path.each_step()] if len(path.steps) else [])])

    def tree(self) -> Tree | None:
        """The wave's tree. It starts after the steps that are skipped."""
        if not isinstance(self.planner, Wave):
            return None
        if self.config.prune:
            self.planner.prune()
        return self.planner.tree

    def _skip(self, walker: Walkers) -> Walkers:
        while (left := self.config.skip - walker.time)[0] > 0:
            action = self._swarm.actions.idle(walker.masks)
            move = self._swarm.move(walker, action, left)
            walker = move.walkers
            if move.ended[0]:
                raise PlayoutError(
                    f"The episode ends after {walker.time[0]:,} idle steps. Lower --skip."
                )
            self._idle.append(action.repeat(move.steps, axis=0))
        return walker
