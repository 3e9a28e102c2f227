"""`playout qec bench`."""

import importlib.util
import time
from collections.abc import Sequence

from playout.cli import decoding
from playout.cli.parser import Parser, number
from playout.cli.qec.flags import decoder_config
from playout.decoding import peers
from playout.decoding.models import read_model
from playout.errors import PlayoutError
from playout.problems.qec import bench
from playout.problems.qec.config import DecoderConfig
from playout.problems.qec.pictures import plot_comparison
from playout.runs.progress import Progress
from playout.runs.settings import Values, check_argument

_SHOTS = 10_000
_SECONDS = 30


def main(arguments: Sequence[str]) -> tuple[Values, str]:
    values = _parser().parse(arguments)
    shots = check_argument("shots", values.get("shots", _SHOTS), int, 1, decoding.MAX_SHOTS)
    seconds = check_argument("seconds", values.get("seconds", _SECONDS), float, 0, 10**7)
    installed = [name for name, own in peers.PACKAGES.items() if importlib.util.find_spec(own)]
    names = decoding.decoder_names(values, bench.DECODERS, ["playout", *installed])
    config, began, skipped = decoder_config(values), time.monotonic(), []
    models = {file: read_model(file) for file in values["files"]}
    for file, model in models.items():
        if not (model.num_errors and model.num_detectors and model.num_observables):
            raise PlayoutError(
                f"{file} needs noise, detectors and an observable to be compared on."
            )
    jobs = [(file, name) for file in models for name in names]
    with (
        decoding.comparison(values, plot_comparison) as rows,
        Progress(values.get("quiet", False)) as progress,
    ):
        for index, (file, name) in enumerate(jobs):
            try:
                predict = bench.predictor(name, models[file], config)
                for totals in bench.measure(predict, models[file], shots, config.seed, seconds):
                    if progress.due():
                        status = f"{name} on {file}: {totals[0]:,} shots"
                        progress.show((index + totals[0] / shots) / len(jobs), status)
            except ValueError as error:
                reason = str(error).strip().partition("\n")[0].rstrip(".")
                skipped.append(f"{name} is left out for {file}: {reason}.")
            else:
                rows.append(bench.row(file, name, *totals))
        if not rows:
            raise PlayoutError(f"{skipped[0]} Choose other --decoders.")
    lines = [bench.as_table(rows), *skipped]
    if any(row.shots < shots for row in rows):
        lines.append(f"A decoder with fewer shots ran out of its --seconds {seconds:g}.")
    result = decoding.comparison_result(rows, values, time.monotonic() - began)
    return result | {"skipped": skipped}, "" if values.get("csv") == "-" else "\n".join(lines)


def _parser() -> Parser:
    parser = Parser(
        "qec bench",
        "Measure failures and time a shot, for several decoders on the same shots.",
        "playout qec bench d5.stim d7.stim --csv bench.csv --plot bench.png",
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="circuits or error models")
    parser.add_argument("--shots", type=number, metavar="N", help=f"a file (default: {_SHOTS})")
    parser.add_argument(
        "--seconds",
        type=number,
        metavar="X",
        help=f"a decoder stops after this much time on a file (default: {_SECONDS})",
    )
    decoding.add_comparison_flags(parser, bench.DECODERS, "all that are installed")
    parser.add_settings(DecoderConfig, without=["workers"])
    return parser
