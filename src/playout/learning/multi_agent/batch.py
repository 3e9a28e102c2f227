"""Copies of a PettingZoo environment, stepped together for training."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from playout.envs.actions import Action
from playout.envs.contract import Measures, State, Step, View
from playout.envs.parallel import BadAgentValue, ParallelEpisode
from playout.envs.spaces import Spec
from playout.errors import PlayoutError
from playout.learning.multi_agent.central_state import CentralState
from playout.learning.multi_agent.copies import Copies, Scoreboard
from playout.learning.multi_agent.views import GroupViews, views_of
from playout.learning.source import Ended


class Finished(NamedTuple):
    """An episode of one copy, and the returns of its groups and teams."""

    episode: Ended
    groups: Measures


class MultiAgentBatch:
    """Gives each group the `View` and `Step` of a `BatchedEnv` whose rows are its agents.

    A row is `idle` while its agent is not there. An agent's own episode ends when it is terminated
    or truncated, and the last step of an idle spell counts as truncated, so that the next row opens
    an episode. A copy is reset when it has no agent left.
    """

    views: list[View]  # Of each group, to act on.

    def __init__(self, envs: Copies, spec: Spec, size: int, rng: np.random.Generator) -> None:
        self.size, self._rng, self._steps = size, rng, 0
        self._episodes, self.groups = envs.episodes(size), views_of(spec, size)
        index = envs.roster.index
        self._members = [np.array([index[name] for name in g.agents]) for g in self.groups]
        self._state = spec["state"] and CentralState(spec["state"], spec["groups"])
        self._scores = Scoreboard(spec, envs.roster, spec["teams"])
        # Each copy's encoded actions since its reset, for each group. They restore it.
        self._actions: list[list[list[np.ndarray]]] = [[] for _ in range(size)]
        self._restart()

    def step(self, actions: list[np.ndarray]) -> tuple[list[Step], list[Finished]]:
        """Take each group's encoded actions. Those of idle rows are ignored."""
        before, episodes, copies = self.views, self._episodes, list(range(self.size))
        self._steps += 1
        try:
            self._move(copies, actions, [view["idle"] for view in before])
            final = self._observe(copies)
            outcomes = [
                np.array([getattr(episode, name) for episode in episodes])
                for name in ("reward", "terminated", "truncated")
            ]
            over = [copy for copy in copies if episodes[copy].over]
            finished = [self._finished(episodes[copy]) for copy in over]
            self.views = self._next_views(final, over)
        except BadAgentValue as fault:
            raise self._error(fault) from None
        steps = []
        for members, old, seen, new in zip(self._members, before, final, self.views, strict=True):
            reward, terminated, truncated = (values[:, members].ravel() for values in outcomes)
            truncated = truncated | (old["idle"] & ~new["idle"])
            ended = terminated | truncated
            last = {name: seen[name][ended] for name in new} if ended.any() else None
            steps.append(Step(new, reward, terminated, truncated, last))
        return steps, finished

    def save(self) -> State:
        episodes = [
            {"seed": episode.seed, "actions": [np.array(g) for g in zip(*actions, strict=True)]}
            for episode, actions in zip(self._episodes, self._actions, strict=True)
        ]
        state = {"steps": self._steps, "rng": self._rng.bit_generator.state}
        returns = np.array([episode.returns for episode in self._episodes])
        return state | {"episodes": episodes, "returns": returns, "views": self.views}

    def restore(self, state: State) -> bool:
        """Play each copy's actions again. If that ends elsewhere, new episodes start instead."""
        self._steps, self._rng.bit_generator.state = state["steps"], state["rng"]
        try:
            same = all(self._replay(copy, saved) for copy, saved in enumerate(state["episodes"]))
            views = self._next_views(self._observe(range(self.size)), []) if same else []
        except BadAgentValue:
            same = False
        same = (
            same
            and np.array_equal([episode.returns for episode in self._episodes], state["returns"])
            and all(
                np.array_equal(view[name], saved[name])
                for view, saved in zip(views, state["views"], strict=True)
                for name in view.keys() - {"history"}
            )
        )
        if not same:
            self._restart()
            return False
        self.views = state["views"]
        for group, view in zip(self.groups, self.views, strict=True):
            if group.history is not None:
                group.history[...] = view["history"].reshape(group.history.shape)
        return True

    def _restart(self) -> None:
        try:
            self.views = self._next_views(None, list(range(self.size)))
        except BadAgentValue as fault:
            raise self._error(fault) from None

    def _replay(self, copy: int, saved: State) -> bool:
        episode, self._actions[copy] = self._episodes[copy], []
        episode.reset(saved["seed"])
        for actions in zip(*saved["actions"], strict=True):
            idle = [~episode.live[members] for members in self._members]
            for group, taken, out in zip(self.groups, actions, idle, strict=True):
                masks = group.view([episode.scene], [copy]).get("mask")
                if masks is not None and not group.actions.legal(taken, masks)[~out].all():
                    return False
            self._move([copy], actions, idle)
            if episode.over:
                return False
        return True

    def _move(
        self, copies: list[int], actions: Sequence[np.ndarray], idle: list[np.ndarray]
    ) -> None:
        joint: list[dict[str, Action]] = [{} for _ in copies]
        for group, taken, out in zip(self.groups, actions, idle, strict=True):
            group.decode(taken, out, joint)
        split = [taken.reshape(len(copies), -1, *taken.shape[1:]) for taken in actions]
        for place, copy in enumerate(copies):
            self._actions[copy].append([taken[place] for taken in split])
            self._call(copy, functools.partial(self._episodes[copy].step, joint[place]))

    def _observe(self, copies: Sequence[int]) -> list[View]:
        """Each group's view of these copies, in which truncated agents are still there."""
        episodes = {copy: self._episodes[copy] for copy in copies}
        scenes = [episode.scene for episode in episodes.values()]
        views = [group.view(scenes, list(copies)) for group in self.groups]
        for view in views:
            del view["first"]
        if self._state:
            envs = {c: e.env if e.scene.observations else None for c, e in episodes.items()}
            state = self._state.of(envs, views)
            for group, view in zip(self.groups, views, strict=True):
                view["state"] = np.repeat(state, len(group.agents), axis=0)
        return views

    def _next_views(self, final: list[View] | None, over: list[int]) -> list[View]:
        """The views to act on, once the copies that are `over` have been reset."""
        for copy in over:
            self._actions[copy], seed = [], int(self._rng.integers(2**30))
            self._call(copy, functools.partial(self._episodes[copy].reset, seed))
        if final is None or len(over) == self.size:
            views = self._observe(over)
        elif over:
            views = [{name: column.copy() for name, column in view.items()} for view in final]
            for view, fresh in zip(views, self._observe(over), strict=True):
                for name, column in view.items():
                    shape = (-1, len(column) // self.size, *column.shape[1:])
                    column.reshape(shape)[over] = fresh[name].reshape(shape)
        else:
            views = [dict(view) for view in final]
        live = np.array([episode.live for episode in self._episodes])
        for group, members, view in zip(self.groups, self._members, views, strict=True):
            view["idle"] = ~live[:, members].ravel()
            group.check_playable(view)
            if "mask" in view:
                view["mask"] = view["mask"] | view["idle"][:, None]
        return views

    def _finished(self, episode: ParallelEpisode) -> Finished:
        ended = Ended(episode.mean_return() or 0.0, episode.steps, episode.measures())
        return Finished(ended, self._scores.distinct(self._scores.of(episode)))

    def _call(self, copy: int, work: Callable[[], None]) -> None:
        try:
            work()
        except BadAgentValue as fault:
            fault.copy = copy
            raise

    def _error(self, fault: BadAgentValue) -> PlayoutError:
        steps = self._episodes[fault.copy].steps
        where = f"at step {steps} of an episode" if steps else "at a reset"
        return fault.at(f"{where} (step {self._steps * self.size:,} of the run)")


class GroupEnv:
    """One group's part of a batch, as the `BatchedEnv` of a `Stepwise` source.

    The batch is stepped, saved and restored as a whole, so this only hands out its views.
    """

    def __init__(self, batch: MultiAgentBatch, index: int) -> None:
        self._batch, self._index = batch, index
        group: GroupViews = batch.groups[index]
        self.size, self.codec = batch.size * len(group.agents), group.codec
        self.restored = False  # Whether the batch went back to its saved episodes.

    def reset(self, seed: int) -> View:
        return self._batch.views[self._index]

    def step(self, actions: np.ndarray) -> NoReturn:
        raise RuntimeError("A group cannot step without the others.")

    def set_progress(self, fraction: float) -> None:
        """PettingZoo has no curriculum."""

    def save(self) -> State:
        return {}

    def restore(self, state: State) -> View | None:
        return self.reset(0) if self.restored else None

    def factory(self, size: int) -> None:
        """There are no actors to make other copies."""

    def close(self) -> None:
        """The copies belong to the caller."""
