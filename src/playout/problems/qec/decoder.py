"""The decoder of any detector error model: it checks shots, and shares them among processes."""

import contextlib
import functools
import os
import time
import weakref
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import psutil
from numpy.typing import ArrayLike

from playout.decoding.models import model_of
from playout.decoding.shots import as_rows, check_bits, shot_name
from playout.errors import PlayoutError, require
from playout.problems.qec.config import ENSEMBLE, DecoderConfig
from playout.problems.qec.mechanisms import Mechanisms
from playout.runs.folder import RunFolder, RunPath
from playout.workers.contract import Worker
from playout.workers.host import pack
from playout.workers.pool import cores, open_pool

if TYPE_CHECKING:
    import stim

_BITS_PER_BLOCK = 2**22
_FIRST_BLOCK = 16  # Shots. Later blocks are sized by the CPU time that the last one took.
_BLOCK_SECONDS = 0.25
_SERIAL_SECONDS = 2.0  # Of decoding in this process, before workers are worth their start.
_WORKER_BYTES = 400 * 10**6
_BYTES_PER_MECHANISM = 600  # In one member of the ensemble.


class Decoding(NamedTuple):
    """The predictions for some shots."""

    flips: np.ndarray  # [shots, observables], bool
    confidence: np.ndarray  # [shots]: the prediction's share of the probability that was found


class Decoder:
    """Predicts the observables' flips from the fired detectors, for a model or a circuit.

    A larger `ensemble` is slower and more accurate. A shot's answer depends on the `seed`, and
    not on the other shots or the number of `workers` (default: all cores), which start only once
    there is enough work. `method` is "matching" or "osd".
    """

    def __init__(
        self,
        dem: "stim.DetectorErrorModel | stim.Circuit",
        *,
        ensemble: int = ENSEMBLE,
        seed: int = 0,
        workers: int | None = None,
    ) -> None:
        self.config = DecoderConfig(ensemble=ensemble, seed=seed, workers=workers)
        self.model = model_of(dem)
        require("pymatching", "The decoder", "qec")
        from playout.problems.qec.ensemble import Ensemble

        self.mechanisms = Mechanisms.of(self.model)
        self.detectors: int = self.model.num_detectors
        self.observables: int = self.model.num_observables
        self._make = functools.partial(
            Ensemble, self.mechanisms, self.config.ensemble, self.config.seed
        )
        self._ensemble = self._make()
        self.method = self._ensemble.method
        self._largest_block = max(1, _BITS_PER_BLOCK // max(1, self.detectors))
        self._block, self._seconds = 0, 0.0
        self._workers: list[Worker] = []
        self._stack = contextlib.ExitStack()
        weakref.finalize(self, self._stack.close)

    @classmethod
    def load(
        cls, run: RunPath, *, ensemble: int = ENSEMBLE, seed: int = 0, workers: int | None = None
    ) -> Self:
        """The decoder of the model that a run of `qec train` has fitted."""
        return cls(fitted_model(RunFolder(run)), ensemble=ensemble, seed=seed, workers=workers)

    def decode_batch(self, detections: ArrayLike) -> np.ndarray:
        """From bits `[shots, detectors]` to flips `[shots, observables]`."""
        return self.decode(detections).flips

    def decode(self, detections: ArrayLike, first: int = 0) -> Decoding:
        """The flips, and each shot's confidence. A refusal numbers the shots from `first`."""
        packed = self.packed(detections, first)
        rows = np.pad(packed, ((0, 0), (0, not self.detectors)))
        _, distinct, inverse = np.unique(
            rows.view(f"V{rows.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        order = np.argsort(distinct)  # As they came, so that the blocks are alike.
        shots, parts = (
            packed[distinct[order]],
            [(np.zeros((0, self.observables), bool), np.zeros(0))],
        )
        while len(shots) and not self._in_parallel(len(shots)):
            size = self._block or _FIRST_BLOCK
            parts.append(self._timed(shots[:size]))
            shots = shots[size:]
        if len(shots):
            parts += self._shared(shots)
        places = np.argsort(order)[inverse]
        return Decoding(*(np.concatenate(column)[places] for column in zip(*parts, strict=True)))

    def packed(self, detections: ArrayLike, first: int = 0) -> np.ndarray:
        """The shots, eight bits to a byte, once each is known to be one that the model explains."""
        shots = as_rows(detections, self.detectors, "The model takes detections")
        packed = np.zeros((len(shots), -(-self.detectors // 8)), np.uint8)
        for start in range(0, len(shots), self._largest_block):
            block = slice(start, start + self._largest_block)
            bits = check_bits(shots[block], first + start)
            packed[block] = np.packbits(bits, axis=1, bitorder="little")
            if (unexplained := self._ensemble.unexplained(packed[block])).any():
                raise PlayoutError(
                    f"{shot_name(first + start + int(unexplained.argmax()))} fires detectors that "
                    "no set of the model's mechanisms explains. Check that the shots are this "
                    "model's, and that it has every kind of noise."
                )
        return packed

    def close(self) -> None:
        """End the workers now. Otherwise they end with the decoder."""
        self._stack.close()
        self._workers = []

    def _timed(self, shots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        began = time.thread_time()
        decoded = self._ensemble.decode(shots)
        seconds = time.thread_time() - began + 1e-9
        self._seconds += min(seconds, 2 * _BLOCK_SECONDS)  # The rest is compiling or building.
        fitting = int(_BLOCK_SECONDS * len(shots) / seconds)
        self._block = min(max(fitting, _FIRST_BLOCK), self._largest_block)
        return decoded

    def _in_parallel(self, shots: int) -> bool:
        """Whether workers should take these shots. It starts them, as many as fit in memory."""
        if shots <= 2 * self._block or self._seconds < _SERIAL_SECONDS or os.name != "posix":
            return False
        if not self._workers:
            members = self.config.ensemble + 8 if self.method == "matching" else 1
            size = _WORKER_BYTES + _BYTES_PER_MECHANISM * members * len(self.mechanisms.p)
            count = min(self.config.workers or cores(), psutil.virtual_memory().available // size)
            if count > 1:
                pool, payload = self._stack.enter_context(open_pool(None, count)), pack(self._make)
                for _ in range(count):
                    self._workers.append(pool.start(payload))
                    self._stack.callback(self._workers[-1].kill)
        return bool(self._workers)

    def _shared(self, shots: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        count = len(self._workers)
        blocks = np.array_split(shots, count * -(-len(shots) // (count * self._block)))
        try:
            calls = [self._workers[i % count].call("decode", b) for i, b in enumerate(blocks)]
            return [call.result() for call in calls]
        except BaseException:
            self.close()  # So that the next call does not wait behind this one's blocks.
            raise


def fitted_model(folder: RunFolder) -> "stim.DetectorErrorModel":
    if folder.kind != "qec":
        raise PlayoutError(
            f"{folder.path} is a run of kind {folder.kind!r}. Give one of `playout qec train`."
        )
    return model_from(folder.load_policy()["model"])


def model_from(text: np.ndarray) -> "stim.DetectorErrorModel":
    """A model that a run stores as bytes."""
    return require("stim", "The decoder", "qec").DetectorErrorModel(text.tobytes().decode())
