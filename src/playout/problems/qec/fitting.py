"""Fits a model's probabilities to the `Totals` of recorded shots, by empirical Bayes.

Mechanisms that fire the same detectors cannot be told apart by them, so each such *set* gets one
factor on its rates. The factors' logarithms have a normal prior, whose centre and spread are fitted
too. A *group* holds the sets that repeat from round to round. Either all share one factor, or each
has its own, and the two are weighed by how well they explain the shots.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import stim
from scipy import sparse
from scipy.special import expit, logit

from playout.decoding.models import errors_of
from playout.errors import PlayoutError
from playout.problems.qec.mechanisms import Lists
from playout.problems.qec.moments import MAX_WIDTH, Totals

_STEP = 0.04
_GRID = np.arange(-150, 201) * _STEP  # The factors' logarithms: from 1/400 to 3,000.
_OUTLIERS = 0.002  # This share of the prior has long tails, so that a broken gate is still found.
_TAILS = np.exp(-np.abs(_GRID)) / np.exp(-np.abs(_GRID)).sum()
_BLOCK = 8192  # Sets at a time.
_MAX_P = 0.499


class Prior(NamedTuple):
    centre: float = 0.0
    spread: float = 0.5
    sharing: float = 0.5  # The probability that a group's sets share a factor.

    def density(self) -> tuple[np.ndarray, np.ndarray]:
        """On the grid: the prior, and the share of it that is normal."""
        normal = np.exp(-0.5 * ((_GRID - self.centre) / self.spread) ** 2)
        normal *= (1 - _OUTLIERS) / normal.sum()
        whole = normal + _OUTLIERS * _TAILS
        return whole, normal / whole


class Fit:
    """The structure of one model. `step` improves a fit, and `fitted` writes it as a model."""

    def __init__(self, model: stim.DetectorErrorModel) -> None:
        self.model, self._errors = model, list(errors_of(model))
        self.offset = np.zeros(model.num_detectors, bool)  # What mechanisms with p > ½ fire.
        rates: dict[tuple[int, ...], float] = {}
        for p, detectors, _ in self._errors:
            if p > 0.5:
                self.offset[list(detectors)] ^= True
            if detectors and 0 < p < 1:
                rates[detectors] = rates.get(detectors, 0.0) + _rate(p)
        if not rates:
            raise PlayoutError(
                "The model has no mechanism that fires a detector by chance, so there is nothing "
                "to fit. If it is a circuit, add its noise."
            )
        coordinates = model.get_detector_coordinates()
        names = {s: _group_name(s, rates[s], coordinates) for s in rates}
        # The widest first, since a set's total includes its supersets. Groups stay together.
        self._sets = sorted(rates, key=lambda s: (-len(s), names[s], s))
        self.rates = np.array([rates[s] for s in self._sets], float)
        self.unfitted = sum(len(s) > MAX_WIDTH for s in self._sets)  # The first ones.
        self.sets = Lists.of(self._sets)
        self.counted = Lists.of(self._sets[self.unfitted :])
        self._supersets = _supersets(self.sets, model.num_detectors)
        self._blocks: list[list[int]] = []  # Each has the starts of its groups, and then its end.
        for index, own in enumerate(self._sets[self.unfitted :], self.unfitted):
            last = self._sets[index - 1]
            if not self._blocks or names[own] != names[last]:
                if (
                    not self._blocks
                    or len(own) != len(last)
                    or index - self._blocks[-1][0] > _BLOCK
                ):
                    self._blocks.append([index])
                self._blocks[-1].append(index)
            self._blocks[-1][-1] = index + 1

    def step(self, totals: Totals, shots: int, prior: Prior) -> tuple[np.ndarray, Prior]:
        """Each set's posterior mean factor, and the prior that expectation-maximisation gives."""
        means, variances = self.rates.copy(), np.zeros(len(self.rates))
        density, normal = prior.density()
        counts, shared = np.zeros(len(_GRID)), [0.5]
        for bounds in self._blocks:
            sets = slice(bounds[0], bounds[-1])
            counted = slice(bounds[0] - self.unfitted, bounds[-1] - self.unfitted)
            above, rates = self._supersets[sets], self.rates[sets, None] * np.exp(_GRID)
            logs = _log_likelihood(
                rates,
                Totals(totals.rate[counted], totals.variance[counted]),
                Totals(above @ means, above @ variances),
                shots,
            )
            starts, sizes = np.array(bounds[:-1]) - bounds[0], np.diff(bounds)
            apart, evidence = _posterior(logs, density)
            together, joint = _posterior(np.add.reduceat(logs, starts), density)
            sharing = expit(logit(prior.sharing) + joint - np.add.reduceat(evidence, starts))
            apart *= np.repeat(1 - sharing, sizes)[:, None]
            together *= sharing[:, None]
            posterior = apart + np.repeat(together, sizes, axis=0)
            means[sets] = (posterior * rates).sum(axis=1)
            variances[sets] = (posterior * (rates - means[sets, None]) ** 2).sum(axis=1)
            counts += (apart.sum(axis=0) + together.sum(axis=0)) * normal
            shared += sharing[sizes > 1].tolist()
        counts += 2 * Prior().density()[0]  # Two more draws keep a tiny model's prior sensible.
        centre = float(counts @ _GRID / counts.sum())
        spread = math.sqrt(counts @ (_GRID - centre) ** 2 / counts.sum())
        return means / self.rates, Prior(centre, max(spread, _STEP), float(np.mean(shared)))

    def fitted(self, factors: np.ndarray) -> str:
        """The model's text, unrolled, with only the probabilities changed."""
        factor_of, errors, lines = (
            dict(zip(self._sets, factors, strict=True)),
            iter(self._errors),
            [],
        )
        for line in str(self.model.flattened()).splitlines():
            if line.startswith("error"):
                p, detectors, _ = next(errors)
                if 0 < p < 1 and (factor := factor_of.get(detectors, 1)) != 1:
                    q = min(-math.expm1(-factor * _rate(p)) / 2, _MAX_P)
                    before, after = line[: line.rindex("(")], line[line.rindex(")") :]
                    line = f"{before}({1 - q if p > 0.5 else q:.12g}{after}"
            lines.append(line)
        return "\n".join(lines) + "\n"


def _rate(p: float) -> float:
    return -math.log1p(-2 * min(p, 1 - p, _MAX_P))


def _group_name(
    detectors: Sequence[int], rate: float, coordinates: Mapping[int, list[float]]
) -> tuple[tuple[float, ...], ...]:
    """The same for a set in any round: its shape, and its rate in the model.

    The last coordinate is taken as time. Without coordinates, the shape is that of the indices.
    """
    places = [coordinates[d] or [d] for d in detectors]
    return *((*place[:-1], place[-1] - places[0][-1]) for place in places), (float(f"{rate:.3g}"),)


def _supersets(sets: Lists, detectors: int) -> sparse.csr_array:
    """[sets, sets]: one where the second holds all the detectors of the first, and more."""
    sizes = sets.sizes()
    shape = len(sizes), detectors
    fired = sparse.csr_array((np.ones(len(sets.items), np.int32), sets.items, sets.starts), shape)
    by_detector, blocks = fired.T.tocsr(), []
    for start in range(0, len(sizes), _BLOCK):
        common = (fired[start : start + _BLOCK] @ by_detector).tocoo()
        own = sizes[start + common.row]
        common.data = ((common.data == own) & (sizes[common.col] > own)).astype(np.int8)
        common.eliminate_zeros()
        blocks.append(common)
    return sparse.vstack(blocks, format="csr")


def _log_likelihood(rates: np.ndarray, totals: Totals, above: Totals, shots: int) -> np.ndarray:
    """[sets, grid]: of a set's measured total, if its own rate were each of `rates`.

    The total is treated as a Poisson count, over a background that gives it its whole variance.
    That is near normal where events are many, and still right where none was seen.
    """
    usable = np.isfinite(totals.variance)[:, None]
    own = (totals.rate - above.rate)[:, None] * shots / 2  # In events.
    variance = (np.where(usable[:, 0], totals.variance, 0) + above.variance)[:, None] * shots**2 / 4
    background = np.maximum(np.maximum(variance - own, -own), 0) + (_STEP / 2 * own) ** 2
    expected = background + rates * shots / 2
    return np.where(usable, (background + own) * np.log(expected) - expected, 0)


def _posterior(logs: np.ndarray, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's posterior on the grid, and the logarithm of its evidence."""
    peak = logs.max(axis=1)
    weights = np.exp(logs - peak[:, None]) * density
    total = weights.sum(axis=1)
    return weights / total[:, None], np.log(total) + peak
