"""Writing a run's policy in a form that other programs read."""

from pathlib import Path
from typing import Any

from playout.errors import PlayoutError
from playout.runs.folder import RunFolder, RunPath
from playout.runs.output import whole_file

_FORMATS = {"solve": ".json", "train": ".onnx", "seeds": ".onnx", "coach": ".onnx"}


def export(
    run: RunPath, out: RunPath, *, env: Any = None, network: Any = None, average: str | None = None
) -> str:
    """Write a trained or coached policy as ONNX, or a solved game's as JSON. Gives the path."""
    folder, path = RunFolder(run), Path(out).expanduser()
    suffix = _FORMATS.get(folder.kind)
    if suffix is None:
        raise PlayoutError(
            f"{folder.path} is a run of kind {folder.kind!r}, which has no policy to export. "
            "Runs of train and coach export to ONNX, and solved games to JSON."
        )
    if path.suffix.lower() != suffix:
        what = "A solved game" if suffix == ".json" else "A trained policy"
        raise PlayoutError(f"{what} exports to {suffix[1:].upper()}. Give --out FILE{suffix}.")
    if path.name == "run.json" and (path.parent / "config.toml").exists():
        raise PlayoutError(f"{path} belongs to a run. Choose another --out.")

    import importlib

    from playout import kinds
    from playout.api import stored

    with whole_file(str(path)) as file:
        if kind := getattr(importlib.import_module(kinds.KINDS[folder.kind]), "KIND", None):
            options = {"env": env, "network": network, "average": average}
            file.write(kind.export(folder, **kinds.accepted(folder, "export", options)))
        else:
            file.write(stored.load(run, env=env, network=network, average=average).to_onnx())
    return str(path)
