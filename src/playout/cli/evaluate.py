"""`playout eval`."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from playout.cli.closing import describe_measures, describe_returns
from playout.cli.parser import Parser, number
from playout.cli.solve import general_sum_summary
from playout.learning.results import MultiAgentEvaluation
from playout.runs.files import Tree
from playout.solving.results import GameEvaluation, Match


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "eval",
        "Play a run's best policy greedily, and report its return.\n"
        "For a solved game, report its exploitability and play duplicate matches.",
        "playout eval runs/a --episodes 1000",
    )
    parser.add_argument(
        "run", metavar="RUN", help="the run folder, or module:function for a heuristic"
    )
    parser.add_argument(
        "--episodes",
        type=number,
        metavar="N",
        help="how many (default: 100; for a game, up to 10000)",
    )
    parser.add_argument(
        "--seed", type=number, metavar="N", help="episode i is reset with seed N + i (default: 0)"
    )
    parser.add_argument("--env", help="module:Id, for your own environment, or another that fits")
    parser.add_argument("--env-kwargs", metavar="JSON", help="arguments in place of the run's")
    parser.add_argument(
        "--envs", type=number, metavar="N", help="copies to play on (default: as in training)"
    )
    parser.add_argument("--max-episode-steps", type=number, metavar="N", help="as in train")
    parser.add_argument("--last", action="store_true", help="the final policy, and not the best")
    parser.add_network()
    parser.add_argument("--video", metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument(
        "--epsilon", type=number, metavar="X", help="chance of a random action (default: 0)"
    )
    agents = parser.add_argument_group("for many agents, and --against also for a solved game")
    agents.add_argument(
        "--against",
        nargs="+",
        metavar="WHO",
        help="random or a run; in a solved poker game, also call or raise",
    )
    agents.add_argument("--team", help="the side that plays against them (default: each in turn)")
    agents.add_argument("--teams", metavar="JSON", help="as in train, in place of the run's")
    agents.add_argument(
        "--deterministic",
        action=argparse.BooleanOptionalAction,
        help="greedy actions, or drawn ones (default: as training evaluated)",
    )
    games = parser.add_argument_group(
        "for a solved game, where an episode is a deal, played in each seat"
    )
    games.add_argument(
        "--exact",
        action=argparse.BooleanOptionalAction,
        help="insist on the exact exploitability, or skip it (default: if the tree fits)",
    )
    games.add_argument(
        "--lbr-deals", type=number, metavar="N", help="of local best response (holdem: 500)"
    )
    parser.add_average()
    parser.add_resolve()
    values = parser.parse(arguments)

    from playout.api.stored import evaluate

    module, _, name = values["run"].rpartition(":")
    if (
        all(word.isidentifier() for word in (*module.split("."), name))
        and not Path(values["run"]).exists()
    ):
        from playout.envs.make import user_object

        values["run"] = user_object(values["run"]) or values["run"]
    result = evaluate(**values, quiet=False)
    if isinstance(result, GameEvaluation):
        return dataclasses.asdict(result), _game_summary(result)
    count = len(result.returns)
    message = f"Mean return {result.mean_return:.5g} over {count:,} episode{'s' * (count > 1)}"
    if count > 1:
        message += (
            f" (standard error {result.std_return / (count - 1) ** 0.5:.2g}, "
            f"lowest {min(result.returns):.5g}, highest {max(result.returns):.5g})"
        )
    message += f". The video is {values['video']}." if "video" in values else "."
    lines = [message, *describe_measures(result.info)]
    if isinstance(result, MultiAgentEvaluation):
        lines += _agents_summary(result)
    return dataclasses.asdict(result), "\n".join(lines)


def _agents_summary(result: MultiAgentEvaluation) -> list[str]:
    lines = describe_returns(result.groups | {f"team.{k}": v for k, v in result.teams.items()})
    if match := result.match:
        lines.append(
            f"Against {match.opponent}, whose mean return is {match.opponent_return:.5g}, its team "
            f"has the higher return in {match.wins:,} episodes, the same in {match.draws:,} and "
            f"the lower in {match.losses:,}."
        )
        if min(match.survivors, match.opponent_survivors) < 1:
            lines.append(
                f"{match.survivors:.0%} of its agents are still there at the last step, and "
                f"{match.opponent_survivors:.0%} of the opponent's."
            )
    return lines


def _game_summary(result: GameEvaluation) -> str:
    lines = []
    if general := general_sum_summary(result):
        lines.append(f"The policy has {general}.")
    elif result.exploitability is not None:
        lines.append(
            f"Exploitability {result.exploitability:.6g}, value {result.value:.6g} for seat 0."
        )
    lines += [f"Against {match.opponent}, it wins {_winnings(match)}." for match in result.matches]
    if result.local_best_response is not None:
        lines.append(
            f"Local best response wins {_winnings(result.local_best_response)}. "
            "That is only a lower bound on the exploitability."
        )
    return "\n".join(lines)


def _winnings(match: Match) -> str:
    interval = "" if match.low is None else f"95% interval {match.low:.3g} to {match.high:.3g}; "
    deals = f"{match.deals:,} duplicate deal{'s' * (match.deals > 1)}"
    return f"{match.mean_return:.3g} a game ({interval}{deals})"
