"""`playout pipeline schedule`."""

import functools
import sys
from collections.abc import Sequence
from pathlib import Path

from playout.cli.parser import Parser
from playout.cli.pipeline.shared import add_files, echo, opened_input, print_warnings, result_of
from playout.errors import PlayoutError
from playout.problems.pipeline.config import ScheduleConfig
from playout.problems.pipeline.program import Program
from playout.problems.pipeline.report import schedule_text
from playout.problems.pipeline.scheduling import schedule
from playout.runs.output import whole_file


def main(arguments: Sequence[str]) -> tuple[dict[str, object], str]:
    parser = Parser(
        "pipeline schedule",
        "Reorder the instructions within each basic block, so that the pipeline stalls less.\n"
        "The program is run, to count its cycles and to check that its results stay the same.",
        "playout pipeline schedule sums.s --no-forwarding --out faster.s",
    )
    add_files(parser)
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument(
        "--quiet", action="store_true", help="print no progress and no table of cycles"
    )
    parser.add_settings(ScheduleConfig)
    values = parser.parse(arguments)
    source, out, input = values.pop("source"), values.pop("out", "-"), values.pop("input", "-")
    quiet, as_json = values.pop("quiet", False), sys.stdout is sys.stderr
    config = ScheduleConfig.build(values)
    program = Program.read(source)
    target = Path(out).expanduser()
    for name in (source, input, *map(str, program.files[1:])):
        path = Path(name).expanduser()
        if out != "-" and target.is_file() and path.is_file() and target.samefile(path):
            raise PlayoutError(f"--out would overwrite {name}. Name another file.")
    with whole_file(out) as file, opened_input(input) as stream:
        # Someone who types the input needs to see the prompts.
        prompt = functools.partial(echo, sys.stderr) if stream.isatty() else None
        done = schedule(program, input=stream, echo=prompt, progress=not quiet, **config.values())
        if out != "-" or not as_json:
            file.write(done.source.encode())
    print_warnings(done.run)
    result = result_of(done.run) | {f"cycles_{name}": count for name, count in done.cycles.items()}
    result |= {"blocks": [block._asdict() for block in done.blocks]}
    result |= {"program": done.source, "out": None if out == "-" else out}
    message = "" if quiet else schedule_text(done) + f" Wrote {out}." * (out != "-")
    if out == "-" and message and not as_json:
        print(f"\n{message}", file=sys.stderr)
        return result, ""
    return result, message
