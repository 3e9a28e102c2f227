"""Trained networks on disk: in a run folder, or shipped in the package."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from playout.errors import PlayoutError
from playout.problems.toric.config import PRETRAINED
from playout.problems.toric.lattice import lattice_of
from playout.runs.files import Tree, read_tree
from playout.runs.folder import RunFolder, RunPath

KIND = "toric"
SHIPPED_OWNER = "pretrained"
_Weights = dict[str, np.ndarray]


class Architecture(NamedTuple):
    """All that is needed to rebuild a network, as a run stores it."""

    distance: int
    depth: int
    width: int
    belief_rounds: int
    shares: tuple[float, ...]  # Of X, Y and Z in the noise that the beliefs assume.


class Model(NamedTuple):
    """A network's shape and weights, and which of its heads was trained to decode."""

    architecture: Architecture
    algo: str
    weights: _Weights
    command: str | None = None  # The command that trained a pretrained model.


def spec_of(architecture: Architecture, algo: str) -> Tree:
    return architecture._asdict() | {"shares": list(architecture.shares), "algo": algo}


def model_of(spec: Tree, weights: _Weights, command: str | None = None) -> Model:
    fields = {name: spec[name] for name in Architecture._fields}
    architecture = Architecture(**fields)._replace(shares=tuple(spec["shares"]))
    network = {name: array for name, array in weights.items() if name.startswith("network/")}
    return Model(architecture, spec["algo"], network, command)


def open_run(run: RunPath) -> RunFolder:
    folder = RunFolder(run)
    if folder.kind != KIND:
        raise PlayoutError(
            f"{folder.path} is a run of `playout {folder.kind}`, and holds no toric decoder. "
            "Give a run that `playout toric train` made."
        )
    return folder


def run_model(run: RunPath) -> Model:
    folder = open_run(run)
    return model_of(folder.spec, folder.load_policy()["weights"])


def pretrained_model(distance: int) -> Model:
    distance = lattice_of(distance).distance
    if distance not in PRETRAINED:
        raise PlayoutError(
            f"No decoder ships for distance {distance}, only for 3, 5, 7 and 9. Train one with "
            f"`playout toric train --distance {distance} --start-from {min(distance + 1, 9)}`, "
            "and give its run."
        )
    tree = read_tree(shipped_path(distance), SHIPPED_OWNER)
    return model_of(tree["spec"], tree["weights"], tree["command"])


def chosen_model(distance: int | None, run: RunPath | None) -> Model:
    """The run's model if there is a run, and else the pretrained one, as a command chooses."""
    if run is None:
        if distance is None:
            raise PlayoutError("Give --distance for a pretrained decoder, or --run for your own.")
        return pretrained_model(distance)
    model = run_model(run)
    if distance not in (None, model.architecture.distance):
        raise PlayoutError(
            f"{run} was trained for distance {model.architecture.distance}, not {distance}. "
            f"To grow it: playout toric train --distance {distance} --start-from {run}"
        )
    return model


def shipped_path(distance: int) -> Path:
    return Path(__file__).with_name("pretrained") / f"d{distance}.safetensors"
