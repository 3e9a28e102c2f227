"""Which agents share a network (a group), and which are on one side (a team)."""

import collections
import fnmatch
import re
from collections.abc import Iterable

from playout.envs.parallel import Roster
from playout.envs.spaces import Spec, name_of, space_difference
from playout.errors import PlayoutError, did_you_mean
from playout.learning.config import MultiAgentConfig
from playout.runs.settings import Values

Members = dict[str, list[str]]
"""The agents of each group or team, by its name."""

MAX_GROUPS = 64
_MAX_NAMED_TEAMS = 16  # With more, the names are those of individuals.


def teams_of(roster: Roster, given: Values | None) -> Members:
    """The given teams, and then one for each name that agents share before their number.

    Two agents that would be the only team are a team each.
    """
    teams = _matched(roster, given or {}, "teams")
    by_stem = _by_stem(_unplaced(roster, teams))
    if len(by_stem) > _MAX_NAMED_TEAMS:
        by_stem = {"agents": _unplaced(roster, teams)}
    if len(roster.names) == 2 and not teams and len(by_stem) == 1:
        by_stem = {name: [name] for name in roster.names}
    return _added(teams, by_stem.items())


def groups_of(roster: Roster, config: MultiAgentConfig, teams: Members) -> Members:
    """The given groups, and then the other agents as `share` says."""
    groups = _matched(roster, config.groups or {}, "groups")
    for name, (first, *others) in groups.items():
        for other in others:
            if difference := space_difference(roster.spaces[other], roster.spaces[first]):
                raise PlayoutError(
                    f"The group {name!r} cannot share a network: the {difference[0]} space of "
                    f"{other!r} is {difference[1]}, and that of {first!r} is {difference[2]}. "
                    "Put them in different groups."
                )
    team = {agent: name for name, agents in teams.items() for agent in agents}
    found = collections.defaultdict(list)
    for agent in _unplaced(roster, groups):
        apart = {"spaces": "", "teams": team[agent], "none": agent}[config.share]
        found[id(roster.spaces[agent]), apart].append(agent)
    if len(groups) + len(found) > MAX_GROUPS:
        raise PlayoutError(
            f"The agents make {len(groups) + len(found):,} groups, and the limit is {MAX_GROUPS}. "
            "Give more of them equal spaces, or let more share a network with --share."
        )
    return _added(groups, ((_name(agents, teams), agents) for agents in found.values()))


def regrouped(spec: Spec, roster: Roster, run: object) -> Spec:
    """A run's spec for the agents of this environment, of which there may be more or fewer.

    A new agent joins the group that has its spaces, and of several the one that has its name.
    """
    groups = spec["groups"]
    stored = {agent: [group] for group in groups for agent in group["agents"]}
    stems = {group["name"]: _by_stem(group["agents"]) for group in groups}
    members: Members = {group["name"]: [] for group in groups}
    for agent in roster.names:
        spaces, tried = roster.spaces[agent], stored.get(agent) or list(groups)
        fitting = [group for group in tried if not space_difference(spaces, group)]
        if not fitting:
            what, found, wanted = space_difference(spaces, tried[0]) or ("", "", "")
            raise PlayoutError(
                f"The {what} space of agent {agent!r} is {found}, but {run} was trained with "
                f"{wanted}. Give the same --env."
            )
        if len(fitting) > 1:
            fitting = [group for group in fitting if _stem(agent) in stems[group["name"]]]
        if agent not in stored and (len(fitting) != 1 or "agent" in fitting[0]["extras"]):
            raise PlayoutError(
                f"{run} was trained with no agent {agent!r}. For a policy that takes new agents, "
                "train with --no-agent-ids, and let agents with equal spaces share a network."
            )
        members[fitting[0]["name"]].append(agent)
    if roster.index.keys() == stored.keys():
        return spec
    return spec | {
        "groups": [
            group if "agent" in group["extras"] else group | {"agents": members[group["name"]]}
            for group in groups
        ]
    }


def team_named(teams: Members, name: str) -> str:
    if name not in teams:
        raise PlayoutError(
            f"There is no team {name!r}. The teams are {', '.join(teams)}."
            + did_you_mean(name, teams)
        )
    return name


def check_opposed(teams: Members, flag: str) -> None:
    if len(teams) < 2:
        raise PlayoutError(
            f"{flag} needs two teams or more, and the agents' names make one. Name them, as in "
            f"""--teams '{{"first": ["{next(iter(teams.values()))[0]}"]}}'."""
        )


def describe(group: Spec) -> str:
    count = len(group["agents"])
    return f"{group['name']} ({count:,} agent{'s' * (count > 1)}, {name_of(group['action'])})"


def _matched(roster: Roster, given: Values, setting: str) -> Members:
    """From `{name: patterns}`, where a pattern is an agent, or has wildcards as in `red_*`."""
    found: Members = {}
    owners: dict[str, str] = {}
    for name, patterns in given.items():
        patterns = patterns if isinstance(patterns, list) else [patterns]
        if name != _safe(name) or not patterns:
            raise PlayoutError(
                f"{setting} must map names of letters, digits, _, + and - to agents, as in "
                f'{{"red": ["red_*"]}}, and {name!r} does not.'
            )
        wanted: set[str] = set()
        for pattern in map(str, patterns):
            hits = [a for a in roster.names if a == pattern or fnmatch.fnmatchcase(a, pattern)]
            if not hits:
                raise PlayoutError(
                    f"In {setting}, {pattern!r} matches no agent, such as {roster.names[0]!r}."
                    + did_you_mean(pattern, roster.names)
                )
            wanted.update(hits)
        found[name] = [agent for agent in roster.names if agent in wanted]
        for agent in found[name]:
            if owners.setdefault(agent, name) != name:
                raise PlayoutError(
                    f"In {setting}, agent {agent!r} is in both {owners[agent]!r} and {name!r}. "
                    "Put it in one."
                )
    return found


def _unplaced(roster: Roster, members: Members) -> list[str]:
    placed = {agent for agents in members.values() for agent in agents}
    return [agent for agent in roster.names if agent not in placed]


def _stem(agent: str) -> str:
    return re.sub(r"[\W\d_]+$", "", agent) or "agents"


def _by_stem(agents: Iterable[str]) -> Members:
    found = collections.defaultdict(list)
    for agent in agents:
        found[_stem(agent)].append(agent)
    return found


def _name(agents: list[str], teams: Members) -> str:
    """That of the teams that it is made of, or else that of its first agent."""
    inside = set(agents)
    whole = [name for name, team in teams.items() if inside.issuperset(team)]
    if sum(len(teams[name]) for name in whole) == len(agents) and len(whole) <= 3:
        stems = list(_by_stem(agents))
        return stems[0] if len(stems) == 1 < len(whole) else "+".join(whole)
    return agents[0] if len(agents) == 1 else f"{agents[0]}+{len(agents) - 1}"


def _added(members: Members, more: Iterable[tuple[str, list[str]]]) -> Members:
    """With names that are distinct, and safe in the name of a file."""
    for name, agents in more:
        name = _safe(name)
        while name.lower() in map(str.lower, members):
            name += "+"
        members[name] = agents
    return members


def _safe(name: str) -> str:
    return re.sub(r"[^\w+-]", "_", name)[:60] or "_"
