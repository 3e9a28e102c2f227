"""`playout toric bench`."""

import time
from collections.abc import Sequence
from typing import cast

from playout.cli import decoding
from playout.cli.decoding import items
from playout.cli.parser import Parser, number
from playout.cli.toric.flags import add_bias_flag, shares
from playout.errors import PlayoutError
from playout.problems.toric import bench, pictures
from playout.problems.toric.config import MAX_P
from playout.problems.toric.stored import Model, chosen_model
from playout.runs.config import MAX_SEED
from playout.runs.progress import Progress
from playout.runs.settings import Values, check_argument

_RATES = (0.05, 0.08, 0.1, 0.12, 0.15, 0.18)
_SHOTS = 10_000


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    values = _parser().parse(arguments)
    rates = [check_argument("p", number(p), float, 0, MAX_P) for p in items(values, "p", _RATES)]
    shots = check_argument("shots", values.get("shots", _SHOTS), int, 1, decoding.MAX_SHOTS)
    seed = check_argument("seed", values.get("seed", 0), int, 0, MAX_SEED)
    names = decoding.decoder_names(values, bench.DECODERS, bench.DEFAULT_DECODERS)
    models = _models(values)
    noises = [shares(values, model.architecture.shares) for model in models]
    began, done = time.monotonic(), 0
    with (
        decoding.comparison(values, pictures.plot_comparison) as rows,
        Progress(values.get("quiet", False)) as progress,
    ):
        from playout.problems.toric.decoder import Decoder

        def report(count: int) -> None:
            nonlocal done
            done += count
            if progress.due():
                progress.show(done / (shots * len(rates) * len(models)), f"{done:,} shots")

        for model, noise in zip(models, noises, strict=True):
            for p in rates:
                rows += bench.measure(Decoder(model), names, p, noise, shots, seed, report)
    result = decoding.comparison_result(rows, values, time.monotonic() - began)
    return result, "" if values.get("csv") == "-" else bench.as_table(rows)


def _parser() -> Parser:
    parser = Parser(
        "toric bench",
        "Measure success against the error rate, for several decoders on the same shots.",
        "playout toric bench --distance 5 7 --csv bench.csv --plot bench.png",
    )
    parser.add_argument(
        "--distance", nargs="+", metavar="D", help="use these pretrained decoders: 3, 5, 7, 9"
    )
    parser.add_argument("--run", nargs="+", metavar="RUN", help="use these runs' decoders instead")
    parser.add_argument(
        "--p", nargs="+", metavar="X", help=f"error rates (default: {' '.join(map(str, _RATES))})"
    )
    parser.add_argument("--shots", type=number, metavar="N", help=f"a point (default: {_SHOTS})")
    parser.add_argument("--seed", type=number, metavar="N", help="of the shots (default: 0)")
    decoding.add_comparison_flags(parser, bench.DECODERS, "all but stepwise")
    add_bias_flag(parser)
    return parser


def _models(values: Values) -> list[Model]:
    distances = cast(list[int | None], list(map(number, items(values, "distance", ()))))
    runs = values.get("run", [])
    if distances and runs and len(distances) != len(runs):
        raise PlayoutError("A run knows its distance. Give --run or --distance, not both.")
    count = max(len(distances), len(runs), 1)
    models = list(map(chosen_model, distances or [None] * count, runs or [None] * count))
    if len({model.architecture.distance for model in models}) < count:
        raise PlayoutError(
            "Two of the decoders have one distance. Bench them one at a time: "
            "the same --seed gives the same shots."
        )
    return models
