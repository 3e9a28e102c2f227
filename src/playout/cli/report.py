"""`playout report`."""

from collections.abc import Sequence

from playout.cli.parser import Parser
from playout.runs.files import Tree


def main(arguments: Sequence[str]) -> tuple[Tree, str]:
    parser = Parser(
        "report",
        "Compare runs of any kind, finished or not, on one self-contained HTML page.\n"
        "Runs that differ only in their seed are grouped.",
        "playout report runs/a runs/b --out report.html",
    )
    parser.add_argument("runs", metavar="RUN...", nargs="+", help="a run, or a folder of runs")
    parser.add_argument("--out", metavar="FILE.html", required=True, help="the file to write")
    parser.add_depth()
    parser.add_argument("--quiet", action="store_true", help="put notes only on the page")
    values = parser.parse(arguments)

    from playout.api.reporting import report

    out = report(**values)
    return {"out": out}, f"Wrote {out}."
