"""A whole algorithm in one file: hill climbing on a linear policy."""

import contextlib
from dataclasses import dataclass

import equinox as eqx
import jax
import numpy as np

from playout.envs.spaces import codec_of
from playout.learning.algorithms.base import Algorithm, TrainConfig
from playout.learning.qfunction import QFunction
from playout.learning.source import Report, Source, completed, streams
from playout.runs.settings import setting


@dataclass(frozen=True, kw_only=True)
class ClimbConfig(TrainConfig):
    """Hill climbing."""

    stride: float = setting(1.0, "deviation of each change of the weights", above=0)


class Linear(eqx.Module):
    matrix: jax.Array

    def __call__(self, observations, key=None):
        return observations @ self.matrix


class Climbing(Source):
    """Keeps a random change of the weights if it plays at least as well."""

    weights, updates = None, 0

    def __init__(self, config, envs, function):
        self.config, self.envs, self.function = config, envs, function
        self.weights, self.best = function.skeleton.initial, -1e300

    def events(self, now):
        while True:
            rng = streams(self.config.seed, self.updates)
            trial = {
                name: value + self.config.stride * rng.standard_normal(value.shape, np.float32)
                for name, value in self.weights.items()
            }
            returns, lengths, *_ = completed(self.envs.playing(self.player(trial), range(8)))
            if returns.mean() >= self.best:
                self.weights, self.best = trial, float(returns.mean())
            self.steps, self.updates = self.steps + int(lengths.sum()), self.updates + 1
            yield Report(list(zip(returns.tolist(), lengths.tolist(), strict=True)), None)

    def player(self, weights):
        return lambda view: self.function.greedy(weights, view["observation"])

    def save(self):
        return {name: getattr(self, name) for name in ("steps", "updates", "weights", "best")}, {}

    def restore(self, state, load):
        vars(self).update(state)
        return True


class Climb(Algorithm):
    settings, spaces = ClimbConfig, ("Discrete",)

    def function(self, spec, rng, own):
        return QFunction(Linear(np.zeros((codec_of(spec).width, spec["action"]["n"]), np.float32)))

    def source(self, config, setup):
        function = self.function(setup.spec, None, None)
        return contextlib.nullcontext(Climbing(config, setup.envs, function))
