"""`playout.coach`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Unpack

from playout.learning.coach.results import CoachResult
from playout.nets.runtime import compilation_scope
from playout.runs import runner
from playout.runs.folder import RunPath
from playout.runs.runner import Callbacks
from playout.runs.task import Say, Task

if TYPE_CHECKING:
    from playout.api.keywords import CoachSettings
    from playout.envs.make import EnvSource
    from playout.learning.coach.sources import TeacherSource


def coach(
    env: EnvSource | None = None,
    teacher: TeacherSource | None = None,
    *,
    out: RunPath | None = None,
    config: RunPath | None = None,
    start_from: RunPath | None = None,
    encoder_from: RunPath | None = None,
    callbacks: Callbacks = None,
    quiet: bool = False,
    **settings: Unpack[CoachSettings],
) -> CoachResult:
    """Teach a policy by corrections, with no reward, and keep it in a new run folder.

    `env` is as for `train`, and has Box actions. `teacher` is "keyboard", which is the default, or
    a simulated one: a run, a loaded policy, `module:function`, or a function from an observation
    to an action. `start_from` and `encoder_from` are runs to take a policy or an autoencoder from.
    `settings` are the flags of `playout coach`, and win over the TOML file `config`.
    Each of `callbacks` is called with every `Event`, and may stop the run.
    On Ctrl-C, SIGTERM or SIGHUP the run is saved, and then `playout.Interrupted` is raised.
    """

    def open_task(say: Say) -> contextlib.AbstractContextManager[Task[CoachResult]]:
        from playout.learning.coach import kind

        given = {**settings, "start_from": start_from, "encoder_from": encoder_from}
        return kind.start(env, teacher, given, config, out, say)

    with compilation_scope():
        return runner.run(open_task, callbacks, quiet)
