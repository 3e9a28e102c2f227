"""The runs within a run of kind `seeds`."""

from pathlib import Path

from playout.errors import PlayoutError
from playout.runs.folder import RunFolder


def seed_folder(parent: RunFolder, seed: int) -> Path:
    return parent.path / f"seed-{int(seed)}"


def best_seed(parent: RunFolder) -> RunFolder:
    """The seed whose policy scored best, or the first if none was evaluated."""
    paths = [seed_folder(parent, seed) for seed in parent.spec["seeds"]]
    folders = [RunFolder(path) for path in paths if (path / "policy.safetensors").exists()]
    if not folders:
        raise PlayoutError(
            f"No seed of {parent.path} has a policy yet. Go on with `playout resume`."
        )

    def score(folder: RunFolder) -> float:
        mean = folder.load_policy().get("mean_return")
        return float("-inf") if mean is None else mean

    return max(folders, key=score)
