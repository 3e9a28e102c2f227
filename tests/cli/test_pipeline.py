"""The pipeline commands as a user meets them."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from helpers import ROOT, start
from mips import EXAMPLES

from playout.cli.main import main
from playout.runs.progress import Progress

CHART = """\
line                 cycle   1  2  3  4  5  6  7  8  9 10
   1  lw $t0, 0($sp)        IF ID EX ME WB
   2  beq $t0, $zero, last     IF ID -- EX ME WB
   3  nop                         IF -- ID xx
   4  ori $t1, $zero, 1                 IF xx
   4  ori $t1, $zero, 1                    IF ID EX ME WB
"""


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for example in EXAMPLES.iterdir():
        Path(example.name).write_bytes(example.read_bytes())
    Path("a.s").write_text("lw $t0,0($sp)\nbeqz $t0,last\nnop\nlast: li $t1,1\n")
    Path("in.txt").write_text("7\n")


def pipeline(capsys, line, code=0):
    assert main(["pipeline", *shlex.split(line)]) == code
    return capsys.readouterr()


def test_run_reads_standard_input_and_loads_no_heavy_library():
    process = start(
        "pipeline",
        "run",
        "fibonacci.s",
        "--json",
        under=["env", "PYTHONPROFILEIMPORTTIME=1"],
        stdin=-1,
    )
    out, err = process.communicate("10\n", timeout=60)
    result = json.loads(out)
    assert (result["output"], result["registers"][16]) == ("n? fib(n) = 55\n", 55)
    assert len(result["registers"]) == 32 and result["stop_reason"] == "return"
    lost = sum(result["stalls"].values()) + sum(result["flushes"].values())
    assert result["cycles"] == result["instructions"] + 4 + lost
    assert "playout.problems.pipeline" in err and not re.search(r" (jax|numba|matplotlib)\n", err)


def test_the_report(capsys):
    out = pipeline(capsys, "run a.s").out
    assert out.startswith(CHART)
    assert "$t1 = 0x00000001 1" in out and "3 instructions in 10 cycles, CPI 3.33" in out
    assert "1 for a load" in out and "2 by branches" in out
    assert "3 instructions in 11 cycles" in pipeline(capsys, "run a.s --no-forwarding").out
    for where in ("last", "0x40000c"):
        assert "1 instruction in 5 cycles" in pipeline(capsys, f"run a.s --start {where}").out
    assert pipeline(capsys, "run fibonacci.s --input in.txt --quiet") == ("n? fib(n) = 13\n", "")


def test_a_later_window_keeps_to_the_terminals_width(capsys):
    out = pipeline(capsys, "run sort.s --chart 990-1040").out
    assert "cycle 990:" in out and "These are cycles 990 to 1,040." in out
    assert max(map(len, out.splitlines())) <= 100


def test_the_picture_has_the_users_text_as_text(capsys):
    matplotlib = pytest.importorskip("matplotlib")
    Path("a.s").rename(r"$\x$.s")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        pipeline(capsys, r"run '$\x$.s' --picture a.svg")
    picture = Path("a.svg").read_text()
    assert r"$\x$.s: 3 instructions" in picture and "beq $t0, $zero, last" in picture
    assert [picture.count(f">{word}<") for word in ("WB", "stall", "flush")] == [3, 2, 2]


def test_a_picture_without_matplotlib_names_the_extra(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert 'pip install ".[plot]"' in pipeline(capsys, "run a.s --picture a.png", 2).err


def test_an_error_keeps_the_output_and_shows_the_registers(capsys):
    Path("a.s").write_text("li $a0,42\nli $v0,1\nsyscall\ndiv $a0,$a0,$0\n")
    out, err = pipeline(capsys, "run a.s", 2)
    assert out.startswith("42\n") and "$a0 = 0x0000002a 42" in out
    assert err == "playout: a.s, line 4: Division by zero. Test the divisor first.\n"


def test_input_that_is_no_integer_gets_a_warning(capsys):
    Path("in.txt").write_text("seven\n")
    assert "from 'seven'" in pipeline(capsys, "run fibonacci.s --input in.txt").err


def test_a_division_by_zero_gets_a_warning(capsys):
    Path("a.s").write_text("div $t0,$0\n")
    out, err = pipeline(capsys, "run a.s --json")
    assert "a.s, line 1: Division by zero" in err and json.loads(out)["warnings"][0] in err


def test_the_report_of_floating_point(capsys):
    Path("a.s").write_text("li.d $f2, 1.5\nli.s $f5, 0.1\nadd.d $f0, $f2, $f2\n")
    out = pipeline(capsys, "run a.s").out
    assert re.search(r"add\.d .* IF ID EX EX EX EX ME WB\n", out) and "3 for floating point" in out
    assert re.search(r"\$f0 .* double 3\.0\n", out) and "$f5  = 0x3dcccccd single 0.1\n" in out


def test_schedule_shows_progress_unless_it_is_quiet(capsys, monkeypatch):
    monkeypatch.setattr(Progress, "due", lambda self: True)
    monkeypatch.setattr(Progress, "show", lambda self, _, status: self.say(status))
    err = pipeline(capsys, "schedule sums.s").err
    assert all(doing in err for doing in ("as written: 19 cycles", "block 1 of", "checking"))
    assert pipeline(capsys, "schedule sums.s --quiet").err == ""


def test_schedule_puts_included_text_in_place_and_never_overwrites_it(capsys):
    Path("src").mkdir()
    Path("src/a.s").write_text('.include "b.s"\nli $t3,1\n')
    Path("src/b.s").write_text("lw $t0,0($sp)\nadd $t1,$t0,$t0\nli $t2,1")
    assert "b.s:2  add" in pipeline(capsys, "run src/a.s").out
    assert "would overwrite" in pipeline(capsys, "schedule src/a.s --out src/b.s", 2).err
    assert "b.s 1-3" in pipeline(capsys, "schedule src/a.s --out c.s").out
    assert Path("c.s").read_text() == "lw $t0,0($sp)\nli $t2,1\nadd $t1,$t0,$t0\nli $t3,1\n"


def test_schedule_writes_a_program_that_runs_as_it_says(capsys):
    line = "fibonacci.s --no-forwarding --input in.txt --json"
    before = json.loads(pipeline(capsys, f"run {line}").out)
    result = json.loads(pipeline(capsys, f"schedule {line} --out b.s").out)
    after = json.loads(pipeline(capsys, f"run {line.replace('fibonacci', 'b')}").out)
    assert before["cycles"] == result["cycles_as_written"] > result["cycles"] == after["cycles"]
    for key in ("instructions", "registers", "output"):
        assert before[key] == result[key] == after[key]
    assert Path("b.s").read_text() == result["program"]

    out, err = pipeline(capsys, "schedule sums.s")
    assert sorted(out.splitlines()) == sorted(Path("sums.s").read_text().splitlines())
    assert re.search(r"whole run +13 +19 +17 +17 +17", err)
    assert json.loads(pipeline(capsys, "schedule sums.s --json").out)["program"] == out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a pipeline command"),
        ("rn a.s", "Did you mean run?"),
        ("run none.s", "Cannot read the program none.s"),
        ("run a.s --input none.txt", "Cannot read none.txt"),
        ("run a.s --max-cycles 5", "a.s, line 2: Still running at the limit of 5 cycles"),
        ("run a.s --max-cycles 0", "max_cycles must be"),
        ("run a.s --start lst", "Did you mean last?"),
        ("run a.s --chart 1-900", "up to 200 cycles"),
        ("run a.s --chart 50-60", "The last is 10"),
        ("schedule a.s --out ./a.s", "would overwrite a.s"),
        ("schedule a.s --max-cycles 5 --out b.s", "limit of 5 cycles"),
    ],
)
def test_bad_input_gets_one_line(capsys, line, message):
    out, err = pipeline(capsys, f"{line} --json", 2)
    assert out == "" and err.count("\n") == 1 and message in err
    assert not Path("b.s").exists()


@pytest.mark.parametrize("name", ["run", "schedule"])
def test_help_has_an_example_and_the_manual_has_every_flag(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["pipeline", name, "--help"])
    out, page = capsys.readouterr().out, (ROOT / "docs/pipeline.md").read_text("utf-8")
    assert f"example:\n  playout pipeline {name}" in out
    flags = set(re.findall(r"--[a-z-]+", out)) - {"--help", "--forwarding"}
    assert [flag for flag in flags if flag not in page] == []


def test_the_manuals_python_and_transcripts(capsys):
    page = (ROOT / "docs/pipeline.md").read_text("utf-8")
    Path("examples").symlink_to(ROOT / "examples")
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(code, {})
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
    transcripts = re.findall(r"```console\n\$ playout pipeline (.*?)\n(.*?)```", page, re.S)
    assert transcripts
    for line, shown in transcripts:
        assert pipeline(capsys, line).out == shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_input_file_as_windows_saves_it(encoding, capsys):
    Path("add.s").write_text("li $v0, 5; syscall; move $t0, $v0; li $v0, 5; syscall")
    Path("numbers.txt").write_bytes("12\r\n-3\r\n".encode(encoding))
    assert main(["pipeline", "run", "add.s", "--input", "numbers.txt", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["registers"][8], result["registers"][2], result["warnings"]) == (12, -3, [])
