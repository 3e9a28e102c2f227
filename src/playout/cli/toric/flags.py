"""The flags that several toric commands share."""

from playout.cli.parser import Parser, number
from playout.problems.toric.config import CodeConfig
from playout.runs.settings import Values


def add_decoder_flags(parser: Parser) -> None:
    parser.add_argument(
        "--distance", type=number, metavar="D", help="use the pretrained decoder: 3, 5, 7 or 9"
    )
    parser.add_argument("--run", metavar="RUN", help="use the decoder of this run instead")


def add_bias_flag(parser: Parser) -> None:
    parser.add_argument(
        "--bias",
        nargs="+",
        metavar="N",
        help="relative rates of X, Y and Z errors (default: the decoder's own)",
    )


def shares(values: Values, trained_for: tuple[float, ...]) -> tuple[float, ...]:
    """The noise of `--bias`, or else the noise that the decoder was trained for."""
    if "bias" not in values:
        return trained_for
    rates = [number(text) for text in " ".join(values["bias"]).replace(",", " ").split()]
    return CodeConfig.build({"bias": rates}).shares
