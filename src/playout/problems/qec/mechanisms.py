"""An error model as arrays: distinct mechanisms, each no likelier than not."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from playout.decoding.models import errors_of

if TYPE_CHECKING:
    import stim


class Lists(NamedTuple):
    """Lists of indices, end to end: list i is `items[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Self:
        sizes = np.fromiter(map(len, lists), np.int64)
        return cls.sized(sizes, np.fromiter(itertools.chain.from_iterable(lists), np.int32))

    @classmethod
    def sized(cls, sizes: np.ndarray, items: np.ndarray) -> Self:
        return cls(np.concatenate([[0], np.cumsum(sizes)]), items)

    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def tuples(self) -> list[tuple[int, ...]]:
        items = self.items.tolist()
        return [tuple(items[a:b]) for a, b in itertools.pairwise(self.starts.tolist())]


class Mechanisms(NamedTuple):
    """The mechanisms that fire detectors, with those of equal effect merged.

    One with p > ½ is taken to happen always, and then to be undone with probability 1 − p.
    """

    p: np.ndarray  # [mechanisms], in (0, ½]
    detectors: Lists
    observables: Lists
    detector_offset: np.ndarray  # [detectors]: the effect of those that are taken to happen
    observable_offset: np.ndarray  # [observables]
    hidden: float  # The probability that a mechanism which fires no detector flips an observable.

    @classmethod
    def of(cls, model: "stim.DetectorErrorModel") -> Self:
        fired, flipped = np.zeros(model.num_detectors, bool), np.zeros(model.num_observables, bool)
        merged: dict[tuple[tuple[int, ...], tuple[int, ...]], float] = {}
        for p, detectors, observables in errors_of(model):
            if p > 0.5:
                fired[list(detectors)] ^= True
                flipped[list(observables)] ^= True
                p = 1 - p
            if p > 0 and (detectors or observables):
                other = merged.get((detectors, observables), 0.0)
                merged[detectors, observables] = p + other - 2 * p * other
        seen = sorted(effect for effect in merged if effect[0])
        unseen = [1 - p for effect, p in merged.items() if not effect[0]]
        return cls(
            np.array([merged[effect] for effect in seen], float),
            Lists.of([detectors for detectors, _ in seen]),
            Lists.of([observables for _, observables in seen]),
            fired,
            flipped,
            1 - float(np.prod(unseen)),
        )

    def same_effects(self, other: Self) -> bool:
        """Whether the two differ in their probabilities alone."""
        own, theirs = ((*m.detectors, *m.observables, *m[3:5]) for m in (self, other))
        return all(map(np.array_equal, own, theirs))

    def detection_rates(self) -> np.ndarray:
        """Each detector's probability of firing."""
        logs = np.repeat(np.log(np.maximum(1 - 2 * self.p, 1e-9)), self.detectors.sizes())
        rates = -np.expm1(np.bincount(self.detectors.items, logs, len(self.detector_offset))) / 2
        return np.where(self.detector_offset, 1 - rates, rates)

    def weights(self) -> np.ndarray:
        """log((1 − p) / p). An explanation's probability goes as exp(−the sum of its weights)."""
        return np.log1p(-self.p) - np.log(self.p)

    def classes(self) -> np.ndarray:
        """A word for each mechanism. Their XOR names an explanation's logical class.

        Each of the first 64 observables has its own bit, and each further one a random word.
        """
        count = len(self.observable_offset)
        words = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
        words[:64] = np.uint64(1) << np.arange(min(count, 64), dtype=np.uint64)
        classes = np.zeros(len(self.p), np.uint64)
        owners = np.repeat(np.arange(len(self.p)), self.observables.sizes())
        np.bitwise_xor.at(classes, owners, words[self.observables.items])
        return classes


class Candidates(NamedTuple):
    """Explanations of shots: sets of mechanisms that fire just the shot's detectors."""

    shots: np.ndarray  # The shot that each explains.
    mechanisms: Lists

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> Self:
        sizes = np.concatenate([part.mechanisms.sizes() for part in parts])
        items = np.concatenate([part.mechanisms.items for part in parts])
        return cls(np.concatenate([part.shots for part in parts]), Lists.sized(sizes, items))
