"""Reading the logged steps of `--data`: an .npz file, a Minari dataset, or a dict of arrays.

A Dict or Tuple value has an array for each part, under a name such as `observations/position`.
"""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import psutil
from numpy.typing import ArrayLike

from playout.envs.actions import describe_actions
from playout.envs.spaces import MASK_KEY, Spec, describe_observations
from playout.errors import PlayoutError, did_you_mean, require
from playout.runs.files import replacing
from playout.runs.folder import RunFolder, RunPath

Data = RunPath | Mapping[str, ArrayLike | Mapping[str, ArrayLike]]
"""An .npz file, `minari:ID`, or the arrays themselves."""

Arrays = dict[str, np.ndarray]

REQUIRED = (
    *("observations", "actions", "rewards", "next_observations"),
    *("terminations", "truncations"),
)
MASKS = ("action_masks", "next_action_masks")
_OTHER_NAMES = {"terminations": ("terminals", "dones"), "truncations": ("timeouts",)}
_COPIES = 3  # The arrays, their encoded rows, and the replay.
_FILE = "data.npz"


class Log(NamedTuple):
    """Arrays of finite numbers with a row for each step. Only Minari states the `spaces`."""

    name: str
    arrays: Arrays
    spaces: Spec | None = None

    @property
    def steps(self) -> int:
        return len(self.arrays["rewards"])

    def parts(self, name: str) -> Arrays:
        """The array of this name under "", or its parts under "/position" and so on."""
        return {key[len(name) :]: a for key, a in self.arrays.items() if _group(key) == name}

    def fault(self, array: str, row: int, what: str) -> PlayoutError:
        return PlayoutError(f"In {self.name}, {array}[{row}] {what}. Correct or remove that row.")


def read_log(data: Data) -> Log:
    if isinstance(data, Mapping):
        return _checked(Log("the data", dict(_flattened(data))))
    if not isinstance(data, str | os.PathLike):
        raise PlayoutError(
            f"data must be an .npz file, minari:ID or a dict, not a {type(data).__name__}."
        )
    if str(data).startswith("minari:"):
        return _checked(_from_minari(str(data)))
    return _checked(Log(str(data), _from_npz(Path(data).expanduser())))


def keep_log(run: RunFolder, log: Log | None) -> None:
    """Copy it into the run, so that the run resumes without the original."""
    if log is not None:
        with replacing(run.path / _FILE) as file:
            np.savez(file, allow_pickle=False, **log.arrays)


def kept_log(run: RunFolder) -> Log | None:
    if "data" not in run.spec:
        return None
    spaces = {name: run.spec[name] for name in ("observation", "action")}
    return read_log(run.path / _FILE)._replace(name=run.spec["data"]["name"], spaces=spaces)


def _from_npz(path: Path) -> Arrays:
    arrays, name = {}, None
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            members = cast(zipfile.ZipFile, file.zip).infolist()
            _check_size(str(path), sum(member.file_size for member in members))
            for name in file.files:
                known = _group(name) in REQUIRED + MASKS  # Others are not read, and may be objects.
                arrays[name] = np.asarray(file[name] if known else ())
    except PlayoutError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        if name is None:
            reason = getattr(error, "strerror", None) or "it is not an .npz file, or is cut off"
            raise PlayoutError(
                f"Cannot read {path}: {reason}. Give --data a file that numpy.savez wrote, or "
                "minari:ID."
            ) from None
        if "allow_pickle" in str(error):
            raise PlayoutError(
                f"In {path}, {name} holds Python objects, and Playout never unpickles a file. Save "
                f"arrays of numbers; for a Dict, one for each key, named as in {name}/position."
            ) from None
        raise PlayoutError(f"In {path}, {name} is damaged: {error}. Save it again.") from None
    return arrays


def _from_minari(name: str) -> Log:
    minari = require("minari", f"--data {name}", "minari")
    identifier = name.removeprefix("minari:")
    try:
        dataset = minari.load_dataset(identifier)
    except FileNotFoundError:
        raise PlayoutError(
            f"This machine has no Minari dataset {identifier!r}. `minari list local` shows those "
            f"that it has, and `minari download {identifier}` fetches one."
        ) from None
    except (OSError, ValueError, ImportError) as error:
        raise PlayoutError(f"Cannot open {name}: {error}") from None
    spaces = {
        "observation": describe_observations(dataset.observation_space)[0],
        "action": describe_actions(dataset.action_space),
    }
    episodes: list[Arrays] = []
    size = 0
    for episode in dataset.iterate_episodes():
        arrays = dict(_flattened({key: getattr(episode, key, {}) for key in REQUIRED}))
        if (masks := (episode.infos or {}).get(MASK_KEY)) is not None:
            arrays[MASKS[0]] = masks
        for key in [key for key in arrays if _group(key) in ("observations", MASKS[0])]:
            arrays[key], arrays[f"next_{key}"] = arrays[key][:-1], arrays[key][1:]
        if len(arrays["rewards"]) and not arrays["terminations"][-1]:
            arrays["truncations"] = np.append(arrays["truncations"][:-1], True)
        episodes.append({key: a for key, a in arrays.items() if a.dtype.kind not in "US"})
        _check_size(name, size := size + sum(array.nbytes for array in arrays.values()))
    if not episodes:
        raise PlayoutError(f"{name} holds no episode. Give --data a dataset that does.")
    shared = [key for key in episodes[0] if all(key in episode for episode in episodes)]
    return Log(name, {key: np.concatenate([e[key] for e in episodes]) for key in shared}, spaces)


def _flattened(values: object, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Each array in nested dicts and tuples of arrays, with its name."""
    if isinstance(values, tuple) and all(isinstance(v, np.ndarray | dict | tuple) for v in values):
        values = dict(enumerate(values))
    if isinstance(values, Mapping):
        for key, part in values.items():
            yield from _flattened(part, f"{name}/{key}" if name else str(key))
    elif _group(name) not in REQUIRED + MASKS:
        yield name, np.empty(0)
    else:
        try:
            yield name, np.asarray(values)
        except ValueError:
            raise PlayoutError(f"The rows of {name} differ in shape. Give one array.") from None


def _checked(log: Log) -> Log:
    """The log with only the arrays that are used, and one number a row where that is wanted."""
    found = {_group(key) for key in log.arrays}
    wanted = REQUIRED + (MASKS if found & set(MASKS) else ())
    if missing := [name for name in wanted if name not in found]:
        others = found - set(wanted)
        renamed = [name for name in _OTHER_NAMES.get(missing[0], ()) if name in others]
        hint = f" Is it {renamed[0]}?" if renamed else did_you_mean(missing[0], others)
        raise PlayoutError(
            f"There is no array {' or '.join(missing)} in {log.name}.{hint} Give "
            f"{', '.join(wanted)}, each with a row for every step."
        )
    arrays = {key: array for key, array in log.arrays.items() if _group(key) in wanted}
    steps = next(len(np.atleast_1d(array)) for array in log.parts("observations").values())
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or not array.ndim:
            raise PlayoutError(
                f"In {log.name}, {name} is not an array of numbers with a row for each step: it "
                f"has shape {array.shape} and type {array.dtype}. Convert it."
            )
        if len(array) != steps or not array.size:
            raise PlayoutError(
                f"In {log.name}, {name} has {len(array):,} rows and observations has {steps:,}. "
                "Give every array one row for each step."
                if steps
                else f"There is no step in {log.name}. Give --data some."
            )
        rows = array.reshape(steps, -1)
        if array.dtype.kind == "f" and (bad := ~(np.abs(rows) < np.float32(1e30))).any():
            value = rows[bad][0]
            what = "NaN" if np.isnan(value) else f"{value:g}, which is too large"
            raise log.fault(name, int(bad.any(axis=1).argmax()), f"holds {what}")
    for name in ("rewards", "terminations", "truncations"):
        if name not in arrays or arrays[name].size != steps:
            raise PlayoutError(f"In {log.name}, {name} must have one number in each row.")
        array = arrays[name] = arrays[name].ravel()
        if name != "rewards" and (bad := (array != 0) & (array != 1)).any():
            raise log.fault(name, int(bad.argmax()), f"is {array[bad][0]:g}, and not true or false")
    shown = [arrays.get(f"{name}/{MASK_KEY}") for name in ("observations", "next_observations")]
    if shown[0] is not None and shown[1] is not None:
        arrays = {MASKS[0]: shown[0], MASKS[1]: shown[1]} | arrays
    return log._replace(arrays=arrays)


def _group(key: str) -> str:
    return key.partition("/")[0]


def _check_size(name: str, size: int) -> None:
    if _COPIES * size > (memory := psutil.virtual_memory().total):
        raise PlayoutError(
            f"{name} holds over {size / 1e9:,.1f} GB, and learning needs {_COPIES} times that, "
            f"while this machine has {memory / 1e9:,.1f} GB. Give --data fewer steps."
        )
