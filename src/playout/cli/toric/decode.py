"""`playout toric decode`."""

import time
from collections.abc import Sequence

import numpy as np

from playout.cli import decoding
from playout.cli.parser import Parser
from playout.cli.toric.flags import add_decoder_flags
from playout.decoding.shots import encode, format_of, open_shots, share_read
from playout.errors import PlayoutError
from playout.problems.toric.error_model import Layout, read_layout, standard_layout
from playout.problems.toric.lattice import join
from playout.problems.toric.stored import Model, chosen_model
from playout.problems.toric.syndromes import SyndromeReader, checked_bits
from playout.runs.output import whole_file
from playout.runs.progress import Progress, duration
from playout.runs.settings import Values


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    values = _parser().parse(arguments)
    source, (out, out_format) = values["source"], decoding.output_of(values)
    decoding.check_distinct(values, source)
    model, layout = _model_and_layout(values)
    in_format = values.get("in_format") or format_of(source)
    appended = "appended_observables" in values
    with open_shots(source) as file, whole_file(out) as to:
        from playout.problems.toric.decoder import Decoder

        reader = SyndromeReader(
            file, in_format, len(layout.detectors), layout.readout.shape[1], appended
        )
        decoder, shots, fallbacks, wrong = Decoder(model), 0, 0, 0
        began = time.monotonic()
        with Progress(values.get("quiet", False)) as progress:
            for detections, truth in reader:
                syndromes = checked_bits(detections[:, layout.detectors], shots)
                x, z, fallback = decoder.decode(syndromes, stepwise="stepwise" in values)
                flips = layout.flips(syndromes, join(x, z))
                shots += len(syndromes)
                fallbacks += int(fallback.sum())
                if truth.size:
                    wrong += int((flips != truth).any(axis=1).sum())
                if values.get("write") == "observables":
                    to.write(encode(flips, out_format, "L"))
                else:
                    to.write(encode(np.hstack([x, z]), out_format, "M"))
                if progress.due():
                    progress.show(share_read(file), f"{shots:,} shots")
    seconds = round(time.monotonic() - began, 3)
    failures = wrong if reader.appended else None
    message = f"Decoded {shots:,} shot{'s' * (shots != 1)} in {duration(seconds)}. "
    message += f"{fallbacks:,} fell back on matching."
    if failures is not None and shots:
        message += f" {failures:,} failed: the success rate is {1 - failures / shots:.5f}."
    counts = {"shots": shots, "fallbacks": fallbacks, "failures": failures}
    result = {"out": out, "distance": layout.distance, **counts, "seconds": seconds}
    return result, decoding.closing_message(message, values)


def _parser() -> Parser:
    parser = Parser(
        "toric decode",
        "Decode a file of syndromes. The output appears only once every shot is decoded.",
        "playout toric decode shots.b8 --distance 5 --write observables --out flips.01",
    )
    parser.add_argument("source", metavar="FILE", help="the shots, or - for standard input")
    add_decoder_flags(parser)
    parser.add_argument(
        "--dem",
        metavar="FILE",
        help="take the distance, the detectors' order and the observables from this error model "
        "or circuit (default: those of `playout toric circuit`)",
    )
    decoding.add_input_flags(parser)
    parser.add_argument(
        "--write",
        choices=("corrections", "observables"),
        help="the X part and then the Z part, or the observables that they flip "
        "(default: corrections)",
    )
    decoding.add_output_flags(parser)
    parser.add_argument(
        "--stepwise", action="store_true", help="take many passes, and so seldom fall back"
    )
    parser.add_quiet()
    return parser


def _model_and_layout(values: Values) -> tuple[Model, Layout]:
    distance, run = values.get("distance"), values.get("run")
    if "dem" not in values:
        model = chosen_model(distance, run)
        return model, standard_layout(model.architecture.distance)
    layout = read_layout(values["dem"])
    if distance not in (None, layout.distance):
        raise PlayoutError(
            f"{values['dem']} has distance {layout.distance}, not {distance}. Leave --distance out."
        )
    return chosen_model(layout.distance, run), layout
