"""A stored run with many agents: `load`, `evaluate` and `export`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from playout.envs.spaces import Spec
from playout.errors import PlayoutError, did_you_mean
from playout.learning.algorithms.base import TrainConfig
from playout.learning.multi_agent import evaluation, groups, training
from playout.learning.multi_agent.copies import Copies, Scoreboard
from playout.learning.multi_agent.players import FunctionPlayer, NetworkPlayer, Player
from playout.learning.multi_agent.policy import MultiAgentPolicy
from playout.learning.results import MultiAgentEvaluation
from playout.runs.folder import RunFolder
from playout.runs.settings import Values

if TYPE_CHECKING:
    from playout.learning.networks import OwnNetwork
    from playout.nets.weights import Weights


class Options(NamedTuple):
    """How `evaluate` plays. `against` is "random", a policy or a function, named `opponent`."""

    against: object = None
    opponent: str | None = None
    team: str | None = None
    teams: Values | None = None
    deterministic: bool | None = None
    epsilon: float = 0.0
    video: Path | None = None
    size: int = 1


def load(
    folder: RunFolder, weights: Weights, network: OwnNetwork | None, envs: Copies | None = None
) -> MultiAgentPolicy:
    """With `envs`, the policy is for their agents."""
    from playout.learning.multi_agent.source import of_group
    from playout.learning.policy import Policy

    settings, spec = folder.settings(first=True), folder.spec
    makers = training.function_makers(spec, settings["algo"], settings["seed"], network)
    policies = [Policy(g, of_group(weights, i), makers[i]) for i, g in enumerate(spec["groups"])]
    if envs is not None:
        teams = groups.teams_of(envs.roster, settings.get("teams"))
        spec = groups.regrouped(spec, envs.roster, folder.path) | {"teams": teams}
    return MultiAgentPolicy(spec, policies)


def evaluate(
    run: str,
    playing: object,
    envs: Copies,
    seeds: range,
    options: Options,
) -> MultiAgentEvaluation:
    """`playing` is a policy, or a function from the agents' observations to their actions."""
    teams, against = groups.teams_of(envs.roster, options.teams), options.against
    if isinstance(playing, MultiAgentPolicy):
        spec = groups.regrouped(playing.spec, envs.roster, run)
    else:
        spec = _plain_spec(envs, teams)
    opponent: Callable[[int], Player] | None = None
    if against is not None:
        groups.check_opposed(teams, "--against")
        opponent = functools.partial(NetworkPlayer, _plain_spec(envs, teams), None)
        if against != "random":
            opponent = _player(against, envs, options._replace(epsilon=0.0))
    elif options.team is not None:
        raise PlayoutError("--team says which side plays --against the others. Give that too.")
    sides = tuple(teams) if options.team is None else (groups.team_named(teams, options.team),)
    scores, player = Scoreboard(spec, envs.roster, teams), _player(playing, envs, options)
    batched = all(isinstance(one, MultiAgentPolicy | str | None) for one in (playing, against))
    lineup, size = (
        evaluation.Lineup(scores, player, opponent, sides),
        options.size if batched else 1,
    )
    return evaluation.evaluate(run, envs, lineup, size, seeds, options.video, options.opponent)


def export(policy: MultiAgentPolicy, group: str | None) -> bytes | dict[str, bytes]:
    """The model of one group, or of each by name if there are several."""
    policies = dict(zip(policy.groups, policy.policies, strict=True))
    if group is not None and group not in policies:
        raise PlayoutError(
            f"There is no group {group!r}. The groups are {', '.join(policies)}."
            + did_you_mean(group, policies)
        )
    if group is None and len(policies) > 1:
        return {name: own.to_onnx() for name, own in policies.items()}
    return policies[group or next(iter(policies))].to_onnx()


def _player(policy: object, envs: Copies, options: Options) -> Callable[[int], Player]:
    if not isinstance(policy, MultiAgentPolicy):
        return lambda _: FunctionPlayer(policy, envs.roster)
    spec = groups.regrouped(policy.spec, envs.roster, "The policy")
    draws = spec["draws"] if options.deterministic is None else not options.deterministic
    return functools.partial(
        NetworkPlayer, spec, policy.policies, draws=draws, epsilon=options.epsilon
    )


def _plain_spec(envs: Copies, teams: groups.Members) -> Spec:
    """Groups by the spaces alone, for players that have no network."""
    found = groups.groups_of(envs.roster, TrainConfig(), teams)
    common = {"frames": 1, "shrink": False, "extras": {}}
    spaces = envs.roster.spaces
    return {
        "groups": [{"name": n, "agents": a, **spaces[a[0]], **common} for n, a in found.items()]
    }
