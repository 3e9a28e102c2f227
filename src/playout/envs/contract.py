"""What a learner needs from an environment."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

State = dict[str, Any]
"""A saved state, as arrays and JSON values."""

View = dict[str, np.ndarray]
"""What each environment observes, as arrays with one row per environment.

- `observation`: always there.
- `mask`: bool `[E, options]`, the legal options of each discrete dimension. Optional.
- `copy` and `first`: in an evaluation, which environment a row is of, and whether its episode has
  just begun. A policy with a memory needs them.
- `idle`: bool `[E]`, rows whose next step is spent on a reset, or whose agent is not there. It
  ignores their actions, and is no transition. Optional.
- `state`: float `[E, width]`, what a central critic reads besides the observation. Optional.
- `guide`: int `[E]`, the action that guided exploration takes. Optional.
- `history`: `[E, frames, ...]`, the latest observations, oldest first, to act on. Optional.
- Any other column, such as a label, is for training only. Replay keeps it, and batches carry it.

An environment gives the same columns every time, and never changes an array that it has returned.
"""


def network_input(view: View) -> np.ndarray:
    """What a network reads of a view."""
    return view["history"] if "history" in view else view["observation"]


def real_steps(view: View) -> int:
    """How many transitions the step from this view makes."""
    return len(view["observation"]) - (int(view["idle"].sum()) if "idle" in view else 0)


class Step(NamedTuple):
    """The outcome of one step of E environments. One that ends is reset at once."""

    view: View  # After any reset: what the next action is chosen from.
    reward: np.ndarray  # float [E]
    terminated: np.ndarray  # bool [E]
    truncated: np.ndarray  # bool [E]
    last: View | None  # The final view of each one that ended, in order; None if none did.


Measures = dict[str, float]
"""The numbers and bools in an episode's last `info`."""


class Played(NamedTuple):
    """The episodes of an evaluation."""

    returns: np.ndarray
    lengths: np.ndarray
    infos: Sequence[Measures] = ()
    repeated: bool = False  # Copies played the same episodes, whatever their seeds.
    groups: Sequence[Measures] = ()  # With many agents, the return of each group and team.
    ranked: bool = True  # False if a higher return does not mean a better policy.


def mean_measures(infos: Iterable[Measures], prefix: str = "") -> Measures:
    """The mean of each. A missing bool counts as false, and a missing number is left out."""
    values: dict[str, list[float]] = {}
    infos = list(infos)
    for info in infos:
        for name, value in info.items():
            values.setdefault(prefix + name, []).append(value)
    for found in values.values():
        if all(isinstance(value, bool) for value in found):
            found += [False] * (len(infos) - len(found))
    return {name: statistics.fmean(values[name]) for name in sorted(values)}


class BatchedEnv(Protocol):
    """`size` environments that are stepped together."""

    size: int

    def reset(self, seed: int) -> View:
        """Start a new episode in every environment."""

    def step(self, actions: np.ndarray) -> Step:
        """Take one action in each. They are encoded, as `envs.actions` describes."""

    def set_progress(self, fraction: float) -> None:
        """Is told how much of the run is done, from 0 to 1, for a curriculum."""

    def save(self) -> State:
        """The state in mid-episode, as arrays and JSON values."""

    def restore(self, state: State) -> View | None:
        """Go back to a saved state and give its view, or None if that cannot be done exactly."""

    def close(self) -> None:
        """Release whatever the environments hold."""
