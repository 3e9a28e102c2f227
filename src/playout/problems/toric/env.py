"""The decoding game of Fitzek, Eliasson, Kockum and Granath (2020), batched and compiled.

The state is the syndrome. Action `3·qubit + k` applies X, Y or Z for k = 0, 1 or 2, and the legal
ones are on qubits that touch a defect. An episode ends when no defect is left.
"""

from typing import NamedTuple

import numpy as np

from playout.envs.contract import Step, View
from playout.errors import PlayoutError
from playout.kernels import kernel
from playout.problems.toric.config import GameConfig
from playout.problems.toric.lattice import lattice_of

CLEARING_REWARD = 100.0
_MAX_QUBITS = 2**26  # Over all environments.


class _EnvState(NamedTuple):  # Checkpoints store these names.
    errors: np.ndarray  # uint8 [E, qubits]: the true error, times the actions so far
    syndromes: np.ndarray  # uint8 [E, checks]
    masks: np.ndarray  # bool [E, qubits, 3]
    clocks: np.ndarray  # int64 [E]: steps in this episode
    streams: np.ndarray  # uint64 [E]: the state of each one's random numbers
    guides: np.ndarray  # int32 [E]: an action that undoes a true error


_Tables = tuple[np.ndarray, np.ndarray]  # The lattice's `checks` and `support`.


class ToricEnv:
    """A `BatchedEnv`. Its `label` is the error that is left, and its `guide` undoes a part of it.

    Those two columns are for training only: a decoder never sees them.
    """

    def __init__(self, config: GameConfig, size: int) -> None:
        self.config, self.size = config, size
        self.lattice = lattice_of(config.distance)
        qubits = self.lattice.qubits
        if size * qubits > _MAX_QUBITS:
            raise PlayoutError(
                f"envs must be at most {_MAX_QUBITS // qubits:,} at this distance, not {size:,}."
            )
        # Unsigned indices let the compiled loops skip the test for a negative index.
        self._tables = self.lattice.checks.astype(np.uint32), self.lattice.support.astype(np.uint32)
        self._bounds = np.cumsum(config.shares)
        self._envs = _EnvState(
            np.zeros((size, qubits), np.uint8),
            np.zeros((size, qubits), np.uint8),
            np.zeros((size, qubits, 3), np.bool_),
            np.zeros(size, np.int64),
            np.zeros(size, np.uint64),
            np.zeros(size, np.int32),
        )
        self.set_progress(0.0)

    def set_progress(self, fraction: float) -> None:
        config = self.config
        risen = 1.0 if fraction >= config.ramp else fraction / config.ramp
        ceiling = config.p_start + risen * (config.p_final - config.p_start)
        self._rates = (config.p_start if config.curriculum == "random" else ceiling, ceiling)

    def reset(self, seed: int) -> View:
        self._envs.streams[:] = np.random.SeedSequence(seed).generate_state(self.size, np.uint64)
        self._restart(np.arange(self.size))
        return self._view()

    def step(self, actions: np.ndarray) -> Step:
        reward, terminated, truncated = self.advance(actions)
        ended = np.flatnonzero(terminated | truncated)
        last = None
        if len(ended):
            last = {name: column.take(ended, axis=0) for name, column in self.columns().items()}
            self._restart(ended)
        return Step(self._view(), reward, terminated, truncated, last)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rewards, terminations and truncations of a step that resets nothing."""
        actions, count = np.asarray(actions), 3 * self.lattice.qubits
        if actions.shape != (self.size,) or actions.dtype.kind not in "iu":
            raise PlayoutError(
                f"Give {self.size} whole-number actions, not {actions.dtype} {actions.shape}."
            )
        if actions.min() < 0 or actions.max() >= count:
            wrong = actions[(actions < 0) | (actions >= count)][0]
            raise PlayoutError(f"An action must be from 0 to {count - 1}, not {wrong}.")
        removed, terminated = _advance(tuple(self._envs), self._tables, actions.astype(np.int64))
        if self.config.reward == "paper":
            reward = np.where(terminated, CLEARING_REWARD, removed)
        else:
            reward = np.full(self.size, -1.0)
        return reward, terminated, ~terminated & (self._envs.clocks >= self.config.step_cap)

    def columns(self) -> View:
        """The present view, not copied: the next step changes these arrays."""
        errors, syndromes, masks, _, _, guides = self._envs
        masks = masks.reshape(self.size, -1)
        return {"observation": syndromes, "mask": masks, "label": errors, "guide": guides}

    def save(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._envs._asdict().items()}

    def restore(self, state: dict[str, np.ndarray]) -> View:
        for name, array in self._envs._asdict().items():
            array[:] = state[name]
        return self._view()

    def close(self) -> None:
        """There is nothing to release."""

    def _view(self) -> View:
        return {name: column.copy() for name, column in self.columns().items()}

    def _restart(self, which: np.ndarray) -> None:
        fewest = self.config.min_errors
        _restart(tuple(self._envs), self._tables, which, self._rates, self._bounds, fewest)


@kernel(inline="always")
def _uniform(streams: np.ndarray, e: int) -> float:
    """SplitMix64 (Steele, Lea and Flood, 2014): one word of state, so it is simple to save."""
    streams[e] += np.uint64(0x9E3779B97F4A7C15)
    word = streams[e]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ (word >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel(inline="always")
def _apply(
    errors: np.ndarray, syndromes: np.ndarray, checks: np.ndarray, e: int, qubit: int, pauli: int
) -> int:
    """Apply a Pauli, and give the number of defects that this removes."""
    errors[e, qubit] ^= pauli
    removed = 0
    for k in range(2 if pauli == 1 else 0, 2 if pauli == 3 else 4):
        check = checks[qubit, k]
        removed += 1 if syndromes[e, check] else -1
        syndromes[e, check] ^= 1
    return removed


@kernel(inline="always")
def _mask(masks: np.ndarray, syndromes: np.ndarray, checks: np.ndarray, e: int, qubit: int) -> None:
    touched = 0
    for k in range(4):
        touched |= syndromes[e, checks[qubit, k]]
    for k in range(3):
        masks[e, qubit, k] = touched != 0


@kernel(inline="always")
def _guide(errors: np.ndarray, masks: np.ndarray, streams: np.ndarray, e: int) -> int:
    """A legal action that undoes a true error. Every defect has one, so -1 means no defects."""
    qubits = errors.shape[1]
    start = int(_uniform(streams, e) * qubits)
    for first, stop in ((start, qubits), (0, start)):
        for qubit in range(first, stop):
            if errors[e, np.uint32(qubit)] and masks[e, qubit, 0]:
                return 3 * qubit + errors[e, qubit] - 1
    return -1


@kernel()
def _advance(
    envs: tuple[np.ndarray, ...], tables: _Tables, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    errors, syndromes, masks, clocks, streams, guides = envs
    checks, support = tables
    removed = np.empty(len(actions), np.float64)
    cleared = np.empty(len(actions), np.bool_)
    for e in range(len(actions)):
        qubit = actions[e] // 3
        removed[e] = _apply(errors, syndromes, checks, e, qubit, actions[e] % 3 + 1)
        for k in range(4):
            for j in range(4):
                _mask(masks, syndromes, checks, e, support[checks[qubit, k], j])
        clocks[e] += 1
        guide = _guide(errors, masks, streams, e)
        guides[e], cleared[e] = max(guide, 0), guide < 0
    return removed, cleared


@kernel()
def _restart(
    envs: tuple[np.ndarray, ...],
    tables: _Tables,
    which: np.ndarray,
    rates: tuple[float, float],
    bounds: np.ndarray,
    min_errors: int,
) -> None:
    errors, syndromes, masks, clocks, streams, guides = envs
    checks, (lowest, highest) = tables[0], rates
    qubits = errors.shape[1]
    for e in which:
        clocks[e], guides[e] = 0, -1
        while guides[e] < 0:  # An error that fires no check would make an episode with no step.
            errors[e], syndromes[e] = 0, 0
            p = lowest + (highest - lowest) * _uniform(streams, e)
            count = 0
            for qubit in range(qubits):
                draw = _uniform(streams, e)
                if draw < p:
                    _apply(errors, syndromes, checks, e, qubit, _pauli(draw / p, bounds))
                    count += 1
            while count < min_errors:
                qubit = int(_uniform(streams, e) * qubits)
                if not errors[e, qubit]:
                    pauli = _pauli(_uniform(streams, e), bounds)
                    _apply(errors, syndromes, checks, e, qubit, pauli)
                    count += 1
            for qubit in range(qubits):
                _mask(masks, syndromes, checks, e, qubit)
            guides[e] = _guide(errors, masks, streams, e)


@kernel()
def _pauli(draw: float, bounds: np.ndarray) -> int:
    return 1 if draw < bounds[0] else 2 if draw < bounds[1] else 3
