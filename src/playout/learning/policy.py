"""A trained policy, which needs no environment."""

import itertools
from typing import Any

import jax
import numpy as np

from playout.envs.contract import View
from playout.envs.spaces import ObservationCodec, Spec, encode_masks
from playout.errors import PlayoutError
from playout.learning.qfunction import QFunction
from playout.nets.heads import QHead, QNetwork
from playout.nets.mlp import MLP
from playout.nets.weights import Weights, check_shapes

MAX_WEIGHTS = 100_000_000


def build_network(spec: Spec, rng: np.random.Generator) -> QNetwork:
    """The network that a run's spec describes, with fresh weights."""
    network = spec["network"]
    categories = ObservationCodec(spec["observation"]).categories.tolist()
    outputs = spec["action"]["n"] * (network["quantiles"] or 1)
    widths = [sum(max(n, 1) for n in categories), *network["hidden"], outputs]
    size = sum(a * b for a, b in itertools.pairwise(widths))
    if size > MAX_WEIGHTS:
        raise PlayoutError(
            f"A network with layers of {widths} has {size:,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}. Use narrower --hidden layers, or smaller spaces."
        )
    torso = MLP(categories, network["hidden"], network["layer_norm"], rng)
    options = {name: network[name] for name in ("dueling", "noise", "quantiles")}
    return QNetwork(torso, QHead(torso.width, spec["action"]["n"], rng, **options))


class Policy:
    """The greedy policy of a run. `playout.load` makes one."""

    def __init__(self, spec: Spec, weights: Weights) -> None:
        self._codec = ObservationCodec(spec["observation"])
        self._action = spec["action"]
        self._q = QFunction(build_network(spec, np.random.default_rng(0)))
        network = {name: w for name, w in weights.items() if name.startswith("network/")}
        check_shapes(network, self._q.skeleton.initial)
        self._weights = jax.device_put(weights)

    def act(self, observation: Any, mask: Any = None) -> int:
        """The best action, in the environment's own space, for one raw observation.

        `mask` has a 0 or 1 for each action, as `info["action_mask"]` does.
        """
        view = {"observation": self._encode(observation)}
        if mask is not None:
            try:
                view["mask"] = encode_masks([mask], self._action["n"])
            except ValueError as error:
                raise PlayoutError(f"The mask {error}.") from None
            if not view["mask"].any():
                raise PlayoutError("The mask allows no action.")
        return int(self.act_batch(view)[0]) + self._action["start"]

    def q_values(self, observation: Any) -> np.ndarray:
        """The expected discounted return of each action, in the environment's own rewards."""
        return self._q.values(self._weights, self._encode(observation))[0].copy()

    def act_batch(self, view: View) -> np.ndarray:
        """Action indices for encoded observations. This is not part of the public API."""
        return self._q.greedy(self._weights, view["observation"], view.get("mask"))

    def _encode(self, observation: Any) -> np.ndarray:
        try:
            return self._codec.encode([observation])
        except ValueError as error:
            raise PlayoutError(
                f"The observation {error}. Pass one observation, as the environment gives it."
            ) from None
