"""Runs of kind `seeds`: one training for each of several seeds, side by side in workers.

Each seed is an ordinary run, in a folder `seed-N` within this one.
"""

import concurrent.futures
import contextlib
import dataclasses
import functools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from playout.api import demos, gym_runs
from playout.api.config import TrainConfig
from playout.envs.make import EnvSource, Registry
from playout.errors import PlayoutError, WorkerError
from playout.learning.budget import ADJUSTABLE, NOT_STARTED, extended
from playout.learning.results import SeedsResult, TrainResult
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.results import Evaluation
from playout.runs.settings import check_argument
from playout.runs.signals import Interrupted, StopRequest
from playout.runs.statistics import bootstrap_interval, iqm
from playout.workers.contract import ValueRef
from playout.workers.host import pack
from playout.workers.pool import cores, open_pool

MAX_SEEDS = 1000
_LOOK_SECONDS = 0.1
_TAIL_BYTES = 4096
_PROCESS_BYTES = 4 * 10**8


def train(
    job: gym_runs.Job,
    given: dict[str, Any],
    out: RunPath | None,
    plans: Any,
    count: int,
    workers: int | None,
) -> SeedsResult:
    count, workers = check_argument("seeds", count, int, 1, MAX_SEEDS), _checked(workers)
    episodes = [] if plans is None else demos.read_demos(plans)
    with gym_runs.settled(job, given, len(episodes)) as (config, spec, envs):
        check_argument("seed", config.seed, int, 0, MAX_SEED - count + 1)
        # Whatever each seed would refuse is refused now, before there is a folder.
        with gym_runs.sitting(
            job, dataclasses.replace(config, actors=0), spec, envs, episodes
        ) as trial:
            spec |= {"replay_bytes": trial.source.learner.replay.bytes}
    _parcel(job)
    spec |= {"seeds": list(range(config.seed, config.seed + count))}
    workers = _fitting(spec, workers)
    with RunFolder.create(out, config.env.rpartition(":")[2], "seeds", config, spec) as run:
        if episodes:
            demos.keep_demos(run, episodes)
        return _train_all(run, job, {}, workers)


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: EnvSource | None,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> SeedsResult:
    workers = _fitting(run.spec, _checked(changes.pop("workers", None)))
    config = run.config(TrainConfig, ADJUSTABLE)
    job = gym_runs.Job(env, changes.pop("network", None), ray, stop, quiet)
    extended(config, NOT_STARTED, changes)
    gym_runs.check_code(run, config, job)
    # A seed that was waiting when an earlier resume was stopped is still owed its new limits.
    owed = (run.load_checkpoint() or {"owed": {}})["owed"]
    if given := {name: value for name, value in changes.items() if value is not None}:
        owed = {str(seed): owed.get(str(seed), {}) | given for seed in run.spec["seeds"]}
        run.save_checkpoint({"owed": owed})
    return _train_all(run, job, owed, workers)


def load(run: RunFolder, env: EnvSource | None = None, **options: Any) -> Any:
    return gym_runs.load(_best(run), env, **options)


def evaluate(run: RunFolder, seeds: range, *arguments: Any, **options: Any) -> Evaluation:
    return gym_runs.evaluate(_best(run), seeds, *arguments, **options)


def _checked(workers: int | None) -> int | None:
    return None if workers is None else check_argument("workers", workers, int, 1, MAX_SEEDS)


def _fitting(spec: dict[str, Any], workers: int | None) -> int:
    """How many seeds train at once: one a core by default, as far as their replay fits."""
    each, memory = spec["replay_bytes"], psutil.virtual_memory().total
    most = max(1, int(0.9 * memory // (each + _PROCESS_BYTES)))
    wanted = min(len(spec["seeds"]), workers or min(cores(), most))
    if wanted > most:
        raise PlayoutError(
            f"Each seed has a replay of {each / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB. Give --workers {most:,} or fewer, or a smaller --buffer."
        )
    return wanted


def _folder(run: RunFolder, seed: int) -> Path:
    return run.path / f"seed-{int(seed)}"


def _best(run: RunFolder) -> RunFolder:
    """The seed whose policy scored best."""
    paths = [_folder(run, seed) for seed in run.spec["seeds"]]
    folders = [RunFolder(path) for path in paths if (path / "policy.safetensors").exists()]
    if not folders:
        raise PlayoutError(f"No seed of {run.path} has a policy yet. Go on with `playout resume`.")

    def score(folder: RunFolder) -> float:
        mean = folder.load_policy().get("mean_return")
        return float("-inf") if mean is None else mean

    return max(folders, key=score)


def _parcel(job: gym_runs.Job) -> bytes:
    return pack(functools.partial(_Trainee, job.env, job.network, job.ray, Registry()))


def _train_all(
    run: RunFolder, job: gym_runs.Job, owed: dict[str, Any], workers: int
) -> SeedsResult:
    """`owed` holds the changes that each seed has yet to take in."""
    seeds, config = run.spec["seeds"], run.config(TrainConfig, ADJUSTABLE)
    total = max((changes.get("steps", 0) for changes in owed.values()), default=0) or config.steps
    waiting, parcel = list(seeds), _parcel(job)
    calls: dict[concurrent.futures.Future[TrainResult], tuple[int, Any]] = {}
    results: dict[int, TrainResult] = {}
    failure: BaseException | None = None
    began = time.monotonic()
    with (
        open_pool(None, workers) as pool,
        Progress(job.quiet) as bar,
        contextlib.ExitStack() as end,
    ):
        bar.say(f"Training {len(seeds)} seeds of {config.algo} on {config.env} in {run.path}")
        ticket, idle = pool.publish(False), []
        for _ in range(workers):
            idle.append(pool.start(parcel))
            end.callback(idle[-1].kill)
        while calls or waiting:
            if job.stop.requested or failure is not None:
                pool.publish(True)
                waiting.clear()
            while idle and waiting:
                seed, worker = waiting.pop(0), idle.pop()
                order = run.path.absolute(), seed, owed.get(str(seed), {}), ticket
                calls[worker.call("train", *order)] = seed, worker
            for call in concurrent.futures.wait(calls, _LOOK_SECONDS, "FIRST_COMPLETED").done:
                seed, worker = calls.pop(call)
                idle.append(worker)
                if (error := call.exception()) is not None:
                    kind = PlayoutError if isinstance(error, PlayoutError) else WorkerError
                    failure = failure or kind(f"Seed {seed}: {error}")
                    continue
                results[seed] = dataclasses.replace(call.result(), run=str(_folder(run, seed)))
                if owed.pop(str(seed), None):
                    run.save_checkpoint({"owed": owed})
                if (score := results[seed].best_return) is not None:
                    bar.say(f"Seed {seed}: {score:.5g}, after {results[seed].steps:,} steps")
            if bar.due():
                under_way = [_steps(_folder(run, seed)) for seed, _ in calls.values()]
                share = sum(min(1, steps / total) for steps in under_way) if total else 0
                status = f"{len(results)} of {len(seeds)} seeds done; {sum(under_way):,} steps more"
                bar.show((len(results) + share) / len(seeds), status)
    if failure is not None:
        raise failure
    result = _summary(run, [results[s] for s in sorted(results)], time.monotonic() - began)
    if result.stop_reason == "interrupted":
        raise Interrupted(result)
    return result


def _steps(folder: Path) -> int:
    """How far a run that is under way has come."""
    try:
        with (folder / "metrics.jsonl").open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            return json.loads(file.read().split(b"\n")[-2])["steps"]
    except (OSError, LookupError, ValueError):
        return 0


def _summary(run: RunFolder, results: list[TrainResult], seconds: float) -> SeedsResult:
    scores = [result.best_return for result in results if result.best_return is not None]
    reasons = {result.stop_reason for result in results}
    reasons |= {"interrupted"} if len(results) < len(run.spec["seeds"]) else set()
    low, high = map(float, bootstrap_interval(scores)) if len(scores) > 1 else (None, None)
    return SeedsResult(
        run=str(run.path),
        steps=sum(result.steps for result in results),
        updates=sum(result.updates for result in results),
        seconds=round(seconds, 3),
        stop_reason=next(r for r in ("interrupted", "steps", "minutes", "stop_at") if r in reasons),
        iqm_return=float(iqm(scores)) if scores else None,
        low=low,
        high=high,
        runs=results,
    )


class _Told(StopRequest):
    """A request to stop that the main process publishes."""

    def __init__(self, ask: Callable[[], bool]) -> None:
        self._ask, self._asked_at, self._answer = ask, 0.0, False

    @property
    def requested(self) -> bool:  # type: ignore[override]
        if not self._answer and time.monotonic() > self._asked_at + _LOOK_SECONDS:
            self._asked_at, self._answer = time.monotonic(), self._ask()
        return self._answer


class _Trainee:
    """In a worker: trains one seed after another."""

    def __init__(self, env: Any, network: Any, ray: str | None, registry: Registry) -> None:
        registry.restore()
        self._code = env, network, ray

    def train(
        self, path: Path, seed: int, changes: dict[str, Any], ticket: ValueRef
    ) -> TrainResult:
        parent, (env, network, ray) = RunFolder(path), self._code
        out, stop = _folder(parent, seed), _Told(ticket.fetch)
        try:
            if (out / "run.json").exists():
                with RunFolder(out).writing() as run:
                    return gym_runs.resume(
                        run, changes | {"network": network}, env, ray, stop, True
                    )
            config = extended(parent.config(TrainConfig, ADJUSTABLE), NOT_STARTED, changes)
            plans = [demo.path for demo in demos.kept_demos(parent)] or None
            job = gym_runs.Job(env, network, ray, stop, True)
            return gym_runs.train(job, config.values() | {"seed": seed}, out, plans)
        except Interrupted as interruption:
            return interruption.result
