"""From the teacher or run that a user names to a `Teacher` or a `RunFolder`."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from playout.envs.adapter import GymBatch
from playout.envs.make import import_user_module, source_name
from playout.envs.spaces import Spec, name_of, same_shapes
from playout.errors import PlayoutError, did_you_mean
from playout.kinds import kind_of
from playout.learning.coach.config import KEYBOARD, CoachConfig
from playout.learning.coach.keyboard import KeyboardTeacher
from playout.learning.coach.teachers import Expert, SimulatedTeacher, Teacher
from playout.learning.train.seeds import best_seed
from playout.runs.folder import RunFolder, RunPath

TeacherSource = RunPath | Expert
"""The word "keyboard", a run, `module:function`, a loaded policy or a function."""


def teacher_name(teacher: TeacherSource) -> str:
    """How a run records its teacher. A folder is made absolute, to be found from anywhere."""
    if isinstance(teacher, str) and (teacher == KEYBOARD or names_code(teacher)):
        return teacher
    if isinstance(teacher, str | os.PathLike):
        return str(Path(teacher).expanduser().absolute())
    if not callable(act := getattr(teacher, "act", teacher)):
        raise PlayoutError(
            f'teacher must be "keyboard", a run, a policy or a function, not {teacher!r:.200}.'
        )
    return source_name(act)


def names_code(name: str) -> bool:
    """Whether this is `module:function`. A folder wins if there is one of that name."""
    return bool(re.fullmatch(r"[^/\\]+:[^/\\]+", name)) and not Path(name).is_dir()


def check_spaces(stored: Spec, spaces: Spec, whose: str, flag: str) -> None:
    for name, space in spaces.items():
        if not same_shapes(space, stored[name]):
            raise PlayoutError(
                f"The environment's {name} space is {name_of(space)}, but {whose} has "
                f"{name_of(stored[name])}. Give a {flag} with the same spaces."
            )


def policy_run(path: str, flag: str) -> RunFolder:
    """A run that holds a policy for a Gymnasium environment. Of several seeds, the best."""
    run = RunFolder(path)
    if run.kind == "seeds":
        return best_seed(run)
    if run.kind not in ("train", "coach"):
        raise PlayoutError(
            f"{flag} takes a run of `train` or `coach`, and {run.path} is one of `{run.kind}`."
        )
    return run


@contextlib.contextmanager
def open_teacher(
    given: TeacherSource | None, config: CoachConfig, env: GymBatch
) -> Iterator[Teacher]:
    """The teacher that was given, or else the config's. It has been tried on one observation."""
    env.reset(config.seed)
    space = env.spaces["action"]
    if config.teacher == KEYBOARD:
        title = f"Playout: coaching {config.env}"
        with contextlib.closing(KeyboardTeacher(env.first, space, config, title)) as person:
            person.picture()
            yield person
    else:
        teacher = SimulatedTeacher(_expert(given, config.teacher, env), env.first, space, config)
        teacher.expert_action(env.episodes[0].observation, first=True)
        yield teacher


def _expert(given: TeacherSource | None, name: str, env: GymBatch) -> Expert:
    if given is not None and not isinstance(given, str | os.PathLike):
        spec = getattr(given, "spec", None)
        if isinstance(spec, dict) and env.spaces.keys() <= spec.keys():
            check_spaces(spec, env.spaces, "the teacher", "teacher")
        return given
    if names_code(name):
        if given is None:
            raise PlayoutError(
                f"The teacher is {name}, and code that a file names is never imported. "
                "Give it yourself: --teacher module:function, or teacher= in Python."
            )
        module, _, function = name.rpartition(":")
        found = import_user_module(module)
        expert = getattr(found, function, None)
        if not callable(getattr(expert, "act", expert)):
            remedy = did_you_mean(function, dir(found)) or " Give --teacher module:function."
            raise PlayoutError(f"{module} has no function named {function!r}.{remedy}")
        return cast(Expert, expert)
    if not Path(name).expanduser().exists():
        raise PlayoutError(
            f"There is no teacher at {name}. Give --teacher keyboard, a run's folder, or "
            "module:function."
        )
    run = policy_run(name, "--teacher")
    check_spaces(run.spec, env.spaces, f"the teacher {run.path}", "--teacher")
    if run.spec["network"].get("encoder") == "own":
        raise PlayoutError(
            f"{run.path} has a network of your own. Load it in a function, and give that as "
            "--teacher module:function, or give the loaded policy as teacher= in Python."
        )
    return cast(Expert, kind_of(run).load(run))
