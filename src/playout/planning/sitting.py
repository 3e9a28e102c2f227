"""Planning into a run folder: episodes in turn, progress, saving, and the final replay."""

import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any

from playout.errors import PlayoutError, WorkerError
from playout.planning.conformance import ROUNDING, Proof, refusal
from playout.planning.replays import judge
from playout.planning.results import PlanResult
from playout.planning.search import Search
from playout.runs.episodes import Episode, episode_path, read_episode, same_score, write_episode
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.progress import Progress
from playout.runs.signals import StopRequest
from playout.runs.window import Window

_SAVE_SECONDS = 5.0
_LOG_SECONDS = 1.0
_FINAL = ("won", "ended")


@dataclasses.dataclass
class Entry:
    """What a checkpoint holds of one episode, besides its file."""

    samples: int = 0
    examples: int = 0
    stop_reason: str | None = None
    tree: str | None = None  # The name of its part.


@dataclasses.dataclass
class Planning:
    """`search` makes the search of a seed, and `simulator` judges and draws what it finds."""

    run: RunFolder
    config: Any
    simulator: Any
    proof: Proof
    search: Callable[[int], Search]
    stop: StopRequest
    progress: Progress
    window: Window | None = None
    checkpoint: Tree | None = None

    def __post_init__(self) -> None:
        saved = self.checkpoint or {"seconds": 0.0, "episodes": []}
        self._entries = [Entry(**entry) for entry in saved["episodes"]]
        self._origin = time.monotonic() - saved["seconds"]
        self._trees: dict[str, Any] = {e.tree: None for e in self._entries if e.tree}
        self._limit = math.inf if self.config.minutes is None else 60 * self.config.minutes

    def plan(self) -> PlanResult:
        self.run.rewind_metrics()
        self.run.write_config(self.config)
        for index in range(self.config.episodes):
            if index and (self._interrupted() or self._seconds() >= self._limit):
                return self._result("interrupted" if self._interrupted() else "minutes")
            if index == len(self._entries):
                self._entries.append(Entry())
            if self._entries[index].stop_reason not in _FINAL:
                self._episode(index)
        reasons = [entry.stop_reason or "" for entry in self._entries]
        return self._result("interrupted" if "interrupted" in reasons else reasons[-1])

    def _episode(self, index: int) -> None:
        config, entry = self.config, self._entries[index]
        search = self.search(config.seed + index)
        path = episode_path(self.run.path, index)
        if path.exists():
            search.follow(read_episode(path).actions, entry.samples)
        # A wave would use any time, so each episode gets its share.
        sharing = config.episodes - index if config.algo == "wave" else 1
        deadline = self._seconds() + (self._limit - self._seconds()) / sharing
        self._next_save, self._next_log = self._seconds() + _SAVE_SECONDS, 0.0
        self._began = (self._seconds(), search.samples)
        try:
            entry.stop_reason = search.run(lambda: self._watch(index, search, deadline))
        except (PlayoutError, WorkerError) as error:
            self._save(index, search)
            raise type(error)(f"{error}\nThe best episode until then is in {path}.") from None
        except BaseException:  # The user's own code failed, or Ctrl-C came twice.
            self._save(index, search)
            raise
        self._log(index, search)
        if config.record and (tree := search.tree()):
            self._trees.pop(entry.tree or "", None)
            entry.tree = f"tree-{index}-{search.samples}"
            self._trees[entry.tree] = tree.columns
        self._confirm(index, self._save(index, search))

    def _watch(self, index: int, search: Search, deadline: float) -> str | None:
        seconds, planner = self._seconds(), search.planner
        for note in planner.notes():
            self.run.log({"event": "decision", "episode": index, **note})
        if seconds >= self._next_log:
            self._log(index, search)
        if seconds >= self._next_save:
            self._save(index, search)
            self._next_save = seconds + max(_SAVE_SECONDS, 50 * (self._seconds() - seconds))
        if self.progress.due():
            self.progress.show(self._used(index, search), self._status(index, search))
        if self.window is not None:
            self.window.show(
                lambda: self.simulator.render(planner.leader()),
                lambda: f"Playout: {self._status(index, search)}",
            )
        if self._interrupted():
            return "interrupted"
        return "minutes" if seconds >= deadline else None

    def _used(self, index: int, search: Search) -> float:
        config = self.config
        share = search.samples / (config.samples or math.inf)
        if config.algo != "wave":
            share = max(share, search.planner.standing().steps / config.max_episode_steps)
        return min(1.0, max((index + share) / config.episodes, self._seconds() / self._limit))

    def _status(self, index: int, search: Search) -> str:
        best = search.planner.standing()
        speed = (search.samples - self._began[1]) / max(self._seconds() - self._began[0], 1e-9)
        which = f"episode {index + 1}  " if self.config.episodes > 1 else ""
        return (
            f"{which}best {best.score:.6g} in {best.steps:,} steps  {search.samples:,} samples  "
            f"{best.alive}/{best.walkers} alive  {speed:,.0f}/s"
        )

    def _log(self, index: int, search: Search) -> None:
        where = {"episode": index, "samples": search.samples, "seconds": round(self._seconds(), 3)}
        self.run.log({"event": "search", **where, **search.planner.standing()._asdict()})
        self._next_log = self._seconds() + _LOG_SECONDS

    def _save(self, index: int, search: Search) -> Episode:
        config, entry, best = self.config, self._entries[index], search.planner.standing()
        episode = Episode(
            config.env,
            config.env_kwargs,
            config.seed + index,
            search.actions(),
            best.score,
            classes=getattr(self.simulator, "classes", None),
        )
        write_episode(episode_path(self.run.path, index), episode)
        if search.samples != entry.samples:
            entry.samples, entry.examples = search.samples, len(search.planner.path().steps)
        entries = [dataclasses.asdict(entry) for entry in self._entries]
        self.run.save_checkpoint({"seconds": self._seconds(), "episodes": entries}, self._trees)
        return episode

    def _confirm(self, index: int, planned: Episode) -> None:
        """Play the episode again from its start, and keep the score that this gives."""
        real, path = judge(self.simulator, planned.seed, planned.actions), self.run.path
        actions = planned.actions[: real.steps]
        episode = planned._replace(actions=actions, score=real.score, finished=real.ended)
        write_episode(episode_path(path, index), episode)
        assert planned.score is not None
        if real.steps < len(planned.actions) or not same_score(real.score, planned.score):
            reason = (
                f"the plan scored {planned.score:.6g} in {len(planned.actions):,} steps, but "
                f"{real.score:.6g} in {real.steps:,} when it was played again, as "
                f"{episode_path(path, index)} records"
            )
            raise (
                refusal(reason) if self.proof.exact else PlayoutError(f"{ROUNDING} Here {reason}.")
            )

    def _interrupted(self) -> bool:
        return self.stop.requested or (self.window is not None and self.window.closed)

    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _result(self, reason: str) -> PlanResult:
        entries = self._entries
        episodes = [read_episode(episode_path(self.run.path, i)) for i in range(len(entries))]
        scores = [episode.score or 0.0 for episode in episodes]
        samples, examples = sum(e.samples for e in entries), sum(e.examples for e in entries)
        return PlanResult(
            run=str(self.run.path),
            score=scores[0],
            steps=len(episodes[0].actions),
            finished=bool(episodes[0].finished),
            scores=scores,
            samples=samples,
            samples_per_example=round(samples / max(examples, 1), 1),
            seconds=round(self._seconds(), 3),
            stop_reason=reason,
        )
