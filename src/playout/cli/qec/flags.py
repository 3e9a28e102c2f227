"""The flags that several qec commands share."""

from playout.cli.decoding import add_input_flags
from playout.cli.parser import Parser
from playout.problems.qec.config import DecoderConfig
from playout.runs.settings import Values


def add_recording_flags(parser: Parser, dem_required: bool) -> None:
    parser.add_argument("shots", metavar="SHOTS", help="the shots, or - for standard input")
    parser.add_argument(
        "--dem", metavar="FILE", required=dem_required, help="the error model, or a circuit"
    )
    add_input_flags(parser)
    parser.add_argument(
        "--observables", metavar="FILE", help="the true observables, if they are in a file apart"
    )


def decoder_config(values: Values) -> DecoderConfig:
    names = (field.name for field in DecoderConfig.fields())
    return DecoderConfig.build({name: values[name] for name in names if name in values})
