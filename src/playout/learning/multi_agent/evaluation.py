"""Playing whole episodes with many agents: all on one policy, or a team against others."""

import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from playout.envs.contract import Measures, Played, mean_measures
from playout.envs.make import Env
from playout.envs.parallel import NO_SCENE, BadAgentValue, ParallelEpisode, Scene
from playout.learning.evaluation import frame_rate, let_draw
from playout.learning.multi_agent.copies import TEAM, Copies, Scoreboard
from playout.learning.multi_agent.players import Player
from playout.learning.results import MultiAgentEvaluation, TeamMatch
from playout.learning.source import completed
from playout.runs.video import render_frame, stride, write_video


class Lineup(NamedTuple):
    """Who plays. Each function makes a player for a number of copies.

    With an `opponent`, the `player` has one of `sides`, by the episode's seed, and the opponent
    has every other team.
    """

    scores: Scoreboard
    player: Callable[[int], Player]
    opponent: Callable[[int], Player] | None = None
    sides: tuple[str, ...] = ()

    def side(self, seed: int) -> str | None:
        return self.sides[seed % len(self.sides)] if self.opponent else None


class Outcome(NamedTuple):
    """One episode. All but `rivals` is about the player's own agents."""

    score: float
    length: int
    info: Measures
    groups: Measures
    survivors: float  # The share that acted in the last step.
    rivals: Measures  # The opponent's `best` team's return, its mean `return` and its `survivors`.


def playing(
    envs: Copies, lineup: Lineup, size: int, seeds: range
) -> Generator[None, None, list[Outcome]]:
    """Yields at each step. An episode depends on its seed alone, whatever the `size`."""
    episodes, names = envs.episodes(size), np.array(envs.roster.names)
    players = [make(size) for make in (lineup.player, lineup.opponent) if make]
    outcomes: dict[int, Outcome] = {}
    waiting, rngs = iter(seeds), [np.random.default_rng(0) for _ in episodes]
    own: dict[int, np.ndarray] = {}  # For each copy that is playing, the player's agents.

    def start(copy: int) -> None:
        own.pop(copy, None)
        for seed in itertools.islice(waiting, 1):
            side, rngs[copy] = lineup.side(seed), np.random.default_rng([seed, 1])
            own[copy] = np.ones(len(names), bool) if side is None else lineup.scores.teams[side]
            episodes[copy].reset(seed)

    def scene(copy: int, rival: bool) -> Scene:
        if copy not in own:
            return NO_SCENE
        return episodes[copy].scene.of(names[episodes[copy].live & (own[copy] != rival)].tolist())

    copy: int | None = 0
    try:
        for copy in range(size):
            start(copy)
        while own:
            yield
            copy = None  # A fault in a view knows its own copy.
            chosen = [
                player.act([scene(each, bool(rival)) for each in range(size)], rngs)
                for rival, player in enumerate(players)
            ]
            for copy in list(own):
                episode = episodes[copy]
                episode.step(chosen[0][copy] | chosen[-1][copy])
                if episode.over:
                    outcomes[episode.seed] = _outcome(episode, lineup.scores, own[copy])
                    start(copy)
    except BadAgentValue as fault:
        episode = episodes[fault.copy if copy is None else copy]
        where = f"step {episode.steps}" if episode.steps else "the reset"
        raise fault.at(f"at {where} of the evaluation episode with seed {episode.seed}") from None
    return [outcomes[seed] for seed in seeds]


def scored(
    envs: Copies, lineup: Lineup, size: int, seeds: range, compete: bool | None
) -> Generator[None, None, Played]:
    """An evaluation during training.

    In self-play between teams that `compete`, a mean return does not say how good a policy is.
    By default they are taken to compete if their returns differ.
    """
    outcomes = yield from playing(envs, lineup, size, seeds)
    if compete is None:
        teams = [[v for name, v in o.groups.items() if name.startswith(TEAM)] for o in outcomes]
        compete = any(returns and not np.allclose(returns, returns[0]) for returns in teams)
    returns, lengths, infos, groups, *_ = zip(*outcomes, strict=True)
    ranked = lineup.opponent is not None or not compete
    shown = list(map(lineup.scores.distinct, groups))
    return Played(np.array(returns), np.array(lengths), infos, False, shown, ranked)


def evaluate(
    run: str,
    envs: Copies,
    lineup: Lineup,
    size: int,
    seeds: range,
    video: Path | None,
    opponent: str | None = None,
) -> MultiAgentEvaluation:
    """One episode for each seed. The first is played again for a `video`."""
    if video is not None:  # One that cannot draw is refused before the episodes.
        let_draw(cast(Env, envs.first))
        envs.first.reset(seed=seeds[0])
        render_frame(envs.first.render)
    outcomes = completed(playing(envs, lineup, min(size, len(seeds)), seeds))
    if video is not None:
        every, rate = stride(video, outcomes[0].length, frame_rate(cast(Env, envs.first)))
        write_video(video, _pictures(envs, lineup, seeds[:1], every), rate)
    returns, lengths, infos, groups, *_ = zip(*outcomes, strict=True)
    means = mean_measures(groups)
    return dataclasses.replace(
        MultiAgentEvaluation.of(run, returns, lengths, seeds.start),
        info=mean_measures(infos),
        groups={name: mean for name, mean in means.items() if not name.startswith(TEAM)},
        teams={name.removeprefix(TEAM): v for name, v in means.items() if name.startswith(TEAM)},
        match=None if opponent is None else _match(opponent, outcomes),
    )


def _outcome(episode: ParallelEpisode, scores: Scoreboard, own: np.ndarray) -> Outcome:
    def survivors(agents: np.ndarray) -> float:
        return float((episode.acted & agents).sum() / max((episode.took_part & agents).sum(), 1))

    rivals = {}
    if not own.all():
        teams = [episode.mean_return(team & ~own) for team in scores.teams.values()]
        rivals["best"] = max((mean for mean in teams if mean is not None), default=0.0)
        rivals |= {"return": episode.mean_return(~own) or 0.0, "survivors": survivors(~own)}
    score, groups = episode.mean_return(own) or 0.0, scores.of(episode, own)
    return Outcome(score, episode.steps, episode.measures(own), groups, survivors(own), rivals)


def _match(opponent: str, outcomes: list[Outcome]) -> TeamMatch:
    scores, best = np.array([(outcome.score, outcome.rivals["best"]) for outcome in outcomes]).T
    drawn, rivals = np.isclose(scores, best), mean_measures(o.rivals for o in outcomes)
    return TeamMatch(
        opponent=opponent,
        wins=int((~drawn & (scores > best)).sum()),
        draws=int(drawn.sum()),
        losses=int((~drawn & (scores < best)).sum()),
        opponent_return=rivals["return"],
        survivors=float(np.mean([outcome.survivors for outcome in outcomes])),
        opponent_survivors=rivals["survivors"],
    )


def _pictures(envs: Copies, lineup: Lineup, seeds: range, every: int) -> Iterator[np.ndarray]:
    for step, _ in enumerate(playing(envs, lineup, 1, seeds)):
        if step % every == 0:
            yield render_frame(envs.first.render)
    yield render_frame(envs.first.render)
