"""`playout.train`."""

from collections.abc import Callable, Sequence
from typing import Any

from playout.api.train_defaults import provisional
from playout.errors import PlayoutError
from playout.runs.config import merge_config
from playout.runs.folder import RunPath, check_unused
from playout.runs.signals import StopRequest
from playout.workers.pool import check_ray


def train(
    env: str | Callable[..., Any] | None = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    demos: RunPath | Sequence[RunPath] | None = None,
    network: Any = None,
    seeds: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Any:
    """Train a policy, and keep it in a new run folder.

    `env` is a Gymnasium id, `module:Id`, or a function that makes the environment. `settings` are
    the flags of `playout train`, such as `steps` and `seed`, and win over the TOML file `config`.
    With `actors`, `ray` is the address of a Ray cluster to run them on. `demos` are plans to
    learn from first. `network` is your own Equinox module, or a function that makes it.
    It gives a `TrainResult`. With `seeds`, that many are trained on `workers` processes, and it
    gives a `SeedsResult`.
    On Ctrl-C or SIGTERM the run is saved, and then `playout.Interrupted` is raised.
    """
    with StopRequest() as stop:
        from playout.envs.make import check_no_import, source_name

        given = {"env": None if env is None else source_name(env), "algo": algo, **settings}
        given = {name: value for name, value in given.items() if value is not None}
        values = merge_config(config, given)
        if not values.get("env"):
            raise PlayoutError("Name an environment, as in: playout train CartPole-v1")
        # The defaults wait for the environment's spaces, but a mistake need not.
        early = provisional(values, demos is not None)
        if early.steps == 0 and demos is None:
            raise PlayoutError("steps must be at least 1, unless there are --demos to learn from.")
        check_ray(ray, early.actors)
        if env is None:
            check_no_import(early.env, config)
        check_unused(out)

        if workers is not None and seeds is None:
            raise PlayoutError("--workers is for --seeds. To share out one run, use --actors.")

        from playout.api import gym_runs, seed_runs

        job = gym_runs.Job(env or early.env, network, ray, stop, quiet)
        if seeds is not None:
            return seed_runs.train(job, values, out, demos, seeds, workers)
        return gym_runs.train(job, values, out, demos)
