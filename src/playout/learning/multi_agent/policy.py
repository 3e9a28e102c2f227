"""The trained policy of many agents, which needs no environment."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from playout.envs.actions import Action
from playout.envs.make import Info
from playout.envs.parallel import BadAgentValue, Scene
from playout.envs.spaces import Observation, Spec
from playout.errors import PlayoutError, did_you_mean, warn
from playout.learning.multi_agent.players import Joint, NetworkPlayer

if TYPE_CHECKING:
    from playout.learning.policy import Policy

A = TypeVar("A", bound=Hashable)


class MultiAgentPolicy:
    """The policy of a run with many agents. `playout.load` makes one. It can be pickled.

    `groups` and `teams` give the agents of each by name.
    """

    def __init__(self, spec: Spec, policies: Sequence[Policy]) -> None:
        self.spec, self.policies = spec, policies
        self.groups: dict[str, list[str]] = {g["name"]: g["agents"] for g in spec["groups"]}
        self.teams: dict[str, list[str]] = spec["teams"]
        self._known = {agent for agents in self.groups.values() for agent in agents}
        self._rng = np.random.default_rng()
        self._player: NetworkPlayer | None = None
        self._last: list[Joint] = []  # The actions that it last gave, in each environment.

    def act(
        self,
        observations: Mapping[A, Observation],
        mask: Mapping[A, ArrayLike] | None = None,
        *,
        infos: Mapping[A, Info] | None = None,
        deterministic: bool = True,
    ) -> dict[A, Action]:
        """`{agent: action}` for `{agent: observation}`. Call it once in each step.

        `infos` are the environment's, for the masks and neighbours in them, and `mask` gives masks
        alone. An agent whose mask allows nothing gets no action. Unless `deterministic`, a policy
        that has a distribution draws from it. The policy remembers its last actions for the mean
        action, and each agent's frames and memory, until `reset` or a call without that agent.
        """
        masks, every = None if mask is None else [mask], None if infos is None else [infos]
        return self.act_batch([observations], masks, infos=every, deterministic=deterministic)[0]

    def act_batch(
        self,
        observations: Sequence[Mapping[A, Observation]],
        masks: Sequence[Mapping[A, ArrayLike]] | None = None,
        *,
        infos: Sequence[Mapping[A, Info]] | None = None,
        deterministic: bool = True,
    ) -> list[dict[A, Action]]:
        """As `act`, for a list with an entry for each of several environments."""
        count = len(observations)
        if any(len(given) != count for given in (masks, infos) if given is not None):
            raise PlayoutError(f"masks and infos must each have {count:,} entries, if given.")
        if infos is None and self.spec.get("neighbours"):
            warn(
                "The policy learned from the neighbours that each agent's info lists. Without "
                "them it takes the mean action of the whole group, and may act badly. Pass infos=."
            )
        if self._player is None or len(self._last) != count:
            self._player = NetworkPlayer(self.spec, self.policies, count, strict=False)
            self._last = [{} for _ in range(count)]
        scenes = [
            self._scene(seen, masks[i] if masks else {}, infos[i] if infos else {}, self._last[i])
            for i, seen in enumerate(observations)
        ]
        self._player.draws = not deterministic
        try:
            self._last = self._player.act(scenes, [self._rng] * count) if count else []
        except BadAgentValue as fault:
            raise PlayoutError(f"Cannot act: {fault}. Pass what the environment gave.") from None
        return [
            {agent: joint[str(agent)] for agent in seen if str(agent) in joint}
            for seen, joint in zip(observations, self._last, strict=True)
        ]

    def reset(self, seed: int | None = None) -> None:
        """Forget the last episode. A `seed` makes drawn actions repeatable."""
        self._player = None
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def _scene(
        self,
        observations: Mapping[A, Observation],
        masks: Mapping[A, ArrayLike],
        infos: Mapping[A, Info],
        last: Joint,
    ) -> Scene:
        if not all(isinstance(given, Mapping) for given in (observations, masks, infos)):
            raise PlayoutError("This policy is for many agents. Pass dicts: {agent: observation}.")
        seen = {str(agent): observation for agent, observation in observations.items()}
        for name in seen.keys() - self._known - {"common"}:
            remedy = did_you_mean(name, self._known)
            raise PlayoutError(
                f"The policy knows no agent {name!r}.{remedy} For an environment with other "
                "agents, load the run with env=."
            )
        named = {str(agent): info for agent, info in infos.items()}
        for agent, mask in masks.items():
            named[str(agent)] = {**named.get(str(agent), {}), "action_mask": mask}
        return Scene(seen, named, last, seen.keys() - last.keys())
