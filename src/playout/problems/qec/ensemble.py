"""Decodes a block of shots in one process, asking more members only about the doubtful shots."""

import functools
import math

import numpy as np

from playout.problems.qec.matching import Matchings, decompose
from playout.problems.qec.mechanisms import Candidates, Mechanisms
from playout.problems.qec.osd import OrderedStatistics
from playout.problems.qec.synthesis import Synthesis

_SMALL = 20  # With at most this many detectors, ordered statistics are both quick and near exact.
_FIRST = {"matching": 12, "osd": 1}  # The members of the first stage. Each stage doubles them.
_LEAD = {"matching": 5.0, "osd": 7.0}  # The log-odds at which a shot needs no further stage.
# Ordered statistics find explanations that no matching does, at ten times the cost. So they are the
# members after this many matchings, for the closest shots, unless the model has more detectors.
_MATCHINGS, _CLOSE_LEAD, _MIXED_DETECTORS = 24, 2.2, 2000


class Ensemble:
    """A shot's answer depends on the model, the size and the seed, and not on the other shots.

    Shots come packed, little end first.
    """

    def __init__(self, mechanisms: Mechanisms, size: int, seed: int) -> None:
        self._mechanisms, self._size, self._seed = mechanisms, size, seed
        large = len(mechanisms.detector_offset) > _SMALL and len(mechanisms.p) > 0
        graph = decompose(mechanisms) if large else None
        self.method = "matching" if graph else "osd"
        self._source = (
            Matchings(mechanisms, *graph, seed) if graph else OrderedStatistics(mechanisms, seed)
        )
        self._synthesis = Synthesis(mechanisms)

    def unexplained(self, packed: np.ndarray) -> np.ndarray:
        """Which shots no set of mechanisms fires."""
        if not self._source.checks.nnz:
            return np.zeros(len(packed), bool)
        return ((self._unpacked(packed).view(np.uint8) @ self._source.checks) & 1).any(axis=1)

    def decode(self, packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flips and the confidence, of shots that can be explained."""
        shots, mechanisms = self._unpacked(packed), self._mechanisms
        flips = np.zeros((len(shots), len(mechanisms.observable_offset)), bool)
        confidence, doubtful = np.ones(len(shots)), np.arange(len(shots) if flips.size else 0)
        if isinstance(self._source, Matchings) and flips.size:
            flips, disputed = self._source.vote(shots, self._size)
            doubtful = doubtful[disputed]
        found: list[Candidates] = []
        members = range(min(_FIRST[self.method], self._size))
        while len(doubtful) and members:
            source = self._ordered if self._is_mixed_in(members) else self._source
            found.append(source.candidates(shots, doubtful, members))
            decided = self._synthesis.decide(Candidates.joined(found), doubtful)
            flips[doubtful], confidence[doubtful] = decided
            members = range(members.stop, min(2 * members.stop, self._size))
            lead = _CLOSE_LEAD if self._is_mixed_in(members) else _LEAD[self.method]
            doubtful = doubtful[confidence[doubtful] < 1 / (1 + math.exp(-lead))]
        return flips ^ mechanisms.observable_offset, confidence * (1 - mechanisms.hidden)

    def _is_mixed_in(self, members: range) -> bool:
        """Whether these members of an ensemble of matchings are ordered statistics."""
        small = len(self._mechanisms.detector_offset) <= _MIXED_DETECTORS
        return self.method == "matching" and small and members.start >= _MATCHINGS

    @functools.cached_property
    def _ordered(self) -> OrderedStatistics:
        return OrderedStatistics(self._mechanisms, self._seed)

    def _unpacked(self, packed: np.ndarray) -> np.ndarray:
        offset = self._mechanisms.detector_offset
        return (
            np.unpackbits(packed, axis=1, count=len(offset), bitorder="little").view(bool) ^ offset
        )
