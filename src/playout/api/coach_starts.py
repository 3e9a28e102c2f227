"""What a new lesson takes from an earlier run: a whole policy, or an autoencoder."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

from playout.api.coach_config import CoachConfig
from playout.api.coach_teachers import check_spaces, policy_run
from playout.envs.spaces import Spec
from playout.errors import PlayoutError
from playout.runs.folder import RunFolder


class Start(NamedTuple):
    """`network` overrides the spec's, and `settings` are those that the weights were made with."""

    weights: dict[str, Any]
    network: Spec
    settings: dict[str, Any]
    rows: Spec  # How observations are made into rows.


def read_start(config: CoachConfig, spaces: Spec) -> Start:
    start = Start({}, {}, {}, _rows({}))
    if config.start_from is not None:
        run = policy_run(config.start_from, "--start-from")
        check_spaces(run.spec, spaces, str(run.path), "--start-from")
        if run.kind == "coach" and config.encoder_from is not None:
            raise PlayoutError(
                f"{run.path} is a coached policy, which fits only its own encoder. "
                "Give --start-from or --encoder-from, not both."
            )
        start = _coached(run) if run.kind == "coach" else _trained(run)
    if config.encoder_from is not None:
        run = policy_run(config.encoder_from, "--encoder-from")
        if run.kind != "coach" or run.spec["network"]["picture"] is None:
            raise PlayoutError(
                f"{run.path} has no autoencoder. --encoder-from takes a run of `coach` on images."
            )
        only = {"observation": spaces["observation"]}
        check_spaces(run.spec, only, str(run.path), "--encoder-from")
        whole, wanted = _coached(run), ("network/encoder.", "network/decoder.", "scaling/")
        start = Start(
            start.weights
            | {name: w for name, w in whole.weights.items() if name.startswith(wanted)},
            start.network | {"picture": whole.network["picture"]},
            {name: value for name, value in whole.settings.items() if name != "hidden"},
            start.rows,
        )
    return start


def fitted(config: CoachConfig, start: Start, given: Collection[str]) -> CoachConfig:
    """The config with the settings that the start fixes. The user may not have `given` others."""
    for name, value in start.settings.items():
        if name in given and getattr(config, name) != value:
            raise PlayoutError(
                f"The run that this lesson starts from has {name} = {value}, so "
                f"--{name.replace('_', '-')} cannot differ. Leave it out."
            )
    if start.network.get("picture") and config.autoencoder == "off":
        raise PlayoutError("The lesson starts from an autoencoder. Leave out --autoencoder off.")
    return dataclasses.replace(config, **start.settings)


def _coached(run: RunFolder) -> Start:
    weights, network = run.load_policy()["weights"], run.spec["network"]
    settings: dict[str, Any] = {"hidden": tuple(network["hidden"])}
    settings["normalize_observations"] = "scaling/mean" in weights
    if picture := network["picture"]:
        settings |= {"image_size": picture["size"], "channels": tuple(picture["channels"])}
    else:
        settings["autoencoder"] = "off"
    return Start(weights, network, settings, _rows(run.spec))


def _trained(run: RunFolder) -> Start:
    from playout.learning.coach.network import BASE

    if run.spec["network"].get("encoder") == "own":
        raise PlayoutError(
            f"{run.path} has a network of your own, which a lesson cannot start from. "
            "Let it teach a new policy, and start from that."
        )
    weights = {BASE + name: w for name, w in run.load_policy()["weights"].items()}
    return Start(weights, {"base": run.spec}, {}, _rows(run.spec))


def _rows(spec: Spec) -> Spec:
    return {"frames": spec.get("frames", 1), "shrink": spec.get("shrink", False)}
