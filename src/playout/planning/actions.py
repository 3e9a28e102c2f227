"""Drawing, checking and voting on the actions of a Gymnasium space."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from playout.errors import PlayoutError

MAX_ACTIONS = 1_000_000


class Actions:
    """A batch of actions is `[N, *shape]`, in the space's own values.

    `count` is the size of a Discrete space, and 0 for any other.
    """

    def __init__(self, space: object) -> None:
        self.space, self.count = space, 0
        low: ArrayLike
        high: ArrayLike
        match space:
            case spaces.Discrete():
                low, high, self.count = space.start, space.start + space.n - 1, int(space.n)
            case spaces.MultiDiscrete():
                low, high = space.start, space.start + space.nvec - 1
            case spaces.MultiBinary():
                low, high = np.zeros(space.shape, np.int8), np.ones(space.shape, np.int8)
            case spaces.Box():
                low, high = space.low, space.high
            case _:
                raise PlayoutError(
                    f"Planning needs a Discrete, Box, MultiDiscrete or MultiBinary action space, "
                    f"not {space!r}. Wrap the environment to change it."
                )
        self.low, self.high = np.asarray(low), np.asarray(high)
        self.shape, self.dtype = self.low.shape, np.dtype(space.dtype)
        self.continuous = self.dtype.kind == "f"
        if max(self.count, self.low.size) > MAX_ACTIONS:
            raise PlayoutError(f"The action space is over the limit of {MAX_ACTIONS:,} entries.")
        self._grid = _grid(self.low, self.high) if self.dtype == np.float32 else None
        self._bounded = bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())

    def draw(self, rng: np.random.Generator, size: int, masks: np.ndarray | None) -> np.ndarray:
        """Uniform legal actions. An unbounded Box has a unit normal, folded at any one bound."""
        shape = (size, *self.shape)
        if masks is not None:
            drawn = ((1.0 - rng.random(masks.shape)) * masks).argmax(axis=1) + self.low
        elif not self.continuous:
            drawn = rng.integers(self.low, self.high, shape, endpoint=True)
        elif self._bounded:
            drawn = self._between(rng.random(shape))
        else:
            normal, floor, ceiling = rng.normal(size=shape), *np.isfinite([self.low, self.high])
            with np.errstate(invalid="ignore"):
                choices = [self._between(rng.random(shape)), self.low + abs(normal)]
            choices.append(self.high - abs(normal))
            drawn = np.select([floor & ceiling, floor, ceiling], choices, normal)
        return self.rounded(drawn)

    def idle(self, masks: np.ndarray | None) -> np.ndarray:
        """A batch of one action for idle steps: the first legal one, or the nearest to 0."""
        if self.count:
            return np.array([self.low + (0 if masks is None else masks[0].argmax())], self.dtype)
        return np.clip(np.zeros((1, *self.shape)), self.low, self.high).astype(self.dtype)

    def legal(self, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks[np.arange(len(actions)), actions - self.low]

    def checked(
        self, actions: ArrayLike, size: int, masks: np.ndarray | None, who: str
    ) -> np.ndarray:
        """What `who` gave, as a batch. Continuous actions are clipped to the space."""
        given = np.asarray(actions)
        if given.dtype.kind not in "biuf" or given.size != size * self.low.size:
            raise PlayoutError(
                f"{who} must give numbers of shape {(size, *self.shape)}, "
                f"not {given.dtype} of shape {given.shape}."
            )
        given = given.reshape(size, *self.shape)
        valid = np.isfinite(given).all()
        if valid:
            batch = np.clip(given, self.low, self.high).astype(self.dtype)
            valid = self.continuous or (batch == given).all()
        if not valid or (masks is not None and not self.legal(batch, masks).all()):
            raise PlayoutError(f"{who} gave an action that is not legal, or not in the space.")
        return batch

    def vote(self, actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """The mean of continuous actions, or the commonest; a tie goes to the best reward."""
        if self.continuous:
            return self.rounded(actions.mean(axis=0))
        _, kind, votes = np.unique(actions, axis=0, return_inverse=True, return_counts=True)
        return actions[np.lexsort((rewards, votes[kind.ravel()]))[-1]]

    def _between(self, share: np.ndarray) -> np.ndarray:
        return self.low + share * (self.high.astype(np.float64) - self.low)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if not self.continuous:
            return values.astype(self.dtype, copy=False)
        if self._grid is not None:
            values = np.round(values / self._grid) * self._grid
        return values.clip(self.low, self.high).astype(self.dtype)


def _grid(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two near a 4096th of each range.

    Simple arithmetic on such actions is exact in float32, so a plan on an unstable system such as
    Pendulum plays the same when its JSON is read as float64.
    """
    span = high.astype(np.float64) - low
    return 2.0 ** (np.floor(np.log2(np.where(np.isfinite(span) & (span > 0), span, 1.0))) - 12)
