"""Planning in closed loop: on a model, for a real system that the caller steps."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from playout.errors import PlayoutError
from playout.planning import simulators
from playout.planning.action_repeat import Stepwise, as_action_repeat
from playout.planning.actions import Actions
from playout.planning.config import DECIDING, Hooks, ResolvedConfig, SearchConfig
from playout.planning.conformance import check_conformance
from playout.planning.contract import Outcome, OutcomeHook, States
from playout.planning.defaults import resolved, suggestions
from playout.planning.function import BatchSimulator
from playout.planning.gym_simulator import GymSimulator
from playout.planning.memory import check_memory
from playout.planning.online import Decision
from playout.planning.search import DECIDERS
from playout.planning.states import each
from playout.planning.swarm import Swarm
from playout.runs.settings import unknown_setting

_CHECKED_MOVES = 24
_ONLY_IN_PLANS = ("samples", "minutes", "stop_at", "skip", "max_episode_steps", "tensorboard")


class Controller:
    """Model-predictive control: `act(state)` plans on `model`, and gives the action to take now.

    `model` is as `plan` takes it, with `env_kwargs` for an id. `algo` is "icem", "fmc", "shooting"
    or "uct": by default the first for Box actions, and else the second. `settings`, `reward` and
    `end` are those of `plan`. `set_state(env, state)` puts the unwrapped environment of a Gymnasium
    model in a state, and returns the action mask if there is one. Classic control and MuJoCo need
    none. The controller makes no file.
    """

    _decision: Decision | None
    _held: int  # The steps for which its action has been given.

    def __init__(
        self,
        model: simulators.Source,
        algo: str | None = None,
        *,
        env_kwargs: Mapping[str, object] | None = None,
        set_state: Callable[[Any, States], object] | None = None,
        reward: OutcomeHook | None = None,
        end: OutcomeHook | None = None,
        **settings: object,
    ) -> None:
        self._hooks, self._set_state = Hooks(reward=reward, end=end), set_state
        self._hooks.check()
        with contextlib.ExitStack() as stack:
            opened = stack.enter_context(simulators.opened(model, dict(env_kwargs or {})))
            self._model, self._stepper = opened.simulator, as_action_repeat(opened.simulator)
            self._config = self._settled(algo, settings)
            self.reset()
            self._closing = stack.pop_all()

    @property
    def samples(self) -> int:
        """The steps that the model has taken since the last `reset`."""
        return self._swarm.samples

    @property
    def plan(self) -> np.ndarray | None:
        """The actions that icem or fmc expected to take, one a step, at its last decision."""
        return None if self._decision is None else each(np.copy, self._decision.plan)

    def act(self, state: States) -> int | np.ndarray:
        """Call it at every step of the real system, with its state as the model holds one."""
        swarm, now = self._swarm, self._outcome(state)
        last, masks = self._decision, now.masks
        if (
            last is None
            or self._held == self._config.period
            or (masks is not None and not swarm.actions.legal(last.action[None], masks)[0])
        ):
            self._decision, self._held = self._decide(swarm.walker_at(now), math.inf), 0
        self._held += 1
        action = cast(Decision, self._decision).action
        return int(action) if swarm.actions.count else np.array(action)

    def reset(self) -> None:
        """Forget the last plan, as at a new episode. The same states then give the same actions."""
        config = self._config
        self._swarm = Swarm(self._stepper, config, self._hooks, config.seed)
        self._decide = DECIDERS[config.algo](self._swarm)
        self._first = self._stepper.reset(config.seed)
        self._decision, self._held = None, 0

    def close(self) -> None:
        """Close the model, if it was made here."""
        self._closing.close()

    def _settled(self, algo: str | None, settings: dict[str, object]) -> ResolvedConfig:
        model = self._model
        known = [field.name for field in SearchConfig.fields() if field.name not in _ONLY_IN_PLANS]
        for name in settings.keys() - known:
            if name in (*_ONLY_IN_PLANS, "workers", "episodes", "prior", "dt", "observation"):
                raise PlayoutError(
                    f"{name} is for `plan`, and a Controller does not take it. A decision costs "
                    "walkers × horizon samples."
                )
            raise unknown_setting(name, known)
        algo = algo or ("icem" if Actions(model.action_space).continuous else "fmc")
        config = SearchConfig.build(settings | {"algo": algo})
        if config.algo not in DECIDING:
            raise PlayoutError(
                f"The wave plans a whole episode, and cannot control. Use {' or '.join(DECIDING)}."
            )
        for notice in config.unused(settings):
            raise PlayoutError(f"{notice} Leave it out.")
        if isinstance(model, GymSimulator):
            model.check_settable(self._set_state)
            check_conformance(model, config.seed, _CHECKED_MOVES, model.time_limit or 10_000)
        elif self._set_state is not None:
            raise PlayoutError("set_state is for a Gymnasium model. Give this one its own states.")
        unlimited = {
            "samples": 2**62,
            "max_episode_steps": 10**8,
        }  # Each decision starts at step 0.
        filled = resolved(config.replace(unlimited), suggestions(model, config.seed))
        check_memory(self._stepper, cast(ResolvedConfig, filled))
        return cast(ResolvedConfig, filled)

    def _outcome(self, state: States) -> Outcome:
        model, first = self._model, self._first
        if isinstance(model, GymSimulator):
            return model.outcome_at(first, state, self._set_state, self._swarm.rng)
        if isinstance(state, Outcome):
            now = state
        elif isinstance(model, BatchSimulator):
            now = model.outcome_of(_as_batch(state, first.states))
        elif first.masks is None:
            now = first._replace(states=_as_batch(state, first.states))
        else:
            raise PlayoutError(
                "The model has masks, so give act() an Outcome of one state, as its reset gives."
            )
        return cast(Stepwise, self._stepper).started(now)


def _as_batch(state: States, like: States) -> States:
    """One state as a batch of one, with the structure and the shapes of `like`."""

    def row(example: np.ndarray, given: object) -> np.ndarray:
        if example.dtype == object:
            batch = np.empty(example.shape, object)
            batch[0] = given
            return batch
        array = np.array([given])
        if array.shape != example.shape or array.dtype.kind not in "biuf":
            raise ValueError(f"{array.dtype} of shape {array.shape[1:]}")
        if not np.isfinite(array).all():
            raise PlayoutError("The state holds NaN or infinity.")
        cast_to = array.astype(example.dtype)
        keeps = example.dtype.kind == "f" or (cast_to == array).all()
        return cast_to if keeps else array

    try:
        return each(row, like, state)
    except (ValueError, TypeError, LookupError) as error:
        wanted = each(lambda array: array.shape[1:], like)
        raise PlayoutError(
            f"act() takes one state as the model holds it, with shapes {wanted}, and this does not "
            f"fit ({type(error).__name__}: {error})."
        ) from None
