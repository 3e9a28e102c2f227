"""`playout export`."""

from collections.abc import Sequence

from playout.cli.parser import Parser
from playout.runs.files import Tree


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "export",
        "Write a trained or coached policy as ONNX, from raw observations to actions.\n"
        "Write a solved game's as JSON: {information state: {action id: probability}}.\n"
        "Write a poker spot's strategies as JSON, by line of play.",
        "playout export runs/a --out policy.onnx",
    )
    parser.add_argument("run", metavar="RUN", help="the run folder")
    parser.add_argument("--out", metavar="FILE", required=True, help="FILE.onnx or FILE.json")
    parser.add_argument("--last", action="store_true", help="the final policy, and not the best")
    parser.add_argument("--group", help="of many agents, this one's model alone (default: each)")
    parser.add_depth()
    parser.add_network()
    parser.add_average()
    parser.add_argument("--env", help="module:Name, for a network on your own game")
    values = parser.parse(arguments)

    from playout.api.stored import export

    out = export(**values)
    if isinstance(out, dict):
        return {"out": out}, f"Wrote a model for each group: {', '.join(out.values())}."
    return {"out": out}, f"Wrote {out}."
