"""From what a user names as the teacher to a `Teacher`."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playout.api.coach_config import KEYBOARD, CoachConfig
from playout.envs.make import import_user_module, source_name
from playout.envs.spaces import Spec, name_of, same_shapes
from playout.errors import PlayoutError, did_you_mean
from playout.learning.coach.keyboard import KeyboardTeacher
from playout.learning.coach.lesson import Classroom
from playout.learning.coach.teachers import SimulatedTeacher, Teacher
from playout.runs.folder import RunFolder


def teacher_name(teacher: Any) -> str:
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
    """A run that holds a policy for a Gymnasium environment."""
    run = RunFolder(path)
    if run.kind not in ("train", "coach"):
        raise PlayoutError(
            f"{flag} takes a run of `train` or `coach`, and {run.path} is one of `{run.kind}`."
        )
    return run


@contextlib.contextmanager
def open_teacher(given: Any, config: CoachConfig, room: Classroom) -> Iterator[Teacher]:
    """The teacher that was given, or else the config's. It has been tried on one observation."""
    room.reset(config.seed)
    space = room.spaces["action"]
    if config.teacher == KEYBOARD:
        title = f"Playout: coaching {config.env}"
        with contextlib.closing(KeyboardTeacher(room.first, space, config, title)) as person:
            person.picture()
            yield person
    else:
        teacher = SimulatedTeacher(_expert(given, config.teacher, room), room.first, space, config)
        teacher.expert_action(room.observation, first=True)
        yield teacher


def _expert(given: Any, name: str, room: Classroom) -> Any:
    if given is not None and not isinstance(given, str | os.PathLike):
        if isinstance(spec := getattr(given, "spec", None), dict) and room.spaces.keys() <= set(
            spec
        ):
            check_spaces(spec, room.spaces, "the teacher", "teacher")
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
        return expert
    if not Path(name).expanduser().exists():
        raise PlayoutError(
            f"There is no teacher at {name}. Give --teacher keyboard, a run's folder, or "
            "module:function."
        )
    run = policy_run(name, "--teacher")
    check_spaces(run.spec, room.spaces, f"the teacher {run.path}", "--teacher")
    if run.spec["network"].get("encoder") == "own":
        raise PlayoutError(
            f"{run.path} has a network of your own. Load it in a function, and give that as "
            "--teacher module:function, or give the loaded policy as teacher= in Python."
        )

    from playout.api.stored import load

    return load(run.path)
