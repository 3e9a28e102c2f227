"""`playout.plan` and `playout.check_simulator`."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Unpack

from playout.nets.runtime import compilation_scope
from playout.planning.config import MAX_STEPS, Hooks
from playout.planning.results import PlanResult
from playout.runs import runner
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks
from playout.runs.settings import check_argument
from playout.runs.task import Say, Task

if TYPE_CHECKING:
    from playout.api.keywords import PlanSettings
    from playout.planning.contract import Duration, OutcomeHook, Prior
    from playout.planning.simulators import Source


def plan(
    env: Source | None = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    video: RunPath | None = None,
    window: bool = False,
    prior: Prior | RunPath | None = None,
    dt: Duration | None = None,
    reward: OutcomeHook | None = None,
    end: OutcomeHook | None = None,
    observation: OutcomeHook | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[PlanSettings],
) -> PlanResult:
    """Search for a good episode, and keep it in a new run folder.

    `env` is a Gymnasium id, `module:Id`, a function that makes an environment, or a simulator.
    `settings` are the flags of `playout plan`, and win over the TOML file `config`.
    Each of `callbacks` is called with every `Event`, and may stop the run.
    On Ctrl-C, SIGTERM or SIGHUP the best episode is saved, and `playout.Interrupted` is raised.
    """

    def open_task(say: Say) -> AbstractContextManager[Task[PlanResult]]:
        from playout.planning import kind

        return kind.start(
            env, {**settings, "algo": algo}, Hooks(None, dt, reward, end, observation), say,
            prior=prior, file=config, out=out, ray=ray, video=video, window=window,
        )  # fmt: skip

    with compilation_scope():
        return runner.run(open_task, callbacks, quiet)


def check_simulator(
    env: Source, seed: int = 0, moves: int = 100, max_episode_steps: int = 10_000
) -> None:
    """Raise `PlayoutError` unless `env`, as `plan` takes it, restores exactly over random moves."""
    from playout.planning.conformance import check_conformance
    from playout.planning.simulators import opened

    seed = check_argument("seed", seed, int, 0, MAX_SEED)
    moves = check_argument("moves", moves, int, 1, 1_000_000)
    limit = check_argument("max_episode_steps", max_episode_steps, int, 1, MAX_STEPS)
    with opened(env, {}) as (simulator, _, _):
        check_conformance(simulator, seed, moves, limit)
