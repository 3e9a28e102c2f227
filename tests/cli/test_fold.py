"""`playout fold`, as a process."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from folds import TWENTY, naive_energy
from helpers import command, start, wait_for_step

from playout.cli.main import main
from playout.problems.folding.text import text_picture


def test_the_drawing():
    drawn = text_picture("HPPHP", [[0, 0], [1, 0], [1, 1], [0, 1], [-1, 1]])
    assert drawn.splitlines() == [" P---H---P", "         |", "    (H)--P"]
    assert text_picture("H" * 99, [[x, 0] for x in range(99)]) is None


def test_json_is_alone_on_standard_output_and_needs_neither_jax_nor_matplotlib():
    script = (
        "import sys; sys.modules.update(jax=None, matplotlib=None);"
        "from playout.cli.main import run; run()"
    )
    arguments = ["fold", "(hp)2ph2php2hph2p2hph*", "--stop-at", "-9", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    (fold,) = result["folds"]
    assert (fold["sequence"], fold["energy"], result["stop_reason"]) == (TWENTY, -9, "stop_at")
    assert naive_energy(TWENTY, fold["coordinates"]) == -9 and result["seconds"] > 0
    assert Path(fold["picture"]).parent == Path(result["run"]) and Path(fold["pdb"]).exists()
    assert "read as HP letters" in done.stderr and "(H)" in done.stderr


def test_help_states_the_budget_and_loads_nothing_heavy():
    script = (
        "import sys; sys.modules.update(jax=None, numba=None);"
        "from playout.cli.main import run; run()"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, "fold", "--help"], text=True)
    assert "default: 0.4 for each" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["HPZ"], "'Z' at position 3"),
        ([""], "empty"),
        (["HPPH", "--stop-at", "9"], "--stop-at -9"),
        (["HPPH", "--lattice", "cube"], "Did you mean cubic"),
        (["HPPH", "--coldest", "2"], "hottest"),
        (["H2000", "--algo", "swarm", "--walkers", "16000"], "--walkers"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_folder(arguments, words, capsys):
    assert main(["fold", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_ctrl_c_keeps_the_best_fold_and_resume_goes_on():
    Path("two.txt").write_text("(HPPHH)20\nHPPH\n")
    process = start("fold", "two.txt", "--minutes", 9, "--out", "a", "--json")
    wait_for_step("a", 1, process)
    process.send_signal(signal.SIGINT)
    result = json.loads(process.communicate(timeout=60)[0])
    first, second = result["folds"]
    assert (process.returncode, result["stop_reason"]) == (0, "interrupted")
    assert naive_energy(first["sequence"], first["coordinates"]) == first["energy"] < 0
    assert Path(first["pdb"]).exists() and second["pdb"] is None

    resumed = json.loads(command("resume", "a", "--minutes", 0.005, "--json").stdout)["folds"]
    assert resumed[0]["energy"] <= first["energy"] and resumed[0]["steps"] > first["steps"]
    assert (resumed[1]["energy"], resumed[1]["stop_reason"]) == (-1, "optimal")
