"""From what PettingZoo gives by agent, to the arrays that each group's network reads.

A group has a row for each of its agents in each copy of the environment, copy after copy. The row
of an agent that is not there holds zeros.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from playout.envs.actions import Action, ActionCodec
from playout.envs.contract import View
from playout.envs.parallel import BadAgentValue, Scene
from playout.envs.spaces import ObservationCodec, Spec, codec_of, mask_columns
from playout.learning.algorithms.mean_field import NOBODY, mean_action


class GroupViews:
    """Makes one group's views of `copies` environments, and keeps their latest frames.

    `peers` are those of `everyone` with its action space, whose actions can count in a mean.
    """

    def __init__(self, spec: Spec, copies: int, peers: Sequence[str], everyone: set[str]) -> None:
        self.spec, self.agents, self._everyone = spec, list[str](spec["agents"]), everyone
        self.codec, self.actions = codec_of(spec), ActionCodec(spec["action"])
        self.seen = ObservationCodec(spec["observation"], spec["shrink"])  # Without the extras.
        self._place = {name: place for place, name in enumerate(self.agents)}
        self._peers = {name: i for i, name in enumerate(dict.fromkeys([*self.agents, *peers]))}
        self._mask_columns = mask_columns(spec)
        self._extras = {leaf.spec.get("name"): leaf.columns for leaf in self.codec.leaves}
        shape = (copies, len(self.agents), spec["frames"], self.codec.width)
        self.history = np.zeros(shape, self.codec.dtype) if spec["frames"] > 1 else None

    def view(self, scenes: Sequence[Scene], copies: Sequence[int]) -> View:
        """The rows of these copies. `idle` marks the agents that are not in their scene.

        `first` marks those that have just joined.
        """
        size, count = len(self.agents), len(scenes) * len(self.agents)
        names = [[n for n in self.agents if n in scene.observations] for scene in scenes]
        rows = np.concatenate([self._places(some) + i * size for i, some in enumerate(names)])
        observation = np.zeros((count, self.codec.width), self.codec.dtype)
        if len(rows):
            observation[rows, : self.seen.width] = self._encoded(scenes, names, copies)
        view = {"observation": observation, "idle": np.ones(count, bool)}
        view["idle"][rows], view["first"] = False, np.zeros(count, bool)
        for i, scene in enumerate(scenes):
            if scene.joined:
                view["first"][i * size : (i + 1) * size] = [n in scene.joined for n in self.agents]
        if "agent" in self._extras:
            observation[:, self._extras["agent"].start] = np.arange(count) % size
        if "mean_action" in self._extras:
            means = [self._mean_action(*each) for each in zip(scenes, names, copies, strict=True)]
            observation[:, self._extras["mean_action"]] = np.concatenate(means)
        if self.actions.options:
            view["mask"] = self._masks(scenes, names, copies, observation, rows)
        if self.history is not None:
            old = self.history[copies].reshape(count, *self.history.shape[2:])
            new = np.concatenate([old[:, 1:], observation[:, None]], axis=1)
            new[view["first"]] = observation[view["first"], None]
            view["history"] = new
            self.history[copies] = new.reshape(len(scenes), *self.history.shape[1:])
        return view

    def check_playable(self, view: View) -> None:
        """Every agent that is to act needs a legal action. The view is of all the copies."""
        if "mask" in view and not view["mask"].all():
            for row in np.flatnonzero(~self.actions.playable(view["mask"]) & ~view["idle"]):
                copy, place = divmod(int(row), len(self.agents))
                problem = "has an action_mask that allows no action, though it is still to act"
                raise BadAgentValue(self.agents[place], problem, copy)

    def decode(self, actions: np.ndarray, idle: np.ndarray, into: list[dict[str, Action]]) -> None:
        """Add the actions of the rows that are not idle to the dict of their copy."""
        raw, acting = iter(self.actions.decode(actions[~idle])), ~idle.reshape(len(into), -1)
        for joint, marks in zip(into, acting.tolist(), strict=True):
            joint.update(zip(itertools.compress(self.agents, marks), raw, strict=False))

    def _places(self, names: list[str]) -> np.ndarray:
        if len(names) == len(self.agents):
            return np.arange(len(names))
        return np.fromiter(map(self._place.__getitem__, names), np.intp, len(names))

    def _encoded(
        self, scenes: Sequence[Scene], names: list[list[str]], copies: Sequence[int]
    ) -> np.ndarray:
        each = list(zip(scenes, names, copies, strict=True))
        try:
            return self.seen.encode([s.observations[n] for s, some, _ in each for n in some])
        except ValueError:
            return np.concatenate([self._alone(s, n, c) for s, some, c in each for n in some])

    def _alone(self, scene: Scene, name: str, copy: int) -> np.ndarray:
        try:
            return self.seen.encode([scene.observations[name]])
        except ValueError as error:
            raise BadAgentValue(name, f"has an observation that {error}", copy) from None

    def _masks(
        self,
        scenes: Sequence[Scene],
        names: list[list[str]],
        copies: Sequence[int],
        observation: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """From each agent's `info`, or else its observation. With neither, all is legal."""
        masks = np.ones((len(observation), sum(self.actions.options)), bool)
        if self._mask_columns:
            masks[rows] = np.hstack([observation[rows, piece] for piece in self._mask_columns])
        for i, (scene, some, copy) in enumerate(zip(scenes, names, copies, strict=True)):
            if given := _from_infos(scene, some, "action_mask", copy):
                places = self._places(list(given)) + i * len(self.agents)
                try:
                    masks[places] = self.actions.encode_masks(list(given.values()))
                except ValueError:
                    masks[places] = [self._mask(name, mask, copy) for name, mask in given.items()]
        return masks

    def _mask(self, name: str, mask: object, copy: int) -> np.ndarray:
        try:
            return self.actions.encode_masks([mask])[0]
        except ValueError as error:
            raise BadAgentValue(name, f"has an action_mask that {error}", copy) from None

    def _mean_action(self, scene: Scene, names: list[str], copy: int) -> np.ndarray:
        """ā of each agent: over the neighbours in its `info`, or else the rest of the group."""
        start, size = self.spec["action"]["start"], len(self.agents)
        taken = map(scene.actions.get, self._peers, itertools.repeat(start + NOBODY))
        last = np.fromiter(taken, np.int64, len(self._peers)) - start
        means = mean_action(None, last[:size], self.actions.size)
        if listed := _listed_neighbours(scene, names, copy):
            table = self._neighbours(listed, copy)
            means[self._places(list(listed))] = mean_action(table, last, self.actions.size)
        return means

    def _neighbours(self, listed: Mapping[str, object], copy: int) -> np.ndarray:
        """`[agents, k]` places among the peers. A neighbour with other actions is left out."""
        lists = []
        for name, neighbours in listed.items():
            if isinstance(neighbours, str) or not hasattr(neighbours, "__len__"):
                raise BadAgentValue(name, "has neighbours that are not a list of agents", copy)
            lists.append(neighbours)
        lengths = np.fromiter(map(len, lists), np.intp, len(lists))
        flat = list(map(str, itertools.chain.from_iterable(lists)))  # type: ignore[arg-type]
        places = np.fromiter(map(self._peers.get, flat, itertools.repeat(NOBODY)), np.intp)
        for index in np.flatnonzero(places == NOBODY):
            if flat[index] not in self._everyone:
                name = list(listed)[np.searchsorted(lengths.cumsum(), index, "right")]
                problem = f"has the neighbour {flat[index]!r}, which is not in possible_agents"
                raise BadAgentValue(name, problem, copy)
        table = np.full((len(lists), lengths.max()), NOBODY)
        table[np.arange(table.shape[1]) < lengths[:, None]] = places
        return table


def views_of(spec: Spec, copies: int) -> list[GroupViews]:
    """For each of a run's groups."""
    groups = spec["groups"]
    everyone = {agent for group in groups for agent in group["agents"]}
    return [
        GroupViews(
            group,
            copies,
            [a for other in groups if other["action"] == group["action"] for a in other["agents"]],
            everyone,
        )
        for group in groups
    ]


def extras_of(group: Spec, agent_ids: bool, mean: bool) -> Spec:
    """The spaces of what a group's network reads after an observation, by name."""
    extras: Spec = {}
    if agent_ids:
        extras["agent"] = {"type": "Discrete", "n": len(group["agents"]), "start": 0}
    if mean:
        extras["mean_action"] = {"type": "Box", "shape": [group["action"]["n"]], "dtype": "float32"}
    return extras


def lists_neighbours(scene: Scene) -> bool:
    """Whether any agent's `info` does."""
    names = [name for name in scene.observations if isinstance(scene.infos.get(name), Mapping)]
    return bool(_listed_neighbours(scene, names, 0))


def _listed_neighbours(scene: Scene, names: list[str], copy: int) -> dict[str, object]:
    listed = _from_infos(scene, names, "neighbours", copy)
    return listed or _from_infos(scene, names, "neighbors", copy)


def _from_infos(scene: Scene, names: list[str], key: str, copy: int) -> dict[str, object]:
    infos, found = scene.infos, {}
    for name in filter(infos.get, names):
        if not isinstance(infos[name], Mapping):
            raise BadAgentValue(name, "has an info that is not a dict", copy)
        if (value := infos[name].get(key)) is not None:
            found[name] = value
    return found
