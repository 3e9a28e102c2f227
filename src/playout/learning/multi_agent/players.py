"""What chooses the agents' actions outside of training: a policy, chance, or a user's function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from playout.envs.actions import Action, ActionCodec
from playout.envs.contract import View, network_input
from playout.envs.parallel import Roster, Scene
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.multi_agent.views import GroupViews, views_of

if TYPE_CHECKING:
    from playout.learning.policy import Policy

Joint = dict[str, Action]
"""An action for each agent that acts."""


class Player(Protocol):
    def act(self, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator]) -> list[Joint]:
        """Actions for the agents in the scene of each copy, with that copy's random numbers."""


class NetworkPlayer:
    """Calls each group's network once for all the copies. With no `policies`, it plays at random.

    With `draws`, actions come from a policy's distribution if it has one. `epsilon` is the chance
    of a random action. Unless `strict`, an agent with no legal action is left out.
    """

    def __init__(
        self,
        spec: Spec,
        policies: Sequence[Policy] | None,
        copies: int,
        draws: bool = False,
        epsilon: float = 0.0,
        strict: bool = True,
    ) -> None:
        self.groups, self.draws = views_of(spec, copies), draws
        self._policies, self._epsilon, self._strict = policies, epsilon, strict
        self._spare = np.random.default_rng(0)
        self._carries: list[np.ndarray | None] = [None] * len(self.groups)

    def act(self, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator]) -> list[Joint]:
        joint: list[Joint] = [{} for _ in scenes]
        for index, group in enumerate(self.groups):
            if not group.agents:
                continue
            view = group.view(scenes, list(range(len(scenes))))
            if self._strict:
                group.check_playable(view)
            elif "mask" in view:
                view["idle"] |= ~group.actions.playable(view["mask"])
            if not view["idle"].all():
                group.decode(self._actions(index, view, rngs), view["idle"], joint)
        return joint

    def _actions(self, index: int, view: View, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        group, size = self.groups[index], len(self.groups[index].agents)
        # A copy draws only when its agents act, so that it does not depend on the other copies.
        idle = view["idle"].reshape(len(rngs), -1)
        rngs = [self._spare if rows.all() else rng for rng, rows in zip(rngs, idle, strict=True)]
        if self._policies is None:
            return _random(group, view, rngs)
        actions = self._chosen(self._policies[index], index, view, rngs)
        if self._epsilon:
            swapped = np.concatenate([rng.random(size) for rng in rngs]) < self._epsilon
            actions = actions.copy()
            actions[swapped] = _random(group, view, rngs)[swapped]
        return actions

    def _chosen(
        self, policy: Policy, index: int, view: View, rngs: Sequence[np.random.Generator]
    ) -> np.ndarray:
        from playout.learning.boltzmann import BoltzmannFunction
        from playout.learning.policy_function import PolicyFunction

        function, weights, size = policy.function, policy.weights, len(self.groups[index].agents)
        rows, mask, noise = network_input(view), view.get("mask"), None
        if self.draws and isinstance(function, PolicyFunction | BoltzmannFunction):
            noise = np.concatenate([function.noise(rng, size) for rng in rngs])
        if isinstance(function, PolicyFunction):
            old = self._carries[index]
            carry = (
                function.first_carry(len(rows)) if old is None else old * ~view["first"][:, None]
            )
            actions, self._carries[index] = function.act(weights, rows, mask, noise, carry)
            return actions
        if isinstance(function, BoltzmannFunction) and noise is not None:
            return function.draw(weights, rows, mask, noise)
        if self.draws and hasattr(function, "sample"):  # It takes one generator.
            parts = zip(np.split(rows, len(rngs)), rngs, strict=True)
            return np.concatenate([function.sample(weights, x, None, rng) for x, rng in parts])
        return function.greedy(weights, rows, mask)


def _random(group: GroupViews, view: View, rngs: Sequence[np.random.Generator]) -> np.ndarray:
    """For each row, an action drawn evenly from the legal ones."""
    codec, size = group.actions, len(group.agents)
    draws = np.concatenate([1 - rng.random((size, codec.size)) for rng in rngs])
    logits, ends = sum(codec.options), np.cumsum(codec.options, dtype=int)
    pieces = np.split(draws[:, :logits] * view["mask"], ends[:-1], axis=1) if logits else []
    rows = np.column_stack([*(p.argmax(axis=1) for p in pieces), 2 * draws[:, logits:] - 1])
    blank = codec.blank(len(draws))
    return rows.astype(blank.dtype).reshape(blank.shape)


class FunctionPlayer:
    """A user's function from `{agent: observation}` to `{agent: action}`, on one copy.

    If it has a parameter `infos` it gets those too, and its `reset` comes before each episode.
    """

    def __init__(self, heuristic: Any, roster: Roster) -> None:
        self._act: Callable[..., object] = getattr(heuristic, "act", heuristic)
        if not callable(self._act):
            raise PlayoutError(
                f"{heuristic!r} is neither a run nor a function of the observations."
            )
        self._roster = roster
        self.reset: Callable[[], object] = getattr(heuristic, "reset", lambda: None)
        self._takes_infos = "infos" in inspect.signature(self._act).parameters
        distinct = {id(spaces): spaces for spaces in roster.spaces.values()}
        self._codecs = {key: ActionCodec(spaces["action"]) for key, spaces in distinct.items()}

    def act(self, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator]) -> list[Joint]:
        (scene,), ids = scenes, self._roster.ids or {}
        if not scene.actions:
            self.reset()
        if not scene.observations:
            return [{}]
        observations = {ids.get(name, name): seen for name, seen in scene.observations.items()}
        infos = {ids.get(name, name): scene.infos.get(name, {}) for name in scene.observations}
        chosen = self._act(observations, **{"infos": infos} if self._takes_infos else {})
        if not isinstance(chosen, Mapping):
            raise PlayoutError(f"The heuristic gave {chosen!r}, and not {{agent: action}}.")
        return [{n: self._checked(n, chosen.get(ids.get(n, n))) for n in scene.observations}]

    def _checked(self, name: str, action: Action) -> Action:
        spaces = self._roster.spaces[name]
        codec = self._codecs[id(spaces)]
        try:
            return codec.decode(codec.encode([action]))[0]
        except (TypeError, ValueError):
            raise PlayoutError(
                f"The heuristic chose {action!r} for agent {name!r}, which is not in "
                f"{name_of(spaces['action'])}."
            ) from None
