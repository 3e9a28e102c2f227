"""`playout.train`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Unpack, overload

from playout.api.keywords import TrainSettings
from playout.errors import PlayoutError
from playout.learning.results import SeedsResult, TrainResult
from playout.nets.runtime import compilation_scope
from playout.runs import runner
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks
from playout.runs.task import Say, Task

if TYPE_CHECKING:
    from playout.envs.make import EnvSource
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork
    from playout.learning.train.demos import Plans
    from playout.learning.train.logs import Data


class TrainOptions(TrainSettings, total=False):
    out: RunPath | None
    config: RunPath | None
    ray: str | None
    demos: Plans | None
    data: Data | None
    extra_loss: OwnLoss | str | None
    network: OwnNetwork | str | None
    eval_env: EnvSource | None
    start_from: RunPath | None
    workers: int | None
    callbacks: Callbacks
    quiet: bool


@overload
def train(
    env: EnvSource | None = None,
    algo: str | None = None,
    *,
    seeds: None = None,
    **options: Unpack[TrainOptions],
) -> TrainResult: ...
@overload
def train(
    env: EnvSource | None = None,
    algo: str | None = None,
    *,
    seeds: int,
    **options: Unpack[TrainOptions],
) -> SeedsResult: ...
def train(
    env: EnvSource | None = None,
    algo: str | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    ray: str | None = None,
    demos: Plans | None = None,
    data: Data | None = None,
    extra_loss: OwnLoss | str | None = None,
    network: OwnNetwork | str | None = None,
    eval_env: EnvSource | None = None,
    start_from: RunPath | None = None,
    seeds: int | None = None,
    workers: int | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: object,
) -> TrainResult | SeedsResult:
    """Train a policy, and keep it in a new run folder.

    `env` is a Gymnasium id, `module:Id`, or a function that makes the environment. `settings` are
    the flags of `playout train`, such as `steps` and `seed`, and win over the TOML file `config`.
    With `actors`, `ray` is the address of a Ray cluster to run them on. `demos` are plans to
    learn from first. `network` is your own Equinox module, or a function that makes it.
    `eval_env` is another environment to choose the best policy on, and `start_from` a run whose
    policy is fine-tuned.
    `data` are logged steps to learn from, which need no `env`. `extra_loss(network, batch)` is
    added to the loss.
    It gives a `TrainResult`. With `seeds`, that many are trained on `workers` processes, and it
    gives a `SeedsResult`. Each of `callbacks` is called with every `Event`, and may stop the run.
    On Ctrl-C, SIGTERM or SIGHUP the run is saved, and then `playout.Interrupted` is raised.
    """

    def open_task(say: Say) -> contextlib.AbstractContextManager[Task[TrainResult | SeedsResult]]:
        from playout.learning.train import kind, logs
        from playout.learning.train import seeds as many

        log = None if data is None else logs.read_log(data)
        inputs = kind.Inputs(env, network, ray, eval_env, extra_loss, log)
        given = kind.requested(
            inputs,
            {**settings, "algo": algo, "start_from": start_from},
            config,
            out,
            demos is not None,
        )
        if seeds is not None:
            return many.start(inputs, given, out, demos, seeds, workers, say)
        if workers is not None:
            raise PlayoutError("--workers is for --seeds. To share out one run, use --actors.")
        return kind.start(inputs, given, out, demos, say)

    with compilation_scope():
        return runner.run(open_task, callbacks, quiet)
