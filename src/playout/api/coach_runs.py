"""Runs of kind `coach`: from settings and a Gymnasium environment to a lesson or a policy."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from playout.api.coach_config import ADJUSTABLE, KEYBOARD, CoachConfig
from playout.api.coach_starts import fitted, read_start
from playout.api.coach_teachers import check_spaces, open_teacher, teacher_name
from playout.envs.contract import network_input
from playout.envs.images import image_of
from playout.envs.make import EnvSource, env_factory, is_registered, with_render_mode
from playout.envs.spaces import Spec, name_of
from playout.errors import PlayoutError
from playout.learning.budget import NOT_STARTED, new_limits
from playout.learning.coach.config import resolved
from playout.learning.coach.lesson import Classroom, Lesson
from playout.learning.coach.results import CoachResult
from playout.learning.coach.shapes import checked_size, network_spec
from playout.learning.evaluation import evaluate_policy
from playout.nets.threads import fit_threads
from playout.runs.files import Tree
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.results import Evaluation
from playout.runs.signals import StopRequest

if TYPE_CHECKING:
    from playout.learning.policy import Policy

_EVALUATION_ENVS = 8


class Job(NamedTuple):
    """What a sitting needs, and a run does not store."""

    env: EnvSource | None
    teacher: Any
    stop: StopRequest
    quiet: bool


def coach(
    job: Job, config: CoachConfig, given: Collection[str], out: RunPath | None
) -> CoachResult:
    """`given` names the settings that the user has set."""
    with _classroom(job.env or config.env, config, config.teacher == KEYBOARD) as room:
        if not room.actions.continuous:
            raise PlayoutError(
                f"Corrections say more or less, so they need Box actions, and {config.env} has "
                f"{name_of(room.spaces['action'])}. Use a continuous variant, or `playout train`."
            )
        start = read_start(config, room.spaces)
        config = fitted(config, start, given)
        if config.teacher == KEYBOARD and config.eval_episodes is None:
            config = dataclasses.replace(config, eval_episodes=0)
        config = resolved(config, _form(config, room.spaces["observation"]))
        network = network_spec(config, room.first.observation_space) | start.network
        spec: dict[str, Any] = room.spaces | start.rows | {"network": network}
        if config.autoencoder == "basic" and "picture" not in start.network:
            _check_recording(config)
        room.configure(1, spec["frames"], spec["shrink"])
        with (
            _sitting(job, config, spec, room, start.weights) as teach,
            RunFolder.create(out, config.env.rpartition(":")[2], "coach", config, spec) as run,
        ):
            return teach(run, None)


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: EnvSource | None,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> CoachResult:
    changes = {name: value for name, value in (changes | {"ray": ray}).items() if value is not None}
    for name in changes.keys() - set(ADJUSTABLE):
        raise PlayoutError(f"A lesson has no --{name.replace('_', '-')}. Leave it out.")
    job = Job(env, changes.pop("teacher", None), stop, quiet)
    config, checkpoint = run.config(CoachConfig, ADJUSTABLE), run.load_checkpoint()
    changes = new_limits(config, checkpoint or NOT_STARTED, changes)
    extended = changes.keys() & {"steps", "minutes"}
    if extended and checkpoint and checkpoint["corrections"] >= (config.corrections or np.inf):
        changes["corrections"] = None
    if job.teacher is not None:
        changes["teacher"] = teacher_name(job.teacher)
        if changes["teacher"] == KEYBOARD != config.teacher:
            changes["eval_episodes"] = 0
    config = resolved(dataclasses.replace(config, **changes), config.autoencoder or "off")
    with _same_classroom(run, config, env, 1, config.teacher == KEYBOARD) as room:
        # A checkpoint has all the weights, so the start is needed only if there is none.
        inherited = {} if checkpoint else read_start(config, room.spaces).weights
        with _sitting(job, config, run.spec, room, inherited) as teach:
            return teach(run, checkpoint)


def load(run: RunFolder, env: EnvSource | None = None) -> "Policy":
    weights = run.load_policy()["weights"]
    if env is not None:
        with _same_classroom(run, run.config(CoachConfig, ADJUSTABLE), env, 1):
            pass
    from playout.learning.coach.network import CoachedFunction
    from playout.learning.policy import Policy

    return Policy(run.spec, weights, CoachedFunction(run.spec, np.random.default_rng(0)))


def evaluate(
    run: RunFolder, seeds: range, env: EnvSource | None, env_kwargs: Any, **options: Any
) -> Evaluation:
    config = run.config(CoachConfig, ADJUSTABLE)
    config = config if env_kwargs is None else dataclasses.replace(config, env_kwargs=env_kwargs)
    size = min(_EVALUATION_ENVS, len(seeds))
    with _same_classroom(run, config, env, size, "video" in options) as rooms:
        return evaluate_policy(run, load(run), rooms, seeds, **options)


def _form(config: CoachConfig, observation: Spec) -> str:
    if image_of(observation):
        return config.autoencoder or "enhanced"
    if config.autoencoder not in (None, "off"):
        raise PlayoutError(
            f"The autoencoder is for images, and {config.env} shows {name_of(observation)}. "
            "Leave out --autoencoder."
        )
    return "off"


def _check_recording(config: CoachConfig) -> None:
    if config.steps is not None and config.steps <= config.record_steps:
        raise PlayoutError(
            f"The basic form records frames for {config.record_steps:,} steps first, which leaves "
            f"none of the {config.steps:,} to teach in. Raise --steps, or lower --record-steps."
        )


def _classroom(env: EnvSource, config: CoachConfig, shown: bool) -> contextlib.closing[Classroom]:
    make = env_factory(
        env, with_render_mode(env, config.env_kwargs) if shown else config.env_kwargs
    )
    return contextlib.closing(Classroom(make, 1, config.max_episode_steps))


@contextlib.contextmanager
def _same_classroom(
    run: RunFolder, config: CoachConfig, env: EnvSource | None, size: int, shown: bool = False
) -> Iterator[Classroom]:
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{run.path} was taught on {config.env}, and a stored run never imports code. "
            "Give it again: --env module:Id, or env= in Python."
        )
    with _classroom(env or config.env, config, shown) as room:
        check_spaces(run.spec, room.spaces, str(run.path), "--env")
        room.configure(size, run.spec["frames"], run.spec["shrink"])
        yield room


@contextlib.contextmanager
def _sitting(
    job: Job, config: CoachConfig, spec: Spec, room: Classroom, inherited: dict[str, Any]
) -> Iterator[Callable[[RunFolder, Tree | None], CoachResult]]:
    """Builds all that could be refused, and gives the function that teaches into a folder."""
    if len(config.e or ()) not in (1, room.actions.size):
        raise PlayoutError(
            f"e has {len(config.e or ())} values, and the actions have {room.actions.size} "
            f"dimension{'s' * (room.actions.size > 1)}. Give one value, or one for each."
        )
    pretrains = config.pretrain_batch_size if config.autoencoder == "basic" else 1
    fit_threads(checked_size(spec, max(config.batch_size or 1, pretrains)))
    with contextlib.ExitStack() as stack:
        teacher = stack.enter_context(open_teacher(job.teacher, config, room))

        from playout.learning.coach.keeper import Keeper
        from playout.learning.coach.pupil import Pupil

        pupil = Pupil(spec, config, inherited)
        lesson = Lesson(room, pupil, teacher, config.seed, config.record_steps)
        if config.eval_episodes:
            twin = room.copies(min(_EVALUATION_ENVS, config.eval_episodes))
            judges = stack.enter_context(contextlib.closing(twin))

        def score(weights: Any, seeds: range) -> Any:
            act = functools.partial(pupil.function.greedy, weights)
            return judges.playing(lambda view: act(network_input(view)), seeds)

        def teach(run: RunFolder, checkpoint: Tree | None) -> CoachResult:
            with Progress(job.quiet) as progress:
                keeper = Keeper(run, config, lesson, score, job.stop, progress, checkpoint)
                who = (
                    "at the keyboard" if config.teacher == KEYBOARD else "with a simulated teacher"
                )
                progress.say(f"Coaching on {config.env} {who} in {run.path}")
                if config.teacher == KEYBOARD:
                    pupil.compile()
                return keeper.keep()

        yield teach
