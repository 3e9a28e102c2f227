"""Use Playout as a new user would: from a wheel, with no extras, in a venv that is read-only.

Usage: python3 .ci/check_wheel.py [SOURCE], where SOURCE is what pip builds the wheel from. It is
this checkout unless another is given, such as git+file:///path/to/a/clone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Root ignores permission bits, unless it gives up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
SEQUENCE = "HPHPPHHPHPPHPHHPPHPH"  # The best fold on the square lattice has energy -9.

IS_CORE_AND_READ_ONLY = """
import importlib.util, pathlib, sys
import playout
package = pathlib.Path(playout.__file__).parent
assert package.is_relative_to(sys.prefix), f"{package} is not the installed copy"
for extra in ("matplotlib", "stim", "tensorboardX"):
    assert importlib.util.find_spec(extra) is None, f"{extra} is installed"
for path in (package / "new", package / "__pycache__/new", package / "errors.py"):
    try:
        path.open("a").close()
    except PermissionError:
        continue
    sys.exit(f"{path} can be written")
"""

ONE_ERROR_A_SHOT = """
import numpy as np
from playout.problems.toric.lattice import lattice_of
lattice = lattice_of(5)
errors = np.eye(lattice.qubits, dtype=np.uint8)
np.savetxt("shots.01", lattice.syndromes(errors), "%d", delimiter="")
"""


class User:
    """Runs the venv's programs in an empty home, with no special rights."""

    def __init__(self, venv: Path, home: Path) -> None:
        self.venv, self.home = venv, home
        home.mkdir()

    def run(self, program: str, *arguments: str, status: int = 0) -> subprocess.CompletedProcess:
        done = subprocess.run(
            [*UNPRIVILEGED, self.venv / "bin" / program, *arguments],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        expect(done.returncode == status, f"{program} {' '.join(arguments)}\n{done.stderr}")
        return done

    def playout(self, command: str) -> dict:
        return json.loads(self.run("playout", *command.split(), "--json").stdout)


def expect(holds: bool, evidence: object) -> None:
    if not holds:
        sys.exit(f"The wheel's check failed: {evidence}")


def install(source: str, scratch: Path) -> Path:
    venv = scratch / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = [venv / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, source], check=True, env=clean)
    subprocess.run([*pip, "install", *scratch.glob("playout-*.whl")], check=True, env=clean)
    subprocess.run(["chmod", "-R", "a-w", venv], check=True)
    return venv


def train(user: User) -> None:
    user.playout("train CartPole-v1 --steps 5000 --out runs/pole")
    played = user.playout("eval runs/pole --episodes 10")
    expect(played["mean_return"] > 60, played)  # Random play lasts about 22 steps.


def fold(user: User) -> None:
    (best,) = user.playout(f"fold {SEQUENCE} --stop-at -9 --out runs/fold")["folds"]
    places = [complex(*place[:2]) for place in best["coordinates"]]
    touching = [
        (i, j) for j, b in enumerate(places) for i, a in enumerate(places[:j]) if abs(a - b) == 1
    ]
    contacts = sum(j > i + 1 and SEQUENCE[i] == SEQUENCE[j] == "H" for i, j in touching)
    bonds = sum(j == i + 1 for i, j in touching)
    expect(len(set(places)) == len(SEQUENCE) == bonds + 1, best)
    expect(best["energy"] == -contacts == -9, best)


def solve(user: User) -> None:
    solved = user.playout("solve leduc --iterations 500 --out runs/leduc")
    expect(0 < solved["exploitability"] < 0.005, solved)


def decode(user: User) -> None:
    user.run("python", "-c", ONE_ERROR_A_SHOT)
    decoded = user.playout("toric decode shots.01 --distance 5 --out corrections.01")
    expect((decoded["shots"], decoded["fallbacks"]) == (50, 0), decoded)
    # Shot i has an X error on qubit i. A correction has the X part, and then the Z part.
    corrections = (user.home / "corrections.01").read_text().split()
    expect(corrections == [f"{'0' * i}1".ljust(100, "0") for i in range(50)], corrections)


def report(user: User) -> None:
    page = (user.home / user.playout("report runs --out report.html")["out"]).read_text("utf-8")
    for metric in ("eval_return", "energy", "exploitability"):
        expect(f"{metric} against seconds" in page, f"the report has no chart of {metric}")


def refuse_a_missing_extra(user: User) -> None:
    refusal = user.run("playout", "solve", "kuhn", "--tensorboard", "--out", "no", status=2).stderr
    expect("[tensorboard]" in refusal and not (user.home / "no").exists(), refusal)


def have_no_home(user: User) -> None:
    """As in many containers, where no cache can be kept."""
    homeless = User(user.venv, user.home / "read-only")
    homeless.home.chmod(0o555)
    solved = homeless.playout(f"solve kuhn --iterations 50 --out {user.home / 'kuhn'}")
    expect(solved["exploitability"] < 0.01, solved)


def main() -> None:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        user = User(install(sys.argv[1] if sys.argv[1:] else str(ROOT), scratch), scratch / "home")
        user.run("python", "-c", IS_CORE_AND_READ_ONLY)
        for check in (train, fold, solve, decode, report, refuse_a_missing_extra, have_no_home):
            check(user)
    print(f"The wheel's check passed in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
