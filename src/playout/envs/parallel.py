"""One PettingZoo parallel environment, with each value that it returns checked."""

import itertools
import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from playout.envs.actions import Action, describe_actions
from playout.envs.contract import Measures, mean_measures
from playout.envs.episode import measures_of
from playout.envs.make import Info
from playout.envs.spaces import Observation, Spec, describe_observations
from playout.errors import PlayoutError, warn

MAX_AGENTS = 65_536
_NO_AGENT = "common"  # PettingZoo allows this key beside the agents'.


class ParallelEnv(Protocol):
    """What Playout uses of PettingZoo's class of this name. Results are checked, so are `Any`."""

    possible_agents: list[Hashable]
    agents: list[Hashable]

    def observation_space(self, agent: Hashable, /) -> object: ...
    def action_space(self, agent: Hashable, /) -> object: ...
    def reset(self, *, seed: int) -> Any: ...
    def step(self, actions: Mapping[Any, Action], /) -> Any: ...
    def state(self) -> Any: ...
    def render(self) -> object: ...


class BadAgentValue(Exception):
    """Something that an environment returned is wrong. The caller adds the step."""

    def __init__(self, agent: object, problem: str, copy: int = 0) -> None:
        super().__init__(problem if agent is None else f"agent {agent!r} {problem}")
        self.copy = copy

    def at(self, where: str) -> PlayoutError:
        return PlayoutError(f"Bad value from the environment {where}: {self}. Fix the environment.")


class Roster:
    """Every agent that may appear. A run knows an agent by its id as text, its name.

    `spaces` has each one's `observation` and `action` spec. Equal ones are the same object.
    """

    def __init__(self, env: ParallelEnv) -> None:
        ids = list(getattr(env, "possible_agents", ()))
        self.names = [str(agent) for agent in ids]
        self.index = {name: place for place, name in enumerate(self.names)}
        if not 0 < len(ids) <= MAX_AGENTS or len(self.index) < len(ids):
            raise PlayoutError(
                f"The environment's possible_agents must list 1 to {MAX_AGENTS:,} agents, each "
                "once: all that can ever appear."
            )
        # None if the ids are their own names.
        self.ids = None if ids == self.names else dict(zip(self.names, ids, strict=True))
        self.spaces: dict[str, Spec] = {}
        self.observation_spaces: list[object] = []  # Of each distinct pair of spaces.
        self.left_out: set[str] = set()
        distinct: list[Spec] = []
        for name, agent in zip(self.names, ids, strict=True):
            try:
                observations, actions = env.observation_space(agent), env.action_space(agent)
                seen, left_out = describe_observations(observations)
                spaces = {"observation": seen, "action": describe_actions(actions)}
            except (PlayoutError, LookupError, AttributeError, NotImplementedError) as error:
                raise PlayoutError(f"Cannot use the spaces of agent {name!r}: {error}") from error
            if spaces not in distinct:
                distinct.append(spaces)
                self.observation_spaces.append(observations)
            self.spaces[name] = distinct[distinct.index(spaces)]
            self.left_out.update(left_out)


class Scene(NamedTuple):
    """What the agents of one environment have to act on, by name."""

    observations: Mapping[str, Observation]
    infos: Mapping[str, Info]
    actions: Mapping[str, Action]  # Those of the step before.
    joined: Collection[str]  # The agents that did not act in that step.

    def of(self, agents: Iterable[str]) -> "Scene":
        """The part of these agents. They still know what all the others did."""
        seen = self.observations
        return self._replace(observations={name: seen[name] for name in agents if name in seen})


NO_SCENE = Scene({}, {}, {}, ())


class ParallelEpisode:
    """An environment in mid-episode. Arrays have an entry for each of the roster's agents.

    `live` agents act next. The `scene` also holds those that the last step truncated, since they
    are bootstrapped from. An agent that is terminated, or that leaves `agents` with no flag, is
    dead: its last observation is not read.
    """

    def __init__(self, env: ParallelEnv, roster: Roster, cap: int) -> None:
        self.env, self._roster, self._cap = env, roster, cap
        self.seed = self.steps = 0

    @property
    def over(self) -> bool:
        return not self.agents

    def reset(self, seed: int) -> None:
        self.seed, self.steps, count = seed, 0, len(self._roster.names)
        outcome = self.env.reset(seed=seed)
        if not (isinstance(outcome, tuple) and len(outcome) == 2):
            raise BadAgentValue(None, "reset() did not return (observations, infos)")
        observations, infos = self._by_name(outcome, ("observations", "infos"))
        self.agents = self._listed()
        if not self.agents:
            raise BadAgentValue(None, "its `agents` is empty after reset()")
        self._rows = self._rows_of(self.agents)
        self.live, self.took_part = np.zeros(count, bool), np.zeros(count, bool)
        self.live[self._rows] = True
        self.returns, self.acted = np.zeros(count), np.zeros(count, bool)
        self._infos: dict[str, Info] = {}
        self.scene = Scene(_picked(observations, self.agents), infos, {}, set(self.agents))

    def step(self, actions: dict[str, Action]) -> None:
        """Take an action for each of `agents`. It sets `reward`, `terminated` and `truncated`."""
        acting, rows, count = self.agents, self._rows, len(self.live)
        self.steps += 1
        observations, rewards, terminations, truncations, infos = self._outcome(actions)
        self.reward = np.zeros(count)
        self.reward[rows] = _rewards(rewards, acting)
        self.returns += self.reward
        self.acted, self.took_part = self.live, self.took_part | self.live
        self.terminated, self.truncated = np.zeros(count, bool), np.zeros(count, bool)
        listed, joined = self._listed(), set()
        if len(rewards) > len(acting):
            _warn_of_lost_rewards(rewards, acting)
        if listed != acting or any(terminations.values()) or any(truncations.values()):
            present = set(listed)
            self.truncated[rows] = [bool(truncations.get(name)) for name in acting]
            self.terminated[rows] = [
                bool(terminations.get(name) or not (name in present or truncations.get(name)))
                for name in acting
            ]
            self.truncated &= ~self.terminated
            self.agents = [n for n in listed if not (terminations.get(n) or truncations.get(n))]
            self._rows = self._rows_of(self.agents)
            self.live = np.zeros(count, bool)
            self.live[self._rows] = True
            joined = set(self.agents).difference(acting)
        if self.steps >= self._cap:
            self.truncated |= self.live & self.acted
            self.agents, self.live = [], np.zeros(count, bool)
        cut_off = [self._roster.names[row] for row in np.flatnonzero(self.truncated)]
        for name in itertools.filterfalse(observations.__contains__, cut_off):
            raise BadAgentValue(name, "is truncated, and has no last observation to bootstrap from")
        self.scene = Scene(_picked(observations, self.agents + cut_off), infos, actions, joined)
        self._keep_last_infos(infos)

    def mean_return(self, agents: np.ndarray | bool = True) -> float | None:
        """Over those of the marked agents that have acted in this episode, if any has."""
        returns = self.returns[self.took_part & agents]
        return float(returns.mean()) if len(returns) else None

    def measures(self, agents: np.ndarray | bool = True) -> Measures:
        """The means of the numbers and bools in the last `info` of each of the marked agents."""
        names = itertools.compress(self._roster.names, self.took_part & agents)
        return mean_measures(measures_of(info) for info in map(self._infos.get, names) if info)

    def _keep_last_infos(self, infos: Mapping[str, Info]) -> None:
        for row in np.flatnonzero(self.terminated | self.truncated):
            name = self._roster.names[row]
            self._infos[name] = dict(infos.get(name) or {})

    def _outcome(self, actions: dict[str, Action]) -> list[Mapping[str, Any]]:
        ids = self._roster.ids
        try:  # It gets a copy, since some environments change what they are given.
            outcome = self.env.step({ids[n]: a for n, a in actions.items()} if ids else {**actions})
        except AssertionError as error:
            if "Parallel environment wrapper expects" not in str(error):
                raise
            raise PlayoutError(
                f"The turn-based environment cannot be converted to a parallel one ({error}) "
                "For a game of turns, see `playout solve`."
            ) from None
        parts = ("observations", "rewards", "terminations", "truncations", "infos")
        if not (isinstance(outcome, tuple) and len(outcome) == len(parts)):
            raise BadAgentValue(None, f"step() did not return ({', '.join(parts)})")
        return self._by_name(outcome, parts)

    def _by_name(self, outcome: Iterable[object], parts: Iterable[str]) -> list[Mapping[str, Any]]:
        found, known = [], self._roster.index.keys()
        for part, values in zip(parts, outcome, strict=True):
            if not isinstance(values, Mapping):
                raise BadAgentValue(None, f"its {part} are not a dict by agent")
            values = {str(k): v for k, v in values.items()} if self._roster.ids else values
            if part != "infos" and not values.keys() <= known:
                for name in values.keys() - known - {_NO_AGENT}:
                    raise BadAgentValue(name, f"is among the {part}, but not in possible_agents")
            found.append(values)
        return found

    def _listed(self) -> list[str]:
        listed: list[Any] = list(self.env.agents)
        return list(map(str, listed)) if self._roster.ids else listed

    def _rows_of(self, names: list[str]) -> np.ndarray:
        try:
            return np.fromiter(map(self._roster.index.__getitem__, names), np.intp, len(names))
        except KeyError as error:
            raise BadAgentValue(error.args[0], "is in agents, but not in possible_agents") from None


def state_of(env: ParallelEnv) -> np.ndarray:
    """The environment's `state()` as one row of floats."""
    from gymnasium import spaces

    state, space = env.state(), getattr(env, "state_space", None)
    if isinstance(space, spaces.Space) and not isinstance(space, spaces.Box):
        state = spaces.flatten(space, state)
    return np.array(state, np.float32).ravel()


def _picked(observations: Mapping[str, Observation], names: list[str]) -> dict[str, Observation]:
    try:
        return {name: observations[name] for name in names}
    except KeyError as error:
        raise BadAgentValue(error.args[0], "has no observation") from None


def _rewards(rewards: Mapping[str, Any], acting: list[str]) -> np.ndarray:
    given = list(map(rewards.get, acting))  # A missing one becomes NaN.
    try:
        values = np.array(given, np.float64).reshape(len(acting))
        if np.abs(values).max() < 1e30:
            return values
    except (TypeError, ValueError):
        values = np.empty(len(acting))
    for place, (name, reward) in enumerate(zip(acting, given, strict=True)):
        if reward is None:
            raise BadAgentValue(name, "has acted, and got no reward")
        try:
            values[place] = value = np.asarray(reward, np.float64).item()
        except (TypeError, ValueError):
            raise BadAgentValue(name, f"got the reward {reward!r}, which is no number") from None
        if not abs(value) < 1e30:
            raise BadAgentValue(name, f"got the reward {'NaN' if math.isnan(value) else value}")
    return values


def _warn_of_lost_rewards(rewards: Mapping[str, Any], acting: list[str]) -> None:
    if any(np.any(rewards[name]) for name in rewards.keys() - acting):
        warn(
            "The environment pays agents in steps in which they do not act. Those rewards are left "
            "out of learning and of the returns. Pay an agent by its last step."
        )
