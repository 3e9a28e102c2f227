"""`playout pipeline`: finds the subcommand."""

from collections.abc import Sequence

from playout.cli.group import run_subcommand

_COMMANDS = {
    "run": "run a MIPS program, and show its cycles, stalls and chart",
    "schedule": "reorder its instructions, so that it stalls less",
}


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    closing = "example:\n  playout pipeline run sort.s --no-forwarding"
    return run_subcommand("pipeline", _COMMANDS, closing, arguments)
