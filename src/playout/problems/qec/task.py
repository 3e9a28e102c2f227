"""A fit as a run: steps of expectation-maximisation, then a check on the held-out shots."""

import functools
from dataclasses import dataclass

import numpy as np

from playout.problems.qec.config import FitConfig
from playout.problems.qec.decoder import Decoder, model_from
from playout.problems.qec.fitting import Fit, Prior
from playout.problems.qec.moments import Totals
from playout.problems.qec.pictures import draw_differences
from playout.runs.budget import Budget
from playout.runs.files import Tree, write_atomically
from playout.runs.folder import Parts, RunFolder
from playout.runs.output import whole_file
from playout.runs.results import RunResult
from playout.runs.task import Task, Work

INPUTS = "inputs-0"  # The part that has the given model, the shots' totals and the held-out shots.
_BITS_PER_CHECK = 2**19
_UNCHECKED = {"held_out": 0, "failures_before": 0, "failures_after": 0}


@dataclass(frozen=True)
class FitResult(RunResult):
    """What `qec train` gives."""

    run: str
    model: str  # The path of model.dem.
    picture: str
    shots: int  # All that were read.
    held_out: int  # Those that the fit did not see, and that both models have decoded.
    failures_before: int | None  # With the given model. None if no shot was held out.
    failures_after: int | None
    factor: float  # The fitted rates over the model's, in the geometric mean,
    spread: float  # and the σ of the logarithms, as the fit estimates it.
    unfitted: int  # Sets of detectors that are too wide, or too noisy, to be measured.
    steps: int
    seconds: float
    stop_reason: str


class FitTask(Task[FitResult]):
    config: FitConfig

    def __init__(
        self, folder: RunFolder, config: FitConfig, checkpoint: Tree | None, inputs: Tree, fit: Fit
    ) -> None:
        super().__init__(folder, config, checkpoint, f"Fitting to {folder.spec['shots']:,} shots")
        self._inputs, self._fit, state = inputs, fit, checkpoint or {}
        self._steps: int = state.get("steps", 0)
        self._prior = Prior(*state.get("prior", ()))
        self._factors: np.ndarray = state.get("factors", np.ones(len(fit.rates)))
        self._check: dict[str, int] = state.get("check", _UNCHECKED)
        self._published: int | None = None

    @property
    def count(self) -> int:
        return self._steps

    def advance(self, budget: Budget) -> Work:
        if (reason := budget.spent(self._steps)) and reason == self.earlier_reason:
            return reason
        yield None
        totals = Totals(**self._inputs["totals"])
        shots = self.folder.spec["shots"] - self.folder.spec["held_out"]
        while not (reason := budget.spent(self._steps)) or not self._steps:
            factors, self._prior = self._fit.step(totals, shots, self._prior)
            change = float(np.sqrt(np.mean(np.log(factors / self._factors) ** 2)))
            self._factors, self._steps, self._check = factors, self._steps + 1, _UNCHECKED
            yield {"event": "training", "steps": self._steps, "change": change} | {
                "spread": self._prior.spread,
                "sharing": self._prior.sharing,
            }
        if self._check["held_out"] < self.folder.spec["held_out"]:
            yield from self._decode_held_out(budget)
        return reason

    def _decode_held_out(self, budget: Budget) -> Work:
        config = self.config
        make = functools.partial(
            Decoder, ensemble=config.ensemble, seed=config.seed, workers=config.workers
        )
        decoders = {
            "failures_before": make(model_from(self._inputs["model"])),
            "failures_after": make(model_from(self._model())),
        }
        size = max(64, _BITS_PER_CHECK // self.folder.spec["detectors"])
        try:
            for start in range(self._check["held_out"], self.folder.spec["held_out"], size):
                detections, truth = held_out(self.folder, self._inputs, slice(start, start + size))
                self._check = {"held_out": start + len(truth)} | {
                    name: self._check[name]
                    + int((d.decode_batch(detections) != truth).any(1).sum())
                    for name, d in decoders.items()
                }
                yield None
                if budget.overdue():
                    break
        finally:
            for decoder in decoders.values():
                decoder.close()
        success = 1 - self._check["failures_after"] / self._check["held_out"]
        yield {"event": "evaluation", "steps": self._steps, "eval_return": success} | self._check
        return ""

    def save(self) -> tuple[Tree, Parts]:
        state = {"steps": self._steps, "prior": list(self._prior), "factors": self._factors}
        return state | {"check": self._check}, {INPUTS: lambda: self._inputs}

    def publish(self) -> None:
        if self._published == self._steps:
            return
        model = self._model()
        self.folder.save_policy({"model": model})
        write_atomically(self.folder.path / "model.dem", model.tobytes())
        if self._steps:
            figure = draw_differences(self._fit, self._factors)
            with whole_file(str(self.folder.path / "differences.png")) as file:
                figure.savefig(file, format="png")
        self._published = self._steps

    def result(self, stop_reason: str, seconds: float) -> FitResult:
        path, checked = self.folder.path, self._check["held_out"]
        return FitResult(
            run=str(path),
            model=str(path / "model.dem"),
            picture=str(path / "differences.png"),
            shots=self.folder.spec["shots"],
            held_out=checked,
            failures_before=self._check["failures_before"] if checked else None,
            failures_after=self._check["failures_after"] if checked else None,
            factor=float(np.exp(np.log(self._factors).mean())),
            spread=self._prior.spread,
            unfitted=self._fit.unfitted + int(np.isinf(self._inputs["totals"]["variance"]).sum()),
            steps=self._steps,
            seconds=seconds,
            stop_reason=stop_reason,
        )

    def status(self) -> str:
        checked = self._check["held_out"]
        return f"{checked:,} held-out shots decoded" if checked else f"step {self._steps}"

    def used(self, budget: Budget) -> float:
        held = self.folder.spec["held_out"]
        fitted = budget.used(self._steps)
        return 0.2 * fitted + 0.8 * self._check["held_out"] / held if held else fitted

    def _model(self) -> np.ndarray:
        return np.frombuffer(self._fit.fitted(self._factors).encode(), np.uint8)


def held_out(folder: RunFolder, inputs: Tree, shots: slice) -> tuple[np.ndarray, np.ndarray]:
    """The detections and true flips of some of a run's held-out shots."""
    count = folder.spec["detectors"]
    detections = np.unpackbits(inputs["detections"][shots], axis=1, count=count, bitorder="little")
    return detections, inputs["truth"][shots]
