"""Writing a run's policy in a form that other programs read."""

from pathlib import Path
from typing import Any

from playout.errors import PlayoutError
from playout.runs.folder import RunFolder, RunPath
from playout.runs.output import whole_file


def export(run: RunPath, out: RunPath, *, env: Any = None, average: str | None = None) -> str:
    """Write the policy to `out`, whose suffix chooses the format. Gives the path."""
    folder, path = RunFolder(run), Path(out).expanduser()
    if path.suffix.lower() != ".json":
        raise PlayoutError(f"Cannot tell a format from {path}. Give --out FILE.json.")
    if path.name == "run.json" and (path.parent / "config.toml").exists():
        raise PlayoutError(f"{path} belongs to a run. Choose another --out.")
    if folder.kind != "solve":
        raise PlayoutError(f"Only a solved game exports to JSON, and {folder.path} is not one.")

    from playout.api import game_policies

    with whole_file(str(path)) as file:
        file.write(game_policies.export(folder, env, average))
    return str(path)
