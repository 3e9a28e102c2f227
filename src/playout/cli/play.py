"""`playout play`."""

from collections.abc import Sequence

from playout.cli.parser import Parser, number
from playout.runs.config import MAX_SEED
from playout.runs.files import Tree
from playout.runs.folder import RunFolder
from playout.runs.settings import check_argument


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "play",
        "Play a solved game against its bot. Type a move's name or number, or quit.",
        "playout play runs/a --games 10",
    )
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument("--games", type=number, metavar="N", help="how many (default: until quit)")
    parser.add_argument(
        "--seat", type=number, metavar="N", help="yours, from 0 (default: each in turn)"
    )
    parser.add_argument("--seed", type=number, metavar="N", help="repeat the same random draws")
    parser.add_average()
    parser.add_resolve()
    parser.add_argument("--env", help="module:Name, for a run on your own game")
    values = parser.parse(arguments)
    for name, low, high in (("games", 1, 10**9), ("seed", 0, MAX_SEED)):
        if name in values:
            values[name] = check_argument(name, values[name], int, low, high)
    run = RunFolder(values["run"])

    from playout.solving.stored import StoredPolicy
    from playout.solving.terminal import Terminal

    stored = StoredPolicy(run, values.get("env"), values.get("average"), "resolve" in values)
    if "seat" in values:
        values["seat"] = check_argument("seat", values["seat"], int, 0, stored.players - 1)
    terminal = Terminal(stored.rules, stored.player(), values.get("seed"), stored.players)
    returns = terminal.play(values.get("games"), values.get("seat"))
    count, total = len(returns), sum(returns)
    message = f"You played {count:,} game{'s' * (count != 1)}, for a total of {total:+g}."
    return {"games": count, "total": total, "returns": returns}, message
