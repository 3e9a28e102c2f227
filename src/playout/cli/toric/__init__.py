"""`playout toric`: finds the subcommand."""

from collections.abc import Sequence

from playout.cli.group import run_subcommand

_COMMANDS = {
    "train": "train a decoder",
    "decode": "turn a file of syndromes into corrections or observable flips",
    "bench": "compare success rates with matching and BP+OSD, on the same shots",
    "circuit": "write the code as a Stim circuit",
    "show": "draw one decoding, step by step",
}


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    closing = (
        "Measurements are taken to be perfect: for circuit noise, use `playout qec`.\n\n"
        "example:\n  playout toric bench --distance 5"
    )
    return run_subcommand("toric", _COMMANDS, closing, arguments)
