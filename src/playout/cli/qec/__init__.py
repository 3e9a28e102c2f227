"""`playout qec`: finds the subcommand."""

from collections.abc import Sequence

from playout.cli.group import run_subcommand

_COMMANDS = {
    "decode": "turn a file of shots into observable flips",
    "train": "fit an error model's probabilities to recorded shots",
    "bench": "compare failures and time with other decoders, on the same shots",
}


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    closing = (
        "A model is any of Stim's detector error models or circuits.\n\n"
        "example:\n  playout qec decode shots.b8 --dem circuit.stim --out flips.01"
    )
    return run_subcommand("qec", _COMMANDS, closing, arguments)
