"""The copies of a PettingZoo environment, and how their episodes are scored."""

from collections.abc import Callable
from typing import cast

import numpy as np

from playout.envs.adapter import DEFAULT_EPISODE_CAP, second_copy
from playout.envs.contract import Measures
from playout.envs.parallel import ParallelEnv, ParallelEpisode, Roster
from playout.envs.spaces import Spec
from playout.errors import PlayoutError
from playout.learning.multi_agent.groups import Members

TEAM = "team."
"""What sets a team's name apart from a group's, among returns."""


class Copies:
    """Makes copies as they are needed, and closes them. `first` is one that `make` has made."""

    def __init__(self, make: Callable[[], object], first: object, cap: int | None) -> None:
        self.make, self.first, self.cap = make, cast(ParallelEnv, first), cap
        self.roster, self._envs = Roster(self.first), [self.first]

    def episodes(self, count: int) -> list[ParallelEpisode]:
        while len(self._envs) < count:
            self._envs.append(self._another())
        cap = self.cap or DEFAULT_EPISODE_CAP
        return [ParallelEpisode(env, self.roster, cap) for env in self._envs[:count]]

    def others(self) -> "Copies":
        """Other copies of the same environment, for evaluation."""
        return Copies(self.make, self._another(), self.cap)

    def check_distinct(self, env: ParallelEnv) -> None:
        if getattr(env, "unwrapped", env) is getattr(self.first, "unwrapped", self.first):
            raise PlayoutError(
                "The env function returned the same environment twice. Training and evaluation "
                "step several copies, so make a new one in each call: `lambda: MyEnv()`."
            )

    def close(self) -> None:
        for env in self._envs:
            getattr(env, "close", lambda: None)()

    def _another(self) -> ParallelEnv:
        with second_copy():
            env = cast(ParallelEnv, self.make())
        self.check_distinct(env)
        return env


class Scoreboard:
    """The mean return of each group, and of each team if there are several."""

    def __init__(self, spec: Spec, roster: Roster, teams: Members) -> None:
        def marked(agents: list[str]) -> np.ndarray:
            return np.isin(roster.names, agents)

        self.teams = {name: marked(agents) for name, agents in teams.items()}
        self._marks = {group["name"]: marked(group["agents"]) for group in spec["groups"]}
        self._same = {
            TEAM + g["name"] for g in spec["groups"] if teams.get(g["name"]) == g["agents"]
        }
        if len(teams) > 1:
            self._marks |= {TEAM + name: marks for name, marks in self.teams.items()}

    def of(self, episode: ParallelEpisode, agents: np.ndarray | bool = True) -> Measures:
        """Counting only the marked agents. One that has none of them there is left out."""
        means = {name: episode.mean_return(marks & agents) for name, marks in self._marks.items()}
        return {name: mean for name, mean in means.items() if mean is not None}

    def distinct(self, returns: Measures) -> Measures:
        """Without the teams that are just a group."""
        return {name: mean for name, mean in returns.items() if name not in self._same}
