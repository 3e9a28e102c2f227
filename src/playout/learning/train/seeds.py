"""Runs of kind `seeds`: one training for each of several seeds, side by side in workers.

Each seed is an ordinary run, in a folder `seed-N` within this one.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, NamedTuple, ParamSpec, TypeVar

import psutil

from playout.envs.make import EnvSource, Registry
from playout.errors import PlayoutError, WorkerError
from playout.learning.algorithms.base import TrainConfig
from playout.learning.results import SeedsResult, TrainResult
from playout.learning.train import demos, kind, logs, no_simulator, own_code, stored
from playout.learning.train.seed_folders import best_seed, seed_folder
from playout.runs.budget import Budget, Changes
from playout.runs.config import MAX_SEED
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.results import Event
from playout.runs.runner import Runner
from playout.runs.settings import Values, check_argument
from playout.runs.signals import GRACE_SECONDS
from playout.runs.statistics import bootstrap_interval, iqm
from playout.runs.task import Say, Task, Work
from playout.workers.contract import Worker
from playout.workers.host import pack
from playout.workers.pool import cores, open_pool

if TYPE_CHECKING:
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork

MAX_SEEDS = 1000
_ANSWER_SECONDS = 0.25  # A worker answers about this often, so that silence means a hang.
_COMPILE_SECONDS = 30.0  # Allowed on top of `actor_timeout`, and four times as much at a start.
_PROCESS_BYTES = 4 * 10**8

P = ParamSpec("P")
T = TypeVar("T")


class _Answer(NamedTuple):
    event: Event | None
    steps: int
    used: float
    result: TrainResult | None  # Once the seed has ended.


@dataclasses.dataclass
class _Running:
    """A seed that a worker is training, and the call that it has yet to answer."""

    seed: int
    worker: Worker
    call: concurrent.futures.Future[_Answer]
    deadline: float
    answer: _Answer = _Answer(None, 0, 0.0, None)  # noqa: RUF009


class Seeds(Task[SeedsResult]):
    """`owed` holds the changes of a resume that each seed has yet to take in."""

    config: TrainConfig

    def __init__(
        self, folder: RunFolder, idle: list[Worker], owed: dict[str, Changes], say: Say
    ) -> None:
        config, self._seeds = stored.config_of(folder), folder.spec["seeds"]
        title = f"Training {len(self._seeds)} seeds of {config.algo} on {config.env}"
        super().__init__(folder, config, None, title)
        self._idle, self._owed, self._say = idle, owed, say
        self._patience = config.actor_timeout
        self._running: list[_Running] = []
        self._results: dict[int, TrainResult] = {}
        self._unsaved = False

    @property
    def count(self) -> int:
        finished = sum(result.steps for result in self._results.values())
        return finished + sum(running.answer.steps for running in self._running)

    def advance(self, budget: Budget) -> Work:
        yield None
        waiting = list(self._seeds)
        while waiting or self._running:
            while waiting and self._idle:
                seed, worker = waiting.pop(0), self._idle.pop()
                changes = self._owed.get(str(seed), {})
                self._patience = changes.get("actor_timeout", self._patience)
                call = worker.call("begin", self.folder.path.absolute(), seed, changes)
                self._running.append(_Running(seed, worker, call, self._deadline(4)))
            calls = [running.call for running in self._running]
            concurrent.futures.wait(calls, _ANSWER_SECONDS, "FIRST_COMPLETED")
            for running in list(self._running):
                if running.call.done() or time.monotonic() > running.deadline:
                    yield self._take(running)
                    self._go_on(running, stop=False)
            yield None
        reasons = {result.stop_reason for result in self._results.values()}
        return next(reason for reason in ("steps", "minutes", "stop_at") if reason in reasons)

    def finish(self) -> Iterator[Event]:
        """Have every seed save itself. One that hangs or fails keeps its last checkpoint."""
        concurrent.futures.wait([running.call for running in self._running], GRACE_SECONDS)
        while self._running:
            for running in list(self._running):
                with contextlib.suppress(PlayoutError, WorkerError):
                    yield from filter(None, [self._take(running)])
                    self._go_on(running, stop=True)
            calls = [running.call for running in self._running]
            concurrent.futures.wait(calls, self._patience + _COMPILE_SECONDS)

    def survives(self, error: BaseException) -> bool:
        return isinstance(error, Exception)

    def wants_checkpoint(self) -> bool:
        return self._unsaved

    def save(self) -> tuple[Tree, Parts]:
        self._unsaved = False
        return {"owed": self._owed}, {}

    def publish(self) -> None:
        """Each seed publishes its own policy."""

    def used(self, budget: Budget) -> float:
        under_way = sum(running.answer.used for running in self._running)
        return (len(self._results) + under_way) / len(self._seeds)

    def status(self) -> str:
        return f"{len(self._results)} of {len(self._seeds)} seeds done  {self.count:,} steps"

    def result(self, stop_reason: str, seconds: float) -> SeedsResult:
        results = [self._results[seed] for seed in sorted(self._results)]
        scores = [result.best_return for result in results if result.best_return is not None]
        low, high = map(float, bootstrap_interval(scores)) if len(scores) > 1 else (None, None)
        return SeedsResult(
            run=str(self.folder.path),
            steps=sum(result.steps for result in results),
            updates=sum(result.updates for result in results),
            seconds=seconds,
            stop_reason=stop_reason,
            iqm_return=float(iqm(scores)) if scores else None,
            low=low,
            high=high,
            runs=results,
        )

    def _take(self, running: _Running) -> Event | None:
        """Take in a seed's answer, and give its event if that is new. Raises if the seed failed."""
        hung = WorkerError("It has stopped answering. If it was only slow, raise --actor-timeout.")
        if error := running.call.exception() if running.call.done() else hung:
            self._running.remove(running)
            failure = PlayoutError if isinstance(error, PlayoutError) else WorkerError
            raise failure(f"Seed {running.seed}: {error}")
        seen, running.answer = running.answer, running.call.result()
        self._unsaved |= bool(self._owed.pop(str(running.seed), None))
        event, run = running.answer.event, str(seed_folder(self.folder, running.seed))
        return event._replace(run=run) if event and running.answer is not seen else None

    def _go_on(self, running: _Running, stop: bool) -> None:
        if (result := running.answer.result) is None:
            running.call, running.deadline = running.worker.call("advance", stop), self._deadline(1)
            return
        self._running.remove(running)
        self._idle.append(running.worker)
        run = str(seed_folder(self.folder, running.seed))
        self._results[running.seed] = dataclasses.replace(result, run=run)
        if result.best_return is not None:
            self._say(
                f"Seed {running.seed}: {result.best_return:.5g}, after {result.steps:,} steps"
            )

    def _deadline(self, compilations: int) -> float:
        return time.monotonic() + self._patience + compilations * _COMPILE_SECONDS


class _SeedWorker:
    """In a worker: trains one seed after another, a little at each call."""

    def __init__(self, inputs: kind.Inputs, registry: Registry) -> None:
        registry.restore()
        self._inputs = inputs

    def begin(self, path: Path, seed: int, changes: Changes) -> _Answer:
        self._stop, self._answers = False, self._train(RunFolder(path), seed, changes)
        return next(self._answers)

    def advance(self, stop: bool) -> _Answer:
        self._stop = stop
        return next(self._answers)

    def _train(self, parent: RunFolder, seed: int, changes: Changes) -> Iterator[_Answer]:
        out, silent, due = seed_folder(parent, seed), Progress(quiet=True), 0.0
        with contextlib.ExitStack() as stack:
            if (out / "run.json").exists():
                folder = stack.enter_context(RunFolder(out).writing())
                own = {k: v for k, v in self._inputs._asdict().items() if k != "data"}
                opening = kind.resume(folder, changes, silent.say, **own)
            else:
                values = stored.config_of(parent).extended(None, changes).values() | {"seed": seed}
                plans = [demo.path for demo in demos.kept_demos(parent)] or None
                opening = kind.start(self._inputs, values, out, plans, silent.say)
            task = stack.enter_context(opening)
            runner = Runner(task, silent)
            for event in runner.events():
                if event or time.monotonic() > due:
                    yield _Answer(event, task.count, task.used(runner.budget), None)
                    due = time.monotonic() + _ANSWER_SECONDS
                    if self._stop:
                        runner.stop("interrupted")
        yield _Answer(None, task.count, 1.0, runner.result)


@contextlib.contextmanager
def start(
    inputs: kind.Inputs,
    given: Values,
    out: RunPath | None,
    plans: demos.Plans | None,
    count: int,
    workers: int | None,
    say: Say,
) -> Iterator[Seeds]:
    count = check_argument("seeds", count, int, 1, MAX_SEEDS)
    given, episodes = kind.taught(inputs, given, plans, say)
    with kind.settled(inputs, given, len(episodes)) as (config, spec, envs):
        check_argument("seed", config.seed, int, 0, MAX_SEED - count + 1)
        # Whatever each seed would refuse is refused now, before there is a folder.
        alone = config.replace({"actors": 0})
        with kind.prepared(inputs, alone, spec, envs, episodes, lambda _: None, True) as trial:
            spec |= {"replay_bytes": trial.source.memory_bytes}
    spec |= {"seeds": list(range(config.seed, config.seed + count))}
    with (
        _workers(inputs, spec, workers) as idle,
        kind.create(out, "seeds", config, spec, episodes, inputs.data) as folder,
    ):
        yield Seeds(folder, idle, {}, say)


@contextlib.contextmanager
def resume(
    folder: RunFolder,
    changes: Changes,
    say: Say,
    *,
    env: EnvSource | None = None,
    network: OwnNetwork | str | None = None,
    ray: str | None = None,
    eval_env: EnvSource | None = None,
    extra_loss: OwnLoss | str | None = None,
    workers: int | None = None,
) -> Iterator[Seeds]:
    own_code.check_extra_loss(folder, extra_loss)
    inputs = kind.Inputs(env, network, ray, eval_env, extra_loss, logs.kept_log(folder))
    env, changes = no_simulator.resumed(folder, env, changes, inputs.data)
    own_code.same_network(folder, network)
    own_code.check_eval_env(folder, stored.config_of(folder), eval_env)
    with kind.reopened(folder, stored.config_of(folder), env, 1):
        pass
    earlier, owed = (folder.load_checkpoint() or {"owed": {}})["owed"], {}
    for seed in folder.spec["seeds"]:
        path = seed_folder(folder, seed)
        run = RunFolder(path) if (path / "run.json").exists() else None
        config, done = stored.config_of(run or folder), run.peek_checkpoint() if run else None
        config.extended(done, changes)
        owed[str(seed)] = changes
        # A seed that was waiting when an earlier resume stopped is still owed that one's limits.
        with contextlib.suppress(PlayoutError):
            config.extended(done, both := earlier.get(str(seed), {}) | changes)
            owed[str(seed)] = both
    with _workers(inputs, folder.spec, workers) as idle:
        yield Seeds(folder, idle, owed, say)


@contextlib.contextmanager
def _workers(inputs: kind.Inputs, spec: Tree, wanted: int | None) -> Iterator[list[Worker]]:
    """One for each core by default, as far as their replay fits in memory."""
    each, memory = spec["replay_bytes"], psutil.virtual_memory().total
    most = max(1, int(0.9 * memory // (each + _PROCESS_BYTES)))
    wanted = min(cores(), most) if wanted is None else wanted
    count = min(len(spec["seeds"]), check_argument("workers", wanted, int, 1, MAX_SEEDS))
    if count > most:
        raise PlayoutError(
            f"Each seed has a replay of {each / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB. Give --workers {most:,} or fewer, or a smaller --buffer."
        )
    parcel = pack(functools.partial(_SeedWorker, inputs, Registry()))
    with open_pool(None, count) as pool, contextlib.ExitStack() as stack:
        workers = []
        for _ in range(count):
            workers.append(pool.start(parcel))
            stack.callback(workers[-1].kill)
        yield workers


def _on_best_seed(function: Callable[Concatenate[RunFolder, P], T]) -> Callable[..., T]:
    @functools.wraps(function)
    def wrapped(parent: RunFolder, /, *arguments: P.args, **options: P.kwargs) -> T:
        return function(best_seed(parent), *arguments, **options)

    return wrapped


KIND = kind.KIND._replace(
    noun="a run of `train --seeds`",
    resume=resume,
    load=_on_best_seed(stored.load),
    evaluate=_on_best_seed(stored.evaluate),
    export=_on_best_seed(stored.export),
)
