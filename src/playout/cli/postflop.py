"""`playout postflop`."""

import dataclasses
from collections.abc import Sequence

from playout.cli.closing import HEADLINES, hint, outcome, quoted_run, resume_hint
from playout.cli.parser import Parser
from playout.problems.poker.postflop.config import PostflopConfig
from playout.problems.poker.postflop.results import PostflopResult
from playout.runs.files import Tree
from playout.runs.progress import duration

_HEADLINES = HEADLINES | {"iterations": "Used the iterations"}


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "postflop",
        "Solve a flop, turn or river spot of hold'em, from two ranges, a pot, a stack and sizes.",
        "playout postflop Ks8h5d2c --oop '22+,A2s+,ATo+' --ip 'JJ-22,KTs+,AQo-ATo' \\\n"
        "    --pot 100 --stack 400 --bets 50%,100% --raises 2.5x",
    )
    parser.add_argument("board", metavar="BOARD", nargs="*", help="3, 4 or 5 cards: Td9d6h")
    parser.add_run_flags()
    parser.add_settings(PostflopConfig, without=["board"])
    values = parser.parse(arguments)
    values["board"] = " ".join(values.get("board", ())) or None

    from playout.api.poker import postflop

    return describe(outcome(postflop, **values), values)


def describe(result: PostflopResult, flags: Tree) -> tuple[Tree, str]:
    """The JSON object and the closing message."""
    percent, run = 100 * result.exploitability / result.pot, quoted_run(result.run, flags)
    lines = [
        f"{_HEADLINES[result.stop_reason]}: {result.iterations:,} "
        f"iteration{'s' * (result.iterations != 1)} in {duration(result.seconds)}.",
        f"On {result.board}, OOP's value is {result.value:.5g} of the pot of {result.pot:,}. "
        f"The exploitability is {result.exploitability:.3g} chips, or {percent:.3g}% of the pot.",
    ]
    if result.frequencies:
        shares = (f"{action} {share:.1%}" for action, share in result.frequencies.items())
        lines.append(f"OOP's first action: {', '.join(shares)}.")
    more = f"--stop-at {percent / 4:.1g}"
    if result.stop_reason != "stop_at":
        more = f"--iterations {2 * max(result.iterations, 1)}"
    lines += ["", hint("Study it", f"report {run} --out spot.html")]
    lines.append(resume_hint(result, flags, "Solve more", more))
    return dataclasses.asdict(result), "\n".join(lines)
