"""The task of a plan: it searches each episode in turn, and replays what it finds."""

import dataclasses
import math
from collections.abc import Callable, Generator, Iterator

from playout.errors import PlayoutError
from playout.planning.actions import Actions
from playout.planning.advice import better_algo
from playout.planning.config import LIMITS, Hooks, PlanConfig
from playout.planning.conformance import ROUNDING, Checked, refusal
from playout.planning.replays import Replayed, render, replay_score
from playout.planning.results import PlanResult
from playout.planning.search import Search
from playout.runs.budget import Budget
from playout.runs.episodes import Episode, episode_path, read_episode, same_score, write_episode
from playout.runs.files import Tree
from playout.runs.folder import Parts, RunFolder
from playout.runs.task import Task, Work
from playout.runs.window import Window

_LOG_SECONDS = 1.0


@dataclasses.dataclass
class Entry:
    """What a checkpoint holds of one episode. Its actions are in the episode's file."""

    samples: int = 0
    examples: int = 0
    stop_reason: str | None = None
    tree: str | None = None  # The name of its part.
    better_algo: str | None = None

    @property
    def pending(self) -> bool:
        return self.stop_reason in (None, "interrupted")


class PlanTask(Task[PlanResult]):
    """The budget's samples are for each episode, and its minutes for all of them."""

    unit = "samples"
    config: PlanConfig

    def __init__(
        self,
        folder: RunFolder,
        config: PlanConfig,
        checkpoint: Tree | None,
        checked: Checked,
        hooks: Hooks,
    ) -> None:
        verb = "Resuming" if checkpoint else "Planning"
        super().__init__(folder, config, checkpoint, f"{verb} {config.env} with {config.algo}")
        self._checked, self._hooks = checked, hooks
        self.window: Window | None = None
        self._entries = [Entry(**entry) for entry in (checkpoint or {}).get("episodes", ())]
        # A stored part is never written again, so it needs no content here.
        self._trees: dict[str, Callable[[], Tree]] = {e.tree: dict for e in self._entries if e.tree}
        self._index, self._speed = 0, 0.0
        self._search: Search  # Of episode `_index`.
        self._searching = False
        if checkpoint:
            self._reopen(checkpoint["limits"])

    @property
    def count(self) -> int:
        return sum(entry.samples for entry in self._entries)

    def advance(self, budget: Budget) -> Work:
        config, entries = self.config, self._entries
        pending = [i for i in range(config.episodes) if i >= len(entries) or entries[i].pending]
        for done, index in enumerate(pending):
            if index and budget.out_of_time():
                return "minutes"
            self._begin(index)
            # A wave would use any time, so each episode gets an equal share of what is left.
            shares = len(pending) - done if config.algo == "wave" else 1
            deadline = budget.seconds + (budget.limit - budget.seconds) / shares
            try:
                reason = yield from self._search_until(deadline, budget)
            except (Exception, KeyboardInterrupt) as error:
                self._searching = False  # No replay follows: the simulator may fail or hang again.
                self._write_best()
                path = episode_path(self.folder.path, index)
                error.add_note(f"The best episode until then is in {path}.")
                raise
            if reason == "interrupted":
                return reason
            yield self._end(reason)
        return str(entries[-1].stop_reason)

    def finish(self) -> Iterator[Tree]:
        if self._searching:
            yield self._end("interrupted")

    def save(self) -> tuple[Tree, Parts]:
        if self._searching:
            self._count_samples()
        entries = [dataclasses.asdict(entry) for entry in self._entries]
        return {"episodes": entries, "limits": self.config.limits()}, self._trees

    def publish(self) -> None:
        if self._searching:
            self._write_best()

    def wants_checkpoint(self) -> bool:
        return not self._searching  # An episode has just ended.

    def survives(self, error: BaseException) -> bool:
        return bool(self._entries) and not self._searching

    def used(self, budget: Budget) -> float:
        config, search = self.config, self._search
        share = search.samples / (config.samples or math.inf)
        if config.algo != "wave":
            share = max(share, search.planner.best().steps / search.config.max_episode_steps)
        return max((self._index + min(share, 1.0)) / config.episodes, budget.used(0))

    def status(self) -> str:
        best = self._search.planner.best()
        which = f"episode {self._index + 1}  " if self.config.episodes > 1 else ""
        return (
            f"{which}best {best.score:.6g} in {best.steps:,} steps  {self._search.samples:,} "
            f"samples  {best.alive}/{best.walkers} alive  {self._speed:,.0f}/s"
        )

    def result(self, stop_reason: str, seconds: float) -> PlanResult:
        entries, path = self._entries, self.folder.path
        episodes = [read_episode(episode_path(path, index)) for index in range(len(entries))]
        scores = [episode.score or 0.0 for episode in episodes]
        return PlanResult(
            run=str(path),
            score=scores[0],
            steps=len(episodes[0].actions),
            finished=bool(episodes[0].finished),
            scores=scores,
            samples=self.count,
            samples_per_example=round(self.count / max(sum(e.examples for e in entries), 1), 1),
            seconds=seconds,
            stop_reason=stop_reason,
            better_algo=entries[0].better_algo,
        )

    def _reopen(self, earlier: Tree) -> None:
        """Mark as pending each episode that was stopped by a limit which has changed since."""
        config, entries = self.config, self._entries
        changed = {name for name in LIMITS if earlier[name] != getattr(config, name)}
        unfinished = len(entries) < config.episodes or any(entry.pending for entry in entries)
        if unfinished and config.algo == "wave" and config.minutes is not None:
            changed.discard("minutes")  # New time goes to those that have not had their share.
        for entry in entries:
            if entry.stop_reason in changed:
                entry.stop_reason = None

    def _begin(self, index: int) -> None:
        search = Search(self._checked.stepper, self.config, self._hooks, self.config.seed + index)
        path = episode_path(self.folder.path, index)
        if index == len(self._entries):
            self._entries.append(Entry())
        elif self._entries[index].samples and path.exists():
            search.follow(read_episode(path).actions, self._entries[index].samples)
        self._index, self._search, self._searching = index, search, True

    def _search_until(self, deadline: float, budget: Budget) -> Generator[Tree | None, None, str]:
        search, window = self._search, self.window
        began, before, next_log = budget.seconds, search.samples, 0.0
        yield None
        while not (reason := search.step()):
            seconds = budget.seconds
            self._speed = (search.samples - before) / max(seconds - began, 1e-9)
            while search.rows:
                yield {"event": "decision", "episode": self._index, **search.rows.pop(0)}
            if window is not None:
                window.show(
                    lambda: render(self._checked.simulator, search.planner.best_state()),
                    lambda: f"Playout: {self.status()}",
                )
                if window.closed:
                    return "interrupted"
            if seconds >= deadline:
                return "minutes"
            if logs := seconds >= next_log:
                next_log = seconds + _LOG_SECONDS
            yield self._row() if logs else None
        return reason

    def _end(self, reason: str) -> Tree:
        """Write and replay the episode, and give its last row."""
        self._searching, entry = False, self._entries[self._index]
        planned = self._write_best()
        if self.config.record and (tree := self._search.tree()):
            self._trees.pop(entry.tree or "", None)
            entry.tree = f"tree-{self._index}-{entry.samples}"
            self._trees[entry.tree] = tree.columns
        real, config = self._confirm(planned), self._search.config
        smooth = self._checked.smooth
        terminated = real.ended and real.steps < config.max_episode_steps
        if real.steps > config.horizon or config.algo == "wave":
            actions = Actions(self._checked.stepper.action_space)
            entry.better_algo = better_algo(config.algo, actions, smooth, real.rewards, terminated)
        entry.stop_reason = reason
        return self._row()

    def _row(self) -> Tree:
        where = {"event": "search", "episode": self._index, "samples": self._search.samples}
        return where | self._search.planner.best()._asdict()

    def _count_samples(self) -> None:
        entry, search = self._entries[self._index], self._search
        if search.samples != entry.samples:
            entry.samples, entry.examples = search.samples, len(search.planner.path().steps)

    def _write_best(self) -> Episode:
        self._count_samples()
        config, search = self.config, self._search
        seed, classes = config.seed + self._index, getattr(self._checked.simulator, "classes", None)
        actions, score = search.actions(), search.planner.best().score
        episode = Episode(config.env, config.env_kwargs, seed, actions, score, classes=classes)
        write_episode(episode_path(self.folder.path, self._index), episode)
        return episode

    def _confirm(self, planned: Episode) -> Replayed:
        """Play the episode again from its start, and keep the score that this gives."""
        real = replay_score(self._checked.simulator, planned.seed, planned.actions)
        path, actions = episode_path(self.folder.path, self._index), planned.actions
        played = actions[: real.steps]
        write_episode(path, planned._replace(actions=played, score=real.score, finished=real.ended))
        if real.steps < len(actions) or not same_score(real.score, planned.score or 0.0):
            reason = (
                f"the plan scored {planned.score:.6g} in {len(actions):,} steps, but "
                f"{real.score:.6g} in {real.steps:,} when it was played again, as {path} records"
            )
            rounding = PlayoutError(f"{ROUNDING} Here {reason}.")
            raise refusal(reason) if self._checked.exact else rounding
        return real
