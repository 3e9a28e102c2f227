"""`playout.plan` and `playout.check_simulator`."""

import os
from collections.abc import Callable
from typing import Any

from playout.api.plan_config import PlanConfig
from playout.errors import PlayoutError
from playout.planning.config import MAX_STEPS, Hooks
from playout.planning.results import PlanResult
from playout.runs.config import MAX_SEED, merge_config
from playout.runs.folder import RunPath, check_unused
from playout.runs.settings import check_argument
from playout.runs.signals import StopRequest
from playout.workers.pool import check_ray

Hook = Callable[..., Any] | None


def plan(
    env: Any = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    video: RunPath | None = None,
    window: bool = False,
    quiet: bool = False,
    prior: Hook | RunPath = None,
    dt: Hook = None,
    reward: Hook = None,
    end: Hook = None,
    observation: Hook = None,
    **settings: Any,
) -> PlanResult:
    """Search for a good episode, and keep it in a new run folder.

    `env` is a Gymnasium id, `module:Id`, a function that makes an environment, or a simulator.
    `settings` are the flags of `playout plan`, and win over the TOML file `config`.
    On Ctrl-C or SIGTERM the best episode is saved, and then `playout.Interrupted` is raised.
    """
    with StopRequest() as stop:
        from playout.api import plan_runs, simulators
        from playout.envs.make import check_no_import

        given = {"env": None if env is None else simulators.name(env), "algo": algo, **settings}
        chosen = PlanConfig.build(
            merge_config(config, {key: value for key, value in given.items() if value is not None})
        )
        check_ray(ray, chosen.workers, "workers")
        if not chosen.env:
            raise PlayoutError("Name an environment, as in: playout plan MountainCar-v0")
        if env is None:
            check_no_import(chosen.env, config)
        check_unused(out)
        run = prior if isinstance(prior, str | os.PathLike) else None
        hooks = Hooks(None if run is not None else prior, dt, reward, end, observation)  # type: ignore[arg-type]
        for name, hook in hooks._asdict().items():
            if hook is not None and not callable(hook):
                remedy = " For a number of steps, set dt_mean." if name == "dt" else ""
                raise PlayoutError(f"{name} must be a function, not {hook!r}.{remedy}")
        extras = plan_runs.Extras(hooks, run, video, window)
        return plan_runs.plan(
            chosen, chosen.env if env is None else env, out, ray, extras, stop, quiet
        )


def check_simulator(
    env: Any, seed: int = 0, moves: int = 100, max_episode_steps: int = 10_000
) -> None:
    """Raise `PlayoutError` unless `env`, as `plan` takes it, restores exactly over random moves."""
    from playout.api import simulators
    from playout.planning.conformance import prove

    seed = check_argument("seed", seed, int, 0, MAX_SEED)
    moves = check_argument("moves", moves, int, 1, 1_000_000)
    limit = check_argument("max_episode_steps", max_episode_steps, int, 1, MAX_STEPS)
    with simulators.opened(env, {}) as (simulator, _, _):
        prove(simulator, seed, moves, limit)
