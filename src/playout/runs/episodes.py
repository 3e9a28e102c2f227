"""Planned episodes as JSON files, which plain Gymnasium can play again."""

import json
import reprlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.runs.config import MAX_SEED
from playout.runs.files import Tree, write_atomically
from playout.runs.reading import read_whole

MAX_BYTES = 2**28


class Episode(NamedTuple):
    """Make `env` with `env_kwargs`, reset it with `seed`, and step each action once."""

    env: str
    env_kwargs: Tree
    seed: int
    actions: np.ndarray
    score: float | None = None
    finished: bool | None = None  # The environment ends the episode at the last action.
    classes: list[str] | None = None  # Those of the environment, which tell it from others.


def same_score(first: float, second: float) -> bool:
    """Equal up to rounding: the order of a sum, or actions read as floats of another width."""
    return abs(first - second) <= 1e-5 * max(1.0, abs(first))


def episode_path(folder: Path, index: int) -> Path:
    return folder / ("episode.json" if index == 0 else f"episode-{index + 1}.json")


def episode_paths(folder: Path) -> list[Path]:
    paths: list[Path] = []
    while (path := episode_path(folder, len(paths))).exists():
        paths.append(path)
    return paths


def write_episode(path: Path, episode: Episode) -> None:
    values = episode._asdict()
    values["actions"] = values.pop("actions").tolist()  # Last, so that the rest is easily read.
    write_atomically(path, json.dumps(values).encode() + b"\n")


def read_episode(path: Path) -> Episode:
    def bad(reason: str) -> PlayoutError:
        return PlayoutError(
            f"{path} is not a planned episode: {reason}. Restore it from a copy, or plan again."
        )

    data = read_whole(path, MAX_BYTES, "episode")
    try:
        values = json.loads(data)  # From bytes, it takes UTF-16 and byte-order marks too.
        episode = Episode(
            values["env"], values.get("env_kwargs") or {}, values["seed"],
            np.array(values["actions"]), values.get("score"), values.get("finished"),
            values.get("classes"),
        )  # fmt: skip
    except KeyError as error:
        raise bad(f"it has no {error}") from None
    except json.JSONDecodeError as error:
        raise bad(
            f"it is cut off, or is not JSON at line {error.lineno}, column {error.colno}"
        ) from None
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise bad("it is not a JSON object with a list of like actions") from None
    actions = episode.actions
    checks = {
        "env": isinstance(episode.env, str),
        "env_kwargs": isinstance(episode.env_kwargs, dict),
        "seed": type(episode.seed) is int and 0 <= episode.seed <= 2 * MAX_SEED,
        "actions": actions.ndim and actions.dtype.kind in "biuf" and np.isfinite(actions).all(),
        "score": episode.score is None
        or (type(episode.score) in (int, float) and abs(episode.score) < 1e300),
        "classes": episode.classes is None
        or (type(episode.classes) is list and all(type(name) is str for name in episode.classes)),
        "finished": episode.finished is None or type(episode.finished) is bool,
    }
    for name, valid in checks.items():
        if not valid:
            raise bad(f"its {name} has a wrong value, {reprlib.repr(values[name])}")
    return episode
