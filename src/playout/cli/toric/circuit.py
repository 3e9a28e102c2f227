"""`playout toric circuit`."""

from collections.abc import Sequence

from playout.cli.parser import Parser, number
from playout.problems.toric.circuit import circuit_text
from playout.problems.toric.config import CodeConfig
from playout.runs.output import whole_file


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    parser = Parser(
        "toric circuit",
        "Write the toric code as a Stim circuit, with perfect measurements and four observables.",
        "playout toric circuit --distance 5 --p 0.1 --out toric.stim",
    )
    parser.add_argument("--p", type=number, metavar="X", help="error rate (default: 0.1)")
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    parser.add_settings(CodeConfig)
    values = parser.parse(arguments)
    p, out = values.pop("p", 0.1), values.pop("out", "-")
    code = CodeConfig.build(values)
    text = circuit_text(code, p)
    result = {"distance": code.distance, "p": p, "detectors": 2 * code.distance**2}
    if out == "-":
        return result | {"out": None, "circuit": text}, text
    with whole_file(out) as file:
        file.write(f"{text}\n".encode())
    return result | {"out": out}, f"Wrote the code of distance {code.distance} to {out}."
