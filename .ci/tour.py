"""Run each command of the README's tour in a fresh venv, with only the extras that it names.

Usage: python3 .ci/tour.py SOURCE, where SOURCE is a wheel or a git URL, such as
git+file:///path/to/a/clone. It needs uv, and xvfb-run for the window. Long commands get a budget.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUDGETS = {
    "train": "--steps 1200 --warmup 1000 --max-episode-steps 200",
    "plan": "--samples 5000",
    "coach": "--steps 100",
    "fold": "--steps 2e6",
}


def blocks() -> list[str]:
    """The README's first run, and then the tour."""
    readme = (ROOT / "README.md").read_text("utf-8")
    tour = readme.split("## A tour")[1].split("\n## ")[0]
    return [re.findall(r"playout train .*", readme)[0], *re.findall(r"```sh\n(.*?)```", tour, re.S)]


def shortened(line: str) -> str:
    line = line.split(" #")[0].rstrip()
    program, command, *_ = line.split()
    if program == "playout" and command in BUDGETS and "--steps" not in line:
        line = f"{line} {BUDGETS[command]}"
    return f"xvfb-run -a {line}" if command == "coach" else line


def main(source: str) -> None:
    source = Path(source).resolve().as_uri() if source.endswith(".whl") else source
    with tempfile.TemporaryDirectory() as scratch:
        venv, home = Path(scratch, "venv"), Path(scratch, "home")
        shutil.copytree(ROOT / "examples", home / "examples")
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}:{env['PATH']}"}
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], check=True)
        for block in blocks():
            extras = ",".join(re.findall(r"# extras?: ([\w, ]+)", block)).replace(" ", "")
            install = ["uv", "pip", "install", "--quiet", "--exact"]  # It removes other extras.
            subprocess.run([*install, f"playout[{extras}] @ {source}"], check=True, env=env)
            for line in map(shortened, block.splitlines()):
                began = time.monotonic()
                done = subprocess.run(
                    line, shell=True, cwd=home, env=env, input="1\n1\nquit\n", text=True,
                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                )  # fmt: skip
                seconds = time.monotonic() - began
                print(f"[{extras}] {line}: {seconds:.0f} s\n{done.stdout[-600:]}", flush=True)
                if done.returncode or "Traceback" in done.stdout:
                    sys.exit(f"That failed:\n{done.stdout}")


if __name__ == "__main__":
    main(*sys.argv[1:])
