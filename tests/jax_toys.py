"""Environments with gymnax's interface, which need only JAX."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp


class Walk:
    """Walk from 1 or 2 to 4, at a cost of 1 a step. Time runs out after 6 steps."""

    default_params = SimpleNamespace(max_steps_in_episode=6)

    def observation_space(self, params):
        return SimpleNamespace(low=-9, high=9, shape=(2,), dtype=jnp.float32)

    def action_space(self, params):
        return SimpleNamespace(n=2)

    def reset(self, key, params):
        state = {"place": 1 + jax.random.bernoulli(key), "time": 0}
        return jnp.array([state["place"], 0.0]), state

    def step_env(self, key, state, action, params):
        state = {"place": state["place"] + 2 * action - 1, "time": state["time"] + 1}
        there = state["place"] == 4
        done = there | (state["time"] >= params.max_steps_in_episode)
        return jnp.array([state["place"], state["time"]], float), state, -1.0, done, {"won": there}

    def step(self, key, state, action, params):
        """As before gymnax 1.0: one flag, and no last observation."""
        seen, state, reward, done, info = self.step_env(key, state, action, params)
        return jnp.where(done, self.reset(key, params)[0], seen), state, reward, done, info


class NewWalk(Walk):
    def step(self, key, state, action, params):
        seen, state, reward, done, info = self.step_env(key, state, action, params)
        first, info = self.reset(key, params)[0], info | {"final_observation": seen}
        return jnp.where(done, first, seen), state, reward, info["won"], state["time"] >= 6, info
