"""Rollouts in an environment that is written in JAX: each is one compiled scan."""

import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.adapter import bad_value_error
from playout.envs.episode import BadEnvValue
from playout.envs.jax_env import Copies, JaxBatch
from playout.envs.vector import checked_rewards, measures_of
from playout.learning.policy_function import PolicyFunction
from playout.learning.rollouts import Rollout, rollout_noise
from playout.learning.source import Ended
from playout.nets.weights import Weights
from playout.runs.files import Tree

_Playing = tuple[Copies, jax.Array | np.ndarray | None]  # With the policy's carry.


class CompiledCollector:
    """Plays a whole rollout for each `advance`."""

    _carry: np.ndarray | None
    _returns: np.ndarray

    def __init__(
        self, function: PolicyFunction, envs: JaxBatch, length: int, rng: np.random.Generator
    ) -> None:
        self._function, self._envs, self._length, self._rng = function, envs, length, rng
        self._play = jax.jit(self._scan)
        self._rollout: Rollout | None = None
        self._restart()

    def advance(self, weights: Weights, hold: float) -> tuple[int, list[Ended]]:
        envs = self._envs
        noise = rollout_noise(self._function, self._rng, (self._length, envs.size), hold)
        try:
            (envs.state, carry), columns = self._play(weights, (envs.state, self._carry), noise)
            self._carry, (rollout, lengths, measures) = jax.device_get((carry, columns))
            rewards = checked_rewards(rollout["reward"])
            for name in ("observation", "next_observation"):
                envs.view_of(np.concatenate(rollout[name]), ending=name != "observation")
        except BadEnvValue as fault:
            raise bad_value_error("in a rollout", fault) from None
        ended, scores = rollout["terminated"] | rollout["truncated"], []
        for reward, over in zip(rewards, ended, strict=True):
            self._returns += reward
            scores += self._returns[over].tolist()
            self._returns[over] = 0.0
        self._rollout = rollout | {"real": np.ones_like(ended)}
        infos = measures_of(measures, ended)
        return ended.size, list(map(Ended, scores, lengths[ended].tolist(), infos))

    def take(self) -> Rollout | None:
        rollout, self._rollout = self._rollout, None
        return rollout

    def save(self) -> Tree:
        return {
            "rng": self._rng.bit_generator.state,
            "compiled": self._envs.save(),
            "carry": self._carry,
            "returns": self._returns.copy(),
        }

    def restore(self, state: Tree) -> bool:
        if "compiled" not in state:  # It was saved by another collector.
            return False
        self._rng.bit_generator.state = state["rng"]
        if self._envs.restore(state["compiled"]) is None:
            self._restart()
            return False
        self._carry, self._returns = state["carry"], state["returns"].copy()
        return True

    def _restart(self) -> None:
        self._envs.reset(int(self._rng.integers(2**32)))
        self._carry = self._function.first_carry(self._envs.size)
        self._returns = np.zeros(self._envs.size)

    def _scan(
        self, weights: Weights, playing: _Playing, noise: jax.Array
    ) -> tuple[_Playing, object]:
        def one(playing: _Playing, noise: jax.Array) -> tuple[_Playing, object]:
            before, carry = playing
            mask = self._envs.mask_of(before.row)
            action, new, _ = self._function.step(weights, before.row, mask, noise, carry)
            after, outcome = self._envs.transition(before, action)
            if new is not None:
                new = jnp.where((outcome.terminated | outcome.truncated)[:, None], 0.0, new)
            columns = {
                "observation": before.row,
                "next_observation": outcome.row,
                "action": action,
                "reward": outcome.reward,
                "terminated": outcome.terminated,
                "truncated": outcome.truncated,
                "mask": mask,
                "carry": carry,
            }
            given = {name: column for name, column in columns.items() if column is not None}
            return (after, new), (given, before.length + 1, outcome.measures)

        return jax.lax.scan(one, playing, noise)
