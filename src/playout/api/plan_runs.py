"""Runs of kind `plan`: from settings and a simulator to planned episodes."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from playout.api import simulators
from playout.api.plan_config import ADJUSTABLE, PlanConfig
from playout.envs.make import is_registered
from playout.envs.spaces import describe
from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.config import Hooks
from playout.planning.conformance import ROUNDING, Proof, prove
from playout.planning.defaults import resolved, suggestions
from playout.planning.holding import holder
from playout.planning.memory import check_memory
from playout.planning.pooled import Pooled
from playout.planning.replays import judge, replay
from playout.planning.results import Plan, PlanResult
from playout.planning.search import Search
from playout.planning.sitting import Planning
from playout.planning.tree import Tree
from playout.runs.episodes import Episode, episode_path, episode_paths, read_episode
from playout.runs.folder import RunFolder, RunPath
from playout.runs.progress import Progress
from playout.runs.results import Evaluation
from playout.runs.signals import Interrupted, StopRequest
from playout.runs.video import check_video, render_frame, stride, write_video
from playout.runs.window import Window
from playout.workers.pool import check_ray, open_pool

_PROBING_MOVES = 24


class Extras(NamedTuple):
    """What a plan is given besides its settings."""

    hooks: Hooks = Hooks()
    prior: RunPath | None = None
    video: RunPath | None = None
    window: bool = False


def plan(
    config: PlanConfig,
    env: Any,
    out: RunPath | None,
    ray: str | None,
    extras: Extras,
    stop: StopRequest,
    quiet: bool,
) -> PlanResult:
    video = None if extras.video is None else check_video(extras.video)
    progress, hooks = Progress(quiet), extras.hooks
    with simulators.opened(env, config.env_kwargs) as (simulator, make, kwargs):
        config = dataclasses.replace(config, env_kwargs=kwargs)
        suggested = suggestions(simulator, config.seed)
        filled = resolved(config, suggested)  # Refuses before any worker starts.
        if extras.prior is not None:
            if hooks.observation is not None:
                raise PlayoutError("A trained prior needs the environment's own observations.")
            prior = simulators.policy_prior(extras.prior, simulator, config.prior_epsilon)
            hooks = hooks._replace(prior=prior)
        with contextlib.ExitStack() as stack:
            stepper, proof = stack.enter_context(_proven(simulator, make, filled, ray, progress))
            guessed = config.can_win is None and getattr(simulator, "atari", False)
            suggested |= {"can_win": guessed and proof.costs < 0.5, "sure_wins": guessed}
            config = resolved(config, suggested)
            if video or extras.window:
                _check_drawing(simulator, config.seed)
            window = stack.enter_context(contextlib.closing(Window())) if extras.window else None
            spec = {
                "action": describe(simulator.action_space),
                "hooks": [name for name, hook in hooks._asdict().items() if hook is not None],
            }
            search = functools.partial(Search, stepper, config, hooks)
            search(config.seed)  # It may refuse too.
            name = config.env.rpartition(":")[2]
            run = stack.enter_context(RunFolder.create(out, name, "plan", config, spec))
            with progress:
                progress.say(f"Planning {config.env} with {config.algo} in {run.path}")
                result = Planning(
                    run, config, simulator, proof, search, stop, progress, window
                ).plan()
        if video is not None:
            _film(simulator, read_episode(episode_path(run.path, 0)), video)
    return _delivered(result, stop)


def resume(
    run: RunFolder,
    changes: dict[str, Any],
    env: Any,
    ray: str | None,
    stop: StopRequest,
    quiet: bool,
) -> PlanResult:
    if run.spec["hooks"]:
        raise PlayoutError(
            f"{run.path} was planned with your own {' and '.join(run.spec['hooks'])}, which a run "
            "does not store. Plan again with a larger budget."
        )
    checkpoint = run.load_checkpoint()
    config = _extended(run.config(PlanConfig, ADJUSTABLE), checkpoint, changes)
    check_ray(ray, config.workers, "workers")
    progress = Progress(quiet)
    with (
        _same_simulator(run, config, env) as (simulator, make, _),
        _proven(simulator, make, config, ray, progress) as (stepper, proof),
    ):
        for path in episode_paths(run.path):
            _check_unchanged(simulator, path)
        search = functools.partial(Search, stepper, config, Hooks())
        with progress:
            progress.say(f"Resuming {config.env} with {config.algo} in {run.path}")
            planning = Planning(
                run, config, simulator, proof, search, stop, progress, None, checkpoint
            )
            return _delivered(planning.plan(), stop)


def load(run: RunFolder, env: Any = None) -> Plan:
    episode, checkpoint = read_episode(episode_path(run.path, 0)), run.load_checkpoint()
    part = checkpoint and checkpoint["episodes"][0]["tree"]
    tree = Tree(run.load_part(part)) if part else None
    return Plan(episode.seed, episode.actions, episode.score or 0.0, tree)


def evaluate(
    run: RunFolder, seeds: range, env: Any, env_kwargs: Any, video: Path | None = None
) -> Evaluation:
    """Play the planned episodes again. A plan holds for its own seed alone."""
    config = run.config(PlanConfig, ADJUSTABLE)
    if seeds.start not in (0, config.seed):
        raise PlayoutError(f"A plan holds only for its own seed, {config.seed}. Leave out --seed.")
    if env_kwargs is not None:
        config = dataclasses.replace(config, env_kwargs=env_kwargs)
    paths = episode_paths(run.path)[: len(seeds)] or [episode_path(run.path, 0)]
    with _same_simulator(run, config, env) as (simulator, _, _):
        episodes = map(read_episode, paths)
        if video is not None:
            _check_drawing(simulator, config.seed)
            _film(simulator, read_episode(paths[0]), video)
        played = [judge(simulator, e.seed, _actions(simulator, e)) for e in episodes]
    returns, lengths = [p.score for p in played], [p.steps for p in played]
    return Evaluation.of(run.path, returns, lengths, config.seed)


@contextlib.contextmanager
def _proven(
    simulator: Any, make: Callable[[], Any], config: PlanConfig, ray: str | None, progress: Progress
) -> Iterator[tuple[Any, Proof]]:
    """What steps the walkers, once it has passed the check. `config` is resolved."""
    stepper = holder(simulator)
    assert config.max_episode_steps is not None
    with contextlib.ExitStack() as stack:
        if config.workers:
            pool = stack.enter_context(open_pool(ray, config.workers))
            stepper = Pooled(
                stepper, make, pool, config.workers, config.worker_timeout, progress.say
            )
            stack.callback(stepper.close)
        proof = prove(simulator, config.seed, _PROBING_MOVES, config.max_episode_steps, stepper)
        if not proof.exact:
            progress.say(ROUNDING)
        check_memory(stepper, config)
        yield stepper, proof


@contextlib.contextmanager
def _same_simulator(run: RunFolder, config: PlanConfig, env: Any) -> Iterator[simulators.Opened]:
    if env is None and not is_registered(config.env):
        raise PlayoutError(
            f"{run.path} was planned on {config.env}, and opening a run never imports the code "
            "that it names. Give it again: --env module:Id, or env= in Python."
        )
    with simulators.opened(config.env if env is None else env, config.env_kwargs) as opened:
        if describe(holder(opened.simulator).action_space) != run.spec["action"]:
            raise PlayoutError(f"{run.path} was planned with other actions. Give the same --env.")
        yield opened


def _actions(simulator: Any, episode: Episode) -> np.ndarray:
    actions = Actions(simulator.action_space)
    return actions.checked(episode.actions, len(episode.actions), None, "The episode")


def _check_unchanged(simulator: Any, path: Path) -> None:
    episode = read_episode(path)
    real = judge(simulator, episode.seed, _actions(simulator, episode))
    if real.steps < len(episode.actions) or not np.isclose(real.score, episode.score or 0.0):
        raise PlayoutError(
            f"{path} scores {real.score:.6g} here, and not {episode.score}. Give the same --env."
        )


def _extended(config: PlanConfig, done: Any, changes: dict[str, Any]) -> PlanConfig:
    """`samples` is a new total, and `minutes` counts from now. Either lifts the limit reached."""
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in changes.keys() - set(ADJUSTABLE):
        raise PlayoutError(
            f"A plan has no --{name.replace('_', '-')}. Extend it with --samples or --minutes."
        )
    given = dataclasses.replace(config, **changes)
    used = max(entry["samples"] for entry in done["episodes"]) if done else 0
    if "samples" in changes and given.samples is not None and given.samples < used:
        raise PlayoutError(
            f"The plan has taken {used:,} samples already, and --samples is the new total. "
            f"For {given.samples:,} more, give --samples {used + given.samples}."
        )
    if done is None or not changes.keys() & {"samples", "minutes"}:
        return given
    lifted: dict[str, Any] = {entry["stop_reason"]: None for entry in done["episodes"]}
    if config.minutes is not None and done["seconds"] >= 60 * config.minutes:
        lifted["minutes"] = None
    lifted = {name: None for name in lifted if name in ADJUSTABLE and name not in changes}
    if given.minutes is not None and "minutes" in changes:
        lifted["minutes"] = given.minutes + done["seconds"] / 60
    return dataclasses.replace(given, **lifted)


def _check_drawing(simulator: Any, seed: int) -> None:
    if not hasattr(simulator, "render"):
        raise PlayoutError("The simulator has no render. Leave out --video and --window.")
    render_frame(lambda: simulator.render(holder(simulator).reset(seed).states))


def _film(simulator: Any, episode: Episode, path: Path) -> None:
    rate = getattr(simulator, "frames_per_second", lambda: 30)()
    every, rate = stride(path, len(episode.actions), rate)
    frames = replay(simulator, episode.seed, _actions(simulator, episode), drawn=True)
    skipped = len(episode.actions) % every  # So that the last frame is shown.
    write_video(path, (f.draw() for f in itertools.islice(frames, skipped, None, every)), rate)


def _delivered(result: PlanResult, stop: StopRequest) -> PlanResult:
    if stop.requested and result.stop_reason == "interrupted":
        raise Interrupted(result)
    return result
