"""What a new run takes from an earlier run: a whole policy, or an autoencoder."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from playout.envs.spaces import Spec
from playout.errors import PlayoutError
from playout.learning.coach.config import CoachConfig
from playout.learning.coach.sources import check_spaces, policy_run
from playout.runs.folder import RunFolder
from playout.runs.settings import Values

if TYPE_CHECKING:
    from playout.nets.weights import Weights


class WarmStart(NamedTuple):
    """`network` overrides the spec's, and `settings` are those that the weights were made with."""

    weights: Weights
    network: Spec
    settings: Values
    preprocessing: Spec

    def applied(self, config: CoachConfig, given: Collection[str]) -> CoachConfig:
        """The config with these `settings`. One that the user has `given` must not differ."""
        for name, value in self.settings.items():
            if name in given and getattr(config, name) != value:
                raise PlayoutError(
                    f"The run that this one starts from has {name} = {value}, so "
                    f"--{name.replace('_', '-')} cannot differ. Leave it out."
                )
        if self.network.get("picture") and config.autoencoder == "off":
            raise PlayoutError("The run starts from an autoencoder. Leave out --autoencoder off.")
        return config.replace(self.settings)


def read_warm_start(config: CoachConfig, spaces: Spec) -> WarmStart:
    start = WarmStart({}, {}, {}, _preprocessing({}))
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
        start = WarmStart(
            start.weights
            | {name: w for name, w in whole.weights.items() if name.startswith(wanted)},
            start.network | {"picture": whole.network["picture"]},
            {name: value for name, value in whole.settings.items() if name != "hidden"},
            start.preprocessing,
        )
    return start


def _coached(run: RunFolder) -> WarmStart:
    weights, network = run.load_policy()["weights"], run.spec["network"]
    settings: Values = {"hidden": tuple(network["hidden"])}
    settings["normalize_observations"] = "scaling/mean" in weights
    if picture := network["picture"]:
        settings |= {"image_size": picture["size"], "channels": tuple(picture["channels"])}
    else:
        settings["autoencoder"] = "off"
    return WarmStart(weights, network, settings, _preprocessing(run.spec))


def _trained(run: RunFolder) -> WarmStart:
    from playout.learning.coach.network import BASE

    if run.spec["network"].get("encoder") == "own":
        raise PlayoutError(
            f"{run.path} has a network of your own, which `coach` cannot start from. "
            "Let it teach a new policy, and start from that."
        )
    weights = {BASE + name: w for name, w in run.load_policy()["weights"].items()}
    return WarmStart(weights, {"base": run.spec}, {}, _preprocessing(run.spec))


def _preprocessing(spec: Spec) -> Spec:
    return {"frames": spec.get("frames", 1), "shrink": spec.get("shrink", False)}
