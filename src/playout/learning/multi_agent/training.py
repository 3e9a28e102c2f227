"""From the settings of `train` and a PettingZoo environment, to a spec and a source."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, cast

from playout.envs.actions import ActionCodec
from playout.envs.adapter import GymBatch
from playout.envs.contract import Played
from playout.envs.images import has_low_range_image
from playout.envs.make import EnvSource, env_factory, is_parallel, source_name, stored_kwargs
from playout.envs.parallel import MAX_AGENTS, BadAgentValue, ParallelEpisode
from playout.envs.spaces import ObservationCodec, Spec, name_of, space_difference
from playout.errors import PlayoutError
from playout.learning.algorithms import algorithm_named
from playout.learning.algorithms.base import Setup, TrainConfig, Traits
from playout.learning.config import MAX_EVALUATION_ENVS, SMALL_GROUP
from playout.learning.multi_agent import groups
from playout.learning.multi_agent.central_state import CentralState
from playout.learning.multi_agent.copies import Copies, Scoreboard
from playout.learning.multi_agent.evaluation import Lineup, scored
from playout.learning.multi_agent.players import NetworkPlayer
from playout.learning.multi_agent.views import extras_of, lists_neighbours
from playout.learning.source import Score, Source, streams
from playout.learning.train.defaults import resolved
from playout.learning.train.environments import check_given, network_spec
from playout.learning.train.fine_tuning import kept_settings
from playout.runs.config import MAX_SEED
from playout.runs.folder import RunFolder
from playout.runs.settings import Values
from playout.runs.task import Say

if TYPE_CHECKING:
    from playout.learning.extra_loss import OwnLoss
    from playout.learning.networks import OwnNetwork
    from playout.learning.policy import Function
    from playout.nets.weights import Weights


def opened(env: EnvSource, kwargs: Values, cap: int | None) -> contextlib.closing[Copies]:
    make = env_factory(env, kwargs, agents=True)
    if not is_parallel(first := make()):
        getattr(first, "close", lambda: None)()
        raise PlayoutError(
            f"{source_name(env)} has one agent, and the run has many. Give the same --env."
        )
    return contextlib.closing(Copies(make, first, cap))


@contextlib.contextmanager
def same_agents(folder: RunFolder, config: TrainConfig, env: EnvSource | None) -> Iterator[Copies]:
    """The given environment, if it has just the run's agents and spaces."""
    check_given(folder, config, env)
    kwargs = stored_kwargs(env, config.env_kwargs)
    with opened(env or config.env, kwargs, config.max_episode_steps) as envs:
        stored = {agent for group in folder.spec["groups"] for agent in group["agents"]}
        for agent in sorted(stored ^ envs.roster.index.keys()):
            raise PlayoutError(
                f"Agent {agent!r} is in only one of the environment and {folder.path}. Give the "
                "same --env, or train a new run with --start-from."
            )
        groups.regrouped(folder.spec, envs.roster, folder.path)
        yield envs


def settled(
    envs: Copies, given: Values, own_network: bool, earlier: tuple[RunFolder, TrainConfig] | None
) -> tuple[TrainConfig, Spec]:
    """The settings with the defaults that suit the agents, and the spec.

    `earlier` is the run of `--start-from`, and its settings.
    """
    roster = envs.roster
    if earlier is not None:
        if "groups" not in earlier[0].spec:
            raise PlayoutError(f"{earlier[0].path} has one agent. Start from a run with many.")
        given = kept_settings(earlier[0], vars(earlier[1]), given)
    distinct = list({id(spaces): spaces for spaces in roster.spaces.values()}.values())
    traits = _traits(distinct, len(roster.names), own_network)
    spaces = " and ".join(dict.fromkeys(name_of(each["action"]) for each in distinct))
    config = resolved(given, traits, spaces).with_budget(traits.steps)
    _check_settings(config, len(roster.names))
    teams = groups.teams_of(roster, config.teams)
    if config.eval_against:
        groups.check_opposed(teams, "--eval-against")
    shrink = config.shrinks and not own_network
    shrink = shrink and not any(map(has_low_range_image, roster.observation_spaces))
    common = {"frames": config.frames, "shrink": shrink, "atari": False, "adapted": True}
    specs = [
        {"name": name, "agents": agents, **roster.spaces[agents[0]], **common}
        for name, agents in groups.groups_of(roster, config, teams).items()
    ]
    first, central = _first_episode(envs), getattr(config, "central_critic", False)
    state = CentralState.describe(first, specs) if central else None
    own = algorithm_named(str(config.algo)).describe_network(config)
    own |= {"state": state["layout"]} if state else {}
    for group in specs:
        size, ids = len(group["agents"]), config.agent_ids
        ids = size <= SMALL_GROUP and not own_network if ids is None else ids
        group["extras"] = extras_of(group, ids and size > 1, getattr(config, "mean_action", False))
        group["network"] = network_spec(config, _traits([group], size, own_network), own)
    alike = any(len(group["agents"]) > 1 and "agent" not in group["extras"] for group in specs)
    draws = algorithm_named(str(config.algo)).many_agents_only or alike
    spec = {"groups": specs, "teams": teams, "state": state, "draws": draws}
    spec["neighbours"] = getattr(config, "mean_action", False) and lists_neighbours(first.scene)
    if earlier is not None:
        _check_same_networks(spec, earlier[0])
    return config, spec | {"network": {"encoder": "own" if own_network else config.encoder}}


@contextlib.contextmanager
def open_source(
    envs: Copies,
    config: TrainConfig,
    spec: Spec,
    network: OwnNetwork | None,
    extra_loss: OwnLoss | None,
    say: Say,
) -> Iterator[Source]:
    """A source for each group, all on one batch of `envs`."""
    from playout.learning.multi_agent.batch import GroupEnv, MultiAgentBatch
    from playout.learning.multi_agent.source import MultiAgentSource

    _check_settings(config, len(envs.roster.names))
    say(f"Groups that each share a network: {', '.join(map(groups.describe, spec['groups']))}.")
    if left_out := sorted(envs.roster.left_out):
        say(f"Left out of the observations, as they are not numbers: {', '.join(left_out)}.")
    if getattr(config, "central_critic", False) and not spec["state"]:
        say("The observations are too large for a central critic, so each reads only its own.")
    batch = MultiAgentBatch(envs, spec, config.envs, streams(config.seed, 5))
    algorithm, parts, sources = algorithm_named(str(config.algo)), [], []
    with contextlib.ExitStack() as stack:
        for index, group in enumerate(spec["groups"]):
            size = len(group["agents"])
            parts.append(GroupEnv(batch, index))
            changes = algorithm.for_group(config, group, len(spec["groups"]))
            changes |= {"envs": parts[-1].size, "seed": group_seed(config.seed, index)}
            changes |= {"steps": config.steps and config.steps * size}
            traits = _traits([group], size, network is not None)
            setup = Setup(group, traits, cast(GymBatch, parts[-1]), None, network, [], None, say)
            source = algorithm.source(
                config.replace(changes), setup._replace(extra_loss=extra_loss)
            )
            sources.append(stack.enter_context(source))
        yield MultiAgentSource(batch, parts, sources)


@contextlib.contextmanager
def open_score(
    envs: Copies,
    sources: tuple[EnvSource | None, EnvSource | None],
    config: TrainConfig,
    spec: Spec,
    network: OwnNetwork | None,
    stored: bool,
) -> Iterator[Score]:
    """How training evaluates. `sources` are the given `env` and `eval_env`.

    `stored` says that the arguments in `config` are a stored run's, which they need not take.
    """
    from playout.learning.multi_agent.source import of_group
    from playout.learning.policy import Policy

    if config.eval_env is None and config.eval_env_kwargs is None:
        opening = contextlib.closing(envs.others())
    else:
        source = sources[1] or config.eval_env or sources[0] or config.env
        kwargs = config.evaluation_kwargs
        kwargs = stored_kwargs(source, kwargs) if stored else kwargs
        opening = opened(source, kwargs, config.max_episode_steps)
    with opening as others:
        envs.check_distinct(others.first)
        playing = groups.regrouped(spec, others.roster, "the run")
        teams = groups.teams_of(others.roster, config.teams)
        makers = function_makers(spec, str(config.algo), config.seed, network)
        makers = [functools.cache(make) for make in makers]  # So that each compiles once.
        random = functools.partial(NetworkPlayer, playing, None) if config.eval_against else None
        scores = Scoreboard(playing, others.roster, teams)
        size = min(config.envs, MAX_EVALUATION_ENVS, config.eval_episodes)

        def score(weights: Weights, seeds: range) -> Generator[None, None, Played]:
            policies = [
                Policy(group, of_group(weights, index), makers[index])
                for index, group in enumerate(spec["groups"])
            ]
            player = functools.partial(NetworkPlayer, playing, policies, draws=spec["draws"])
            lineup = Lineup(scores, player, random, tuple(teams))
            return scored(others, lineup, size, seeds, config.compete)

        yield score


def function_makers(
    spec: Spec, algo: str, seed: int, network: OwnNetwork | None
) -> list[Callable[[], Function]]:
    """What makes each group's network, as training did."""

    def make(index: int) -> Function:
        rng = streams(group_seed(seed, index), 0)
        return algorithm_named(algo).function(spec["groups"][index], rng, network)

    return [functools.partial(make, index) for index in range(len(spec["groups"]))]


def group_seed(seed: int, index: int) -> int:
    """Groups with one seed would explore in step with each other."""
    return int(streams(seed, 6, index).integers(MAX_SEED))


def _traits(spaces: list[Spec], agents: int, own_network: bool) -> Traits:
    codecs = [(ObservationCodec(s["observation"]), ActionCodec(s["action"])) for s in spaces]
    kinds = {actions.kind for _, actions in codecs}
    several = "MultiDiscrete" if kinds <= {"Discrete", "MultiDiscrete"} else "Mixed"
    return Traits(
        actions=kinds.pop() if len(kinds) == 1 else several,
        images=any(leaf.image for seen, _ in codecs for leaf in seen.leaves),
        own_network=own_network,
        numbers=max(seen.width + actions.size for seen, actions in codecs),
        agents=agents,
    )


def _check_settings(config: TrainConfig, agents: int) -> None:
    for name in ("actors", "her", "sparsity"):
        if getattr(config, name, None):
            raise PlayoutError(f"--{name} is for one agent, and this run has many. Leave it out.")
    if config.envs * agents > MAX_AGENTS:
        raise PlayoutError(
            f"{config.envs:,} copies of {agents:,} agents are over the limit of {MAX_AGENTS:,} "
            f"agents in all. Give --envs {MAX_AGENTS // agents:,} or fewer."
        )


def _first_episode(envs: Copies) -> ParallelEpisode:
    (episode,) = envs.episodes(1)
    try:
        episode.reset(0)
    except BadAgentValue as fault:
        raise fault.at("at the first reset") from None
    return episode


def _check_same_networks(spec: Spec, earlier: RunFolder) -> None:
    ours, theirs = spec["groups"], earlier.spec["groups"]
    same = len(ours) == len(theirs) and spec["state"] == earlier.spec["state"]
    if not same or any(
        space_difference(group, old) or group["extras"] != old["extras"]
        for group, old in zip(ours, theirs, strict=True)
    ):
        raise PlayoutError(
            f"The groups of {earlier.path} are {', '.join(map(groups.describe, theirs))}, and "
            "these agents need other networks. Start from a run with the same spaces. To change "
            "the number of agents, train it with --no-agent-ids, and PPO with --no-central-critic."
        )
