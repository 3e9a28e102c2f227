"""A command that is a package of subcommands."""

import importlib
from collections.abc import Mapping, Sequence

from playout.errors import PlayoutError, did_you_mean
from playout.runs.files import Tree


def run_subcommand(
    group: str, commands: Mapping[str, str], closing: str, arguments: Sequence[str]
) -> tuple[Tree, str]:
    """Call `playout.cli.GROUP.NAME.main`. `commands` has a summary for each name."""
    name, *rest = arguments or [""]
    if name in ("-h", "--help"):
        width = max(map(len, commands)) + 2
        rows = "\n".join(f"  {name:{width}}{summary}" for name, summary in commands.items())
        return {}, f"usage: playout {group} COMMAND [flags]\n\ncommands:\n{rows}\n\n{closing}"
    if name not in commands:
        remedy = did_you_mean(name, commands) or f" The commands are {', '.join(commands)}."
        problem = f"There is no command `{group} {name}`." if name else f"Name a {group} command."
        raise PlayoutError(problem + remedy)
    return importlib.import_module(f"playout.cli.{group}.{name}").main(rest)
