"""`playout.coach`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playout.api.coach_config import CoachConfig
from playout.errors import PlayoutError
from playout.learning.coach.results import CoachResult
from playout.runs.config import merge_config
from playout.runs.folder import RunPath, check_unused
from playout.runs.signals import StopRequest


def coach(
    env: str | Callable[..., Any] | None = None,
    teacher: Any = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    start_from: RunPath | None = None,
    encoder_from: RunPath | None = None,
    quiet: bool = False,
    **settings: Any,
) -> CoachResult:
    """Teach a policy by corrections, with no reward, and keep it in a new run folder.

    `env` is as for `train`, and has Box actions. `teacher` is "keyboard", which is the default, or
    a simulated one: a run, a loaded policy, `module:function`, or a function from an observation
    to an action. `start_from` and `encoder_from` are runs to take a policy or an autoencoder from.
    `settings` are the flags of `playout coach`, and win over the TOML file `config`.
    On Ctrl-C or SIGTERM the run is saved, and then `playout.Interrupted` is raised.
    """
    with StopRequest() as stop:
        from playout.api import coach_runs
        from playout.api.coach_teachers import teacher_name
        from playout.envs.make import check_no_import, source_name

        named = {
            "env": None if env is None else source_name(env),
            "teacher": None if teacher is None else teacher_name(teacher),
            "start_from": _folder(start_from),
            "encoder_from": _folder(encoder_from),
        }
        given = {name: value for name, value in (named | settings).items() if value is not None}
        values = merge_config(config, given)
        early = CoachConfig.build(values)
        if not early.env:
            raise PlayoutError("Name an environment, as in: playout coach Pendulum-v1")
        if env is None:
            check_no_import(early.env, config)
        check_unused(out)
        job = coach_runs.Job(env or early.env, teacher, stop, quiet)
        return coach_runs.coach(job, early, values.keys(), out)


def _folder(run: Any) -> Any:
    """Anything that is no path is left for the setting's own check to name."""
    return str(Path(run)) if isinstance(run, os.PathLike) else run
