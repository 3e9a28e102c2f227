"""`playout toric show`."""

from collections.abc import Sequence

import numpy as np

from playout.cli.parser import Parser, number
from playout.cli.toric.flags import add_bias_flag, add_decoder_flags, shares
from playout.problems.toric.config import MAX_P
from playout.problems.toric.lattice import sample_errors
from playout.problems.toric.pictures import draw_decoding
from playout.problems.toric.stored import chosen_model
from playout.runs.config import MAX_SEED
from playout.runs.output import whole_file
from playout.runs.pictures import picture_format
from playout.runs.settings import check_argument


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    parser = Parser(
        "toric show",
        "Draw a random error, and each step of its decoding.",
        "playout toric show --distance 5 --p 0.15 --seed 3 --out decoding.png",
    )
    add_decoder_flags(parser)
    parser.add_argument("--p", type=number, metavar="X", help="error rate (default: 0.12)")
    parser.add_argument("--seed", type=number, metavar="N", help="of the error (default: 0)")
    parser.add_argument(
        "--one-pass", action="store_true", help="decode as `toric decode` does, and not stepwise"
    )
    parser.add_argument("--out", metavar="FILE", help=".png, .svg or .pdf (default: decoding.png)")
    add_bias_flag(parser)
    values = parser.parse(arguments)
    p = check_argument("p", values.get("p", 0.12), float, 0, MAX_P)
    rng = np.random.default_rng(check_argument("seed", values.get("seed", 0), int, 0, MAX_SEED))
    model = chosen_model(values.get("distance"), values.get("run"))
    noise = shares(values, model.architecture.shares)
    error = sample_errors(rng, 1, 2 * model.architecture.distance**2, p, noise)[0]
    out = values.get("out", "decoding.png")
    format = picture_format(out, "qec")
    with whole_file(out) as file:
        from playout.problems.toric.decoder import Decoder

        figure, steps, success = draw_decoding(Decoder(model), error, "one_pass" not in values)
        figure.savefig(file, format=format)
    outcome = f"{'succeeded' if success else 'failed'} in {steps} step{'s' * (steps != 1)}"
    return {"out": out, "steps": steps, "success": success}, f"The decoding {outcome}. Wrote {out}."
