"""Gymnasium environments as one batched environment, with every returned value checked."""

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Generator, Iterable, Iterator

import numpy as np

from playout.envs.actions import Action, ActionCodec, describe_actions
from playout.envs.contract import Measures, Played, State, Step, View
from playout.envs.episode import BadEnvValue, EncodedAction, Episode
from playout.envs.make import OLD_GYM, Env, time_limit
from playout.envs.snapshots import is_atari
from playout.envs.spaces import ObservationCodec, describe_observations
from playout.errors import PlayoutError

DEFAULT_EPISODE_CAP = 10_000
"""For environments that declare no time limit, where a greedy policy could loop for ever."""
_ATARI_FRAMES = 108_000
_ONE_COPY = "If it can exist only once, train with --envs 1 --no-eval, and use `eval --envs 1`."


class GymBatch:
    """`size` copies of a Gymnasium environment. See `BatchedEnv`.

    With more than one of `frames`, views have a `history` of that many observations. `first`
    is a copy that `make` has made already.
    """

    own_size: int | None = None  # The number of copies, if the simulator decides it.
    seconds = 0.0  # That `step` has spent in the environments' own steps.

    def __init__(
        self,
        make: Callable[[], Env],
        size: int,
        episode_cap: int | None = None,
        frames: int = 1,
        shrink: bool = False,
        first: Env | None = None,
    ) -> None:
        first = make() if first is None else first
        self.observation_space, actions = self._spaces_of(first)
        seen, self.left_out = describe_observations(self.observation_space)
        self.spaces = {"observation": seen, "action": describe_actions(actions)}
        self.configure(size, frames, shrink)
        self.actions = ActionCodec(self.spaces["action"])
        self.episode_cap = episode_cap or time_limit(first) or _default_cap(first)
        self.make, self.first = make, first
        self.episodes = [Episode(first, self.episode_cap)]
        self.measures: list[Measures] = []  # Of the episodes that the latest `last` ended.
        self._masked = False
        self._steps = 0

    def configure(self, size: int, frames: int, shrink: bool) -> None:
        """Before the first reset, these can still change. `shrink` is as for the codec."""
        self.size, self.frames, self.shrink = size, frames, shrink
        self.codec = ObservationCodec(self.spaces["observation"], shrink)

    def factory(self, size: int) -> Callable[[], "GymBatch"]:
        """A function that makes other copies of the same environment, in any process."""
        settings = self.episode_cap, self.frames, self.shrink
        return functools.partial(type(self), self.make, size, *settings)

    def reset(self, seed: int) -> View:
        return self.start(np.random.SeedSequence(seed).generate_state(self.size).tolist())

    def start(self, seeds: list[int]) -> View:
        """Reset each copy with its own seed."""
        episodes = self._all()
        try:
            for episode, episode_seed in zip(episodes, seeds, strict=True):
                episode.reset(episode_seed)
            self._detect_mask()
            return self._view(episodes)
        except BadEnvValue as fault:
            raise bad_value_error("at the first reset", fault) from None

    def step(self, actions: np.ndarray, exactly: list[Action] | None = None) -> Step:
        """`exactly` gives the same actions in the environment's own form, free of rounding."""
        outcomes, ended = [], []
        pairs = zip(actions.tolist(), exactly, strict=True) if exactly else self._with_raw(actions)
        self._steps += 1
        began = time.perf_counter()
        try:
            for episode, action in zip(self.episodes, pairs, strict=True):
                outcome = episode.step(*action)
                outcomes.append(outcome)
                if outcome[1] or outcome[2]:
                    ended.append(episode)
            self.seconds += time.perf_counter() - began
            rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
            last = None
            if ended:
                last = self._view(ended, final=True)  # A copy, made before a reset overwrites it.
                self.measures = [episode.measures() for episode in ended]
                for episode, terminal in zip(
                    ended, terminated[terminated | truncated], strict=True
                ):
                    self._restart(episode, bool(terminal))
            return Step(self._view(self.episodes), rewards, terminated, truncated, last)
        except BadEnvValue as fault:
            where = f"at step {self._steps}"
            if self.size > 1:
                where += f" ({self._steps * self.size} counting all {self.size} copies)"
            raise bad_value_error(where, fault) from None

    def playing(
        self, act: Callable[[View], np.ndarray], seeds: range
    ) -> Generator[None, None, Played]:
        """Yields at each step, and ends with one episode per seed.

        An episode starts from `reset(seed=seed)`, so the result does not depend on `size`, unless
        the environment ignores its seed.
        """
        returns, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
        infos: list[Measures] = [{}] * len(seeds)
        traces: dict[Episode, list[object]] = {}  # The return and length of each copy's episodes.
        waiting = enumerate(seeds)
        playing: dict[Episode, int] = {}

        def start(episode: Episode) -> None:
            playing.pop(episode, None)
            if following := next(waiting, None):
                playing[episode] = following[0]
                episode.reset(following[1])

        episode = self.episodes[0]
        try:
            for episode in self._all():
                start(episode)
            self._detect_mask()
            places = {episode: place for place, episode in enumerate(self.episodes)}
            while playing:
                yield
                episodes = list(playing)
                # Idle rows repeat the first, since a batch of another size would recompile `act`.
                rows = episodes + episodes[:1] * (self.size - len(episodes))
                view = self._view(rows)
                view["copy"] = np.array([places[episode] for episode in rows])
                view["first"] = np.array([not episode.actions for episode in rows])
                for episode, action in zip(episodes, self._with_raw(act(view)), strict=False):
                    _, terminated, truncated = episode.step(*action)
                    if terminated or truncated:
                        index = playing[episode]
                        returns[index], lengths[index] = episode.score, len(episode.actions)
                        infos[index] = episode.measures()
                        traces.setdefault(episode, []).append((episode.score, lengths[index]))
                        start(episode)
        except BadEnvValue as fault:
            where = f"near step {len(episode.actions) + 1} of an evaluation episode"
            raise bad_value_error(where, fault) from None
        return Played(returns, lengths, infos, repeat_each_other(list(traces.values())))

    def lives_lost(self) -> np.ndarray:
        """Which copies of an Atari game lost a life in the latest step."""
        return np.array([getattr(episode.env, "life_lost", False) for episode in self.episodes])

    def set_progress(self, fraction: float) -> None:
        """Gymnasium environments have no curriculum."""

    def save(self) -> State:
        episodes = [
            {
                "seed": episode.seed,
                "generator": copy.deepcopy(episode.generator),
                "actions": np.array(episode.actions, self.actions.blank(0).dtype),
                "score": episode.score,
            }
            for episode in self.episodes
        ]
        return {"steps": self._steps, "episodes": episodes, "view": self._view(self.episodes)}

    def restore(self, state: State) -> View | None:
        self._steps = state["steps"]
        self._masked = "mask" in state["view"]
        try:
            for episode, saved in zip(self._all(), state["episodes"], strict=True):
                if not self._replay(episode, saved):
                    return None
            view = self._view(self.episodes)
        except (BadEnvValue, TypeError, ValueError):  # The last two: another kind of generator.
            return None
        same = all(np.array_equal(view[name], state["view"][name]) for name in view)
        return view if same else None

    def close(self) -> None:
        for episode in self.episodes:
            episode.env.close()

    def _spaces_of(self, env: Env) -> tuple[object, object]:
        return getattr(env, "observation_space", None), getattr(env, "action_space", None)

    def _all(self) -> list[Episode]:
        """Every copy. They are made late, so that spaces can be refused after making only one."""
        while len(self.episodes) < self.size:
            with second_copy():
                env = self.make()
            check_distinct(env, self.first)
            self.episodes.append(Episode(env, self.episode_cap))
        return self.episodes

    def copies(self, size: int) -> "GymBatch":
        """Other copies of the same environment, for evaluation."""
        with second_copy():
            other = self.factory(size)()
        check_distinct(other.first, self.first)
        return other

    def _restart(self, episode: Episode, terminated: bool) -> None:
        """Start a copy's next episode."""
        episode.reset()

    def _replay(self, episode: Episode, saved: State) -> bool:
        episode.reset(saved["seed"])
        if saved["generator"] is not None:
            episode.env.np_random.bit_generator.state = saved["generator"]
            episode.reset()
        return self._play(episode, saved["actions"]) and episode.score == saved["score"]

    def _play(self, episode: Episode, actions: np.ndarray) -> bool:
        """Take encoded actions. False if one is not legal, or ends the episode."""
        for encoded, action in self._with_raw(actions) if len(actions) else ():
            view = self._view([episode]) if self._masked or self.frames > 1 else {}
            if (
                "mask" in view and not self.actions.legal(np.array(encoded), view["mask"])[0]
            ) or any(episode.step(encoded, action)[1:]):
                return False
        return True

    def _with_raw(self, actions: np.ndarray) -> Iterable[tuple[EncodedAction, Action]]:
        return zip(actions.tolist(), self.actions.decode(actions), strict=True)

    def _detect_mask(self) -> None:
        self._masked = self.episodes[0].mask is not None and bool(self.actions.options)

    def _view(self, episodes: list[Episode], final: bool = False) -> View:
        try:
            view = {"observation": self.codec.encode([e.observation for e in episodes])}
        except ValueError as error:
            raise BadEnvValue(f"observation {error}") from None
        if self.frames > 1:
            pairs = zip(episodes, view["observation"], strict=True)
            view["history"] = np.array([episode.stack(row, self.frames) for episode, row in pairs])
        if self._masked:
            actions = sum(self.actions.options)
            masks = [np.ones(actions, bool) if e.mask is None else e.mask for e in episodes]
            try:
                view["mask"] = self.actions.encode_masks(masks)
            except ValueError as error:
                raise BadEnvValue(f"action_mask {error}") from None
            if not final and not self.actions.playable(view["mask"]).all():
                raise BadEnvValue("action_mask allows no action, though the episode has not ended")
        elif self.actions.options and [e for e in episodes if e.mask is not None]:
            raise BadEnvValue("action_mask appears in info, but was not in the info from reset()")
        return view


@contextlib.contextmanager
def second_copy() -> Iterator[None]:
    """Adds advice to any error in making another copy of an environment that was made once."""
    try:
        yield
    except Exception as error:
        error.add_note(f"The first copy of the environment was made, but not another. {_ONE_COPY}")
        raise


def repeat_each_other(traces: list[list[object]]) -> bool:
    """Whether all copies played the same episodes in turn, though these differ from one another.

    With one episode each, that cannot be told from an environment that has no chance in it.
    """
    turns = list(zip(*traces, strict=False))
    same = len(traces) > 1 and all(len(set(turn)) == 1 for turn in turns)
    return same and (len(turns) == 1 or len(set(turns)) > 1)


def _default_cap(env: Env) -> int:
    """An Atari game has a limit inside the emulator, and is scored whole."""
    return _ATARI_FRAMES if is_atari(env) else DEFAULT_EPISODE_CAP


def check_distinct(env: Env, other: Env) -> None:
    if env.unwrapped is other.unwrapped:
        raise PlayoutError(
            "The env function returned the same environment twice. Training and evaluation step "
            "several copies, so make a new one in each call: `lambda: MyEnv()`. " + _ONE_COPY
        )


def bad_value_error(where: str, fault: BadEnvValue) -> PlayoutError:
    remedy = "" if OLD_GYM in str(fault) else " Fix the environment."
    return PlayoutError(f"Bad value from the environment {where}: its {fault}.{remedy}")
