"""`playout toric bench`."""

import contextlib
import time
from collections.abc import Sequence
from typing import cast

from playout.cli.parser import Parser, number
from playout.cli.toric.flags import add_bias_flag, shares
from playout.errors import PlayoutError, did_you_mean, require
from playout.problems.toric import bench, pictures
from playout.problems.toric.config import MAX_P
from playout.problems.toric.stored import Model, chosen_model
from playout.runs.config import MAX_SEED
from playout.runs.output import whole_file
from playout.runs.pictures import picture_format
from playout.runs.progress import Progress
from playout.runs.settings import Values, check_argument

_RATES = (0.05, 0.08, 0.1, 0.12, 0.15, 0.18)
_SHOTS = 10_000
_MAX_SHOTS = 10**9


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    values = _parser().parse(arguments)
    rates = [check_argument("p", number(p), float, 0, MAX_P) for p in _items(values, "p", _RATES)]
    shots = check_argument("shots", values.get("shots", _SHOTS), int, 1, _MAX_SHOTS)
    seed = check_argument("seed", values.get("seed", 0), int, 0, MAX_SEED)
    names, models = _decoder_names(values), _models(values)
    noises = [shares(values, model.architecture.shares) for model in models]
    plot_format = picture_format(values["plot"], "qec") if "plot" in values else None
    if "csv" in values and values["csv"] == values.get("plot"):
        raise PlayoutError("--csv and --plot name the same file. Give each its own.")

    began, done, rows = time.monotonic(), 0, []
    with contextlib.ExitStack() as stack:
        files = {
            k: stack.enter_context(whole_file(values[k])) for k in ("csv", "plot") if k in values
        }
        progress = stack.enter_context(Progress(values.get("quiet", False)))

        from playout.problems.toric.decoder import Decoder

        def report(count: int) -> None:
            nonlocal done
            done += count
            if progress.due():
                progress.show(done / (shots * len(rates) * len(models)), f"{done:,} shots")

        for model, noise in zip(models, noises, strict=True):
            for p in rates:
                rows += bench.measure(Decoder(model), names, p, noise, shots, seed, report)
        if "csv" in files:
            files["csv"].write(bench.as_csv(rows).encode())
        if "plot" in files:
            pictures.plot_comparison(rows).savefig(files["plot"], format=plot_format)
    result = {
        "results": [row._asdict() for row in rows],
        "csv": values.get("csv"),
        "plot": values.get("plot"),
        "seconds": round(time.monotonic() - began, 3),
    }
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
    parser.add_argument(
        "--decoders",
        nargs="+",
        metavar="NAME",
        help=f"any of {', '.join(bench.DECODERS)} (default: all but stepwise)",
    )
    parser.add_argument("--csv", metavar="FILE", help="write the table here too")
    parser.add_argument("--plot", metavar="FILE", help="draw it as .png, .svg or .pdf")
    parser.add_quiet()
    add_bias_flag(parser)
    return parser


def _items(values: Values, name: str, default: Sequence[object]) -> list[str]:
    """A flag's values, each once. They may be set apart by spaces or by commas."""
    items = " ".join(map(str, values.get(name, default))).replace(",", " ").split()
    if name in values and not items:
        raise PlayoutError(f"--{name} needs at least one value.")
    return list(dict.fromkeys(items))


def _decoder_names(values: Values) -> list[str]:
    names, known = _items(values, "decoders", bench.DEFAULT_DECODERS), bench.DECODERS
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known) or f" The decoders are {', '.join(known)}."
            raise PlayoutError(f"There is no decoder {name!r}.{remedy}")
        if name in bench.PACKAGES:
            require(bench.PACKAGES[name], f"Comparing with {name}", "qec")
    return names


def _models(values: Values) -> list[Model]:
    distances = cast(list[int | None], list(map(number, _items(values, "distance", ()))))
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
