"""`.include`: where files are found, what is refused, and where errors point."""

import os
import re
from pathlib import Path

import pytest

from playout import PlayoutError
from playout.problems.pipeline import Pipeline, Program

SHOW = ".macro show(%r)\nmove $a0, %r\nli $v0, 1\nsyscall\n.end_macro"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "line",
    [
        '.include "lib/all.s"',
        '  .INCLUDE "lib\\all.s"  # Macros.',
        ".text; .include “./lib/../lib/all.s”; nop",
        'top: .include "lib/all.s"\r.include "lib/show.s"\r# .include "none.s"',
    ],
)
def test_files_are_found_from_the_file_that_includes_them(line):
    write(
        {
            "work/main.s": f"{line}\nmain: li $t0, N\nshow($t0)\n",
            "work/lib/all.s": '.include "show.s"\r\n.include "../n.s"'.encode("utf-8-sig"),
            "work/lib/show.s": SHOW.encode("utf-16"),
            "work/n.s": ".eqv N 17 # With no line end.",
        }
    )
    assert Pipeline(Program.read("work/main.s")).run().output == "17"


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("nop\nsycall", "work/b.s, line 2: 'sycall' is not"),
        ("nop\n\nbreak", "work/b.s, line 3: The program reached a break"),
        ("nop\n" * 5, "work/a.s, line 3: Signed overflow"),
        ("end: nop", "work/a.s, line 3: The label 'end' is already in work/b.s, line 1."),
        ('.include "c.s"\n.include "c.s"', "work/c.s, line 1. Include that file only once"),
        ('.include "a.s"', "work/b.s, line 1: 'a.s' includes itself"),
        ('.include "./b.s"', "work/b.s, line 1: './b.s' includes itself"),
        ('.include "../other.s"', "outside the program's folder"),
        ('.include "../missing.s"', "outside the program's folder"),
        ('.include "{here}/other.s"', "outside the program's folder"),
        ('.include "link.s"', "outside the program's folder"),
        ('.include "loop.s"', "There is no file 'loop.s'"),
        ('.include "pipe"', "There is no file 'pipe'"),
        ('.include "."', "There is no file '.'"),
        (f'.include "{"x" * 5000}"', "There is no file 'xxx"),
        (".include c.s", "with the name in double quotes"),
        ("\0", "work/a.s, line 2: "),
        ('.include "empty.s"\n' * 1001, "The limit for .include is 1,000 uses"),
        ('.include "big.s"\n' * 3, "over the limit of 1 MiB"),
    ],
    ids=lambda text: text[:20].replace("\0", ""),
)
def test_an_error_names_its_own_file_and_line(included, message):
    write(
        {"work/a.s": 'li $t0, 0x7fffffff\n.include "b.s"\nend: addi $t0, $t0, 1', "other.s": "nop"}
    )
    write({"work/b.s": included.format(here=Path.cwd()), "work/c.s": "c: nop"})
    write({"work/empty.s": "", "work/big.s": "#" * 400_000})
    Path("work/link.s").symlink_to("../other.s")
    Path("work/loop.s").symlink_to("loop.s")
    os.mkfifo("work/pipe")
    with pytest.raises(PlayoutError, match=re.escape(message)):
        Pipeline(Program.read("work/a.s")).run()
