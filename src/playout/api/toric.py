"""Runs of kind `toric`: training a decoder, and what `resume`, `evaluate` and `load` do with it."""

from typing import TYPE_CHECKING, Any

from playout.errors import PlayoutError
from playout.learning.budget import ADJUSTABLE, NOT_STARTED, extended, with_budget
from playout.learning.results import TrainResult
from playout.problems.toric.config import DEFAULT_STEPS, ToricConfig
from playout.runs.config import merge_config
from playout.runs.folder import RunFolder, RunPath, check_unused
from playout.runs.results import Evaluation
from playout.runs.signals import StopRequest
from playout.workers.pool import check_ray

if TYPE_CHECKING:
    from playout.problems.toric.decoder import Decoder


def train(
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> TrainResult:
    """Train a decoder in a new run folder. `settings` are the flags of `playout toric train`."""
    with StopRequest() as stop:
        values = merge_config(config, settings)
        if isinstance(values.get("start_from"), int):
            values["start_from"] = str(values["start_from"])
        asked = ToricConfig.for_algo(values)
        source = asked.start_from
        check_ray(ray, asked.actors)
        check_unused(out)

        from playout.problems.toric import stored, training

        start = None if source is None else training.starting_model(source)
        if start is not None:
            values = {name: getattr(start.architecture, name) for name in training.SHAPE} | values
        job = training.Training(_budgeted(ToricConfig.for_algo(values)), start)
        name = f"toric-d{asked.distance}"
        with (
            job.open(ray, stop, quiet) as sitting,
            RunFolder.create(out, name, stored.KIND, sitting.config, job.spec) as run,
        ):
            return sitting.train(run)


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: Any,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> TrainResult:
    _refuse_environment(run, env)
    checkpoint = run.load_checkpoint()
    config = extended(_budgeted(_config(run)), checkpoint or NOT_STARTED, changes)
    check_ray(ray, config.actors)

    from playout.problems.toric.training import Training, starting_model

    source = config.start_from if checkpoint is None else None
    start = None if source is None else starting_model(source)
    with Training(config, start).open(ray, stop, quiet) as sitting:
        return sitting.train(run, checkpoint)


def load(run: RunFolder, env: Any = None) -> "Decoder":
    _refuse_environment(run, env)
    from playout.problems.toric.decoder import Decoder

    return Decoder.load(run.path)


def evaluate(run: RunFolder, seeds: range, env: Any, env_kwargs: Any) -> Evaluation:
    """An episode is a shot at the run's `eval_p`, and its return is 1 for a success."""
    _refuse_environment(run, env or env_kwargs)
    from playout.problems.toric.training import play

    played = play(load(run), _config(run), seeds)
    assert played is not None
    return Evaluation.of(run.path, *played, seeds.start)


def _config(run: RunFolder) -> ToricConfig:
    return run.config(ToricConfig, ADJUSTABLE)


def _budgeted(config: ToricConfig) -> ToricConfig:
    return with_budget(config, DEFAULT_STEPS[config.algo])


def _refuse_environment(run: RunFolder, given: Any) -> None:
    if given is not None:
        raise PlayoutError(
            f"{run.path} is a toric decoder, which takes no other environment. "
            f"For other noise, use `playout toric bench --run {run.path}`."
        )
