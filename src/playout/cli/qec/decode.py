"""`playout qec decode`."""

import contextlib
import time
from collections.abc import Sequence

from playout.cli.decoding import add_output_flags, check_distinct, closing_message, output_of
from playout.cli.parser import Parser
from playout.cli.qec.flags import add_recording_flags, decoder_config
from playout.decoding.models import read_model
from playout.decoding.shots import encode, open_shots, share_read
from playout.errors import PlayoutError, warn
from playout.problems.qec.config import DecoderConfig
from playout.problems.qec.decoder import Decoder, fitted_model
from playout.problems.qec.mechanisms import Mechanisms
from playout.problems.qec.recordings import Recording
from playout.runs.folder import RunFolder
from playout.runs.output import whole_file
from playout.runs.progress import Progress, duration
from playout.runs.settings import Values


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    values = _parser().parse(arguments)
    source, (out, out_format) = values["shots"], output_of(values)
    check_distinct(values, source)
    with contextlib.ExitStack() as stack:
        file, to = stack.enter_context(open_shots(source)), stack.enter_context(whole_file(out))
        scores = "confidence" in values and stack.enter_context(whole_file(values["confidence"]))
        decoder = stack.enter_context(contextlib.closing(_decoder(values)))
        if scores and decoder.config.ensemble == 1:
            warn("A confidence compares several members, so with --ensemble 1 it says little.")
        given = {
            k: values[k]
            for k in values.keys() & {"in_format", "appended_observables", "observables"}
        }
        recording, wrong, began = Recording(file, source, decoder, **given), 0, time.monotonic()
        with Progress(values.get("quiet", False)) as progress:
            for detections, truth in recording:
                flips, confidence = decoder.decode(detections, recording.shots)
                if truth.size:
                    wrong += int((flips != truth).any(axis=1).sum())
                to.write(encode(flips, out_format, "L"))
                if scores:
                    scores.write("".join(f"{c:.12g}\n" for c in confidence.tolist()).encode())
                if progress.due():
                    progress.show(share_read(file), f"{recording.shots + len(flips):,} shots")
    shots, seconds = recording.shots, round(time.monotonic() - began, 3)
    failures = wrong if recording.judged else None
    message = f"Decoded {shots:,} shot{'s' * (shots != 1)} in {duration(seconds)}."
    if not decoder.observables:
        message += " The model has no observable, so there are no flips to predict."
    if failures is not None and shots:
        message += f" {failures:,} failed: the failure rate is {failures / shots:.3g}."
    result = {"out": out, "shots": shots, "failures": failures, "method": decoder.method}
    return result | {"seconds": seconds}, closing_message(message, values)


def _parser() -> Parser:
    parser = Parser(
        "qec decode",
        "Predict the observables of a file of shots. The output appears only once every shot is\n"
        "decoded.",
        "playout qec decode shots.b8 --dem circuit.stim --out flips.01",
    )
    add_recording_flags(parser, dem_required=False)
    parser.add_argument("--run", metavar="RUN", help="use the probabilities that this run fitted")
    add_output_flags(parser)
    parser.add_argument("--confidence", metavar="FILE", help="write each shot's, one a line")
    parser.add_argument("--write", choices=["observables"], help="as in `toric decode`")
    parser.add_quiet()
    parser.add_settings(DecoderConfig)
    return parser


def _decoder(values: Values) -> Decoder:
    if not values.keys() & {"dem", "run"}:
        raise PlayoutError("Give the error model or the circuit as --dem FILE, or give --run.")
    config = decoder_config(values)
    given = read_model(values["dem"]) if "dem" in values else None
    fitted = fitted_model(RunFolder(values["run"])) if "run" in values else None
    decoder = Decoder(given if fitted is None else fitted, **config.values())
    if (
        given is not None
        and fitted is not None
        and not decoder.mechanisms.same_effects(Mechanisms.of(given))
    ):
        raise PlayoutError(
            f"{values['run']} was fitted to another model: the mechanisms of {values['dem']} "
            "differ from its own. Leave out one of --dem and --run."
        )
    return decoder
